package faults

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

const blocking = "blocking publishes"

func raiseAlarm(t *testing.T, broker *harness.Broker) {
	t.Helper()
	broker.RaiseMemoryAlarm()
	t.Cleanup(broker.ClearMemoryAlarm)
}

// block publishes until the broker says that it has stopped reading, which it tells only a connection that publishes.
func block(t *testing.T, b *rig.Bus) {
	t.Helper()
	harness.Eventually(t, func() error {
		err := b.Publish(rig.Within(t, 100*time.Millisecond), OrderBilled{Number: -1})
		if err == nil || !strings.Contains(err.Error(), blocking) {
			return errors.Join(errors.New("the bus is not blocked"), err)
		}
		return nil
	})
}

// B20
func alarmKeepsDeadlines(t *testing.T, broker *harness.Broker) {
	v := broker.NewVhost(t)
	billing := rig.Service(t, v.URL, "billing")
	got := rig.Record[OrderPlaced](billing, nil)
	billing.MustStart()
	staying, leaving := rig.Service(t, v.URL, "shop"), rig.Service(t, v.URL, "kiosk")
	counted(t, func() { staying.MustPublish(OrderPlaced{Number: -1}) })
	leaving.MustPublish(OrderPlaced{Number: -2})
	// A manifest's channel has a goroutine too, and one stored under the alarm would block its bus before this test does.
	v.AwaitDepth("shop/topology", 1)
	v.AwaitDepth("kiosk/topology", 1)
	idle, _ := goroutines(t)
	raiseAlarm(t, broker)
	block(t, billing) // so the alarm is in force

	// Each round is more than the sockets' buffers hold.
	const rounds, each = 3, 12
	large := strings.Repeat("x", 1<<20)
	var unsent []int
	for round := range rounds {
		var errs []error
		counted(t, func() {
			_ = rig.ByDeadline(t, time.Second, func(ctx context.Context) error {
				errs = rig.Concurrently(each, func(i int) error { return staying.Publish(ctx, OrderPlaced{round*each + i, large}) })
				return nil
			})
		})
		for i, err := range errs {
			rig.WantIs(t, err, context.DeadlineExceeded)
			if errors.Is(err, bus.ErrNotSent) {
				unsent = append(unsent, round*each+i)
			} else {
				rig.WantIs(t, err, bus.ErrUnconfirmed)
				staying.AwaitUnhealthy(blocking) // before the next round
			}
		}
	}
	if len(unsent) < each {
		t.Errorf("only %d publishes were held back: a blocked broker should be written no more", len(unsent))
	}
	rig.WantText(t, staying.Health(), blocking, "memory")
	// One goroutine waits for each confirm that is still owed.
	awaitGoroutines(t, idle+rounds*each-len(unsent))

	stuck := rig.Go(func() error { return leaving.Publish(t.Context(), OrderPlaced{-3, large + large}) })
	leaving.AwaitUnhealthy(blocking)
	rig.WantIs(t, rig.ByDeadline(t, time.Second, leaving.Close), context.DeadlineExceeded)
	_ = rig.ByDeadline(t, 0, func(context.Context) error {
		if err := <-stuck; !errors.Is(err, bus.ErrClosed) {
			t.Errorf("the publish that Close gave up on: got %v, want ErrClosed", err)
		}
		return nil
	})

	broker.ClearMemoryAlarm()
	staying.MustPublish(OrderPlaced{Number: 1000})
	staying.AwaitHealthy()
	awaitGoroutines(t, idle)
	awaitOrders(t, got, []int{1000})
	billing.MustClose()
	calls := callsByNumber(got)
	for _, n := range unsent {
		if calls[n] > 0 {
			t.Errorf("order %d was reported as not sent, and arrived", n)
		}
	}
}

// B21
func alarmLetsBacklogDrain(t *testing.T, broker *harness.Broker) {
	const backlog = 1000
	v := broker.NewVhost(t)
	preload(t, v, backlog)
	billing, gate := rig.Service(t, v.URL, "billing"), rig.NewGate(t)
	// A window far below the backlog, so that it drains only if acks get through.
	got := rig.Record(billing, func(ctx context.Context, _ OrderPlaced) error { return gate.Wait(ctx) }, bus.Prefetch(20))
	billing.MustStart()
	raiseAlarm(t, broker)
	block(t, billing)

	gate.Open()
	awaitOrders(t, got, upTo(backlog))
	billing.MustClose()
	if depth := v.Depth(billingQueue); depth != 0 || got.Len() != backlog {
		t.Errorf("%d handler calls and %d messages back in the queue, want %d and 0", got.Len(), depth, backlog)
	}
}

func lifecycleUnderAlarm(t *testing.T, broker *harness.Broker) {
	v := broker.NewVhost(t)
	preload(t, v, 10)
	raiseAlarm(t, broker)
	start := func(service string) (*rig.Bus, *rig.Recorder[OrderPlaced]) {
		// Longer than any wait of this test, so that a Close which waits it out fails.
		b := rig.New(t, v.URL, bus.Config{Service: service, ShutdownTimeout: time.Hour})
		got := rig.Record[OrderPlaced](b, nil)
		rig.Must(t, bus.Publishes[OrderBilled](b.Bus))
		rig.Must(t, rig.Receive(t, rig.Go(func() error { return b.Start(context.Background()) })))
		block(t, b)
		rig.WantText(t, b.Health(), blocking, "memory")
		return b, got
	}

	billing, got := start("billing")
	awaitOrders(t, got, upTo(10))
	rig.Must(t, rig.Receive(t, rig.Go(func() error { return billing.Close(context.Background()) })))
	rig.WantIs(t, billing.Health(), bus.ErrClosed)

	// This service's queues are new, and are declared under the alarm.
	shipping, got := start("shipping")
	broker.ClearMemoryAlarm()
	shipping.AwaitHealthy()
	shipping.MustPublish(OrderPlaced{Number: 10})
	awaitOrders(t, got, []int{10})
	v.AwaitDepth("shipping/topology", 1)
}
