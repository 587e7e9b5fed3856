package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

// B24
func fewChannelsAreEnough(t *testing.T, broker *harness.Broker) {
	const publishes, cycles = 5000, 100
	v := broker.NewVhost(t)
	preload(t, v, 0)
	shop := rig.Service(t, v.URL, "shop")
	counted(t, func() {
		shop.MustStart()
		shop.MustPublish(OrderPlaced{Number: -1})
	})
	v.AwaitDepth("shop/topology", 1) // the manifest's channel has a goroutine too
	idle, _ := goroutines(t)

	ctx := rig.Within(t, 3*harness.Patience)
	got := rig.NewRecorder[OrderPlaced](t)
	startBilling := func() *rig.Bus {
		billing := rig.Service(t, v.URL, "billing")
		rig.Must(t, bus.Subscribe(billing.Bus, got.Wrap(nil)))
		billing.MustStart()
		return billing
	}
	counted(t, func() {
		published := rig.Go(func() error {
			return errors.Join(rig.Concurrently(publishes, func(i int) error { return shop.Publish(ctx, OrderPlaced{Number: i}) })...)
		})
		for range cycles {
			billing := startBilling()
			billing.MustClose()
			if lines := billing.Log.Lines("level=WARN"); len(lines) > 0 {
				t.Fatalf("the subscriber warned: %s", lines)
			}
		}
		rig.Must(t, rig.Receive(t, published))
		last := startBilling()
		// A message that 21 of these brief lives were given and never began is parked by the delivery limit.
		parked := map[string]bool{}
		harness.Eventually(t, func() error {
			for _, delivery := range v.Drain(billingErrorQueue) {
				parked[delivery.MessageId] = true
			}
			if handled := len(callsByNumber(got)); handled+len(parked) < publishes+1 {
				return fmt.Errorf("%d handled and %d parked, want %d in all", handled, len(parked), publishes+1)
			}
			return nil
		})
		last.MustClose()
	})

	awaitGoroutines(t, idle)
	harness.EventuallyEqual(t, "connections", 1, func() int { return len(v.Connections()) })
	// Four for declaring, one for the exchange and one for the manifest.
	harness.Eventually(t, func() error {
		if n := len(v.Channels()); n == 0 || n > 6 {
			return fmt.Errorf("the publisher has %d channels, want 1 to 6", n)
		}
		return nil
	})
}

// overBrokersLimit is within the bus's own limit.
var overBrokersLimit = strings.Repeat("x", 100<<10)

func wantTooLargeForBroker(t *testing.T, err error) {
	t.Helper()
	rig.WantIs(t, err, bus.ErrTooLarge)
	rig.WantText(t, err, "max_message_size is 65536")
}

func oversizedPublishFailsAlone(t *testing.T, broker *harness.Broker) {
	v := broker.NewVhost(t)
	_, shop, got, tr := startShop(t, v.URL)
	for range 5 {
		err := shop.Publish(rig.Context(t), OrderPlaced{-1, overBrokersLimit})
		wantTooLargeForBroker(t, err)
		rig.WantIs(t, err, bus.ErrNotSent)
	}
	tr.awaitFlow(got)
	tr.finish(got)
	if len(tr.failed) > 0 {
		t.Errorf("publishes beside the oversized one failed: %v", tr.failed)
	}
	if lost := shop.Notices(bus.Reconnected); len(lost) > 0 {
		t.Errorf("the connection was lost: %v", lost[0].Err)
	}
}

// Each oversized body closes the channel with a window of others in flight.
func oversizedInBatchFailAlone(t *testing.T, broker *harness.Broker) {
	const size = 4 * rig.PublishWindow
	oversized := []int{1, rig.PublishWindow + 100, 2*rig.PublishWindow + 200}
	v := broker.NewVhost(t)
	billing := rig.Service(t, v.URL, "billing")
	got := rig.Record[OrderPlaced](billing, nil)
	billing.MustStart()
	events := orders(upTo(size))
	for _, i := range oversized {
		events[i].Padding = overBrokersLimit
	}

	err := bus.PublishAll(rig.Context(t), billing.Bus, events)
	batch, ok := errors.AsType[*bus.BatchError](err)
	if !ok || len(batch.Failed) != len(oversized) {
		t.Fatalf("got %v, want a BatchError for the events at %v", err, oversized)
	}
	for i, failed := range batch.Failed {
		if wantTooLargeForBroker(t, failed.Err); failed.Index != oversized[i] {
			t.Errorf("event %d failed, want %d", failed.Index, oversized[i])
		}
	}
	awaitOrders(t, got, slices.DeleteFunc(upTo(size), func(n int) bool { return slices.Contains(oversized, n) }))
}
