package topodump_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/topology"
)

func TestTheEstateFromAURLAlone(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	for range 2 {
		billing := newBilling(t, v.User, bus.Config{})
		rig.Record[OrderCanceled](billing, nil, bus.Broadcast())
		billing.MustStart()
	}
	orders := newOrders(t, v.User)
	orders.MustStart()
	rig.Declare(t, v, topology.Plan{
		Queues:   []topology.Queue{{Name: "audit", Durable: true}},
		Bindings: []topology.Binding{{Source: "orders", Destination: "audit", DestinationType: "queue", RoutingKey: "orders.order_created"}},
	})
	orders.MustPublish(OrderCreated{ID: "bad"})
	v.AwaitDepth(createdQueue+".error", 1)

	harness.Eventually(t, func() error {
		return rig.Lacks(exits(t, 0, v.User).out,
			"OrderCreated  event  orders.order_created\n   ├─ from orders\n",
			"to   billing  "+createdQueue+"  [0 messages, 2 consumers]",
			"retries after 20ms → "+createdQueue+".error  [1 parked]",
			"broadcast  [0 messages, 2 consumers]",
			"to   queue audit  [1 message, 0 consumers]  not in any manifest")
	})
	rig.Expect(t, strings.Count(exits(t, 0, v.User).out, "not in any manifest"), 1)
	exits(t, 0, v.User, "check", "--strict")

	for _, queue := range []string{"orders/topology", "billing/topology", "audit", createdQueue + ".error"} {
		v.AwaitDepth(queue, 1)
	}
	rig.Expect(t, v.Peek("audit")[0].Redelivered, false)
}

func TestABadStoredManifestHidesNoOtherService(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	exits(t, 0, v.User, "apply", estates.Write(t, newOrders(t, v.User).Manifest(), newBilling(t, v.User, bus.Config{}).Manifest()))
	v.Publish("", "billing/topology", amqp.Publishing{Body: []byte(`{"format": 99}`)})

	r := exits(t, 0, v.User)
	rig.Must(t, rig.Lacks(r.out, "from orders"))
	rig.Must(t, rig.Lacks(r.err, "billing/topology", "upgrade topodump"))
	exits(t, 2, v.User, "check")
}

func TestEveryPageIsRead(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	channel := v.Channel()
	for i := range 501 {
		_, err := channel.QueueDeclare(fmt.Sprint("q", i), false, false, true, false, nil)
		rig.Must(t, err)
	}
	harness.EventuallyEqual(t, "the queues that have a count", 501, func() int { return strings.Count(exits(t, 0, v.User, "--format=json").out, `"load"`) })
}

func TestEachWayOfNotReachingTheBrokerHasItsMessage(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	down := v.Proxy()
	down.Down()
	wrong := func(address string) string { return strings.Replace(address, v.Password, v.Password+"x", 1) }
	for want, addresses := range map[string][2]string{
		"cannot reach the broker":        {down.URL, "http://" + down.Addr},
		"enable rabbitmq_management":     {v.URL, "http://" + down.Addr},
		"not RabbitMQ's management API":  {v.URL, v.ManagementURL + "/elsewhere"},
		"was refused":                    {v.URL, wrong(v.ManagementURL)},
		"refused the connection":         {wrong(v.URL), "http://" + down.Addr},
		`virtual host "` + v.Name + `x"`: {v.URL + "x", v.ManagementURL},
	} {
		r := exits(t, 2, harness.User{Password: v.Password, URL: addresses[0], ManagementURL: addresses[1]})
		if err := rig.Lacks(r.err, want); err != nil || r.out != "" {
			t.Errorf("%v, with the output %q", err, r.out)
		}
	}
}
