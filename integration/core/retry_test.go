package core_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

// hourQueue is where billing's retries wait for an hour, so that a test decides when they come back.
const hourQueue = "billing.retry_for_orders_in_3600000_ms"

// hurry ends the wait of the n retries in a retry queue. They leave it by its own dead-letter route.
func hurry(v *harness.Vhost, retryQueue string, n int) {
	for _, d := range take(v, retryQueue, n) {
		exchange, _, _ := strings.Cut(retryQueue, "_for_")
		v.Publish(exchange, d.RoutingKey, amqp.Publishing{MessageId: d.MessageId, Headers: d.Headers, Body: d.Body, Expiration: "1"})
	}
}

// B09
func TestOnlyTheFailingSubscriberIsRetriedAfterEachDelayAndThenParked(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	delays := []time.Duration{100 * time.Millisecond, 300 * time.Millisecond}
	billing, shipping := rig.Service(t, v.URL, "billing"), rig.Service(t, v.URL, "shipping")
	failing, other := rig.Record(billing, alwaysFail, bus.Retry(retry.Delays(delays...))), rig.Record[OrderCreated](shipping, nil)
	billing.MustStart()
	shipping.MustStart()
	rig.Service(t, v.URL, "orders").MustPublish(OrderCreated{N: 7}, bus.MessageID("order-7"))

	parked := take(v, errorQueue, 1)[0]
	rig.Equal(t, "the parked message", []any{string(parked.Body), parked.MessageId, parked.Headers["warren-error"], parked.Headers["warren-attempt"]},
		[]any{`{"n":7}`, "order-7", "card declined", int64(3)})
	closeSettled(t, v, billing, workQueue)
	calls := failing.Calls()
	rig.Equal(t, "attempts", attempts(calls), []int{1, 2, 3})
	for i, delay := range delays {
		// The broker counts in whole milliseconds.
		if waited := calls[i+1].At.Sub(calls[i].At); waited < delay-2*time.Millisecond {
			t.Errorf("retry %d came after %v, want %v", i+1, waited, delay)
		}
	}
	rig.Equal(t, "retried and parked notices", []int{len(billing.Notices(bus.Retried)), len(billing.Notices(bus.Parked))}, []int{2, 1})
	rig.WantIs(t, billing.Notices(bus.Parked)[0].Err, rig.ErrDeclined)

	other.Await(1)
	closeSettled(t, v, shipping, "shipping/"+orderKey)
	rig.Equal(t, "the other subscriber's calls", other.Len(), 1)
	rig.Equal(t, "the other subscriber's parked messages", v.Depth("shipping/"+orderKey+".error"), 0)
}

type brittleError struct{ text string }

func (e *brittleError) Error() string { return e.text }

// B19, for the panic.
func TestEachWayOfFailingEndsInTheErrorQueueWithItsReason(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		fail     func(context.Context) error
		attempts []int
		reason   []string
	}{
		"panic":     {func(context.Context) error { panic("boom") }, []int{1, 2}, []string{"panic: boom", "retry_test.go"}},
		"goexit":    {func(context.Context) error { runtime.Goexit(); return nil }, []int{1, 2}, []string{"goroutine exited"}},
		"permanent": {func(context.Context) error { return fmt.Errorf("billing: %w", retry.Permanent(rig.ErrDeclined)) }, []int{1}, []string{"billing: card declined"}},
		"timeout":   {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, []int{1, 2}, []string{"deadline exceeded"}},
		"nil-error": {func(context.Context) error { return (*brittleError)(nil) }, []int{1, 2}, []string{"nil"}},
		"not-utf8":  {func(context.Context) error { return errors.New("bad \xff byte") }, []int{1, 2}, []string{"bad ? byte"}},
	}
	v := harness.NewVhost(t)
	b := rig.New(t, v.URL, bus.Config{Service: "billing", Retry: retry.Delays(time.Millisecond), HandlerTimeout: 50 * time.Millisecond})
	got := map[string]*rig.Recorder[OrderCreated]{}
	for name, c := range cases {
		// With one worker, a second attempt also shows that the first did not take it away.
		got[name] = rig.Record(b, func(ctx context.Context, _ OrderCreated) error { return c.fail(ctx) }, bus.Group(name), bus.Concurrency(1))
	}
	b.MustStart()
	b.MustPublish(OrderCreated{})
	for name, c := range cases {
		rig.WantText(t, reason(take(v, "billing/"+name+"/"+orderKey+".error", 1)[0]), c.reason...)
		rig.Equal(t, "attempts after "+name, attempts(got[name].Calls()), c.attempts)
	}
}

