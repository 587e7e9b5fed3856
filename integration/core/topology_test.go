package core_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

func TestStartDialsAndDeclaresExactlyTheEagerPlan(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	b := rig.Service(t, proxy.URL, "billing")
	rig.Record[OrderCreated](b, nil)
	rig.Record[ChargeCard](b, nil, bus.Group("audit"))
	rig.Must(t, bus.Publishes[ParcelShipped](b.Bus))
	plan := b.Manifest().Plan
	rig.WantText(t, b.Health(), "not started")
	rig.Equal(t, "entities before Start", rig.Declared(t, v), nil)
	rig.Equal(t, "links before Start", proxy.Accepted(), 0)

	b.MustStart()
	v.AwaitDepth("billing/topology", 1) // Start waits only briefly for this
	rig.Equal(t, "entities after Start", rig.Declared(t, v), rig.Entities(estates.Eager(plan)))
	rig.Must(t, b.Health())
	rig.WantText(t, errors.New(b.Log.Await("starting")), "service=billing", "namespace=billing")
}

func TestFirstPublishDialsOnceAndDeclaresExactlyTheEagerPlan(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "orders")
	rig.Must(t, bus.Publishes[OrderCreated](b.Bus, bus.DropUnrouted()))
	rig.Equal(t, "entities before the publish", rig.Declared(t, v), nil)

	b.MustPublish(OrderCreated{})
	rig.AwaitDeclared(t, v, rig.Entities(estates.Eager(b.Manifest().Plan)))
	awaitConnectionNames(t, v, "orders (publish)")
}

func TestClosingAnUnusedBusDialsNothing(t *testing.T) {
	t.Parallel()
	proxy := harness.NewVhost(t).Proxy()
	b := rig.Service(t, proxy.URL, "billing")
	rig.Record[OrderCreated](b, nil)
	b.MustClose()
	rig.Equal(t, "links", proxy.Accepted(), 0)
}

func TestRetryQueueAppearsAtTheFirstFailure(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	rig.Record(b, alwaysFail, bus.Retry(retry.Delays(time.Hour, 2*time.Hour)))
	b.MustStart()
	rig.Equal(t, "the retry queue exists at Start", v.HasQueue(hourQueue), false)

	b.MustPublish(OrderCreated{})
	v.AwaitDepth(hourQueue, 1)
	rig.Equal(t, "the second retry queue exists", v.HasQueue("billing.retry_for_orders_in_7200000_ms"), false)
	planned := rig.Entities(b.Manifest().Plan)
	for _, entity := range rig.Declared(t, v) {
		if !slices.Contains(planned, entity) {
			t.Errorf("declared but not in the manifest: %s", entity)
		}
	}
}

func awaitConnectionNames(t *testing.T, v *harness.Vhost, want ...string) {
	t.Helper()
	harness.EventuallyEqual(t, "connection names", fmt.Sprint(want), func() string {
		names := pluck(v.Connections(), func(c rabbithole.ConnectionInfo) string { return fmt.Sprint(c.ClientProperties["connection_name"]) })
		slices.Sort(names)
		return fmt.Sprint(names)
	})
}

func TestTwoConnectionsAreNamedAfterTheService(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.New(t, v.URL, bus.Config{Namespace: "billing", Service: "worker"})
	rig.Record[OrderCreated](b, nil)
	rig.Record[ChargeCard](b, nil)
	b.MustStart()
	awaitConnectionNames(t, v, "billing.worker (consume)", "billing.worker (publish)")
}

func TestBrokerKeepsTheLatestManifest(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	rig.Record[OrderCreated](b, nil)
	check := func(when string) {
		want, err := json.Marshal(b.Manifest())
		rig.Must(t, err)
		harness.EventuallyEqual(t, "the manifest "+when, string(want), func() string {
			return strings.Join(pluck(v.Peek("billing/topology"), func(d amqp.Delivery) string { return string(d.Body) }), "\n")
		})
	}
	b.MustStart()
	v.AwaitDepth("billing/topology", 1)
	check("after Start")

	b.MustPublish(ParcelShipped{})
	b.MustPublish(OrderCreated{})
	rig.Equal(t, "publications", len(b.Manifest().Publishes), 2)
	check("after two new types")
}

