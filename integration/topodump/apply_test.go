package topodump_test

import (
	"net/http"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/topology"
)

func queueNames(v *harness.Vhost) (names []string) {
	for _, q := range v.Queues() {
		names = append(names, q.Name)
	}
	return names
}

func TestServicesRunUnderTheirLeastPermissions(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]bus.Config{"declaring": {}, "classic": {ClassicQueues: true}, "applied": {NoDeclare: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := harness.NewVhost(t)
			var canceled *rig.Recorder[OrderCanceled]
			billingAs := func(user harness.User) *rig.Bus {
				b := newBilling(t, user, config)
				rig.Must(t, bus.Publishes[InvoiceIssued](b.Bus))
				respond(t, b)
				mode := bus.Broadcast()
				if config.NoDeclare {
					mode = bus.OrderedBy(func(m OrderCanceled) string { return m.ID })
				}
				canceled = rig.Record[OrderCanceled](b, nil, mode)
				return b
			}
			ordersAs := func(user harness.User) *rig.Bus {
				b := newOrders(t, user)
				rig.Must(t, bus.Requests[GetBalance, Balance](b.Bus))
				return b
			}
			billingManifest := billingAs(v.User).Manifest()
			folder := estates.Write(t, billingManifest, ordersAs(v.User).Manifest())
			if config.NoDeclare {
				exits(t, 0, v.User, "apply", estates.Write(t, billingManifest))
			}
			grants := decoded[struct{ Permissions []harness.Permissions }](t, exits(t, 0, v.User, folder, "--format=permissions")).Permissions
			billing, orders := billingAs(v.NewUser(grants[0])), ordersAs(v.NewUser(grants[1]))

			billing.MustStart()
			orders.MustStart()
			orders.MustPublish(OrderCreated{ID: "bad"})
			orders.MustPublish(OrderCanceled{ID: "1"})
			billing.MustPublish(InvoiceIssued{ID: "1"})
			balance, err := bus.Request[Balance](rig.Context(t), orders.Bus, GetBalance{ID: "1"})
			rig.Must(t, err)

			rig.Expect(t, balance, Balance{7})
			canceled.Await(1)
			for _, queue := range []string{createdQueue + ".error", "billing.unrouted", "billing/topology", "orders/topology"} {
				v.AwaitDepth(queue, 1)
			}
			rig.Expect(t, v.Peek(createdQueue + ".error")[0].Headers["warren-error"], "card declined")
			rig.Expect(t, slices.Concat(billing.Log.Lines("denied"), orders.Log.Lines("denied")), nil)
			rig.WantText(t, billing.Publish(rig.Context(t), OrderCreated{ID: "forged"}), "denied")
		})
	}
}

func TestRabbitMQImportsThePermissions(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	user := v.NewUser(harness.Permissions{})
	m := topology.Manifest{Format: 1, Service: user.Username, Publishes: []topology.Publication{{Type: "T", Exchange: "x", RoutingKey: "t"}}}
	definitions(t, v, http.MethodPost, "", exits(t, 0, v.User, estates.Write(t, m), "--format=permissions").out)
	granted, err := v.Management.GetPermissionsIn(v.Name, user.Username)
	rig.Must(t, err)
	rig.Expect(t, granted.Write, "^x$")
}

func TestApplyDeclaresStoresAndThenHasNothingToDo(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	manifests := []topology.Manifest{newBilling(t, v.User, bus.Config{NoDeclare: true}).Manifest()}
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g", "h", "Typed"} {
		manifests = append(manifests, topology.Manifest{Format: 1, Service: name})
	}
	folder := estates.Write(t, manifests...)

	rig.Must(t, rig.Lacks(exits(t, 0, v.User, "apply", folder, "--dry-run").out, "declare queue "+retryQueue, "store   the manifest of billing"))
	rig.Expect(t, queueNames(v), nil)

	exits(t, 0, v.User, "apply", folder)
	rig.Expect(t, v.HasQueue(retryQueue), true)
	rig.Expect(t, drift(t, v.User, manifests...), nil)
	live := exits(t, 0, v.User, "--format=json")
	rig.Expect(t, len(decoded[topology.Estate](t, live).Services), len(manifests))
	rig.Expect(t, rig.Lacks(live.out, `"foreign"`) != nil, true)
	rig.Expect(t, exits(t, 0, v.User, "apply", folder).out, "")
}

