package core_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/retry"
)

func TestWhatVanishesWithNoSignComesBackWithinThirtySeconds(t *testing.T) {
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	orders, parcels := rig.Record[OrderCreated](b, nil), rig.Record[ParcelShipped](b, nil)
	b.MustStart()
	rig.Must(t, v.Channel().QueueUnbind(workQueue, orderKey, "orders", nil))
	v.DeleteExchange("shipping")
	v.DeleteExchange("billing.requeue")
	v.DeleteQueue(errorQueue)
	removed := time.Now()
	t.Parallel() // only now, so that the interval passes while other tests run

	late := time.Since(removed)
	rig.AwaitDeclared(t, v, rig.Entities(estates.Eager(b.Manifest().Plan)))
	rig.WantTimely(t, "the repair", removed, max(30*time.Second, late))
	publisher := rig.Service(t, v.URL, "shop")
	publisher.MustPublish(OrderCreated{})
	publisher.MustPublish(ParcelShipped{})
	orders.Await(1)
	parcels.Await(1)
}

// B27
func TestDeletedQueueAndExchangeAreReportedAndRepaired(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	orders, charges := rig.Record[OrderCreated](b, nil), rig.Record[ChargeCard](b, nil)
	b.MustStart()
	awaitBinding := func() {
		harness.EventuallyEqual(t, "the work queue is bound", true, func() bool {
			return slices.ContainsFunc(v.Bindings(), func(b rabbithole.BindingInfo) bool { return b.Source == "orders" && b.Destination == workQueue })
		})
	}

	v.DeleteQueue(workQueue)
	b.MustSend(ChargeCard{})
	rig.WantText(t, errors.New(b.Log.Await("not consuming")), workQueue, "deleted")
	b.AwaitHealthy()
	awaitBinding()
	b.MustPublish(OrderCreated{N: 0})
	orders.Await(1)

	v.DeleteExchange("orders")
	b.MustPublish(OrderCreated{N: 1})
	b.MustSend(ChargeCard{})
	b.Log.Await("the exchange is gone")
	began := time.Now()
	awaitBinding()
	rig.WantTimely(t, "binding again after a publish found the exchange gone", began, 0)
	b.MustPublish(OrderCreated{N: 2})

	// The event that met the fault was either delivered or kept.
	var kept []OrderCreated
	if v.HasQueue("billing.unrouted") {
		kept = ordersIn(t, v.Drain("billing.unrouted"))
	}
	orders.Await(3 - len(kept))
	eachOnce(t, append(orders.Messages(), kept...), 3)
	charges.Await(2)
	// The broker itself drops a connection that consumes from a quorum queue whose deletion is still under way.
	for _, line := range b.Log.Lines("lost the connection") {
		rig.WantText(t, errors.New(line), "INTERNAL_ERROR", workQueue)
	}
}

func TestExchangeDeletedUnderBusyPublishersFailsAndLosesNothing(t *testing.T) {
	t.Parallel()
	const rounds, publishers, each = 10, 32, 8
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	b, ctx, operator := rig.Service(t, v.URL, "orders"), rig.Context(t), v.Channel()
	var numbers atomic.Int32
	for range rounds {
		var published atomic.Int32
		errs := rig.Concurrently(publishers, func(int) (err error) {
			for i := 0; i < each && err == nil; i++ {
				if err = b.Publish(ctx, OrderCreated{N: int(numbers.Add(1))}); published.Add(1) == publishers {
					err = errors.Join(err, operator.ExchangeDelete("orders", false, false))
				}
			}
			return err
		})
		rig.Must(t, cmp.Or(errs...))
	}
	all := append(takeAll(t, v, workQueue), takeAll(t, v, "orders.unrouted")...)
	rig.Equal(t, "distinct events", len(distinct(ordersIn(t, all))), rounds*publishers*each)
}

// B26
func TestEverythingComesBackOnAWipedBroker(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	b := rig.Service(t, proxy.URL, "billing")
	rig.Record(b, alwaysFail, bus.Retry(retry.Delays(time.Millisecond)))
	b.MustStart()
	useEverything := func() {
		b.MustPublish(OrderCreated{})
		b.MustPublish(ParcelShipped{})
		v.AwaitDepth(errorQueue, 1)
		v.AwaitDepth("billing/topology", 1)
		rig.AwaitDeclared(t, v, rig.Entities(b.Manifest().Plan))
	}
	useEverything()

	proxy.Down()
	for _, q := range v.Queues() {
		v.DeleteQueue(q.Name)
	}
	for _, e := range v.Exchanges() {
		v.DeleteExchange(e.Name)
	}
	proxy.Up()
	b.AwaitHealthy()
	useEverything()
}

// B26
func TestFirstPublishDuringAnOutageDoesNotSpoilTheNext(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	proxy := v.Proxy()
	proxy.Down()
	b, ctx := rig.Service(t, proxy.URL, "orders"), rig.Context(t)
	waiting := rig.Go(func() error { return b.Publish(ctx, OrderCreated{N: 0}) })
	b.Log.Await("cannot connect")
	err := b.Publish(rig.Within(t, 100*time.Millisecond), OrderCreated{N: -1})
	rig.WantIs(t, err, bus.ErrNotSent, context.DeadlineExceeded)
	rig.WantText(t, err, "connection refused")
	showsNoPassword(t, v.Password, b, err)

	proxy.Up()
	rig.Must(t, rig.Receive(t, waiting))
	b.MustPublish(OrderCreated{N: 1})
	rig.Equal(t, "delivered", ordersIn(t, v.Drain(workQueue)), orders(2))
}