func TestAfterPicksADelayOfThePolicyAndSpendsAnAttempt(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	rig.Record(b, func(_ context.Context, m OrderCreated) error {
		return retry.After(time.Duration(m.N)*time.Minute, rig.ErrDeclined)
	}, bus.Retry(retry.Delays(time.Millisecond, time.Hour, 2*time.Hour)))
	b.MustStart()
	b.MustPublish(OrderCreated{N: 30})
	b.MustPublish(OrderCreated{N: 500})
	for queue, want := range map[string]int{hourQueue: 30, "billing.retry_for_orders_in_7200000_ms": 500} {
		waiting := take(v, queue, 1)
		rig.Equal(t, "what waits in "+queue, ordersIn(t, waiting), []OrderCreated{{N: want}})
		rig.Equal(t, "the attempt to come", waiting[0].Headers["warren-attempt"], any(int64(2)))
	}
}

func TestPostponeSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]retry.Policy{"in a retry queue": retry.Delays(time.Millisecond), "in place": retry.None()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := harness.NewVhost(t)
			b := rig.Service(t, v.URL, "billing")
			var calls atomic.Int32
			got := rig.Record(b, func(context.Context, OrderCreated) error {
				if calls.Add(1) < 4 {
					return retry.Postpone(rig.ErrDeclined)
				}
				return nil
			}, bus.Retry(policy))
			b.MustStart()
			b.MustPublish(OrderCreated{})
			rig.Equal(t, "attempts", attempts(got.Await(4)), []int{1, 1, 1, 1})
			closeSettled(t, v, b, workQueue)
			rig.Equal(t, "parked messages", v.Depth(errorQueue), 0)
			rig.Equal(t, "retried notices", len(b.Notices(bus.Retried)), 0)
		})
	}
}

// B06
func TestFiveFailuresThroughOneRetryQueueMakeSixCalls(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	got := rig.Record(b, rig.FailUntil[OrderCreated](6), bus.Retry(retry.Fixed(5*time.Millisecond, 5)))
	b.MustStart()
	tap := v.Channel()
	_, err := tap.QueueDeclare("tap", true, false, false, false, nil)
	rig.Must(t, err)
	rig.Must(t, tap.QueueBind("tap", "", "billing.retry", false, nil))
	b.MustPublish(OrderCreated{})

	got.Await(6)
	closeSettled(t, v, b, workQueue)
	rig.Equal(t, "attempts", attempts(got.Calls()), []int{1, 2, 3, 4, 5, 6})
	for _, d := range take(v, "tap", 5) {
		for name := range d.Headers {
			if !strings.HasPrefix(name, "warren-") {
				t.Errorf("a retry copy carries %s", name)
			}
		}
	}
}

// B07
func TestShortRetryPassesALongOneAndComesBackWithNoConsumer(t *testing.T) {
	t.Parallel()
	const longQueue = "billing.retry_for_orders_in_100000_ms"
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	got := rig.Record(b, func(ctx context.Context, m OrderCreated) error {
		if m.Note == "long" {
			return retry.After(time.Minute, rig.ErrDeclined)
		}
		<-bus.Draining(ctx)
		return rig.ErrDeclined
	}, bus.Retry(retry.Delays(50*time.Millisecond, 100*time.Second)))
	b.MustStart()
	b.MustPublish(OrderCreated{Note: "long"})
	v.AwaitDepth(longQueue, 1)
	b.MustPublish(OrderCreated{Note: "short"})
	got.Await(2)
	b.MustClose()

	back := take(v, workQueue, 1)
	rig.Equal(t, "what came back", []any{ordersIn(t, back)[0].Note, back[0].Headers["warren-attempt"]}, []any{"short", int64(2)})
	long, err := v.Management.GetQueue(v.Name, longQueue)
	rig.Must(t, err)
	rig.Equal(t, "durable, auto-delete and x-expires", []any{long.Durable, bool(long.AutoDelete), long.Arguments["x-expires"]}, []any{true, false, nil})
	hurry(v, longQueue, 1)
	rig.Equal(t, "what came back last", ordersIn(t, take(v, workQueue, 1))[0].Note, "long")
}

