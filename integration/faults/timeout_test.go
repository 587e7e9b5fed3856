package faults

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

// With an adaptive prefetch the first delivery stays on a channel that no longer consumes.
var prefetchModes = map[string][]bus.SubscribeOption{"adaptive prefetch": nil, "fixed prefetch": {bus.Prefetch(4)}}

func impatientVhost(t *testing.T, broker *harness.Broker) *harness.Vhost {
	v := broker.NewVhost(t)
	v.SetPolicy("impatient", "order_placed$", map[string]any{"consumer-timeout": 1000})
	return v
}

// B28
func consumerTimeoutIsReported(t *testing.T, broker *harness.Broker) {
	for name, opts := range prefetchModes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			billing, late := rig.New(t, impatientVhost(t, broker).URL, bus.Config{Service: "billing"}), rig.NewGate(t)
			got := rig.Record(billing, func(ctx context.Context, _ OrderPlaced) error {
				if bus.MetaFrom(ctx).Redelivered {
					return nil
				}
				return late.Wait(ctx)
			}, opts...)
			billing.MustStart()
			billing.MustPublish(OrderPlaced{Number: 1})
			got.Await(2)
			billing.Log.Await("timed out")
		})
	}
}

// B28
func lateAckTouchesNothing(t *testing.T, broker *harness.Broker) {
	for name, opts := range prefetchModes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := impatientVhost(t, broker)
			billing := rig.Service(t, v.URL, "billing")
			// Both deliveries are the first on their channel, so they have the same tag.
			late, again := rig.NewGate(t), rig.NewGate(t)
			var finished atomic.Bool
			got := rig.Record(billing, func(ctx context.Context, _ OrderPlaced) error {
				if bus.MetaFrom(ctx).Redelivered {
					return again.Wait(ctx)
				}
				defer finished.Store(true)
				return late.Wait(ctx)
			}, opts...)
			billing.MustStart()
			billing.MustPublish(OrderPlaced{Number: 1})

			got.Await(2)
			late.Open()
			harness.EventuallyEqual(t, "the late handler finished", true, finished.Load)
			// Had the late ack settled the second delivery, that could not time out in its turn.
			got.Await(got.Len() + 1)
			again.Open()

			v.DeletePolicy("impatient")
			billing.MustPublish(OrderPlaced{Number: 2})
			awaitOrders(t, got, []int{2})
			billing.AwaitHealthy()
			for _, call := range got.Calls() {
				if call.Attempt != 1 {
					t.Errorf("a timeout spent an attempt: order %d came as attempt %d", call.Message.Number, call.Attempt)
				}
			}
		})
	}
}
