package core_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

// watchForLeaks returns a check that no goroutine or socket has been added since. Its test must not be parallel.
func watchForLeaks(t *testing.T, proxy *harness.Proxy) (check func()) {
	before := goleak.IgnoreCurrent()
	return func() {
		t.Helper()
		harness.EventuallyEqual(t, "open sockets", 0, proxy.Open)
		harness.Eventually(t, func() error { return goleak.Find(before) })
	}
}

func TestNothingOutlivesClose(t *testing.T) {
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	noLeaks := watchForLeaks(t, proxy)
	b := rig.Service(t, proxy.URL, "billing")
	rig.Record(b, func(ctx context.Context, m OrderCreated) error {
		if m.N%50 == 0 {
			return rig.ErrDeclined
		}
		return b.Publish(ctx, ParcelShipped{})
	}, bus.Retry(retry.Delays(time.Millisecond)))
	b.MustStart()
	publishOrders(t, b, 100)
	b.AwaitNotices(bus.Parked, 2)
	b.MustClose()
	noLeaks()

	rig.WantIs(t, b.Publish(rig.Context(t), OrderCreated{}), bus.ErrNotSent, bus.ErrClosed)
	rig.WantIs(t, b.Start(rig.Context(t)), bus.ErrClosed)
	rig.WantIs(t, b.Health(), bus.ErrClosed)
	b.MustClose()
	noLeaks()
}

func TestCloseKeepsItsDeadlineOnASilentLinkAndFreesWaitingPublishes(t *testing.T) {
	const deadline = 200 * time.Millisecond
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	noLeaks := watchForLeaks(t, proxy)
	connected, dialling := startEcho(t, proxy.URL+rig.PatientLink, bus.Config{}).Bus, rig.Service(t, proxy.URL, "shipping")
	proxy.BlackHole()
	ctx := rig.Context(t)
	for _, b := range []*rig.Bus{connected, dialling} {
		published := rig.Go(func() error { return bus.PublishAll(ctx, b.Bus, orders(overWindow)) })
		rig.WantIs(t, b.Publish(rig.Within(t, 50*time.Millisecond), OrderCreated{}), context.DeadlineExceeded)
		began := time.Now()
		_ = b.Close(rig.Within(t, deadline)) // an error, unless the batch had yet to begin
		rig.WantTimely(t, "Close", began, deadline)
		rig.WantIs(t, rig.Receive(t, published), bus.ErrClosed)
	}
	proxy.Heal()
	noLeaks()
}

// B22
func TestCloseRacingCutsPublishesAndDeclaresAlwaysReturns(t *testing.T) {
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	noLeaks := watchForLeaks(t, proxy)
	random := rand.New(rand.NewPCG(22, 0))
	for range 30 {
		b := rig.Service(t, proxy.URL, "billing")
		rig.Record(b, rig.FailUntil[OrderCreated](2), bus.Retry(retry.Delays(time.Millisecond)))
		after := func(act func() error) func() error {
			delay := time.Duration(random.IntN(60_000)) * time.Microsecond
			return func() error {
				time.Sleep(delay) // places the act in the race; nothing waits on it
				return act()
			}
		}
		untilClosed := func(event any) func() error {
			return func() error {
				for {
					if err := b.Publish(t.Context(), event); err != nil {
						return err
					}
				}
			}
		}
		cut := func() error { proxy.Cut(); return nil }
		closeBus := func() error { return b.Close(rig.Within(t, 100*time.Millisecond)) }
		acts := []func() error{
			func() error { return b.Run(t.Context()) }, untilClosed(OrderCreated{}), untilClosed(ParcelShipped{}),
			after(cut), after(cut), after(closeBus), after(closeBus),
		}
		for _, err := range rig.Receive(t, rig.Go(func() []error { return rig.Concurrently(len(acts), func(i int) error { return acts[i]() }) })) {
			if err != nil && !errors.Is(err, bus.ErrClosed) && !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a call failed for another reason than Close: %v", err)
			}
		}
	}
	noLeaks()
}

