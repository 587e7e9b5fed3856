package bustest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/bus/bustest"
	"github.com/warren/warren/retry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type OrderCreated struct{ ID string }

func (OrderCreated) MessageNamespace() string { return "orders" }

type InvoiceIssued struct{ OrderID string }

func invoicing(b *bus.Bus) error {
	return bus.Subscribe(b, func(ctx context.Context, m OrderCreated) error {
		if m.ID == "" {
			return errors.New("no id")
		}
		return b.Publish(ctx, InvoiceIssued{OrderID: m.ID})
	})
}

func TestAHandlerInFiveLines(t *testing.T) {
	broker := bustest.New(t)
	broker.Start(bus.Config{Service: "billing"}, invoicing)
	bustest.Deliver(broker, OrderCreated{ID: "7"})
	if got := bustest.Published[InvoiceIssued](broker); len(got) != 1 || got[0].OrderID != "7" {
		t.Errorf("published %v", got)
	}
}

func TestDefaultDelaysPassOnTheBubblesClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := bustest.New(t)
		broker.Start(bus.Config{Service: "billing"}, invoicing)
		began := time.Now()
		bustest.Deliver(broker, OrderCreated{}, bus.MessageID("m1"), bus.Header("n", 3))
		if took := time.Since(began).Truncate(time.Second); took != 72*time.Second {
			t.Errorf("the retries took %s, want 2s + 10s + 1m", took)
		}
		parked := bustest.Parked[OrderCreated](broker)
		if len(parked) != 1 {
			t.Fatalf("parked %+v", parked)
		}
		if p := parked[0]; p.ID != "m1" || p.Attempt != 4 || p.Reason != "no id" || p.Queue != "billing/orders.order_created" ||
			len(p.Headers) != 1 || p.Headers["n"] != int64(3) {
			t.Errorf("parked %+v", p)
		}
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func handling[T any](h func(context.Context, T) error, opts ...bus.SubscribeOption) func(*bus.Bus) error {
	return func(b *bus.Bus) error { return bus.Subscribe(b, h, opts...) }
}

func counting[T any](calls *atomic.Int64, opts ...bus.SubscribeOption) func(*bus.Bus) error {
	return handling(func(context.Context, T) error { calls.Add(1); return nil }, opts...)
}

// spy is a test whose failures are kept rather than reported.
type spy struct {
	*testing.T
	failure string
}

func (s *spy) Errorf(format string, args ...any) { s.failure += fmt.Sprintf(format, args...) }

func (s *spy) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func wantFailure(t *testing.T, test func(testing.TB), parts ...string) (failure string) {
	t.Helper()
	s, done := &spy{T: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(s)
	}()
	<-done
	for _, part := range parts {
		if !strings.Contains(s.failure, part) {
			t.Errorf("the failure lacks %q:\n%s", part, s.failure)
		}
	}
	return s.failure
}

// onBothClocks runs a test on the real clock and in a bubble.
func onBothClocks(t *testing.T, test func(*testing.T)) {
	t.Run("on the clock", test)
	t.Run("in a bubble", func(t *testing.T) { synctest.Test(t, test) })
}

func TestWaitIdleFollowsMessagesThroughServicesAndRetries(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		broker := bustest.New(t)
		broker.Start(bus.Config{Service: "billing"}, invoicing)
		broker.Start(bus.Config{Service: "billing"}, invoicing)
		var mailed atomic.Int64
		broker.Start(bus.Config{Service: "mail", Namespace: "billing", Logger: quiet}, handling(func(ctx context.Context, _ InvoiceIssued) error {
			if bus.MetaFrom(ctx).Attempt == 1 {
				return errors.New("not yet")
			}
			mailed.Add(1)
			return nil
		}, bus.Retry(retry.Delays(20*time.Millisecond))))
		orders := broker.Start(bus.Config{Service: "orders"})
		for n := range 500 {
			must(t, orders.Publish(t.Context(), OrderCreated{fmt.Sprint(n)}))
		}
		broker.WaitIdle()
		want(t, "mailed", mailed.Load(), 500)
		want(t, "published, retries aside", len(bustest.Published[InvoiceIssued](broker)), 500)
	})
}

var quiet = slog.New(slog.DiscardHandler)

func TestWaitIdleIgnoresAServiceThatIsDown(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		broker := bustest.New(t)
		var calls atomic.Int64
		must(t, broker.Start(bus.Config{Service: "billing"}, counting[OrderCreated](&calls)).Close(t.Context()))
		bustest.Deliver(broker, OrderCreated{})
		want(t, "calls while closed", calls.Load(), 0)
		broker.Start(bus.Config{Service: "billing"}, counting[OrderCreated](&calls))
		broker.WaitIdle()
		want(t, "calls after a restart", calls.Load(), 1)
	})
}