// B08
func TestExpirationNeitherShortensARetryNorEndsAParkedMessage(t *testing.T) {
	t.Parallel()
	const delay = 2 * time.Second
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	rig.Record(b, alwaysFail, bus.Retry(retry.None()))
	retried := rig.Record(b, alwaysFail, bus.Group("retried"), bus.Retry(retry.Delays(delay)))
	b.MustStart()
	expiring := rawOrder(1)
	expiring.Expiration = "1000"
	v.Publish("orders", orderKey, expiring)

	calls := retried.Await(2)
	if waited := calls[1].At.Sub(calls[0].At); waited < delay-2*time.Millisecond {
		t.Errorf("the retry came after %v, want %v", waited, delay)
	}
	for _, queue := range []string{errorQueue, "billing/retried/" + orderKey + ".error"} {
		parked := take(v, queue, 1)[0]
		rig.Equal(t, "expiration and reason in "+queue, []any{parked.Expiration, parked.Headers["warren-error"]}, []any{"", "card declined"})
	}
}

// B11
func TestAttemptsAreCountedAcrossRestarts(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	got := rig.NewRecorder[OrderCreated](t)
	for attempt := 1; attempt <= 3; attempt++ {
		b := rig.Service(t, v.URL, "billing")
		rig.Must(t, bus.Subscribe(b.Bus, got.Wrap(alwaysFail), bus.Retry(retry.Fixed(time.Hour, 2))))
		b.MustStart()
		if attempt == 1 {
			b.MustPublish(OrderCreated{})
		} else {
			hurry(v, hourQueue, 1)
		}
		got.Await(attempt)
		closeSettled(t, v, b, workQueue)
	}
	rig.Equal(t, "attempts", attempts(got.Calls()), []int{1, 2, 3})
	rig.Equal(t, "the parked message's attempt", take(v, errorQueue, 1)[0].Headers["warren-attempt"], any(int64(3)))
}

// B05, B13. The broker stops a retry queue once 32 of its messages have nowhere to go.
func TestRetriesOfADeletedQueueAreKeptAsideAndDelayNoOthers(t *testing.T) {
	t.Parallel()
	const n, retryQueue, goneQueue = 40, "shop.retry_for_orders_in_3600000_ms", "shop.gone/" + orderKey
	v := harness.NewVhost(t)
	gone := rig.New(t, v.URL, bus.Config{Namespace: "shop", Service: "gone", Retry: retry.Delays(time.Hour)})
	rig.Record(gone, alwaysFail)
	gone.MustStart()
	publishOrders(t, gone, n)
	v.AwaitDepth(retryQueue, n)
	gone.MustClose()
	v.DeleteQueue(goneQueue)

	b := rig.New(t, v.URL, bus.Config{Namespace: "shop", Service: "alive", Retry: retry.Delays(time.Hour)})
	got := rig.Record(b, rig.FailUntil[OrderCreated](2))
	b.MustStart()
	b.MustPublish(OrderCreated{})
	hurry(v, retryQueue, n+1)
	rig.Equal(t, "attempts", attempts(got.Await(2)), []int{1, 2})
	orphans := take(v, "shop.orphaned", n)
	eachOnce(t, ordersIn(t, orphans), n)
	rig.Equal(t, "the way back", []any{orphans[0].RoutingKey, orphans[0].Headers["warren-queue"]}, []any{goneQueue, goneQueue})
}

// B05
func TestRetryReachesAWorkQueueThatWasRecreatedMeanwhile(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	listening := make(chan bool, 8)
	got := rig.Record(b, rig.FailUntil[OrderCreated](2), bus.Retry(retry.Delays(time.Hour)), bus.OnListening(func(on bool) { listening <- on }))
	b.MustStart()
	b.MustPublish(OrderCreated{})
	b.AwaitNotices(bus.Retried, 1)
	v.DeleteQueue(workQueue)
	rig.Equal(t, "listening", []bool{rig.Receive(t, listening), rig.Receive(t, listening), rig.Receive(t, listening)}, []bool{true, false, true})
	hurry(v, hourQueue, 1)
	rig.Equal(t, "attempts", attempts(got.Await(2)), []int{1, 2})
}
