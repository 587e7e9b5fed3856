package topology_test

import (
	"fmt"
	"testing"

	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/topology"
)

func TestMergeGivesEveryEntityItsRole(t *testing.T) {
	t.Parallel()
	e := estate(service(t, "b", event("b.Billed"), with(hears("a.Done"), func(s *sub) { s.RetryMS = []int64{500, 500} })))
	expect(t, each(e.Exchanges, func(x topology.EstateExchange) string { return x.Name + " " + string(x.Role) }),
		[]string{"a messages", "b messages", "b.error error", "b.orphaned orphaned", "b.requeue requeue", "b.retry retry"})
	expect(t, each(e.Queues, func(q topology.EstateQueue) string { return q.Name + " " + string(q.Role) }), []string{
		"b.orphaned orphaned", "b.retry_for_a_in_500_ms retry", "b.unrouted unrouted", "b/a.done work", "b/a.done.error error", "b/topology manifest",
	})
	expect(t, e.Messages[0].Subscribers[0].RetryQueues, []string{"b.retry_for_a_in_500_ms"})
}

func TestMergeJoinsTheBroker(t *testing.T) {
	t.Parallel()
	b := service(t, "b", command("a.Do"), inMode(topology.Broadcast, "a.Stale"))
	in := running(b)
	in.Broker.Plan = topology.Join(in.Broker.Plan, estates.Eager(b.Plan).ForReplica("ba9876543210"), topology.Plan{
		Exchanges: []topology.Exchange{{Name: "amq.topic", Type: "topic"}},
		Queues:    []topology.Queue{{Name: "legacy"}},
		Bindings:  []topology.Binding{bound("a", "legacy", "*.do")},
	})
	in.Broker.Loads = map[string]topology.Load{
		"b/a.stale.0123456789ab": {Messages: 1, Consumers: 1}, "b/a.stale.ba9876543210": {Messages: 2, Consumers: 1},
	}
	e := topology.Merge(in)

	expect(t, e.Queue(topology.ReplicaQueue("b/a.stale")).Load, &topology.Load{Messages: 3, Consumers: 2})
	var foreign []string
	for _, q := range e.Queues {
		if q.Foreign {
			foreign = append(foreign, q.Name)
		}
	}
	expect(t, foreign, []string{"legacy"})
	expect(t, e.Queue("legacy").Load, nil)
	expect(t, e.Exchange("amq.topic"), nil)
	expect(t, e.Messages[0].OtherQueues, []string{"legacy"})
	expect(t, findings(e), []string{"warning no-publisher:a.stale"})
}

func TestMessagesAreFollowedThroughOtherExchanges(t *testing.T) {
	t.Parallel()
	onward := func(source, destination, key string) topology.Binding {
		return with(bound(source, destination, key), func(b *topology.Binding) { b.DestinationType = "exchange" })
	}
	in := running(service(t, "b", command("a.Do"), command("a.Redo"), command("a.Undo")))
	in.Broker.Plan = topology.Join(in.Broker.Plan, topology.Plan{
		Exchanges: []topology.Exchange{{Name: "hub", Type: "topic"}, {Name: "all", Type: "fanout"}},
		Queues:    []topology.Queue{{Name: "legacy"}, {Name: "audit"}},
		Bindings: []topology.Binding{
			onward("a", "hub", "#"), bound("hub", "legacy", "a.do"), bound("a", "legacy", "a.do"), onward("hub", "all", "*.do"),
			onward("hub", "all", "a.redo"), bound("all", "audit", ""), onward("all", "hub", ""),
		},
	})
	e := topology.Merge(in)
	expect(t, each(e.Messages, func(m topology.Message) string { return fmt.Sprint(m.RoutingKey, m.OtherQueues) }),
		[]string{"a.do[audit legacy]", "a.redo[audit]", "a.undo[]"})
	expect(t, len(findings(e)), 1)
}

func TestSubscriptionsToPatterns(t *testing.T) {
	t.Parallel()
	for pattern, matches := range map[string]bool{
		"#": true, "a.#": true, "#.a.done.v2": true, "a.done.v2.#": true, "*.*.*": true, "a.#.v2": true, "#.#.*": true,
		"*": false, "a.*": false, "a.*.*.*": false, "#.done": false, "a.do*": false,
	} {
		e := estate(service(t, "a", event("a.Done.v2")), topology.Manifest{Service: "audit", Subscribes: []sub{{Type: "Any", Exchange: "a", RoutingKey: pattern, Queue: "audit"}}})
		if got := len(e.Message(topology.Route{Exchange: "a", RoutingKey: "a.done.v2"}).Subscribers) == 1; got != matches {
			t.Errorf("%s matches a.done.v2: %t", pattern, got)
		}
	}
}

func TestFilter(t *testing.T) {
	t.Parallel()
	whole := estate(service(t, "a", event("a.Done"), event("a.Lonely")), service(t, "b", hears("a.Done"), event("b.Billed")), service(t, "c", hears("a.Done"), hears("b.Billed")))
	for name, c := range map[string]struct {
		filter                       topology.Filter
		messages, services, findings []string
	}{
		"exchange":    {topology.Filter{Exchanges: []string{"a"}}, []string{"a.done 2", "a.lonely 0"}, []string{"a", "b", "c"}, []string{"warning unheard-event:a.lonely"}},
		"service":     {topology.Filter{Services: []string{"b"}}, []string{"a.done 1", "b.billed 1"}, []string{"a peer", "b", "c peer"}, nil},
		"type":        {topology.Filter{Messages: []string{"billed"}}, []string{"b.billed 1"}, []string{"b", "c"}, nil},
		"routing key": {topology.Filter{Messages: []string{"b.billed"}}, []string{"b.billed 1"}, []string{"b", "c"}, nil},
		"two at once": {topology.Filter{Services: []string{"c"}, Exchanges: []string{"a"}}, []string{"a.done 1"}, []string{"a peer", "c"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			part, err := whole.Filter(c.filter)
			if err != nil {
				t.Fatal(err)
			}
			expect(t, each(part.Messages, func(m topology.Message) string { return fmt.Sprint(m.RoutingKey, " ", len(m.Subscribers)) }), c.messages)
			expect(t, each(part.Services, func(s topology.Service) string { return s.Name + map[bool]string{true: " peer"}[s.Peer] }), c.services)
			expect(t, findings(part), c.findings)
			for _, b := range part.Bindings {
				if part.Exchange(b.Source) == nil || part.Queue(b.Destination) == nil {
					t.Errorf("%s lacks one of its ends", b.Label())
				}
			}
		})
	}
}

func TestFilterByServiceKeepsExactlyItsDefinitions(t *testing.T) {
	t.Parallel()
	manifests := estates.DShop(t)
	whole := estate(manifests...)
	for _, m := range manifests {
		part, err := whole.Filter(topology.Filter{Services: []string{m.Service}})
		if err != nil {
			t.Fatal(err)
		}
		expect(t, planLines(part.Definitions()), planLines(estate(m).Definitions()))
	}
}

func TestFilterRefusesAnUnknownName(t *testing.T) {
	t.Parallel()
	e := estate(estates.DShop(t)...)
	for want, f := range map[string]topology.Filter{
		`no service "orders": try dshop.services.orders`: {Services: []string{"orders"}},
		`no exchange "order": try orders`:                {Exchanges: []string{"order"}},
		`no message "Cleared": try CartCleared`:          {Messages: []string{"Cleared"}},
	} {
		_, err := e.Filter(f)
		expect(t, fmt.Sprint(err), want)
	}
}
