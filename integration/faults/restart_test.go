package faults

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

// startShop starts a subscriber and a publisher, with traffic flowing between them.
func startShop(t *testing.T, url string) (billing, shop *rig.Bus, got *rig.Recorder[OrderPlaced], tr *traffic) {
	t.Helper()
	billing, shop = rig.Service(t, url, "billing"), rig.Service(t, url, "shop")
	got = rig.Record[OrderPlaced](billing, nil)
	billing.MustStart()
	shop.MustStart()
	tr = startTraffic(t, shop)
	tr.awaitFlow(got)
	return billing, shop, got, tr
}

func killAndRestart(t *testing.T, broker *harness.Broker) {
	v := broker.NewVhost(t)
	billing, shop, got, tr := startShop(t, v.URL)

	// A retry that is waiting on the broker when it dies, and a message that is parked.
	audit := rig.New(t, v.URL, bus.Config{Service: "audit", Retry: retry.Delays(3 * time.Second)})
	audited := rig.Record(audit, func(ctx context.Context, m OrderBilled) error {
		if m.Number == 0 {
			return retry.Permanent(rig.ErrDeclined)
		}
		return rig.FailUntil[OrderBilled](2)(ctx, m)
	})
	audit.MustStart()
	audit.MustPublish(OrderBilled{Number: 0})
	audit.MustPublish(OrderBilled{Number: 1})
	audit.AwaitNotices(bus.Parked, 1)
	audit.AwaitNotices(bus.Retried, 1)

	broker.SaveQueueRegistry()
	broker.Kill()
	billing.AwaitUnhealthy("connection is down")
	shop.AwaitUnhealthy("connection is down")

	late := rig.Service(t, v.URL, "shipping")
	shipped := rig.Record[OrderPlaced](late, nil)
	started := rig.Go(func() error { return late.Start(t.Context()) })
	late.Log.Await("connection=consume") // Start tells of this one's fault
	err := rig.ByDeadline(t, 200*time.Millisecond, late.Start)
	rig.WantIs(t, err, context.DeadlineExceeded)
	rig.WantText(t, err, "connection is down", v.Addr())

	quitter := rig.New(t, v.URL, bus.Config{Service: "returns", ShutdownTimeout: time.Hour})
	rig.Record[OrderPlaced](quitter, nil)
	rig.Must(t, rig.ByDeadline(t, 200*time.Millisecond, quitter.Run))

	down := time.Now()
	broker.Start()
	rig.Must(t, rig.Receive(t, started))
	shipped.Await(1)
	// Each of the two connections warns once in 30 s.
	if lines, most := late.Log.Lines("level=WARN"), 2*(2+int(time.Since(down)/(30*time.Second))); len(lines) > most {
		t.Errorf("%d warnings while the broker was down, want at most %d:\n%s", len(lines), most, lines)
	}

	tr.awaitFlow(got)
	tr.finish(got)
	billing.AwaitHealthy()
	shop.AwaitHealthy()
	shop.AwaitNotices(bus.Reconnected, 1)
	harness.EventuallyEqual(t, "the retry came back", true, func() bool {
		return slices.ContainsFunc(audited.Calls(), func(c rig.Call[OrderBilled]) bool { return c.Attempt == 2 })
	})
	if v.Depth("audit/orders.order_billed.error") == 0 {
		t.Error("the parked message is gone")
	}
}

func stopAndRestart(t *testing.T, broker *harness.Broker) {
	v := broker.NewVhost(t)
	billing, _, got, tr := startShop(t, v.URL)
	broker.Stop()
	broker.Start()
	tr.awaitFlow(got)
	tr.finish(got)
	rig.WantText(t, billing.AwaitNotices(bus.Reconnected, 1)[0].Err, "shutdown")
}

// B26
func topologyReturnsAfterWipe(t *testing.T, broker *harness.Broker) {
	v := broker.NewVhost(t)
	billing := rig.New(t, v.URL, bus.Config{Service: "billing", Retry: retry.Delays(10 * time.Millisecond)})
	got := rig.Record(billing, func(context.Context, OrderPlaced) error { return rig.ErrDeclined })
	billing.MustStart()
	shop := rig.Service(t, v.URL, "shop")
	useEveryRoute := func(n int) {
		shop.MustPublish(OrderPlaced{Number: n})
		shop.MustPublish(OrderBilled{Number: n})
		v.AwaitDepth(billingErrorQueue, 1)
		for _, queue := range []string{"shop.unrouted", "shop/topology", "billing/topology"} {
			v.AwaitDepth(queue, 1)
		}
	}
	useEveryRoute(1)
	before := rig.Declared(t, v)

	broker.Wipe()
	newcomer := rig.Service(t, v.URL, "shop")
	err := rig.ByDeadline(t, 200*time.Millisecond, func(ctx context.Context) error { return newcomer.Publish(ctx, OrderPlaced{Number: 2}) })
	rig.WantIs(t, err, bus.ErrNotSent, context.DeadlineExceeded)
	broker.Start()

	v.AwaitConsumers(billingQueue, 1)
	useEveryRoute(3)
	rig.AwaitDeclared(t, v, before)
	newcomer.MustPublish(OrderPlaced{Number: 4})
	v.AwaitDepth(billingErrorQueue, 2)
	if calls := callsByNumber(got); calls[2] != 0 || calls[3] != 2 || calls[4] != 2 {
		t.Errorf("handler calls by order: got %v, want none for 2, and two each for 3 and 4", calls)
	}
}
