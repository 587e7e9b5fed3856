package topology

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Policy is a RabbitMQ policy, in the shape of its definitions.
type Policy struct {
	Name       string    `json:"name"`
	Pattern    string    `json:"pattern"`
	ApplyTo    string    `json:"apply-to"`
	Priority   int       `json:"priority"`
	Definition Arguments `json:"definition"`
	// Operator marks an operator policy, which applies beside an ordinary one.
	Operator bool `json:"-"`
}

// PoliciesOn lists the policies that may be in force on a queue: an ordinary one, and then an operator's.
// Among several of one priority the broker's choice is undefined, so all of those are listed.
func (b Broker) PoliciesOn(q Queue) []Policy { return compilePolicies(b).onQueue(q) }

type compiledPolicy struct {
	Policy
	matches func(name string) bool
}

type compiledPolicies struct {
	broker Broker
	// read is in falling priority. Only the broker can match the patterns of the unread.
	read   []compiledPolicy
	unread []Policy
}

func compilePolicies(b Broker) compiledPolicies {
	c := compiledPolicies{broker: b}
	for _, p := range sorted(b.Policies, func(a, b Policy) int { return cmp.Compare(b.Priority, a.Priority) }) {
		if matches, err := policyPattern(p.Pattern); err == nil {
			c.read = append(c.read, compiledPolicy{p, matches})
		} else {
			c.unread = append(c.unread, p)
		}
	}
	return c
}

// unsupported has the settings for which the broker passes over a whole policy, by type of queue.
var unsupported = map[string][]string{
	"classic": {
		"dead-letter-strategy", "delivery-limit", "initial-cluster-size", "max-age", "max-in-memory-bytes", "max-in-memory-length",
		"stream-max-segment-size-bytes", "target-group-size",
	},
	"quorum": {
		"ha-mode", "ha-params", "ha-promote-on-failure", "ha-promote-on-shutdown", "ha-sync-mode", "initial-cluster-size", "max-age",
		"max-priority", "queue-master-locator", "queue-mode", "stream-max-segment-size-bytes",
	},
}

func (c compiledPolicies) onQueue(q Queue) []Policy {
	if applied, told := c.broker.Applied[q.Name]; told && (c.broker.Policies == nil || len(c.unread) > 0) {
		return []Policy{applied}
	}
	kind := q.OfType(c.broker.DefaultQueueType).queueType()
	return c.on(q.Name, unsupported[kind], "queues", strings.Replace(kind+"_queues", "stream_queues", "streams", 1))
}

func (c compiledPolicies) on(name string, unsupported []string, kinds ...string) (winners []Policy) {
	applies := func(p compiledPolicy) bool {
		return (p.ApplyTo == "" || p.ApplyTo == "all" || slices.Contains(kinds, p.ApplyTo)) && p.matches(name) &&
			!slices.ContainsFunc(unsupported, func(setting string) bool { return p.Definition[setting] != nil })
	}
	for _, operator := range []bool{false, true} {
		first := len(winners)
		for _, p := range c.read {
			if len(winners) > first && p.Priority < winners[first].Priority {
				break
			}
			if p.Operator == operator && applies(p) {
				winners = append(winners, p.Policy)
			}
		}
	}
	return winners
}

// Go has no look-ahead, and policies often start with one to leave names out, as in `^(?!amq\.).*`.
var leadingExclusion = regexp.MustCompile(`^\^\(\?!((?:[^()]|\([^()]*\))*)\)([^|]*)$`)

func policyPattern(pattern string) (func(string) bool, error) {
	parts := leadingExclusion.FindStringSubmatch(pattern)
	if parts == nil {
		re, err := regexp.Compile(pattern)
		return func(name string) bool { return re.MatchString(name) }, err
	}
	excluded, errExcluded := regexp.Compile("^(?:" + parts[1] + ")")
	rest, errRest := regexp.Compile("^" + parts[2])
	return func(name string) bool { return !excluded.MatchString(name) && rest.MatchString(name) }, cmp.Or(errExcluded, errRest)
}
