package core_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

// B31
func TestReplicasShareMessagesAndServicesEachGetAll(t *testing.T) {
	t.Parallel()
	const n = 1000
	v := harness.NewVhost(t)
	first, second, shipping := rig.Service(t, v.URL, "billing"), rig.Service(t, v.URL, "billing"), rig.Service(t, v.URL, "shipping")
	atFirst, atSecond, atShipping := rig.Record[OrderCreated](first, nil), rig.Record[OrderCreated](second, nil), rig.Record[OrderCreated](shipping, nil)
	for _, b := range []*rig.Bus{first, second, shipping} {
		b.MustStart()
	}
	publishOrders(t, rig.Service(t, v.URL, "orders"), n)

	atShipping.Await(n)
	harness.EventuallyEqual(t, "billing has all", true, func() bool { return atFirst.Len()+atSecond.Len() >= n })
	first.MustClose()
	closeSettled(t, v, second, workQueue)
	closeSettled(t, v, shipping, "shipping/"+orderKey)
	eachOnce(t, slices.Concat(atFirst.Messages(), atSecond.Messages()), n)
	eachOnce(t, atShipping.Messages(), n)
	if atFirst.Len() == 0 || atSecond.Len() == 0 {
		t.Errorf("the replicas got %d and %d", atFirst.Len(), atSecond.Len())
	}
}

// B31
func TestTypesOfOneNameInTwoNamespacesStayApart(t *testing.T) {
	t.Parallel()
	type (
		invoice struct{ Sum int }
		parcel  struct{ Weight int }
	)
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "audit")
	rig.Must(t, bus.Describe[invoice](b.Bus, bus.Spec{Namespace: "billing", Name: "Created"}))
	rig.Must(t, bus.Describe[parcel](b.Bus, bus.Spec{Namespace: "shipping", Name: "Created"}))
	invoices, parcels := rig.Record[invoice](b, nil), rig.Record[*parcel](b, nil)
	b.MustStart()
	b.MustPublish(&invoice{Sum: 5})
	b.MustPublish(parcel{Weight: 7})
	rig.Equal(t, "the invoice's queue", invoices.Await(1)[0].Queue, "audit/billing.created")
	rig.Equal(t, "the parcel's queue", parcels.Await(1)[0].Queue, "audit/shipping.created")
	b.MustClose()
	rig.Equal(t, "invoices", invoices.Messages(), []invoice{{5}})
	rig.Equal(t, "parcels", parcels.Messages(), []*parcel{{7}})
}

func TestGroupAndQueueGiveOneServiceFurtherCopies(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.New(t, v.URL, bus.Config{Service: "billing", Retry: retry.None()})
	plain := rig.Record[OrderCreated](b, nil)
	grouped := rig.Record[OrderCreated](b, nil, bus.Group("audit"))
	named := rig.Record(b, alwaysFail, bus.Queue("legacy-orders"))
	b.MustStart()
	b.MustPublish(OrderCreated{})
	rig.Equal(t, "queues", []string{plain.Await(1)[0].Queue, grouped.Await(1)[0].Queue, named.Await(1)[0].Queue},
		[]string{workQueue, "billing/audit/" + orderKey, "legacy-orders"})
	v.AwaitDepth("legacy-orders.error", 1)
	rig.Equal(t, "messages parked for the plain subscription", v.Depth(errorQueue), 0)
}

func TestHandlersRunUpToTheirConcurrency(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		opts []bus.SubscribeOption
		want int32
	}{"default": {nil, 16}, "three": {[]bus.SubscribeOption{bus.Concurrency(3)}, 3}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := harness.NewVhost(t)
			b, gate := rig.Service(t, v.URL, "billing"), rig.NewGate(t)
			var running atomic.Int32
			got := rig.Record(b, func(ctx context.Context, _ OrderCreated) error {
				defer running.Add(-1)
				if now := running.Add(1); now > c.want {
					t.Errorf("%d handlers run, want at most %d", now, c.want)
				}
				return gate.Wait(ctx)
			}, c.opts...)
			b.MustStart()
			publishOrders(t, b, 200)
			harness.EventuallyEqual(t, "running handlers", c.want, running.Load)
			gate.Open()
			got.Await(200)
		})
	}
}

func TestPrefetchBoundsWhatAReplicaHolds(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b, gate := rig.Service(t, v.URL, "billing"), rig.NewGate(t)
	rig.Record(b, func(ctx context.Context, _ OrderCreated) error { return gate.Wait(ctx) }, bus.Concurrency(2), bus.Prefetch(7))
	b.MustStart()
	publishOrders(t, b, 20)
	v.AwaitDepth(workQueue, 13)
}

func TestOneStuckHandlerDoesNotHoldTheRest(t *testing.T) {
	t.Parallel()
	const n = 3000
	v := harness.NewVhost(t)
	b, gate := rig.Service(t, v.URL, "billing"), rig.NewGate(t)
	got := rig.Record(b, func(ctx context.Context, m OrderCreated) error {
		if m.N == 0 || m.N == 100 {
			return gate.Wait(ctx)
		}
		return nil
	})
	b.MustStart()
	publishOrders(t, b, n)
	got.Await(n)
	gate.Open()
	closeSettled(t, v, b, workQueue)
	eachOnce(t, got.Messages(), n)
}

// B37
func TestConcurrencyOneKeepsQueueOrder(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]bus.SubscribeOption{
		"prefetch 50":      {bus.Concurrency(1), bus.Prefetch(50)},
		"default prefetch": {bus.Concurrency(1)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := harness.NewVhost(t)
			b := rig.Service(t, v.URL, "billing")
			got := rig.Record[OrderCreated](b, nil, opts...)
			b.MustStart()
			publishOrders(t, b, 1000)
			got.Await(1000)
			rig.Equal(t, "order", got.Messages(), orders(1000))
		})
	}
}

// B37
func TestRetriedMessageComesBackBehindTheOthers(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	b := rig.Service(t, v.URL, "billing")
	publishOrders(t, b, 1000)
	got := rig.Record(b, func(ctx context.Context, m OrderCreated) error {
		if m.N == 10 {
			return rig.FailUntil[OrderCreated](2)(ctx, m)
		}
		return nil
	}, bus.Concurrency(1), bus.Prefetch(50), bus.Retry(retry.Delays(time.Millisecond)))
	b.MustStart()
	got.Await(1001)
	rig.Equal(t, "order", got.Messages(), append(orders(1000), OrderCreated{N: 10}))
}
