package render_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/topology"
	"github.com/warren/warren/topology/render"
)

func textOf(t *testing.T, e *topology.Estate, color bool) string {
	t.Helper()
	var out strings.Builder
	if err := render.Text(&out, e, render.TextOptions{Color: color}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextOfARunningEstate(t *testing.T) {
	t.Parallel()
	a := estates.Complete(t, topology.Manifest{Service: "a", Publishes: []topology.Publication{
		{Type: "Done", Kind: topology.Event, Exchange: "a", RoutingKey: "a.done"},
		{Type: "Tick", Kind: topology.Event, Exchange: "a", RoutingKey: "a.tick", DropUnrouted: true},
		{Type: "Ask", Kind: topology.Request, Exchange: "b", RoutingKey: "b.ask"},
	}})
	b := estates.Complete(t, topology.Manifest{
		Service:   "b",
		Keyspaces: []topology.Keyspace{{Prefix: "b:cache:price_v1", Type: "Price"}},
		Subscribes: []topology.Subscription{
			{Type: "Done", Exchange: "a", RoutingKey: "a.done", RetryMS: []int64{250, 1500, 1500, 1500, 90_000, 93_600_000}},
			{Type: "Done", Exchange: "a", RoutingKey: "a.done", Queue: "b/all", Mode: topology.Broadcast, RetryMS: []int64{1000}},
			{Type: "Done", Exchange: "a", RoutingKey: "a.finished", UpgradedTo: "a.done", Mode: topology.Ordered, RetryMS: []int64{}},
			{Type: "Ask", Exchange: "b", RoutingKey: "b.ask", Mode: topology.Responder, Reply: &topology.Reply{Type: "Price"}, RetryMS: []int64{}},
		},
	})
	broker := &topology.Broker{Live: true, Loads: map[string]topology.Load{
		"b/a.done": {Messages: 12, Consumers: 1}, "b/a.done.error": {Messages: 3}, "b.retry_for_a_in_250_ms": {Messages: 1, Stuck: 32}, "audit": {Messages: 7},
	}}
	broker.Plan = topology.Join(estates.Eager(a.Plan), topology.Merge(topology.Inventory{Manifests: []topology.Manifest{b}}).Definitions(), topology.Plan{
		Exchanges: []topology.Exchange{{Name: "legacy", Type: "fanout"}},
		Queues:    []topology.Queue{{Name: "audit"}, {Name: "loose"}},
		Bindings: []topology.Binding{
			{Source: "a", Destination: "audit", DestinationType: "queue", RoutingKey: "a.done"},
			{Source: "legacy", Destination: "a", DestinationType: "exchange"},
		},
	})
	e := topology.Merge(topology.Inventory{Manifests: []topology.Manifest{a, b}, Broker: broker})

	const want = `a  topic exchange
├─ Done  event  a.done
│  ├─ from a
│  ├─ to   b  b/a.done  [12 messages, 1 consumer]
│  │       retries after 250ms, 1.5s ×3, 1m30s, 1d2h → b/a.done.error  [3 parked]
│  ├─ to   b  b/all.{replica-id}  broadcast  [no replica running]
│  │       retries in place after 1s → b/all.error
│  └─ to   queue audit  [7 messages, 0 consumers]  not in any manifest
├─ Done  a.finished
│  ├─ from nobody
│  ├─ to   b  b/a.finished  ordered, former name of a.done  [not counted yet]
│  │       no retries → b/a.finished.error
│  └─ warning former-name-unused: the former name a.finished is still read by b, and no service publishes it any more
└─ Tick  event  a.tick
   ├─ from a
   └─ to   nobody, and nobody has to hear it

b  topic exchange
└─ Ask  request  b.ask
   ├─ from a
   └─ to   b  b/b.ask  replies Price  [no replica running]
           no retries → b/b.ask.error

legacy  fanout exchange  not in any manifest
└─ (no key) → exchange a

queues without a binding
└─ loose  [not counted yet]  not in any manifest

services
├─ a  publishes 3, subscribes to 0
└─ b  publishes 0, subscribes to 4
   ├─ b.retry_for_a_in_250_ms  [1 message, 32 stuck on the way out]
   └─ keyspace b:cache:price_v1  Price

2 services, 4 message types, 18 queues. 0 errors, 1 warning: topodump check has the cures. Counts lag a few seconds.
`
	if diff := cmp.Diff(want, textOf(t, e, false)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	colored := textOf(t, e, true)
	if colored == want || regexp.MustCompile("\x1b\\[[0-9]+m").ReplaceAllString(colored, "") != want {
		t.Errorf("colour must be added, and change nothing else:\n%s", colored)
	}
}

func TestNamesStayTextInTheTerminal(t *testing.T) {
	t.Parallel()
	const odd = "x\x1b[2J\r\u202ey"
	manifests := []topology.Manifest{{
		Service: odd, Namespace: odd + "n", Keyspaces: []topology.Keyspace{{Prefix: odd, Type: odd}},
		Publishes: []topology.Publication{{Type: odd, Kind: topology.Command, Exchange: odd, RoutingKey: odd + "k"}},
		Subscribes: []topology.Subscription{
			{Type: odd, Exchange: odd, RoutingKey: odd, Queue: odd, ErrorQueue: odd + "e", UpgradedTo: odd, Mode: topology.Responder, Reply: &topology.Reply{Type: odd}},
		},
	}}
	broker := &topology.Broker{Plan: topology.Plan{
		Exchanges: []topology.Exchange{{Name: odd, Type: odd}},
		Queues:    []topology.Queue{{Name: odd + "q"}, {Name: odd + "r"}},
		Bindings:  []topology.Binding{{Source: odd, Destination: odd + "q", DestinationType: "queue", RoutingKey: odd + "z", Arguments: topology.Arguments{odd: odd}}},
	}}
	e := topology.Merge(topology.Inventory{Manifests: manifests, Broker: broker})
	var reports strings.Builder
	if err := render.Findings(&reports, e, render.TextOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := render.Changes(&reports, topology.Drift(manifests, topology.Inventory{Broker: broker}), render.TextOptions{}); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{textOf(t, e, false), reports.String()} {
		if strings.ContainsAny(text, "\x1b\r\u202e") || !strings.Contains(text, `x\x1b[2J\r\u202ey`) {
			t.Errorf("not escaped: %q", text)
		}
	}
}

func TestTextOfAPlumbingExchangeShowsItsBindings(t *testing.T) {
	t.Parallel()
	part, err := topology.Merge(topology.Inventory{Manifests: estates.DShop(t)}).Filter(topology.Filter{Exchanges: []string{"signalr.error"}})
	if err != nil {
		t.Fatal(err)
	}
	if text := textOf(t, part, false); !strings.Contains(text, "→ queue dshop.services.signalr/operations.operation_pending.error") {
		t.Error(text)
	}
}
