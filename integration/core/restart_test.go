package core_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

func TestRollingRestartsUnderAFastBacklogRepeatAndLoseNothing(t *testing.T) {
	t.Parallel()
	const n, shift = 6000, 500
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	publishOrders(t, rig.Service(t, v.URL, "orders"), n)
	got := rig.NewRecorder[OrderCreated](t)
	var restarts atomic.Int32
	ctx, allDone := context.WithCancel(rig.Within(t, 3*harness.Patience))
	defer allDone()
	// Each replica asks to be stopped when it has done its shift.
	replica := func(int) error {
		for ctx.Err() == nil {
			b, err := bus.New(bus.Config{URL: v.URL, Service: "billing", Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				return err
			}
			life, stop := context.WithCancel(ctx)
			var handled atomic.Int32
			err = bus.Subscribe(b, got.Wrap(func(context.Context, OrderCreated) error {
				if handled.Add(1) == shift {
					stop()
				}
				if got.Len() >= n {
					allDone()
				}
				return nil
			}))
			err = errors.Join(err, b.Run(life))
			stop()
			if restarts.Add(1); err != nil {
				return err
			}
		}
		return nil
	}
	rig.Must(t, errors.Join(rig.Concurrently(2, replica)...))
	t.Logf("%d restarts", restarts.Load())
	eachOnce(t, got.Messages(), n)
	v.AwaitConsumers(workQueue, 0)
	rig.Equal(t, "messages left and parked", []int{v.Depth(workQueue), v.Depth(errorQueue)}, []int{0, 0})
}

// restartOverABacklog has each of a run of replicas handle one message and close, until the restarts
// are done or something is parked. The broker counts each return of a prefetched message as a delivery.
func restartOverABacklog(t *testing.T, v *harness.Vhost, backlog, restarts int, opts ...bus.SubscribeOption) (handled []OrderCreated) {
	t.Helper()
	rig.Provision[OrderCreated](t, v, "billing", opts...)
	publishOrders(t, rig.Service(t, v.URL, "orders"), backlog)
	for len(handled) < restarts && v.Depth(errorQueue) == 0 {
		b := rig.Service(t, v.URL, "billing")
		got := rig.Record(b, func(ctx context.Context, _ OrderCreated) error {
			<-bus.Draining(ctx)
			return nil
		}, opts...)
		b.MustStart()
		got.Await(1)
		b.MustClose()
		handled = append(handled, got.Messages()...)
		harness.EventuallyEqual(t, "messages left or parked", backlog-len(handled), func() int { return v.Depth(workQueue) + v.Depth(errorQueue) })
	}
	return handled
}

func TestManyRestartsParkNoMessageThatNeverStarted(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Equal(t, "handled", len(restartOverABacklog(t, v, 30, 23, bus.Concurrency(1))), 23)
	rig.Equal(t, "parked messages", v.Depth(errorQueue), 0)
}

func TestFixedPrefetchParksIntactWhatIsHeldThroughMoreThanTwentyRestarts(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	handled := restartOverABacklog(t, v, 30, 29, bus.Concurrency(1), bus.Prefetch(50))
	parked := v.Drain(errorQueue)
	if len(handled) <= 20 || len(parked) == 0 {
		t.Fatalf("%d messages were parked after %d restarts", len(parked), len(handled))
	}
	rig.Equal(t, "why the broker parked it", parked[0].Headers["x-first-death-reason"], any("delivery_limit"))
	eachOnce(t, slices.Concat(handled, ordersIn(t, parked), ordersIn(t, v.Drain(workQueue))), 30)
}
