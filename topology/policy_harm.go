package topology

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
)

// harm tells how one setting of a policy defeats what a queue's arguments promise, or is empty.
func harm(q EstateQueue, setting string, policy Arguments) string {
	value := policy[setting]
	lowers := func(argument string) bool {
		limit, ok := value.(int64)
		own, limited := q.Arguments[argument].(int64)
		return ok && limit >= 0 && (!limited || limit < own)
	}
	deadLetters := q.Arguments["x-dead-letter-exchange"] != nil || policy["dead-letter-exchange"] != nil
	switch setting {
	case "overflow":
		if q.Arguments["x-dead-letter-strategy"] == "at-least-once" && value != "reject-publish" {
			return "overrides reject-publish, so dead-lettering becomes at most once and can lose messages"
		}
	case "dead-letter-routing-key":
		if q.Role == RoleRetry {
			return "sends retries to the wrong queue"
		}
	case "expires":
		if !q.Transient() {
			return "deletes the queue, with its messages, once nothing has used it for that long"
		}
	case "delivery-limit":
		switch {
		case q.queueType() != "quorum" || !lowers("x-delivery-limit") || q.Role == RoleRetry:
		case q.Role.Parks():
			return "drops a parked message once it has been looked at that often"
		default:
			return "gives up on a message after fewer redeliveries, and every restart counts as one"
		}
	case "message-ttl":
		switch {
		case !lowers("x-message-ttl") || q.Transient():
		case q.Role == RoleRetry:
			return "cuts the retry delay short"
		case q.Role == RoleWork && deadLetters:
			return "takes messages that have waited that long away from their handler"
		default:
			return "drops messages that have waited that long"
		}
	case "max-length", "max-length-bytes":
		if lowers("x-"+setting) && !rejectsWhenFull(q.Queue, policy) && q.Role != RoleManifest {
			return "drops the oldest messages when the queue is full"
		}
	}
	return ""
}

// rejectsWhenFull knows that a policy overrides a quorum queue's argument, and not a classic
// queue's, and that a quorum queue takes reject-publish-dlx for drop-head.
func rejectsWhenFull(q Queue, policy Arguments) bool {
	if q.queueType() == "quorum" {
		return cmp.Or(policy["overflow"], q.Arguments["x-overflow"]) == "reject-publish"
	}
	overflow := cmp.Or(q.Arguments["x-overflow"], policy["overflow"])
	return overflow == "reject-publish" || overflow == "reject-publish-dlx"
}

// settingsWith gives what p comes to beside the other kind of policy, ordinary or operator's, that is in force with it.
func settingsWith(p Policy, inForce []Policy) Arguments {
	together := Arguments{}
	for _, other := range inForce {
		if other.Operator != p.Operator {
			maps.Copy(together, other.Definition)
		}
	}
	for setting, value := range p.Definition {
		// Of two limits the lower wins, so each is judged by itself. Of other settings, the operator's.
		if _, limit := value.(int64); limit || p.Operator || together[setting] == nil {
			together[setting] = value
		}
	}
	return together
}

// harmfulPolicies gives one change for each policy, setting and harm. It covers lazy queues before they exist.
func (s surveyed) harmfulPolicies() (changes []Change) {
	found := map[[2]string]*Change{}
	note := func(policy, setting string, value any, harm, entity string, u Usage) {
		detail := fmt.Sprintf("%s=%v %s", setting, value, harm)
		c := entry(found, [2]string{policy, detail})
		c.Name, c.Detail = policy, detail
		c.Services, c.Affects = append(c.Services, u.Services...), append(c.Affects, entity)
	}
	policies := compilePolicies(s.broker)
	for _, q := range s.Queues {
		if !q.planned() {
			continue
		}
		q.Queue = q.OfType(s.broker.DefaultQueueType)
		inForce := policies.onQueue(q.Queue)
		for _, p := range inForce {
			together := settingsWith(p, inForce)
			for setting, value := range p.Definition {
				if why := harm(q, setting, together); why != "" && reflect.DeepEqual(together[setting], value) {
					note(p.Name, setting, value, why, q.Name, q.Usage)
				}
			}
		}
	}
	for _, x := range s.Exchanges {
		for _, p := range policies.on(x.Name, nil, "exchanges") {
			if to := p.Definition["alternate-exchange"]; to != nil && x.planned() && x.Arguments["alternate-exchange"] == nil && x.Role != RoleOrphaned {
				note(p.Name, "alternate-exchange", to, "hides that no queue is bound, so a publish succeeds although its receiver never gets it", x.Name, x.Usage)
			}
		}
	}
	for _, c := range found {
		c.Code, c.Entity, c.Breaking, c.Services = CodeHarmfulPolicy, "policy", true, unique(c.Services)
		c.Cure = "Take that setting out, or narrow the policy's pattern so that it leaves out " + and(c.Affects) + "."
		changes = append(changes, *c)
	}
	for _, p := range policies.unread {
		// An export tells nothing of what is applied, and nor does a broker without statistics.
		if len(s.broker.Applied)+len(s.broker.Loads) == 0 {
			changes = append(changes, Change{
				Code: CodeHarmfulPolicy, Entity: "policy", Name: p.Name, Services: []string{},
				Detail: fmt.Sprintf("only the broker can tell what the pattern %s matches", p.Pattern), Cure: "Compare with a running broker that collects statistics, or simplify the pattern.",
			})
		}
	}
	return changes
}
