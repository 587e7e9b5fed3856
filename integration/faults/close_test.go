package faults

import (
	"context"
	"sync"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

// Behind a slow first delivery every other is acknowledged singly. The broker passes only so many acks
// to a quorum queue at a time, and drops those that it still has when their channel closes.
func closeKeepsBurstOfAcks(t *testing.T, broker *harness.Broker) {
	const handlers, rounds = 400, 5
	v := broker.NewVhost(t)
	for range rounds {
		preload(t, v, handlers)
		billing := rig.Service(t, v.URL, "billing")
		var others sync.WaitGroup
		others.Add(handlers - 1)
		got := rig.Record(billing, func(ctx context.Context, m OrderPlaced) error {
			if <-bus.Draining(ctx); m.Number == 0 {
				others.Wait()
			} else {
				others.Done()
			}
			return nil
		}, bus.Concurrency(handlers), bus.Prefetch(handlers))
		billing.MustStart()
		got.Await(handlers)
		billing.MustClose()

		v.AwaitConsumers(billingQueue, 0)
		if back := len(v.Drain(billingQueue)); back > 0 {
			t.Fatalf("%d of %d handled messages are back in the queue after a clean Close", back, handlers)
		}
	}
}
