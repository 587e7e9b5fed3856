package core_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

// frozen is what the first release leaves on a broker. Queues and messages outlive
// a release, so when these tests fail, change the code and never testdata/format1.json.
type frozen struct {
	Retry, Parked, Unrouted storedMessage
	Declared                topology.Plan
}

type storedMessage struct {
	ID            string             `json:"message_id"`
	CorrelationID string             `json:"correlation_id"`
	ContentType   string             `json:"content_type"`
	RoutingKey    string             `json:"routing_key"`
	Body          string             `json:"body"`
	Headers       topology.Arguments `json:"headers"`
}

func (m storedMessage) publishing() amqp.Publishing {
	return amqp.Publishing{MessageId: m.ID, CorrelationId: m.CorrelationID, ContentType: m.ContentType, Body: []byte(m.Body), Headers: amqp.Table(m.Headers)}
}

func readFrozen(t *testing.T) (f frozen) {
	t.Helper()
	text, err := os.ReadFile("testdata/format1.json")
	rig.Must(t, err)
	rig.Must(t, json.Unmarshal(text, &f))
	return f
}

// matches compares a message with a frozen one, but for the values of its host and time.
func matches(t *testing.T, d amqp.Delivery, want storedMessage) {
	t.Helper()
	host, err := os.Hostname()
	rig.Must(t, err)
	rig.Equal(t, "warren-host", d.Headers["warren-host"], any(host))
	text, _ := d.Headers["warren-time"].(string)
	if at, err := time.Parse(time.RFC3339Nano, text); err != nil || at.Location() != time.UTC || time.Since(at).Abs() > time.Hour {
		t.Errorf("warren-time is %q, want the present in RFC 3339 and UTC", text)
	}
	d.Headers["warren-host"], d.Headers["warren-time"] = want.Headers["warren-host"], want.Headers["warren-time"]
	delete(d.Headers, "x-delivery-count") // the broker's, on some releases
	rig.Equal(t, "the stored message", storedMessage{d.MessageId, d.CorrelationId, d.ContentType, d.RoutingKey, string(d.Body), topology.Arguments(d.Headers)}, want)
}

func TestBusWritesTheFrozenFormats(t *testing.T) {
	t.Parallel()
	v, want := harness.NewVhost(t), readFrozen(t)
	b := rig.Service(t, v.URL, "billing")
	rig.Record(b, alwaysFail, bus.Retry(retry.Delays(time.Hour)))
	b.MustStart()
	first := want.Retry.publishing()
	first.Headers = amqp.Table{"region": "eu", "warren-causation-id": "cart-3", "warren-tenant": "acme"}
	v.Publish("orders", orderKey, first)
	b.MustPublish(ParcelShipped{N: 1}, bus.MessageID("parcel-1"))

	matches(t, take(v, hourQueue, 1)[0], want.Retry)
	matches(t, take(v, "billing.unrouted", 1)[0], want.Unrouted)
	rig.AwaitDeclared(t, v, rig.Entities(want.Declared))
}

func TestBusTakesOverTheFrozenQueuesAndAWaitingRetry(t *testing.T) {
	t.Parallel()
	v, old := harness.NewVhost(t), readFrozen(t)
	rig.Declare(t, v, old.Declared)
	due := old.Retry.publishing()
	due.Expiration = "1"
	v.Publish("billing.retry", old.Retry.RoutingKey, due)

	b := rig.Service(t, v.URL, "billing")
	got := rig.Record(b, alwaysFail, bus.Retry(retry.Delays(time.Hour)))
	b.MustStart()
	call := got.Await(1)[0]
	rig.Equal(t, "Meta", call.Meta, bus.Meta{
		ID: "order-7", CorrelationID: "checkout-9", CausationID: "cart-3", Attempt: 2, Headers: map[string]any{"region": "eu"},
		Type: "OrderCreated", Exchange: "orders", RoutingKey: orderKey, Queue: workQueue,
	})
	rig.Equal(t, "tenant and message", []any{call.Tenant, call.Message}, []any{"acme", OrderCreated{N: 7}})
	matches(t, take(v, errorQueue, 1)[0], old.Parked)

	// What is declared at first need must not conflict either.
	b.MustPublish(OrderCreated{})
	b.MustPublish(ParcelShipped{})
	v.AwaitDepth(hourQueue, 1)
	rig.Equal(t, "entities", rig.Declared(t, v), rig.Entities(old.Declared))
	rig.Equal(t, "conflicts", b.Log.Lines("exists with"), nil)
}

func TestTopodumpShowsAndReplaysTheFrozenParkedMessages(t *testing.T) {
	t.Parallel()
	v, old := harness.NewVhost(t), readFrozen(t)
	rig.Declare(t, v, old.Declared)
	b := rig.Service(t, v.URL, "billing")
	orders, parcels := rig.Record[OrderCreated](b, nil), rig.Record[ParcelShipped](b, nil)
	b.MustStart()

	for queue, m := range map[string]storedMessage{errorQueue: old.Parked, "billing.unrouted": old.Unrouted} {
		v.Publish("billing.error", m.RoutingKey, m.publishing())
		v.AwaitDepth(queue, 1)
		shown := rig.MustTopodump(t, v.User, "failed", "show", queue, "--format", "json")
		for _, header := range []string{"warren-error", "warren-host", "warren-routing-key", "warren-service", "warren-time"} {
			if want := fmt.Sprintf("%q", m.Headers[header]); !strings.Contains(shown, want) {
				t.Errorf("%s: %s, from %s, is not in\n%s", queue, want, header, shown)
			}
		}
		rig.MustTopodump(t, v.User, "failed", "replay", queue)
		v.AwaitDepth(queue, 0)
	}

	order := orders.Await(1)[0]
	rig.Equal(t, "Meta", order.Meta, bus.Meta{
		ID: "order-7", CorrelationID: "checkout-9", CausationID: "cart-3", Attempt: 1, Headers: map[string]any{"region": "eu"},
		Type: "OrderCreated", Exchange: "orders", RoutingKey: orderKey, Queue: workQueue,
	})
	rig.Equal(t, "tenant and message", []any{order.Tenant, order.Message}, []any{"acme", OrderCreated{N: 7}})
	parcel := parcels.Await(1)[0]
	rig.Equal(t, "id and message", []any{parcel.ID, parcel.Message}, []any{"parcel-1", ParcelShipped{N: 1}})
}