// B35
func TestRunLetsARunningHandlerPublishAndReturnsTheRestUnspent(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b, gate := rig.Service(t, v.URL, "billing"), rig.NewGate(t)
	got := rig.Record(b, func(ctx context.Context, _ OrderCreated) error {
		return errors.Join(gate.Wait(ctx), b.Publish(ctx, ParcelShipped{}))
	}, bus.Concurrency(1), bus.Prefetch(10))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ran := rig.Go(func() error { return b.Run(ctx) })
	b.AwaitHealthy()
	publishOrders(t, b, 10)
	got.Await(1)
	v.AwaitDepth(workQueue, 0)

	stop()
	v.AwaitDepth(workQueue, 9) // for other replicas, while the handler still runs
	gate.Open()
	rig.Must(t, rig.Receive(t, ran))
	rig.Equal(t, "calls", got.Len(), 1)
	rig.Equal(t, "the handler's publishes", v.Depth("billing.unrouted"), 1)

	next := rig.Service(t, v.URL, "billing")
	rest := rig.Record[OrderCreated](next, nil)
	next.MustStart()
	rig.Equal(t, "attempts", attempts(rest.Await(9)), slices.Repeat([]int{1}, 9))
	closeSettled(t, v, next, workQueue)
	eachOnce(t, append(got.Messages(), rest.Messages()...), 10)
}

// B35
func TestShutdownTimeoutCancelsHandlersAndSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	const timeout = 200 * time.Millisecond
	v := harness.NewVhost(t)
	b, gate := rig.New(t, v.URL, bus.Config{Service: "billing", ShutdownTimeout: timeout, Retry: retry.None()}), rig.NewGate(t)
	cancelled := make(chan error, 1)
	got := rig.Record(b, func(ctx context.Context, m OrderCreated) error {
		if m.N == 0 {
			return gate.Wait(context.WithoutCancel(ctx)) // ignores its context
		}
		<-ctx.Done()
		cancelled <- ctx.Err()
		return ctx.Err()
	}, bus.Concurrency(2), bus.Prefetch(10))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ran := rig.Go(func() error { return b.Run(ctx) })
	b.AwaitHealthy()
	publishOrders(t, b, 10)
	got.Await(2)

	began := time.Now()
	stop()
	rig.WantText(t, rig.Receive(t, ran), "gave up", workQueue)
	rig.WantTimely(t, "Run's return", began, timeout)
	rig.WantIs(t, rig.Receive(t, cancelled), context.Canceled)
	back := take(v, workQueue, 10)
	eachOnce(t, ordersIn(t, back), 10)
	for _, d := range back {
		rig.Equal(t, "the attempt header", d.Headers["warren-attempt"], nil)
	}
	rig.Equal(t, "parked messages", v.Depth(errorQueue), 0)
}

func TestRunReturnsNilWhenStoppedWhileTheBrokerIsDown(t *testing.T) {
	t.Parallel()
	proxy := harness.NewVhost(t).Proxy()
	proxy.Down()
	b := rig.Service(t, proxy.URL, "billing")
	rig.Record[OrderCreated](b, nil)
	rig.Must(t, b.Run(rig.Within(t, 100*time.Millisecond)))
}

func TestCloseWaitsForAPublishInFlight(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	proxy := v.Proxy()
	b, ctx := rig.Service(t, proxy.URL+rig.PatientLink, "orders"), rig.Context(t)
	b.MustPublish(OrderCreated{})
	proxy.HoldReplies()
	published := rig.Go(func() error { return b.Publish(ctx, OrderCreated{}) })
	v.AwaitDepth(workQueue, 2)
	closed := rig.Go(func() error { return b.Close(ctx) })
	harness.EventuallyEqual(t, "Close has begun", true, func() bool { return errors.Is(b.Health(), bus.ErrClosed) })
	proxy.Heal()
	rig.Must(t, errors.Join(rig.Receive(t, published), rig.Receive(t, closed)))
}
