package core_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/topology"
)

func distinct(messages []OrderCreated) map[int]bool {
	seen := map[int]bool{}
	for _, m := range messages {
		seen[m.N] = true
	}
	return seen
}

func failures(t *testing.T, err error) []bus.FailedEvent {
	t.Helper()
	batch, ok := errors.AsType[*bus.BatchError](err)
	if !ok {
		t.Fatalf("got %v, want a *BatchError", err)
	}
	return batch.Failed
}

func indexes(failed []bus.FailedEvent) []int {
	return pluck(failed, func(f bus.FailedEvent) int { return f.Index })
}

func TestCommandThatNobodyReceivesIsUnroutable(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "orders")
	err := b.Send(rig.Context(t), ChargeCard{})
	rig.WantIs(t, err, bus.ErrUnroutable)
	rig.WantText(t, err, "billing.charge_card")
	rig.Equal(t, "the unrouted queue exists", v.HasQueue("orders.unrouted"), false)
}

func TestEventThatNobodyHearsIsKeptAndLoggedOnce(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "orders")
	for n := range 3 {
		b.MustPublish(OrderCreated{N: n}, bus.MessageID(fmt.Sprint("order-", n)))
	}
	kept := v.Drain("orders.unrouted")
	rig.Equal(t, "kept events", ordersIn(t, kept), orders(3))
	rig.Equal(t, "the first", []any{kept[0].MessageId, kept[0].Headers["warren-exchange"], kept[0].Headers["warren-routing-key"]}, []any{"order-0", "orders", orderKey})
	rig.Equal(t, "warnings", len(b.Log.Lines("nobody subscribes")), 1)
	rig.Equal(t, "notices", len(b.Notices(bus.Unrouted)), 3)

	v.DeleteQueue("orders.unrouted")
	b.MustPublish(OrderCreated{})
	rig.Equal(t, "events kept after the queue was deleted", v.Depth("orders.unrouted"), 1)
}

func TestDropUnroutedKeepsNothingButStillReachesSubscribers(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "orders")
	rig.Must(t, bus.Publishes[OrderCreated](b.Bus, bus.DropUnrouted()))
	b.MustPublish(OrderCreated{N: 1})
	rig.Equal(t, "the unrouted queue exists", v.HasQueue("orders.unrouted"), false)
	rig.WantIs(t, b.Send(rig.Context(t), OrderCreated{}), bus.ErrUnroutable)

	rig.Provision[OrderCreated](t, v, "billing")
	b.MustPublish(OrderCreated{N: 2})
	rig.Equal(t, "delivered", ordersIn(t, v.Drain(workQueue)), []OrderCreated{{N: 2}})
}

// B02. With one id, a return cannot be told from its neighbours by the id.
func TestExactlyTheUnroutableCommandsSaySo(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]bus.PublishOption{"own ids": nil, "one id": {bus.MessageID("same")}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := harness.NewVhost(t)
			rig.Provision[OrderCreated](t, v, "billing")
			b, ctx := rig.Service(t, v.URL, "orders"), rig.Context(t)
			errs := rig.Concurrently(200, func(i int) error {
				if i%2 == 1 {
					return b.Send(ctx, OrderVoided{}, opts...)
				}
				return b.Send(ctx, OrderCreated{N: i / 2}, opts...)
			})
			for i, err := range errs {
				if i%2 == 1 && !errors.Is(err, bus.ErrUnroutable) || i%2 == 0 && err != nil {
					t.Errorf("command %d: %v", i, err)
				}
			}
			eachOnce(t, ordersIn(t, takeAll(t, v, workQueue)), 100)
		})
	}
}

func TestOneIDInFlightTwiceIsDeliveredTwiceUnchanged(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	billing, b, ctx := rig.Service(t, v.URL, "billing"), rig.Service(t, proxy.URL+rig.PatientLink, "orders"), rig.Context(t)
	got := rig.Record[OrderCreated](billing, nil)
	billing.MustStart()
	b.MustPublish(OrderCreated{})

	proxy.HoldReplies()
	published := rig.Go(func() []error {
		return rig.Concurrently(2, func(int) error { return b.Publish(ctx, OrderCreated{}, bus.MessageID("same")) })
	})
	for _, call := range got.Await(3)[1:] {
		rig.Equal(t, "id and headers", []any{call.ID, len(call.Headers)}, []any{"same", 0})
	}
	proxy.Heal()
	rig.Must(t, errors.Join(rig.Receive(t, published)...))
}

func TestQueueThatRefusesAMessageFailsThePublishOnce(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	rig.Declare(t, v, topology.Plan{
		Queues:   []topology.Queue{{Name: "full", Durable: true, Arguments: topology.Arguments{"x-max-length": int64(0), "x-overflow": "reject-publish"}}},
		Bindings: []topology.Binding{{Source: "orders", Destination: "full", RoutingKey: orderKey}},
	})
	err := rig.Service(t, v.URL, "orders").Publish(rig.Context(t), OrderCreated{})
	rig.WantIs(t, err, bus.ErrUnconfirmed)
	rig.WantText(t, err, "a queue refused the message")
	v.AwaitDepth(workQueue, 1)
}

func passThrough(next bus.Handler) bus.Handler { return next }

// withAndWithoutMiddleware runs a test of PublishAll twice, since middleware takes a batch down another path.
func withAndWithoutMiddleware(t *testing.T, test func(*testing.T, *harness.Vhost, bus.Config)) {
	t.Parallel()
	for name, middleware := range map[string][]bus.Middleware{"plain": nil, "middleware": {passThrough}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, harness.NewVhost(t), bus.Config{Service: "orders", PublishMiddleware: middleware})
		})
	}
}

