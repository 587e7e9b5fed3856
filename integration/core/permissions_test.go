package core_test

import (
	"strings"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

// failingWithoutConfigure starts a billing that always fails, as a user who may write only to some exchanges.
func failingWithoutConfigure(t *testing.T, v *harness.Vhost, write string, classic bool) (*rig.Bus, *rig.Recorder[OrderCreated]) {
	t.Helper()
	user := v.NewUser(harness.Permissions{Write: write, Read: `^billing/orders\.order_created$`})
	b := rig.New(t, user.URL, bus.Config{Service: "billing", NoDeclare: true, ClassicQueues: classic, Retry: retry.Delays(time.Millisecond)})
	got := rig.Record(b, alwaysFail)
	rig.Must(t, bus.Publishes[ParcelShipped](b.Bus))
	rig.Declare(t, v, b.Manifest().Plan)
	b.MustStart()
	return b, got
}

// B30
func TestNoDeclareWorksWithoutConfigurePermission(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b, got := failingWithoutConfigure(t, v, `^(orders|shipping|billing\.retry|billing\.error)$`, false)
	b.MustPublish(OrderCreated{})
	b.MustPublish(ParcelShipped{})
	rig.WantText(t, reason(take(v, errorQueue, 1)[0]), "card declined")
	rig.Equal(t, "unrouted events", v.Depth("billing.unrouted"), 1)
	closeSettled(t, v, b, workQueue)
	rig.Equal(t, "attempts", attempts(got.Calls()), []int{1, 2})
	rig.Equal(t, "refusals in the log", b.Log.Lines("permission"), nil)
}

func TestNoDeclareOnAnEmptyBrokerSaysWhatIsMissingAndDeclaresNothing(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.New(t, v.URL, bus.Config{Service: "billing", NoDeclare: true})
	got := rig.Record[OrderCreated](b, nil)
	rig.WantText(t, b.Start(rig.Context(t)), workQueue, "topodump apply")
	err := b.Publish(rig.Context(t), OrderCreated{})
	rig.WantIs(t, err, bus.ErrNotSent)
	rig.WantText(t, err, "no exchange 'orders'")
	rig.Equal(t, "entities", rig.Declared(t, v), nil)

	rig.Declare(t, v, b.Manifest().Plan)
	b.MustStart()
	b.MustPublish(OrderCreated{})
	got.Await(1)
}

// B02
func TestCopyWaitsUnacknowledgedForAMissingRetryQueue(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.New(t, v.URL, bus.Config{Service: "billing", NoDeclare: true, Retry: retry.Delays(time.Millisecond)})
	got := rig.Record(b, rig.FailUntil[OrderCreated](2))
	rig.Declare(t, v, estates.Eager(b.Manifest().Plan))
	b.MustStart()
	b.MustPublish(OrderCreated{})
	b.Log.Await("cannot publish a failed message's copy")

	rig.Declare(t, v, b.Manifest().Plan)
	rig.Equal(t, "attempts", attempts(got.Await(2)), []int{1, 2})
}

func TestForbiddenRetryExchangeParksTheMessageWithBothReasons(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b, got := failingWithoutConfigure(t, v, `^(orders|billing\.error)$`, false)
	b.MustPublish(OrderCreated{})
	rig.WantText(t, reason(take(v, errorQueue, 1)[0]), "card declined", "not retried", "billing.retry")
	closeSettled(t, v, b, workQueue)
	rig.Equal(t, "calls", got.Len(), 1)
}

func TestBrokerParksAMessageWhoseCopiesAreForbidden(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b, got := failingWithoutConfigure(t, v, `^orders$`, false)
	publishOrders(t, b, 40)
	parked := take(v, errorQueue, 40)
	eachOnce(t, ordersIn(t, parked), 40)
	rig.Equal(t, "why the broker parked it", parked[0].Headers["x-first-death-reason"], any("rejected"))
	closeSettled(t, v, b, workQueue)
	rig.Equal(t, "calls", got.Len(), 40)
}

func TestClassicQueueKeepsAMessageWhoseCopiesAreForbidden(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b, got := failingWithoutConfigure(t, v, `^orders$`, true)
	b.MustPublish(OrderCreated{})
	b.Log.Await("cannot be parked")
	b.MustClose()
	v.AwaitDepth(workQueue, 1)
	rig.Equal(t, "calls", got.Len(), 1)
}

// The queue has no dead-letter route, so a rejection would drop the message.
func TestForeignQueueKeepsAMessageThatCannotBeParked(t *testing.T) {
	t.Parallel()
	const queue = "legacy-orders"
	v := harness.NewVhost(t)
	rig.Declare(t, v, topology.Plan{Queues: []topology.Queue{{Name: queue, Durable: true, Arguments: topology.Arguments{"x-queue-type": "quorum"}}}})
	b := rig.New(t, v.NewUser(harness.Permissions{Read: queue}).URL, bus.Config{Service: "billing", NoDeclare: true, Retry: retry.None()})
	got := rig.Record(b, alwaysFail, bus.Queue(queue))
	b.MustStart()
	v.Publish("", queue, rawOrder(7))
	b.Log.Await("level=ERROR")
	b.MustClose()
	rig.Equal(t, "kept", ordersIn(t, take(v, queue, 1)), []OrderCreated{{N: 7}})
	rig.Equal(t, "calls, parked notices and reports", []int{got.Len(), len(b.Notices(bus.Parked)), len(b.Log.Lines("cannot be parked"))}, []int{1, 0, 1})
}

func TestMissingOrForbiddenExchangeHarmsNoOther(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	rig.Declare(t, v, topology.Planner{}.Exchange("shipping"))
	b := rig.New(t, v.NewUser(harness.Permissions{Write: "^(orders|billing)$"}).URL, bus.Config{Service: "orders", NoDeclare: true})
	ctx := rig.Context(t)
	good := rig.Go(func() error { return bus.PublishAll(ctx, b.Bus, orders(1000)) })
	for range 10 {
		forbidden, missing := b.Publish(ctx, ParcelShipped{}), b.Send(ctx, ChargeCard{})
		rig.WantIs(t, forbidden, bus.ErrNotSent)
		rig.WantText(t, forbidden, "denied permission", "'shipping'")
		rig.WantIs(t, missing, bus.ErrNotSent)
		rig.WantText(t, missing, "no exchange 'billing'")
	}
	rig.Must(t, rig.Receive(t, good))
	rig.Equal(t, "messages", v.Depth(workQueue), 1000)
	neverReconnected(t, b)
}

// OrderVoided shares OrderCreated's exchange.
type OrderVoided struct{}

func (OrderVoided) MessageNamespace() string { return "orders" }

func TestForbiddenRoutingKeyFailsOnlyItsOwnPublishes(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	response, err := v.Management.UpdateTopicPermissionsIn(v.Name, v.Username, rabbithole.TopicPermissions{Exchange: "orders", Write: "created", Read: ".*"})
	rig.Must(t, err)
	rig.Must(t, response.Body.Close())
	b := rig.Service(t, v.URL, "orders")

	events := []any{OrderCreated{N: 0}, OrderVoided{}, OrderCreated{N: 1}, OrderVoided{}, OrderCreated{N: 2}}
	failed := failures(t, bus.PublishAll(rig.Context(t), b.Bus, events))
	rig.Equal(t, "failed events", indexes(failed), []int{1, 3})
	rig.WantText(t, failed[0].Err, "denied permission", "orders.order_voided")
	rig.Equal(t, "distinct messages", len(distinct(ordersIn(t, v.Drain(workQueue)))), 3)
}

func TestMissingPermissionFailsStartAtOnce(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.NewUser(harness.Permissions{Write: ".*", Read: ".*"}).URL, "billing")
	rig.Record[OrderCreated](b, nil)
	ctx := rig.Context(t)
	rig.WantText(t, b.Start(ctx), "denied permission", "exchange")
	rig.Must(t, ctx.Err())
}

func TestPublisherThatMayNotStoreItsManifestStillPublishes(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	b := rig.Service(t, v.NewUser(harness.Permissions{Configure: "^orders$", Write: "^orders$"}).URL, "shop")
	b.MustStart()
	b.MustPublish(OrderCreated{})
	b.Log.Await("cannot store the manifest")
	rig.Must(t, b.Health())

	// Nothing is bound for this one, and it cannot be kept.
	err := b.Publish(rig.Context(t), OrderVoided{})
	rig.WantIs(t, err, bus.ErrUnroutable)
	if !strings.Contains(err.Error(), "shop.unrouted") {
		t.Errorf("%v does not name the unrouted queue", err)
	}
}
