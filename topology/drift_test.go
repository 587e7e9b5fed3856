package topology_test

import (
	"slices"
	"testing"

	"github.com/warren/warren/topology"
)

func drift(broker topology.Inventory, manifests ...topology.Manifest) []string {
	return changes(topology.Drift(manifests, broker))
}

func withLazyParts(in topology.Inventory) topology.Inventory {
	for _, m := range in.Manifests {
		in.Broker.Plan = topology.Join(in.Broker.Plan, estate(m).Definitions())
	}
	return in
}

func retrying(message string, ms int64) sub {
	return with(hears(message), func(s *sub) { s.RetryMS = []int64{ms} })
}

func TestNoDrift(t *testing.T) {
	t.Parallel()
	b := service(t, "b", event("b.Billed"), hears("a.Done"), inMode(topology.Broadcast, "a.Stale"), responds("b.Ask", "Price"))
	other := service(t, "b.worker", retrying("a.Done", 7), with(hears("a.Job"), func(s *sub) { s.Queue = "jobs" }))
	expect(t, drift(running(b), b), nil)
	expect(t, drift(withLazyParts(running(b, other)), b), nil)

	stopped := topology.Inventory{Broker: &topology.Broker{Plan: estate(b, other).Definitions()}}
	expect(t, drift(stopped, b), nil)
}

func TestDriftListsWhatIsMissingOnce(t *testing.T) {
	t.Parallel()
	b := service(t, "b", hears("a.One"), hears("a.Two"))
	in := running(b)
	in.Broker.Queues = slices.DeleteFunc(in.Broker.Queues, func(q topology.Queue) bool { return q.Name == "b/a.one" })
	in.Broker.Bindings = slices.DeleteFunc(in.Broker.Bindings, func(r topology.Binding) bool { return r.Destination == "b/a.one" || r.RoutingKey == "a.two" })
	expect(t, drift(in, b), []string{"missing! queue b/a.one", "missing! binding a → b/a.two [a.two]"})
}

func TestLazyPartsAreMissingWhereNothingWillDeclareThem(t *testing.T) {
	t.Parallel()
	b := service(t, "b", retrying("a.Done", 5))
	b.NoDeclare = true
	expect(t, drift(running(b), b), []string{"missing! queue b.retry_for_a_in_5_ms"})
}

func TestDriftFindsConflicts(t *testing.T) {
	t.Parallel()
	b := service(t, "b", retrying("a.Done", 5))
	in := withLazyParts(running(service(t, "b", retrying("a.Done", 5))))
	queueIn(t, in.Broker.Plan, "b.retry_for_a_in_5_ms").Arguments["x-message-ttl"] = int64(6)
	queueIn(t, in.Broker.Plan, "b/a.done").Arguments["x-consumer-timeout"] = int64(1) // the broker does not compare it
	in.Broker.Exchanges[0].Type = "fanout"

	found := topology.Drift([]topology.Manifest{b}, in)
	expect(t, changes(found), []string{"conflict! queue b.retry_for_a_in_5_ms", "conflict! exchange a"})
	expect(t, found[0].Differences, []topology.Difference{{Setting: "x-message-ttl", Have: "6", Want: "5"}})

	rollout, err := topology.PlanRollout([]topology.Manifest{b}, in)
	expect(t, err, nil)
	expect(t, rollout.Conflicts, found)
}

func TestAQueueWithoutATypeTakesTheDefault(t *testing.T) {
	t.Parallel()
	b := service(t, "b", hears("a.Done"))
	queueIn(t, b.Plan, "b/a.done").Arguments = topology.Arguments{}
	in := running(b)
	queueIn(t, in.Broker.Plan, "b/a.done").Arguments["x-queue-type"] = "quorum"
	expect(t, drift(in, b), []string{"conflict! queue b/a.done"})
	in.Broker.Live = false
	expectText(t, topology.Drift([]topology.Manifest{b}, in)[0].Detail, "the export does not tell")
	in.Broker.DefaultQueueType = "quorum"
	expect(t, drift(in, b), nil)
}

