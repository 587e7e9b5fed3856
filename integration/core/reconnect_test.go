package core_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

// echo is a billing that hears its own orders.
type echo struct {
	*rig.Bus
	t     *testing.T
	heard chan int
	sent  int
}

func startEcho(t *testing.T, url string, config bus.Config) *echo {
	t.Helper()
	config.Service = "billing"
	e := &echo{Bus: rig.New(t, url, config), t: t, heard: make(chan int, 100)}
	rig.Record(e.Bus, func(_ context.Context, m OrderCreated) error {
		e.heard <- m.N
		return nil
	})
	e.MustStart()
	e.roundTrip()
	return e
}

func (e *echo) roundTrip() {
	e.t.Helper()
	e.sent++
	e.MustPublish(OrderCreated{N: e.sent})
	for heard := 0; heard != e.sent; {
		heard = rig.Receive(e.t, e.heard)
	}
}

func TestTrafficResumesAfterACut(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	b := startEcho(t, proxy.URL, bus.Config{})
	for cuts := 1; cuts <= 5; cuts++ {
		began := time.Now()
		proxy.Cut()
		b.roundTrip()
		rig.WantTimely(t, "resuming after a cut", began, 500*time.Millisecond)
		b.AwaitNotices(bus.Reconnected, 2*cuts)
		b.AwaitHealthy()
	}
	showsNoPassword(t, v.Password, b.Bus)
}

func TestTrafficResumesAfterTheBrokerClosesTheConnections(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := startEcho(t, v.URL, bus.Config{})
	awaitConnectionNames(t, v, "billing (consume)", "billing (publish)")
	v.CloseConnections()
	rig.WantText(t, b.AwaitNotices(bus.Reconnected, 2)[0].Err, "CONNECTION_FORCED")
	b.roundTrip()
}

func TestTrafficResumesAfterALongOutage(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	var dials atomic.Int32
	b := startEcho(t, proxy.URL, bus.Config{Credentials: func(context.Context) (string, string, error) {
		dials.Add(1)
		return v.Username, v.Password, nil
	}})
	dials.Store(0)
	proxy.Down()
	// Seven attempts take each connection's backoff to its cap, and the broker returns just after one.
	harness.EventuallyEqual(t, "the backoff is at its cap", true, func() bool { return dials.Load() >= 14 })
	rig.WantText(t, b.Health(), "is down")
	proxy.Up()
	began := time.Now()
	b.roundTrip()
	rig.WantTimely(t, "resuming after an outage", began, 2500*time.Millisecond)
}

func TestBlackHoleIsNoticedWhileCallsKeepTheirDeadlines(t *testing.T) {
	t.Parallel()
	const deadline = 200 * time.Millisecond
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	b := startEcho(t, proxy.URL, bus.Config{})
	proxy.BlackHole()
	silentSince := time.Now()
	publish := func(event any) func(context.Context) error {
		return func(ctx context.Context) error { return b.Publish(ctx, event) }
	}
	rig.WantIs(t, rig.OnceSent(t, deadline, publish(OrderCreated{})), bus.ErrUnconfirmed, context.DeadlineExceeded)
	// This one must declare first.
	rig.WantIs(t, rig.ByDeadline(t, deadline, publish(ParcelShipped{})), bus.ErrNotSent, context.DeadlineExceeded)

	harness.EventuallyEqual(t, "lost connections", 2, func() int { return len(b.Log.Lines("lost the connection")) })
	b.Log.Await("not even a heartbeat")
	rig.WantTimely(t, "noticing a black hole", silentSince, 10*time.Second)
	rig.WantText(t, b.Health(), "is down")
	rig.WantIs(t, rig.ByDeadline(t, deadline, publish(OrderCreated{})), bus.ErrNotSent, context.DeadlineExceeded)

	proxy.Cut()
	proxy.Heal()
	began := time.Now()
	b.roundTrip()
	rig.WantTimely(t, "resuming after a black hole", began, 2500*time.Millisecond)
}

func TestIdleLinkIsNotTakenForASilentOne(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	// The retry leaves both connections with nothing but heartbeats for longer than the limit on silence.
	got := rig.Record(b, rig.FailUntil[OrderCreated](2), bus.Retry(retry.Delays(11*time.Second)))
	b.MustStart()
	b.MustPublish(OrderCreated{})
	got.Await(2)
	neverReconnected(t, b)
}

func TestLostConfirmIsResentUnderTheSameID(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	proxy := v.Proxy()
	b, ctx := rig.Service(t, proxy.URL+rig.PatientLink, "orders"), rig.Context(t)
	b.MustPublish(OrderCreated{})
	v.Drain(workQueue)
	proxy.HoldReplies()
	published := rig.Go(func() error { return b.Publish(ctx, OrderCreated{}) })
	v.AwaitDepth(workQueue, 1)
	proxy.Cut()
	proxy.Heal()
	rig.Must(t, rig.Receive(t, published))
	both := take(v, workQueue, 2)
	rig.Equal(t, "the second id", both[1].MessageId, both[0].MessageId)
}

