package core_test

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

func TestPublishIsPersistentJSONUnderAVersion7ID(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	rig.Service(t, v.URL, "orders").MustPublish(OrderCreated{N: 7})
	d := v.Drain(workQueue)[0]
	rig.Equal(t, "the message", []any{d.Exchange, d.RoutingKey, d.ContentType, d.DeliveryMode, string(d.Body)},
		[]any{"orders", orderKey, "application/json", amqp.Persistent, `{"n":7}`})
	id, err := uuid.Parse(d.MessageId)
	rig.Must(t, err)
	rig.Equal(t, "the id's version", id.Version(), 7)
}

func TestMetaShowsThePublishOptionsOnEveryAttempt(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	got := rig.Record(b, rig.FailUntil[OrderCreated](2), bus.Retry(retry.Delays(time.Millisecond)))
	b.MustStart()
	b.MustPublish(OrderCreated{}, bus.MessageID("order-1"), bus.CorrelationID("checkout-9"), bus.Header("region", "eu"))
	for i, call := range got.Await(2) {
		rig.Equal(t, "Meta", call.Meta, bus.Meta{
			ID: "order-1", CorrelationID: "checkout-9", Attempt: i + 1, Headers: map[string]any{"region": "eu"},
			Type: "OrderCreated", Exchange: "orders", RoutingKey: orderKey, Queue: workQueue,
		})
	}
}

func TestCorrelationCausationAndTenantFollowAChainThroughARetry(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	billing, shipping := rig.Service(t, v.URL, "billing"), rig.Service(t, v.URL, "shipping")
	created := rig.Record(billing, func(ctx context.Context, _ OrderCreated) error { return billing.Send(ctx, ChargeCard{}) })
	charged := rig.Record(billing, func(ctx context.Context, _ ChargeCard) error {
		if bus.MetaFrom(ctx).Attempt == 1 {
			return rig.ErrDeclined
		}
		return bus.PublishAll(ctx, billing.Bus, []ParcelShipped{{}})
	}, bus.Retry(retry.Delays(time.Millisecond)))
	shipped := rig.Record[ParcelShipped](shipping, nil)
	billing.MustStart()
	shipping.MustStart()

	rig.Must(t, billing.Publish(bus.WithTenant(rig.Context(t), "acme"), OrderCreated{}, bus.Header("region", "eu")))
	first, second, third := created.Await(1)[0], charged.Await(2)[1], shipped.Await(1)[0]
	rig.Equal(t, "correlation ids", []string{first.CorrelationID, second.CorrelationID, third.CorrelationID}, []string{first.ID, first.ID, first.ID})
	rig.Equal(t, "causation ids", []string{first.CausationID, second.CausationID, third.CausationID}, []string{"", first.ID, second.ID})
	rig.Equal(t, "tenants", []string{first.Tenant, second.Tenant, third.Tenant}, []string{"acme", "acme", "acme"})
	rig.Equal(t, "headers that were inherited", second.Headers, nil)
}

func TestHandlerCanStartAnotherCorrelationAndTenant(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	rig.Record(b, func(ctx context.Context, _ OrderCreated) error {
		return b.Send(bus.WithTenant(ctx, ""), ChargeCard{}, bus.CorrelationID("payment-2"))
	})
	charged := rig.Record[ChargeCard](b, nil)
	b.MustStart()
	rig.Must(t, b.Publish(bus.WithTenant(rig.Context(t), "acme"), OrderCreated{}, bus.MessageID("order-1")))
	call := charged.Await(1)[0]
	rig.Equal(t, "correlation, causation and tenant", []string{call.CorrelationID, call.CausationID, call.Tenant}, []string{"payment-2", "order-1", ""})
}

type xmlCodec struct{}

func (xmlCodec) Tag() string                                  { return "xml" }
func (xmlCodec) ContentType() string                          { return "application/xml" }
func (xmlCodec) Schema(reflect.Type) (json.RawMessage, error) { return json.RawMessage("{}"), nil }
func (xmlCodec) Marshal(message any) ([]byte, error)          { return xml.Marshal(message) }
func (xmlCodec) Unmarshal(body []byte, message any) error     { return xml.Unmarshal(body, message) }

func TestAnotherCodecOrVersionNeverReachesTheJSONSubscriber(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	b := rig.Service(t, v.URL, "billing")
	rig.Must(t, bus.Describe[OrderCreated](b.Bus, bus.Spec{Version: 2, Codec: xmlCodec{}}))
	got := rig.Record(b, alwaysFail, bus.Retry(retry.None()))
	b.MustStart()
	b.MustPublish(OrderCreated{N: 3})

	call := got.Await(1)[0]
	rig.Equal(t, "the call", []any{call.RoutingKey, call.Message}, []any{orderKey + ".v2.xml", OrderCreated{N: 3}})
	parked := take(v, workQueue+".v2.xml.error", 1)[0]
	rig.Equal(t, "the parked copy", []string{parked.ContentType, string(parked.Body)},
		[]string{"application/xml", "<OrderCreated><N>3</N><Note></Note></OrderCreated>"})
	rig.Equal(t, "messages for the JSON subscriber", v.Depth(workQueue), 0)
}

func TestMiddlewareRunsOutermostFirstAndSeesTheWholeMessage(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	var mu sync.Mutex
	var steps []string
	step := func(name string) bus.Middleware {
		return func(next bus.Handler) bus.Handler {
			return func(ctx context.Context, m *bus.Message) error {
				mu.Lock()
				steps = append(steps, name)
				mu.Unlock()
				rig.Equal(t, "what "+name+" sees", []any{m.Type, m.Exchange, m.RoutingKey, m.Value, string(m.Body), m.Headers["region"]},
					[]any{"OrderCreated", "orders", orderKey, &OrderCreated{N: 1}, `{"n":1}`, "eu"})
				m.Headers[name] = true
				return next(ctx, m)
			}
		}
	}
	b := rig.New(t, v.URL, bus.Config{
		Service: "billing", PublishMiddleware: []bus.Middleware{step("p1"), step("p2")}, HandleMiddleware: []bus.Middleware{step("h1"), step("h2")},
	})
	got := rig.Record[OrderCreated](b, nil, bus.Use(step("own")))
	b.MustStart()
	b.MustPublish(OrderCreated{N: 1}, bus.Header("region", "eu"))
	rig.Equal(t, "headers", got.Await(1)[0].Headers, map[string]any{"region": "eu", "p1": true, "p2": true, "h1": true, "h2": true, "own": true})
	rig.Equal(t, "steps", steps, []string{"p1", "p2", "h1", "h2", "own"})
}

func TestMiddlewareCanStopAPublishAndSteerAFailure(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	errVeto := errors.New("no commands")
	b := rig.New(t, v.URL, bus.Config{
		Service: "billing",
		PublishMiddleware: []bus.Middleware{func(next bus.Handler) bus.Handler {
			return func(ctx context.Context, m *bus.Message) error {
				if m.Kind == topology.Command {
					return errVeto
				}
				return next(ctx, m)
			}
		}},
		HandleMiddleware: []bus.Middleware{func(next bus.Handler) bus.Handler {
			return func(ctx context.Context, m *bus.Message) error { return retry.Permanent(next(ctx, m)) }
		}},
	})
	got := rig.Record(b, alwaysFail)
	b.MustStart()
	rig.WantIs(t, b.Send(rig.Context(t), OrderCreated{N: 1}), errVeto)
	b.MustPublish(OrderCreated{N: 2})
	v.AwaitDepth(errorQueue, 1)
	rig.Equal(t, "handled", got.Messages(), []OrderCreated{{N: 2}})
}
