package rig

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/topology"
)

// Declare puts all of a plan on the broker, lazy entities too, without a bus.
func Declare(t testing.TB, v *harness.Vhost, plan topology.Plan) {
	t.Helper()
	conn := v.Dial()
	ch, err := conn.Channel()
	Must(t, err)
	for _, e := range plan.Exchanges {
		Must(t, ch.ExchangeDeclare(e.Name, e.Type, e.Durable, e.AutoDelete, e.Internal, false, amqp.Table(e.Arguments)))
	}
	for _, q := range plan.Queues {
		_, err := ch.QueueDeclare(q.Name, q.Durable, q.AutoDelete, q.Exclusive, false, amqp.Table(q.Arguments))
		Must(t, err)
	}
	for _, b := range plan.Bindings {
		Must(t, ch.QueueBind(b.Destination, b.RoutingKey, b.Source, false, amqp.Table(b.Arguments)))
	}
	Must(t, conn.Close())
}

// Provision declares what a service's subscription to T would at Start, and leaves the work queue with no consumer.
func Provision[T any](t testing.TB, v *harness.Vhost, service string, opts ...bus.SubscribeOption) {
	t.Helper()
	b := Service(t, v.URL, service)
	Record[T](b, nil, opts...)
	Declare(t, v, estates.Eager(b.Manifest().Plan))
}

// Entities lists a plan in sorted lines, one for each entity.
func Entities(plan topology.Plan) (lines []string) {
	for _, e := range plan.Exchanges {
		lines = append(lines, fmt.Sprintf("exchange %s type=%s durable=%t auto_delete=%t internal=%t {%s}", e.Name, e.Type, e.Durable, e.AutoDelete, e.Internal, e.Arguments))
	}
	for _, q := range plan.Queues {
		lines = append(lines, fmt.Sprintf("queue %s durable=%t auto_delete=%t {%s}", q.Name, q.Durable, q.AutoDelete, q.Arguments))
	}
	for _, b := range plan.Bindings {
		lines = append(lines, fmt.Sprintf("binding %s -> %s %s key=%q {%s}", b.Source, b.DestinationType, b.Destination, b.RoutingKey, b.Arguments))
	}
	slices.Sort(lines)
	return lines
}

// Declared is the [Entities] of what a vhost has.
func Declared(t testing.TB, v *harness.Vhost) []string {
	t.Helper()
	listing, err := json.Marshal(map[string]any{"exchanges": v.Exchanges(), "queues": v.Queues(), "bindings": v.Bindings()})
	Must(t, err)
	var plan topology.Plan
	Must(t, json.Unmarshal(listing, &plan))
	return Entities(plan)
}

// AwaitDeclared waits until [Declared] is exactly want.
func AwaitDeclared(t testing.TB, v *harness.Vhost, want []string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if diff := cmp.Diff(want, Declared(t, v)); diff != "" {
			return fmt.Errorf("the broker differs (-want +got):\n%s", diff)
		}
		return nil
	})
}