func TestACutRedeliversWhatWasBeingHandled(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		broker := bustest.New(t)
		redelivered, proceed := make(chan bool, 2), make(chan struct{})
		b := broker.Start(bus.Config{Service: "billing"}, handling(func(ctx context.Context, _ OrderCreated) error {
			redelivered <- bus.MetaFrom(ctx).Redelivered
			<-proceed
			return nil
		}))
		must(t, b.Publish(t.Context(), OrderCreated{}))
		want(t, "the first delivery is a redelivery", <-redelivered, false)
		broker.Cut()
		close(proceed)
		broker.WaitIdle()
		want(t, "further deliveries", len(redelivered), 1)
		want(t, "the second is", <-redelivered, true)
	})
}

func TestDisconnectTouchesOnlyTheBusesGiven(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		broker := bustest.New(t)
		var billed, shipped atomic.Int64
		billing := broker.Start(bus.Config{Service: "billing"}, counting[OrderCreated](&billed))
		broker.Start(bus.Config{Service: "shipping"}, counting[OrderCreated](&shipped))
		broker.Disconnect(billing)
		bustest.Deliver(broker, OrderCreated{})
		want(t, "billed and shipped", []int64{billed.Load(), shipped.Load()}, []int64{0, 1})
		broker.Reconnect()
		broker.WaitIdle()
		want(t, "billed once back", billed.Load(), 1)
	})
}

func TestDeliverWaitsForACutBusToListenAgain(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		broker := bustest.New(t)
		var calls atomic.Int64
		broker.Start(bus.Config{Service: "web"}, counting[OrderCreated](&calls, bus.Broadcast()))
		broker.Cut()
		bustest.Deliver(broker, OrderCreated{})
		want(t, "calls", calls.Load(), 1)
	})
}

func TestMisuseFailsTheTestAndNamesTheCure(t *testing.T) {
	wantFailure(t, func(t testing.TB) { bustest.Deliver(bustest.New(t), OrderCreated{}) }, "no bus", "OrderCreated", "Broker.Start")
	wantFailure(t, func(t testing.TB) { bustest.Parked[OrderCreated](bustest.New(t)) }, "no bus", "OrderCreated")
	wantFailure(t, func(t testing.TB) { bustest.New(t).Start(bus.Config{Service: "billing"}, invoicing, invoicing) }, "two subscriptions")
	wantFailure(t, func(t testing.TB) { bustest.New(t).Start(bus.Config{}) }, "Config.Service")
	wantFailure(t, func(t testing.TB) { bustest.New(t).Cut(bustest.New(t).NewBus(bus.Config{Service: "other"})) }, "does not know that bus")
	wantFailure(t, func(t testing.TB) {
		broker := bustest.New(t)
		must(t, invoicing(broker.NewBus(bus.Config{Service: "billing"})))
		bustest.Deliver(broker, OrderCreated{})
	}, "start the bus")
	wantFailure(t, func(t testing.TB) { bustest.New(t).Start(bus.Config{Service: "billing"}, nil) }, "nil function")
	billing := func(t testing.TB) *bustest.Broker {
		broker := bustest.New(t)
		broker.Start(bus.Config{Service: "billing", Retry: retry.None()}, invoicing)
		return broker
	}
	wantFailure(t, func(t testing.TB) { bustest.Deliver(billing(t), OrderCreated{"7"}, nil) }, "an option is nil")
	wantFailure(t, func(t testing.TB) { bustest.Deliver[*OrderCreated](billing(t), nil) }, "the message is nil")
}

func TestWaitIdleNamesTheQueueThatNeverRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantFailure(t, func(t testing.TB) {
			broker := bustest.New(t)
			broker.Start(bus.Config{Service: "billing"}, handling(func(context.Context, OrderCreated) error { return retry.Postpone(nil) }))
			bustest.Deliver(broker, OrderCreated{})
		}, "not idle after 7m12s", `queue "billing`, "Broker.Patience")
	})
}

func TestABrokerOutsideATestPanics(t *testing.T) {
	defer func() { want(t, "a panic that says why", strings.Contains(fmt.Sprint(recover()), "no bus"), true) }()
	bustest.Deliver(bustest.NewBroker(), OrderCreated{})
}

func TestConfigConnectsABusMadeElsewhere(t *testing.T) {
	broker := bustest.New(t)
	broker.Start(bus.Config{Service: "billing"}, invoicing)
	own, err := bus.New(broker.Config(bus.Config{Service: "orders"}))
	must(t, err)
	must(t, own.Send(t.Context(), OrderCreated{"7"}))
	must(t, own.Close(t.Context()))
	broker.WaitIdle()
	want(t, "invoices", bustest.Published[InvoiceIssued](broker), []InvoiceIssued{{"7"}})
}

// BenchmarkHandlerTest is the whole of a test: a broker, a service, one message and the clean-up.
func BenchmarkHandlerTest(b *testing.B) {
	for b.Loop() {
		broker := bustest.NewBroker()
		broker.Start(bus.Config{Service: "billing"}, invoicing)
		bustest.Deliver(broker, OrderCreated{ID: "7"})
		if got := bustest.Published[InvoiceIssued](broker); len(got) != 1 {
			b.Fatalf("published %v", got)
		}
		broker.Close()
	}
}
