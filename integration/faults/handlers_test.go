package faults

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

// mixedWork is a billing service whose handler, by the order's number, publishes, fails once, fails for good or succeeds.
type mixedWork struct {
	*rig.Bus
	gate      *rig.Gate
	placed    *rig.Recorder[OrderPlaced]
	billed    *rig.Recorder[OrderBilled]
	succeeded atomic.Int64
}

const kindsOfWork = 4

func startMixedWork(t *testing.T, url string, opts ...bus.SubscribeOption) *mixedWork {
	t.Helper()
	w := &mixedWork{Bus: rig.New(t, url, bus.Config{Service: "billing", Retry: retry.Delays(10 * time.Millisecond)}), gate: rig.NewGate(t)}
	w.billed = rig.Record[OrderBilled](w.Bus, nil)
	w.placed = rig.Record(w.Bus, func(ctx context.Context, m OrderPlaced) error {
		err := errors.Join(w.gate.Wait(ctx), w.work(ctx, m))
		if err == nil {
			w.succeeded.Add(1)
		}
		return err
	}, opts...)
	w.MustStart()
	return w
}

func (w *mixedWork) work(ctx context.Context, m OrderPlaced) error {
	switch m.Number % kindsOfWork {
	case 0:
		return w.Publish(ctx, OrderBilled{Number: m.Number})
	case 1:
		return rig.FailUntil[OrderPlaced](2)(ctx, m)
	case 2:
		return retry.Permanent(rig.ErrDeclined)
	}
	return nil
}

func (w *mixedWork) awaitDone(t *testing.T, v *harness.Vhost, orders int) {
	t.Helper()
	each := orders / kindsOfWork
	harness.EventuallyEqual(t, "orders handled", int64(orders-each), w.succeeded.Load)
	v.AwaitDepth(billingErrorQueue, each)
	harness.EventuallyEqual(t, "events from handlers", each, func() (n int) {
		for _, m := range w.billed.Messages() {
			if m.Number >= 0 {
				n++
			}
		}
		return n
	})
}

// overfillWindow returns once more publishes than the window holds have begun.
func overfillWindow(ctx context.Context, b *rig.Bus) <-chan error {
	const crowd = rig.PublishWindow + 200
	var begun sync.WaitGroup
	begun.Add(crowd)
	defer begun.Wait()
	return rig.Go(func() error {
		return errors.Join(rig.Concurrently(crowd, func(int) error {
			begun.Done()
			return b.Publish(ctx, OrderBilled{Number: -1})
		})...)
	})
}

func handlersPassFullWindow(t *testing.T, broker *harness.Broker) {
	const backlog = 40
	v := broker.NewVhost(t)
	preload(t, v, backlog)
	proxy := v.Proxy()
	w := startMixedWork(t, proxy.URL+rig.PatientLink, bus.Prefetch(backlog))
	w.MustPublish(OrderBilled{Number: -1})
	w.placed.Await(16)

	// With the confirms held, the window stays full while the handlers run.
	proxy.HoldReplies()
	crowd := overfillWindow(rig.Context(t), w.Bus)
	harness.Eventually(t, func() error {
		if err := w.Publish(rig.Within(t, 20*time.Millisecond), OrderBilled{Number: -1}); !errors.Is(err, bus.ErrNotSent) {
			return errors.Join(errors.New("the window is not full"), err)
		}
		return nil
	})
	w.gate.Open()
	harness.Eventually(t, func() error {
		if w.succeeded.Load() == 0 {
			return errors.New("no handler has finished")
		}
		return nil
	})
	proxy.Heal()

	rig.Must(t, rig.Receive(t, crowd))
	w.awaitDone(t, v, backlog)
}

func handlersOutlastAlarm(t *testing.T, broker *harness.Broker) {
	const backlog = 40
	v := broker.NewVhost(t)
	preload(t, v, backlog)
	w := startMixedWork(t, v.URL, bus.Prefetch(backlog))
	raiseAlarm(t, broker)
	block(t, w.Bus)
	crowd := overfillWindow(rig.Context(t), w.Bus)

	// Ten handlers wait on their publish. The twenty failures must not hold the other six workers.
	w.gate.Open()
	harness.EventuallyEqual(t, "orders handled under the alarm", backlog/kindsOfWork, w.succeeded.Load)

	broker.ClearMemoryAlarm()
	rig.Must(t, rig.Receive(t, crowd))
	w.awaitDone(t, v, backlog)
}

func closeGivesBackUnderAlarm(t *testing.T, broker *harness.Broker) {
	const backlog = 40
	v := broker.NewVhost(t)
	preload(t, v, backlog)
	var first *mixedWork
	counted(t, func() { first = startMixedWork(t, v.URL, bus.Prefetch(backlog)) })
	raiseAlarm(t, broker)
	block(t, first.Bus)
	first.gate.Open()
	first.placed.Await(backlog)
	rig.WantIs(t, rig.ByDeadline(t, time.Second, first.Close), context.DeadlineExceeded)
	awaitGoroutines(t, 0)

	broker.ClearMemoryAlarm()
	next := rig.Service(t, v.URL, "billing")
	got := rig.Record[OrderPlaced](next, nil)
	next.MustStart()
	var unfinished []int
	for n := range backlog {
		if n%kindsOfWork != 3 {
			unfinished = append(unfinished, n)
		}
	}
	awaitOrders(t, got, unfinished)
	for _, call := range got.Calls() {
		if call.Attempt != 1 || !call.Redelivered {
			t.Errorf("order %d came back as attempt %d, redelivered %t; want 1, true", call.Message.Number, call.Attempt, call.Redelivered)
		}
	}
}