// B03
func TestEveryResultOfABurstAcrossCutsIsTrue(t *testing.T) {
	t.Parallel()
	const publishers, each = 32, 100
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	proxy := v.Proxy()
	b := rig.Service(t, proxy.URL, "orders")
	results := make([]error, publishers*each)
	var confirmed, failedWhileDown atomic.Int32
	var down atomic.Bool
	rig.Concurrently(publishers, func(p int) error {
		for n := p * each; n < (p+1)*each; n++ {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			results[n] = b.Publish(ctx, OrderCreated{N: n})
			cancel()
			if results[n] == nil {
				switch confirmed.Add(1) {
				case 300, 900:
					proxy.Cut()
				case 1500:
					proxy.Down()
					down.Store(true)
				}
			} else if down.Load() && failedWhileDown.Add(1) == publishers {
				proxy.Up()
			}
		}
		return nil
	})
	b.MustPublish(OrderCreated{N: -1})

	arrived, outcomes := distinct(ordersIn(t, takeAll(t, v, workQueue))), map[string]int{}
	for n, err := range results {
		notSent, unconfirmed := errors.Is(err, bus.ErrNotSent), errors.Is(err, bus.ErrUnconfirmed)
		outcomes[fmt.Sprintf("not sent %t, unconfirmed %t", notSent, unconfirmed)]++
		if err == nil && !arrived[n] || notSent && arrived[n] || err != nil && notSent == unconfirmed {
			t.Errorf("publish %d returned %v, and arrived is %t", n, err, arrived[n])
		}
	}
	t.Log(outcomes)
	if len(outcomes) < 2 {
		t.Error("want both failures and successes")
	}
}

func TestConsumingAcrossCutsLosesNothing(t *testing.T) {
	t.Parallel()
	const n = 1200
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	publishOrders(t, rig.Service(t, v.URL, "orders"), n)
	proxy := v.Proxy()
	b := rig.Service(t, proxy.URL, "billing")
	var calls atomic.Int32
	succeeded := rig.NewRecorder[OrderCreated](t)
	rig.Record(b, func(ctx context.Context, m OrderCreated) error {
		if call := calls.Add(1); call%300 == 0 && call <= n {
			proxy.Cut()
		}
		if m.N%10 == 0 && bus.MetaFrom(ctx).Attempt == 1 {
			return rig.ErrDeclined
		}
		return succeeded.Wrap(nil)(ctx, m)
	}, bus.Retry(retry.Delays(time.Millisecond)))
	b.MustStart()
	harness.EventuallyEqual(t, "distinct successes", n, func() int { return len(distinct(succeeded.Messages())) })
	rig.Equal(t, "parked messages", v.Depth(errorQueue), 0)
}

func TestHandlerFromALostConnectionAcknowledgesNothingOnTheNewOne(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy, gate := v.Proxy(), rig.NewGate(t)
	b := rig.Service(t, proxy.URL, "billing")
	got := rig.Record(b, func(ctx context.Context, _ OrderCreated) error {
		if !bus.MetaFrom(ctx).Redelivered {
			return gate.Wait(ctx)
		}
		<-ctx.Done()
		return ctx.Err()
	}, bus.Prefetch(4))
	b.MustStart()
	b.MustPublish(OrderCreated{})
	got.Await(1)
	proxy.Cut()
	got.Await(2) // under the same delivery tag
	gate.Open()
	rig.WantText(t, b.Close(rig.Within(t, 300*time.Millisecond)), "gave up")
	v.AwaitDepth(workQueue, 1)
}

// B25
func TestTenSubscriptionsResumeOnceEachAfterCutsDuringRedeclaration(t *testing.T) {
	t.Parallel()
	const groups = 10
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	b, got := rig.Service(t, proxy.URL, "billing"), rig.NewRecorder[OrderCreated](t)
	var cutsLeft atomic.Int32
	for i := range groups {
		rig.Must(t, bus.Subscribe(b.Bus, got.Wrap(nil), bus.Group(fmt.Sprint("g", i)), bus.Prefetch(4), bus.OnListening(func(on bool) {
			// The first to be back cuts the link under the others.
			if on && cutsLeft.Add(-1) >= 0 {
				proxy.Cut()
			}
		})))
	}
	b.MustStart()
	cutsLeft.Store(3)
	proxy.Cut()
	harness.EventuallyEqual(t, "all are back after the last cut", true, func() bool { return cutsLeft.Load() <= -groups && b.Health() == nil })
	for i := range groups {
		v.AwaitConsumers(fmt.Sprintf("billing/g%d/%s", i, orderKey), 1)
	}
	b.MustPublish(OrderCreated{})
	got.Await(groups)
	b.MustClose()
	queues := map[string]bool{}
	for _, call := range got.Calls() {
		queues[call.Queue] = true
	}
	rig.Equal(t, "calls and queues", []int{got.Len(), len(queues)}, []int{groups, groups})
}