func TestDriftFindsLeftOvers(t *testing.T) {
	t.Parallel()
	before := service(t, "b", retrying("a.One", 5), retrying("a.Two", 5), with(retrying("a.Job", 5), func(s *sub) { s.Queue = "jobs" }))
	after := service(t, "b", retrying("a.One", 6))
	own := []string{"stale-binding binding a → b/a.one [a.zero]", "left-over queue b/a.two", "left-over queue b/a.two.error"}
	all := []string{own[0], "left-over queue b.retry_for_a_in_5_ms", own[1], own[2], "left-over queue jobs", "left-over queue jobs.error"}
	broker := func(others ...topology.Manifest) topology.Inventory {
		in := withLazyParts(running(append(others, before)...))
		in.Broker.Queues = append(in.Broker.Queues, topology.Queue{Name: "audit"}, topology.Queue{Name: "bb/a.two"})
		in.Broker.Bindings = append(in.Broker.Bindings, bound("a", "b/a.one", "a.zero"), bound("b.error", "audit", "#"), bound("a", "audit", "#"))
		return in
	}
	expect(t, drift(broker(), after), all)

	sibling := service(t, "b.worker", retrying("a.One", 5))
	expect(t, drift(broker(sibling), after), slices.Delete(slices.Clone(all), 1, 2))

	// Without the sibling's manifest, what is not named after the service may be the sibling's.
	unknown := broker(sibling)
	unknown.Manifests = nil
	expect(t, drift(unknown, after), own)
}

func TestAManifestWithoutAPlanIsOnlyLookedFor(t *testing.T) {
	t.Parallel()
	typed := topology.Manifest{Format: 1, Service: "b", Subscribes: []sub{with(hears("a.Done"), func(s *sub) { s.Queue = "b/a.done" })}}
	in := running(service(t, "b", hears("a.Done"), hears("a.Other")))
	in.Broker.Bindings = append(in.Broker.Bindings, bound("a", "b/a.done", "a.more"))
	expect(t, drift(in, typed), []string{"stale-binding binding a → b/a.done [a.more]"})
	expect(t, drift(running(), typed), []string{"missing! queue b/a.done", "missing! exchange a"})

	rollout, err := topology.PlanRollout([]topology.Manifest{typed}, in)
	expect(t, err, nil)
	expect(t, len(rollout.LeftQueues)+len(rollout.LeftBindings), 0)

	rollout, err = topology.PlanRollout([]topology.Manifest{typed}, running())
	expect(t, err, nil)
	expect(t, each(rollout.Declare.Queues, func(q topology.Queue) string { return q.Name }), []string{"b/topology"})
	expect(t, rollout.Store[0].Route, topology.Route{Exchange: "b.error", RoutingKey: "b/topology"})
}

func TestDriftFindsHarmfulPolicies(t *testing.T) {
	t.Parallel()
	type set = topology.Arguments
	policy := func(pattern string, definition set) topology.Policy {
		return topology.Policy{Name: "p", Pattern: pattern, Definition: definition}
	}
	const work, parked, retry = "b/a.done", "b/a.done.error", "b.retry_for_a_in_500_ms"
	b := service(t, "b", retrying("a.Done", 500))
	for name, c := range map[string]struct {
		policies []topology.Policy
		want     []string
	}{
		"drop-head":             {[]topology.Policy{policy(".*", set{"overflow": "drop-head"})}, []string{retry, work}},
		"a shorter TTL":         {[]topology.Policy{policy("retry", set{"message-ttl": int64(200)})}, []string{retry}},
		"a longer TTL":          {[]topology.Policy{policy("retry", set{"message-ttl": int64(900)})}, nil},
		"a routing key":         {[]topology.Policy{policy(".*", set{"dead-letter-routing-key": "x"})}, []string{retry}},
		"a dead-letter target":  {[]topology.Policy{policy(".*", set{"dead-letter-exchange": "x"})}, nil},
		"a delivery limit":      {[]topology.Policy{policy("^b/", set{"delivery-limit": int64(50)})}, []string{parked}},
		"no delivery limit":     {[]topology.Policy{policy(".*", set{"delivery-limit": int64(-1)})}, nil},
		"a length":              {[]topology.Policy{policy("^b/", set{"max-length": int64(9)})}, []string{parked}},
		"a length that rejects": {[]topology.Policy{policy("^b/", set{"max-length": int64(9), "overflow": "reject-publish"})}, nil},
		"expiry":                {[]topology.Policy{policy(`^(?!b\.|b/top).*error`, set{"expires": int64(9)})}, []string{parked}},
		"an alternate exchange": {[]topology.Policy{policy("^a$", set{"alternate-exchange": "x"})}, []string{"a"}},
		"only classic queues":   {[]topology.Policy{with(policy(".*", set{"overflow": "drop-head"}), func(p *topology.Policy) { p.ApplyTo = "classic_queues" })}, nil},
		"outranked":             {[]topology.Policy{policy(".*", set{"overflow": "drop-head"}), with(policy("retry", set{}), func(p *topology.Policy) { p.Priority = 1 })}, []string{work}},
		"a tie":                 {[]topology.Policy{policy("retry", set{}), policy("retry", set{"overflow": "drop-head"})}, []string{retry}},
		"outranked by one for classic queues": {[]topology.Policy{
			policy("retry", set{"overflow": "drop-head"}), with(policy(".*", set{"ha-mode": "all"}), func(p *topology.Policy) { p.Priority = 1 }),
		}, []string{retry}},
		"not for a classic queue":             {[]topology.Policy{policy("topology", set{"expires": int64(9), "delivery-limit": int64(5)})}, nil},
		"an overflow that quorum queues lack": {[]topology.Policy{policy("error$", set{"max-length": int64(9), "overflow": "reject-publish-dlx"})}, []string{parked}},
		"overruled": {[]topology.Policy{
			policy(".*", set{"overflow": "drop-head"}), with(policy(".*", set{"overflow": "reject-publish"}), func(p *topology.Policy) { p.Operator = true }),
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in := running(b)
			in.Broker.Policies = c.policies
			var affected []string
			for _, change := range topology.Drift([]topology.Manifest{b}, in) {
				affected = append(affected, change.Affects...)
			}
			expect(t, affected, c.want)
		})
	}
}

