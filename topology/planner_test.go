package topology_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/warren/warren/naming"
	"github.com/warren/warren/topology"
)

func planLines(p topology.Plan) []string {
	lazy := map[bool]string{true: " (lazy)"}
	lines := each(p.Exchanges, func(x topology.Exchange) string { return fmt.Sprintf("%s %s [%s]", x.Type, x.Name, x.Arguments) })
	lines = append(lines, each(p.Queues, func(q topology.Queue) string {
		return fmt.Sprintf("queue %s [%s]%s", q.Name, q.Arguments, lazy[q.Lazy])
	})...)
	return append(lines, each(p.Bindings, func(b topology.Binding) string { return b.Label() + lazy[b.Lazy] })...)
}

// A change here makes every existing queue a conflict.
func TestThePlanOfAService(t *testing.T) {
	t.Parallel()
	const atLeastOnce = "x-dead-letter-strategy=at-least-once"
	expect(t, planLines(service(t, "b", event("b.Billed"), retrying("a.Done", 2000)).Plan), []string{
		"topic a []", "topic b []", "topic b.error []", "fanout b.orphaned []", "direct b.requeue [alternate-exchange=b.orphaned]", "headers b.retry []",
		"queue b.orphaned [x-delivery-limit=2147483647 x-queue-type=quorum]",
		"queue b.retry_for_a_in_2000_ms [x-dead-letter-exchange=b.requeue " + atLeastOnce + " x-message-ttl=2000 x-overflow=reject-publish x-queue-type=quorum] (lazy)",
		"queue b.unrouted [x-delivery-limit=2147483647 x-max-length-bytes=268435456 x-message-ttl=604800000 x-overflow=drop-head x-queue-type=quorum] (lazy)",
		"queue b/a.done [x-dead-letter-exchange=b.error x-dead-letter-routing-key=b/a.done " + atLeastOnce + " x-delivery-limit=20 x-overflow=reject-publish x-queue-type=quorum]",
		"queue b/a.done.error [x-delivery-limit=2147483647 x-queue-type=quorum]",
		"queue b/topology [x-max-length=1 x-queue-type=classic]",
		"a → b/a.done [a.done]",
		"b.error → b.unrouted [b.unrouted] (lazy)",
		"b.error → b/a.done.error [b/a.done]",
		"b.error → b/topology [b/topology]",
		"b.orphaned → b.orphaned",
		"b.requeue → b/a.done [b/a.done]",
		"b.retry → b.retry_for_a_in_2000_ms [warren-retry-queue=b.retry_for_a_in_2000_ms x-match=all] (lazy)",
	})
}

func TestWorkQueuesByMode(t *testing.T) {
	t.Parallel()
	conventions, err := naming.New(naming.Config{Service: "b", Namespace: "b"})
	expect(t, err, nil)
	classic := topology.Arguments{"x-queue-type": "classic"}
	for name, c := range map[string]struct {
		planner topology.Planner
		mode    topology.Mode
		want    topology.Queue
	}{
		"classic":           {topology.Planner{ClassicQueues: true}, topology.Shared, topology.Queue{Name: "q", Durable: true}},
		"ordered":           {topology.Planner{ClassicQueues: true}, topology.Ordered, topology.Queue{Name: "q", Durable: true, Arguments: topology.Arguments{"x-single-active-consumer": true}}},
		"broadcast":         {topology.Planner{}, topology.Broadcast, topology.Queue{Name: topology.ReplicaQueue("q"), Exclusive: true, Arguments: classic}},
		"responder":         {topology.Planner{}, topology.Responder, topology.Queue{Name: "q", Durable: true, AutoDelete: true, Arguments: classic}},
		"applied responder": {topology.Planner{NoDeclare: true}, topology.Responder, topology.Queue{Name: "q", Durable: true, Arguments: classic}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.planner.Conventions = conventions
			plan := c.planner.Subscription(sub{Exchange: "a", RoutingKey: "a.done", Queue: "q", ErrorQueue: "q.error", Mode: c.mode})
			expect(t, *queueIn(t, plan, c.want.Name), c.want)
			expect(t, plan.Bindings[len(plan.Bindings)-1].Source, "a")
		})
	}
}

func TestJoin(t *testing.T) {
	t.Parallel()
	queues := func(list ...topology.Queue) topology.Plan { return topology.Plan{Queues: list} }
	lazy, eager := topology.Queue{Name: "q", Lazy: true}, topology.Queue{Name: "q"}
	other := topology.Queue{Name: "q", Durable: true}
	first := queues(lazy, topology.Queue{Name: "a", Lazy: true})

	joined := topology.Join(first, queues(eager, other))
	expect(t, joined, queues(topology.Queue{Name: "a", Lazy: true}, eager, other))
	expect(t, first.Queues[0], lazy)
}

func TestForReplicaLeavesThePlanAsItWas(t *testing.T) {
	t.Parallel()
	m := service(t, "b", inMode(topology.Broadcast, "a.Stale"))
	before := planLines(m.Plan)
	expectText(t, fmt.Sprint(planLines(m.ForReplica("0123456789ab"))),
		"queue b/a.stale.0123456789ab ", "a → b/a.stale.0123456789ab [a.stale]", "b.requeue → b/a.stale.0123456789ab [b/a.stale.0123456789ab]")
	expect(t, planLines(m.Plan), before)
}

func TestPermissions(t *testing.T) {
	t.Parallel()
	m := service(t, "b", command("c.Do"), retrying("a.Done", 5))
	expect(t, m.Permissions(), topology.Permissions{
		Configure: `^(a|b\.error|b\.orphaned|b\.requeue|b\.retry|b\.retry_for_a_in_5_ms|c|b/(a\.done|a\.done\.error|topology))$`,
		Write:     `^(b\.error|b\.orphaned|b\.requeue|b\.retry|b\.retry_for_a_in_5_ms|c|b/(a\.done|a\.done\.error|topology))$`,
		Read:      `^(a|b\.error|b\.orphaned|b\.requeue|b\.retry|b\.retry_for_a_in_5_ms|b/a\.done)$`,
	})
	m.NoDeclare = true
	expect(t, m.Permissions(), topology.Permissions{Configure: `^$`, Write: `^(b\.error|b\.retry|c)$`, Read: `^b/a\.done$`})

	read := regexp.MustCompile(service(t, "b", inMode(topology.Broadcast, "a.Stale")).Permissions().Read)
	expect(t, []bool{read.MatchString("b/a.stale.0123456789ab"), read.MatchString("b/a.stale.error")}, []bool{true, false})
}