// overWindow is more publishes than may be unconfirmed at a time.
const overWindow = rig.PublishWindow + 200

func TestBatchLargerThanTheWindowArrivesInOrder(t *testing.T) {
	withAndWithoutMiddleware(t, func(t *testing.T, v *harness.Vhost, config bus.Config) {
		rig.Provision[OrderCreated](t, v, "billing")
		b := rig.New(t, v.URL, config)
		rig.Must(t, bus.PublishAll(rig.Context(t), b.Bus, orders(overWindow), bus.CorrelationID("import-1"), bus.Header("region", "eu")))
		all := takeAll(t, v, workQueue)
		rig.Equal(t, "order", ordersIn(t, all), orders(overWindow))
		ids := pluck(all, func(d amqp.Delivery) string { return d.MessageId })
		slices.Sort(ids)
		rig.Equal(t, "distinct ids", len(slices.Compact(ids)), overWindow)
		last := all[len(all)-1]
		rig.Equal(t, "the last event's options", []any{last.CorrelationId, last.Headers["region"]}, []any{"import-1", "eu"})
	})
}

func TestConcurrentUnroutedBatchesAreKeptWhole(t *testing.T) {
	withAndWithoutMiddleware(t, func(t *testing.T, v *harness.Vhost, config bus.Config) {
		b, ctx, all := rig.New(t, v.URL, config), rig.Context(t), orders(2*overWindow)
		rig.Must(t, errors.Join(rig.Concurrently(2, func(i int) error { return bus.PublishAll(ctx, b.Bus, all[i*overWindow:][:overWindow]) })...))
		eachOnce(t, ordersIn(t, takeAll(t, v, "orders.unrouted")), len(all))
	})
}

func TestBatchErrorListsExactlyTheEventsThatFailed(t *testing.T) {
	withAndWithoutMiddleware(t, func(t *testing.T, v *harness.Vhost, config bus.Config) {
		rig.Provision[OrderCreated](t, v, "billing")
		config.MaxBodySize = 100
		b := rig.New(t, v.URL, config)
		err := bus.PublishAll(rig.Context(t), b.Bus, []any{
			OrderCreated{N: 0}, OrderCreated{Note: strings.Repeat("x", 100)}, nil, &OrderCreated{N: 1}, 42, OrderVoided{},
		})
		failed := failures(t, err)
		rig.Equal(t, "failed events", indexes(failed), []int{1, 2, 4})
		rig.WantIs(t, failed[0].Err, bus.ErrNotSent, bus.ErrTooLarge)
		rig.WantIs(t, err, bus.ErrNotSent, bus.ErrTooLarge)
		rig.WantText(t, err, "3 of 6", "index 1")
		rig.Equal(t, "delivered", ordersIn(t, v.Drain(workQueue)), orders(2))
		rig.Equal(t, "unrouted", v.Depth("orders.unrouted"), 1)
	})
}

func TestBatchWithoutConfirmsStopsAtTheWindowAndTellsWhatMayHaveArrived(t *testing.T) {
	withAndWithoutMiddleware(t, func(t *testing.T, v *harness.Vhost, config bus.Config) {
		rig.Provision[OrderCreated](t, v, "billing")
		proxy := v.Proxy()
		b := rig.New(t, proxy.URL+rig.PatientLink, config)
		b.MustPublish(OrderCreated{})
		v.Drain(workQueue)

		proxy.HoldReplies()
		ctx, cancel := context.WithCancel(rig.Context(t))
		defer cancel()
		published := rig.Go(func() error { return bus.PublishAll(ctx, b.Bus, orders(overWindow)) })
		v.AwaitDepth(workQueue, rig.PublishWindow)
		cancel()
		failed := failures(t, rig.Receive(t, published))
		rig.Equal(t, "failed events", len(failed), overWindow)
		for i, d := range takeAll(t, v, workQueue) {
			rig.WantIs(t, failed[i].Err, bus.ErrUnconfirmed, context.Canceled)
			rig.Equal(t, "the id to resend under", failed[i].ID, d.MessageId)
		}
		for _, unsent := range failed[rig.PublishWindow:] {
			rig.WantIs(t, unsent.Err, bus.ErrNotSent, context.Canceled)
		}

		// The places of the publishes that gave up stay taken until the broker answers.
		err := b.Publish(rig.Within(t, 50*time.Millisecond), OrderCreated{})
		rig.WantIs(t, err, bus.ErrNotSent, context.DeadlineExceeded)
		rig.WantText(t, err, "fill the window")
		proxy.Heal()
		publishOrders(t, b, overWindow)
	})
}

func TestBatchSurvivesACut(t *testing.T) {
	withAndWithoutMiddleware(t, func(t *testing.T, v *harness.Vhost, config bus.Config) {
		rig.Provision[OrderCreated](t, v, "billing")
		proxy := v.Proxy()
		b, ctx := rig.New(t, proxy.URL+rig.PatientLink, config), rig.Context(t)
		b.MustPublish(OrderCreated{})
		proxy.HoldReplies()
		published := rig.Go(func() error { return bus.PublishAll(ctx, b.Bus, orders(overWindow)) })
		harness.EventuallyEqual(t, "the batch has begun", true, func() bool { return v.Depth(workQueue) > 100 })
		proxy.Cut()
		proxy.Heal()
		rig.Must(t, rig.Receive(t, published))
		rig.Equal(t, "distinct events", len(distinct(ordersIn(t, takeAll(t, v, workQueue)))), overWindow)
	})
}