func TestApplyChangesNothingWhileThereIsAConflict(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Declare(t, v, topology.Plan{
		Exchanges: []topology.Exchange{{Name: "orders", Type: "fanout", Durable: true}},
		Queues:    []topology.Queue{{Name: createdQueue, Durable: true}},
	})
	m := newBilling(t, v.User, bus.Config{}).Manifest()
	rig.Must(t, rig.Lacks(exits(t, 1, v.User, "apply", estates.Write(t, m)).out, "type is fanout, want topic", "x-queue-type is classic, want quorum"))
	rig.Expect(t, queueNames(v), []string{createdQueue})
	rig.Expect(t, len(v.Exchanges()), 1)
	rig.Expect(t, drift(t, v.User, m)[:2], []string{"conflict queue " + createdQueue, "conflict exchange orders"})
}

func subscribing(t *testing.T, service string, retryMS int64, keys ...string) topology.Manifest {
	t.Helper()
	m := topology.Manifest{Service: service, Namespace: "b"}
	for _, key := range keys {
		m.Subscribes = append(m.Subscribes, topology.Subscription{Type: key, Exchange: "a", RoutingKey: key, RetryMS: []int64{retryMS}})
	}
	return estates.Complete(t, m)
}

func TestPruneRemovesOnlyItsOwnIdleLeftOvers(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	sibling := subscribing(t, "b.worker", 7, "idle")
	exits(t, 0, v.User, "apply", estates.Write(t, subscribing(t, "b", 5, "kept", "idle", "full", "read"), sibling))
	rig.Declare(t, v, topology.Plan{
		Queues:   []topology.Queue{{Name: "audit", Durable: true}, {Name: "b/classic", Durable: true}},
		Bindings: []topology.Binding{{Source: "a", Destination: "b/kept", DestinationType: "queue", RoutingKey: "a/stale #"}},
	})
	v.Publish("a", "full", amqp.Publishing{})
	reader := v.Channel()
	_, err := reader.Consume("b/read", "", false, false, false, false, nil)
	rig.Must(t, err)
	v.AwaitConsumers("b/read", 1)
	now, before := subscribing(t, "b", 6, "kept"), queueNames(v)
	folder := estates.Write(t, now)

	listed := exits(t, 2, v.User, "apply", folder, "--prune")
	rig.Must(t, rig.Lacks(listed.out, "delete  queue b/idle\n", "keep    queue b/full: it holds messages (1)", "keep    queue b/read: it has consumers (1)", "unbind  a → b/kept"))
	rig.Must(t, rig.Lacks(listed.err, "--yes"))
	exits(t, 0, v.User, "apply", folder, "--prune", "--yes", "--dry-run")
	rig.Expect(t, queueNames(v), before)

	exits(t, 0, v.User, "apply", folder, "--prune", "--yes")
	rig.Expect(t, slices.DeleteFunc(before, v.HasQueue), []string{"b/classic", "b/idle", "b/idle.error"})

	rig.Must(t, reader.Close())
	v.AwaitConsumers("b/read", 0)
	exits(t, 0, v.User, "apply", folder, "--prune", "--yes")
	rig.Expect(t, drift(t, v.User, now, sibling), []string{"left-over queue b/full", "left-over queue b/full.error"})
	rig.Expect(t, []int{v.Depth("b/full"), v.Depth("audit")}, []int{1, 0})
}

func TestPruneKeepsAQueueThatAMessageReachesAfterTheListing(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	old, ctx := subscribing(t, "b", 5, "kept", "late"), rig.Context(t)
	exits(t, 0, v.User, "apply", estates.Write(t, old))
	broker, err := admin.Open(admin.Config{URL: v.URL, Management: v.ManagementURL})
	rig.Must(t, err)
	defer broker.Close()
	held, _, err := broker.Read(ctx)
	rig.Must(t, err)
	rollout, err := topology.PlanRollout([]topology.Manifest{subscribing(t, "b", 5, "kept")}, held)
	rig.Must(t, err)
	session, err := broker.Begin(ctx)
	rig.Must(t, err)
	defer session.End()
	verdicts, err := session.Verdicts(ctx, rollout.LeftQueues)
	rig.Must(t, err)

	v.Publish("a", "late", amqp.Publishing{})
	kept, err := session.Prune(ctx, nil, verdicts)
	rig.Must(t, err)
	rig.Expect(t, []int{len(verdicts), len(kept), v.Depth("b/late")}, []int{2, 2, 1})
	rig.Expect(t, drift(t, v.User, old), nil)
}