// B29
func TestConflictsAreNamedAndHarmNothingElse(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Declare(t, v, topology.Plan{
		Exchanges: []topology.Exchange{{Name: "shipping", Type: "fanout", Durable: true}},
		Queues:    []topology.Queue{{Name: workQueue, Durable: true, Arguments: topology.Arguments{"x-queue-type": "classic"}}},
	})
	v.Publish("", workQueue, rawOrder(1))
	b := rig.Service(t, v.URL, "billing")
	orders, charges := rig.Record[OrderCreated](b, nil), rig.Record[ChargeCard](b, nil)

	err := b.Start(rig.Context(t))
	conflict, ok := errors.AsType[*bus.ConflictError](err)
	if !ok || conflict.Entity != "queue" || conflict.Name != workQueue {
		t.Fatalf("Start returned %v, want a conflict on %s", err, workQueue)
	}
	rig.WantText(t, err, conflict.Argument, "ClassicQueues")
	rig.WantText(t, b.Health(), workQueue)

	err = b.Publish(rig.Context(t), ParcelShipped{})
	rig.WantIs(t, err, bus.ErrNotSent)
	conflict, _ = errors.AsType[*bus.ConflictError](err)
	rig.Equal(t, "the exchange's conflict", conflict, &bus.ConflictError{Entity: "exchange", Name: "shipping", Argument: "type", Have: "fanout", Want: "topic"})

	b.MustSend(ChargeCard{})
	charges.Await(1)
	rig.Equal(t, "messages in the queue that conflicts", v.Depth(workQueue), 1)
	neverReconnected(t, b)

	v.DeleteQueue(workQueue)
	v.DeleteExchange("shipping")
	b.MustStart()
	b.MustPublish(OrderCreated{})
	orders.Await(1)
}

// B29
func TestConflictOnARetryQueueParksTheMessageWithBothReasons(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	got := rig.Record(b, alwaysFail, bus.Retry(retry.Delays(time.Hour)))
	plan := b.Manifest().Plan
	plan.Queues[slices.IndexFunc(plan.Queues, func(q topology.Queue) bool { return q.Name == hourQueue })].Arguments["x-message-ttl"] = int64(5)
	rig.Declare(t, v, plan)
	b.MustStart()

	b.MustPublish(OrderCreated{})
	rig.WantText(t, reason(take(v, errorQueue, 1)[0]), "card declined", hourQueue, "x-message-ttl = 5, want 3600000")
	rig.Equal(t, "calls", got.Len(), 1)
}

// B29
func TestChangingTheRetryPolicyOnlyAddsQueues(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	old := rig.Service(t, v.URL, "billing")
	rig.Record(old, alwaysFail, bus.Retry(retry.Delays(time.Hour)))
	old.MustStart()
	old.MustPublish(OrderCreated{N: 0})
	v.AwaitDepth(hourQueue, 1)
	old.MustClose()

	b := rig.Service(t, v.URL, "billing")
	got := rig.Record(b, rig.FailUntil[OrderCreated](2), bus.Retry(retry.Delays(time.Millisecond)))
	b.MustStart()
	b.MustPublish(OrderCreated{N: 1})
	got.Await(2)
	hurry(v, hourQueue, 1)
	rig.Equal(t, "attempts", attempts(got.Await(3)), []int{1, 2, 2})
}

func TestClassicQueuesHaveNoArgumentsAndStillRetryAndPark(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	_, err := v.Channel().QueueDeclare(workQueue, true, false, false, false, nil)
	rig.Must(t, err)
	b := rig.New(t, v.URL, bus.Config{Service: "billing", ClassicQueues: true, Retry: retry.Delays(time.Millisecond)})
	got := rig.Record(b, alwaysFail)
	b.MustStart()
	b.MustPublish(OrderCreated{})
	v.AwaitDepth(errorQueue, 1)
	closeSettled(t, v, b, workQueue)
	rig.Equal(t, "attempts", attempts(got.Calls()), []int{1, 2})
}

func TestClassicQueuesOverAQuorumQueueSaysWhatToUnset(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	b := rig.New(t, v.URL, bus.Config{Service: "billing", ClassicQueues: true})
	rig.Record[OrderCreated](b, nil)
	rig.WantText(t, b.Start(rig.Context(t)), workQueue, "unset Config.ClassicQueues")
}