func TestPoliciesThatCannotBeEvaluated(t *testing.T) {
	t.Parallel()
	b := service(t, "b", hears("a.Done"))
	in := running(b)
	in.Broker.Policies = []topology.Policy{{Name: "odd", Pattern: `(?<=b/)a`, Definition: topology.Arguments{"expires": int64(1)}}}
	in.Broker.Applied = map[string]topology.Policy{"b/a.done": in.Broker.Policies[0]}
	expect(t, drift(in, b), []string{"policy! policy odd"})
	in.Broker.Applied = nil // as without statistics
	expect(t, drift(in, b), []string{"policy policy odd"})
	in.Broker.Live = false
	expect(t, drift(in, b), []string{"policy policy odd"})
}

func TestRolloutDeclaresWhatLasts(t *testing.T) {
	t.Parallel()
	b := service(t, "b", retrying("a.Done", 5), inMode(topology.Broadcast, "a.Stale"), with(responds("b.Ask", "Price"), func(s *sub) { s.RetryMS = []int64{} }))
	rollout, err := topology.PlanRollout([]topology.Manifest{b}, running())
	expect(t, err, nil)
	expect(t, each(rollout.Declare.Queues, func(q topology.Queue) string { return q.Name }),
		[]string{"b.orphaned", "b.retry_for_a_in_5_ms", "b/a.done", "b/a.done.error", "b/a.stale.error", "b/b.ask.error", "b/topology"})
	expect(t, rollout.Declare.Bindings[len(rollout.Declare.Bindings)-1].Label(), "a → b/a.done [a.done]")

	rollout, err = topology.PlanRollout([]topology.Manifest{b}, withLazyParts(running(b)))
	expect(t, err, nil)
	expect(t, rollout, topology.Rollout{})
}

func TestPrunableKeepsWhatIsInUseAndWhatThatNeeds(t *testing.T) {
	t.Parallel()
	left := func(name string, role topology.Role, serves string, load *topology.Load) topology.LeftQueue {
		return topology.LeftQueue{Name: name, Role: role, Serves: serves, Load: load, Services: []string{name[:1]}}
	}
	verdicts := topology.Prunable([]topology.LeftQueue{
		left("a/read", topology.RoleWork, "", &topology.Load{Consumers: 1}),
		left("a/read.error", topology.RoleError, "a/read", &topology.Load{}),
		left("a.retry", topology.RoleRetry, "", &topology.Load{}),
		left("b/idle", topology.RoleWork, "", &topology.Load{}),
		left("b/idle.error", topology.RoleError, "b/idle", &topology.Load{Messages: 2}),
		left("b.retry", topology.RoleRetry, "", &topology.Load{}),
		left("b.stuck", topology.RoleRetry, "", &topology.Load{Stuck: 3}),
		left("b/new", topology.RoleWork, "", nil),
	})
	expect(t, each(verdicts, func(v topology.Verdict) string { return v.Keep }), []string{
		"it has consumers (1)", "its work queue stays", "an older release is still running",
		"", "it holds messages (2)", "", "it holds messages (3)", "it has not been counted",
	})
}

func TestANamespaceThatStartsAlikeIsAnother(t *testing.T) {
	t.Parallel()
	b, in := service(t, "b", retrying("a.Done", 5)), running(service(t, "b", retrying("a.Done", 5)))
	const theirs = "b.eu.retry_for_a_in_9_ms" // the DShop style keeps a namespace's dots
	in.Broker.Queues = append(in.Broker.Queues, topology.Queue{Name: theirs})
	in.Broker.Bindings = append(in.Broker.Bindings, with(bound("b.eu.retry", theirs, ""), func(r *topology.Binding) {
		r.Arguments = topology.Arguments{"warren-retry-queue": theirs}
	}))
	expect(t, drift(in, b), nil)
}
