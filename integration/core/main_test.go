// Package core_test shows what the bus does on a real broker. Each test has a vhost of its own on the
// shared broker, and breaks links only through a proxy. B01 and the like name fault scenarios.
package core_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(doomedVariable); url != "" {
		runDoomedService(url)
	}
	// These tests mostly wait, so more can run than there are cores. A -parallel flag still wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	harness.Main(m)
}

// OrderCreated is an event of the orders service.
type OrderCreated struct {
	N    int    `json:"n"`
	Note string `json:"note,omitempty"`
}

func (OrderCreated) MessageNamespace() string { return "orders" }

// ChargeCard is a command to the billing service.
type ChargeCard struct {
	N int `json:"n"`
}

func (ChargeCard) MessageNamespace() string { return "billing" }

// ParcelShipped is an event of the shipping service.
type ParcelShipped struct {
	N int `json:"n"`
}

func (*ParcelShipped) MessageNamespace() string { return "shipping" }

// The names that billing derives for OrderCreated.
const (
	orderKey   = "orders.order_created"
	workQueue  = "billing/orders.order_created"
	errorQueue = "billing/orders.order_created.error"
)

func alwaysFail(context.Context, OrderCreated) error { return rig.ErrDeclined }

func orders(n int) []OrderCreated {
	all := make([]OrderCreated, n)
	for i := range all {
		all[i].N = i
	}
	return all
}

func publishOrders(t *testing.T, b *rig.Bus, n int) {
	t.Helper()
	rig.Must(t, bus.PublishAll(rig.Context(t), b.Bus, orders(n)))
}

func rawOrder(n int) amqp.Publishing {
	return amqp.Publishing{MessageId: fmt.Sprint("raw-", n), Body: fmt.Appendf(nil, `{"n":%d}`, n)}
}

// eachOnce checks that got is orders(n) in any order.
func eachOnce(t *testing.T, got []OrderCreated, n int) {
	t.Helper()
	times := map[int]int{}
	for _, m := range got {
		times[m.N]++
	}
	var lost, repeated []int
	for i := range n {
		if times[i] == 0 {
			lost = append(lost, i)
		} else if times[i] > 1 {
			repeated = append(repeated, i)
		}
	}
	if len(lost) > 0 || len(repeated) > 0 || len(got) != n {
		t.Errorf("got %d messages, want %d; %d lost: %.200s; %d repeated: %.200s",
			len(got), n, len(lost), fmt.Sprint(lost), len(repeated), fmt.Sprint(repeated))
	}
}

func pluck[T, F any](list []T, field func(T) F) []F {
	fields := make([]F, len(list))
	for i, item := range list {
		fields[i] = field(item)
	}
	return fields
}

func attempts(calls []rig.Call[OrderCreated]) []int {
	return pluck(calls, func(c rig.Call[OrderCreated]) int { return c.Attempt })
}

// take waits for n messages in a queue, and removes them.
func take(v *harness.Vhost, queue string, n int) []amqp.Delivery {
	v.AwaitDepth(queue, n)
	return v.Drain(queue)
}

// takeAll is Drain for long queues.
func takeAll(t *testing.T, v *harness.Vhost, queue string) []amqp.Delivery {
	t.Helper()
	all := make([]amqp.Delivery, v.Depth(queue))
	ch := v.Channel()
	rig.Must(t, ch.Qos(1000, 0, false))
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	rig.Must(t, err)
	for i := range all {
		if all[i] = rig.Receive(t, deliveries); i%500 == 499 || i == len(all)-1 {
			rig.Must(t, all[i].Ack(true))
		}
	}
	rig.Must(t, ch.Close())
	return all
}

func ordersIn(t *testing.T, deliveries []amqp.Delivery) []OrderCreated {
	t.Helper()
	return pluck(deliveries, func(d amqp.Delivery) (m OrderCreated) {
		rig.Must(t, bus.JSON{}.Unmarshal(d.Body, &m))
		return m
	})
}

func reason(d amqp.Delivery) error { return fmt.Errorf("%v", d.Headers["warren-error"]) }

// closeSettled closes b and checks that it acknowledged everything in a queue.
func closeSettled(t *testing.T, v *harness.Vhost, b *rig.Bus, queue string) {
	t.Helper()
	b.MustClose()
	v.AwaitConsumers(queue, 0)
	rig.Equal(t, "messages left in "+queue, v.Depth(queue), 0)
}

func neverReconnected(t *testing.T, b *rig.Bus) {
	t.Helper()
	if lost := b.Log.Lines("lost the connection"); len(lost) > 0 {
		t.Errorf("a connection was lost: %s", lost[0])
	}
}
