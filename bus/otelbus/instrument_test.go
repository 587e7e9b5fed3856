package otelbus_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/bus/bustest"
	"github.com/warren/warren/bus/otelbus"
	"github.com/warren/warren/retry"
)

type Refused struct{ ID string }

const (
	sentTo    = "orders:orders.order_created"
	handledOn = sentTo + ":orders/orders.order_created"
)

// observed is a service on the real SDK.
type observed struct {
	*bus.Bus
	t       *testing.T
	broker  *bustest.Broker
	spans   *tracetest.SpanRecorder
	metrics *sdkmetric.ManualReader
}

func observe(t *testing.T, handler func(context.Context, OrderCreated) error, opts ...bus.SubscribeOption) *observed {
	t.Helper()
	o := &observed{t: t, broker: bustest.New(t), spans: tracetest.NewSpanRecorder(), metrics: sdkmetric.NewManualReader()}
	o.Bus = o.broker.Start(otelbus.Instrument(
		bus.Config{Service: "orders", URL: "amqp://user:secret@localhost:5673/shop", Retry: retry.Delays(time.Second)},
		otelbus.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(o.spans))),
		otelbus.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(o.metrics))),
	), func(b *bus.Bus) error { return bus.Subscribe(b, handler, opts...) })
	return o
}

func (o *observed) publish(ctx context.Context, event any, opts ...bus.PublishOption) {
	o.t.Helper()
	if err := o.Publish(ctx, event, opts...); err != nil {
		o.t.Fatal(err)
	}
	o.broker.WaitIdle()
}

// series lists each time series as "name destination error.type count".
func (o *observed) series() (lines []string) {
	o.t.Helper()
	var collected metricdata.ResourceMetrics
	if err := o.metrics.Collect(o.t.Context(), &collected); err != nil {
		o.t.Fatal(err)
	}
	add := func(name string, set attribute.Set, count any) {
		of := byKey(set.ToSlice())
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(name, of["messaging.destination.name"], of["error.type"], count)), " "))
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(m.Name, p.Attributes, p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(m.Name, p.Attributes, p.Count)
				if m.Unit != "s" || p.Bounds[0] != 0.005 {
					o.t.Errorf("%s is in %s, with buckets %v", m.Name, m.Unit, p.Bounds)
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func byKey(attributes []attribute.KeyValue) map[string]string {
	values := map[string]string{}
	for _, a := range attributes {
		values[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
	}
	return values
}

func succeed(context.Context, OrderCreated) error { return nil }

func TestSpansFollowTheConventions(t *testing.T) {
	t.Parallel()
	o := observe(t, succeed)
	o.publish(t.Context(), OrderCreated{}, bus.MessageID("m\xff"), bus.CorrelationID("c"))
	publish, process := o.spans.Started()[0], o.spans.Started()[1]
	want := map[string]string{
		"messaging.system.name": "rabbitmq", "server.address": "localhost", "server.port": "5673",
		"messaging.operation.name": "publish", "messaging.operation.type": "send", "messaging.destination.name": sentTo,
		"rabbitmq.destination.routing_key": "orders.order_created", "messaging.message.id": "m?", "messaging.message.conversation_id": "c",
	}
	if diff := cmp.Diff(want, byKey(publish.Attributes())); diff != "" || publish.SpanKind() != trace.SpanKindProducer {
		t.Error(publish.SpanKind(), diff)
	}
	want["messaging.operation.name"], want["messaging.operation.type"] = "process", "process"
	want["messaging.destination.name"], want["warren.attempt"] = handledOn, "1"
	if diff := cmp.Diff(want, byKey(process.Attributes())); diff != "" || process.SpanKind() != trace.SpanKindConsumer {
		t.Error(process.SpanKind(), diff)
	}
	if links := process.Links(); len(links) != 1 || links[0].SpanContext.SpanID() != publish.SpanContext().SpanID() {
		t.Errorf("links: %v", links)
	}
}

func TestMetricsCountEveryOutcome(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		o := observe(t, func(context.Context, OrderCreated) error {
			return retry.After(0, fmt.Errorf("waiting: %w", context.DeadlineExceeded))
		})
		o.publish(t.Context(), OrderCreated{})
		o.publish(t.Context(), Refused{})
		if err := o.Send(t.Context(), Refused{}); !errors.Is(err, bus.ErrUnroutable) {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]string{
			"messaging.client.consumed.messages " + handledOn + " timeout 2",
			"messaging.client.operation.duration " + sentTo + " 1",
			"messaging.client.operation.duration orders:orders.refused 1",
			"messaging.client.operation.duration orders:orders.refused unroutable 1",
			"messaging.client.sent.messages " + sentTo + " 1",
			"messaging.client.sent.messages orders:orders.refused 1",
			"messaging.client.sent.messages orders:orders.refused unroutable 1",
			"messaging.process.duration " + handledOn + " timeout 2",
			"warren.messages.parked " + handledOn + " 1",
			"warren.messages.retried " + handledOn + " 1",
			"warren.messages.unrouted orders:orders.refused 1",
		}, o.series()); diff != "" {
			t.Error(diff)
		}
	})
}

func explode() error { panic("boom") }

type declinedError struct{ error }

func (declinedError) ErrorType() string { return "declined" }
func (e declinedError) Unwrap() error   { return e.error }

func TestHowAnAttemptEnds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		end             func() error
		errorType, text string
	}{
		"a panic":         {explode, "panic", "boom"},
		"Goexit":          {func() error { runtime.Goexit(); return nil }, "*errors.errorString", "exited"},
		"a wrapped error": {func() error { return retry.Permanent(fmt.Errorf("x\xff: %w", fs.ErrClosed)) }, "*errors.errorString", "x?: file"},
		"a named error":   {func() error { return retry.Permanent(declinedError{fs.ErrClosed}) }, "declined", "file"},
		"Reject":          {func() error { return bus.Reject(Refused{}) }, "", ""},
		"Postpone":        {func() error { return retry.Postpone(nil) }, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				first := make(chan func() error, 1)
				first <- c.end
				close(first)
				o := observe(t, func(context.Context, OrderCreated) error {
					if end := <-first; end != nil {
						return end()
					}
					return nil
				})
				o.publish(t.Context(), OrderCreated{})
				span := o.spans.Started()[1]
				if status := span.Status(); byKey(span.Attributes())["error.type"] != c.errorType ||
					(status.Code == codes.Error) != (c.text != "") || !strings.Contains(status.Description, c.text) {
					t.Errorf("status %v, attributes %v", status, byKey(span.Attributes()))
				}
				for _, s := range o.spans.Started() {
					if s.EndTime().IsZero() || s.SpanContext().TraceID() != span.SpanContext().TraceID() {
						t.Errorf("%s is still open, or in another trace", s.Name())
					}
				}
			})
		})
	}
}

func TestPanicKeepsItsStack(t *testing.T) {
	t.Parallel()
	o := observe(t, func(context.Context, OrderCreated) error { return explode() }, bus.Retry(retry.None()))
	o.publish(t.Context(), OrderCreated{})
	if events := o.spans.Started()[1].Events(); len(events) != 1 || !strings.Contains(byKey(events[0].Attributes)["exception.stacktrace"], "explode") {
		t.Errorf("events: %v", events)
	}
	if parked := bustest.Parked[OrderCreated](o.broker); len(parked) != 1 || !strings.Contains(parked[0].Reason, "explode") {
		t.Errorf("parked: %v", parked)
	}
}

func TestBroadcastKeepsOneSeriesAcrossReconnects(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		o := observe(t, succeed, bus.Broadcast())
		o.publish(t.Context(), OrderCreated{})
		o.broker.Cut()
		o.broker.WaitIdle()
		o.publish(t.Context(), OrderCreated{})
		series := o.series()
		if !slices.Contains(series, "messaging.client.consumed.messages "+handledOn+" 2") || !slices.Contains(series, "warren.reconnects 2") {
			t.Errorf("series: %q", series)
		}
	})
}

func TestQueueNamedLikeAReplicasKeepsItsName(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		o := observe(t, succeed, bus.Queue("billing.transactions"))
		o.publish(t.Context(), OrderCreated{})
		if series := o.series(); !strings.Contains(strings.Join(series, "\n"), ":billing.transactions") {
			t.Errorf("series: %q", series)
		}
	})
}

func TestContextPassesWithNothingConfigured(t *testing.T) {
	t.Parallel()
	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	broker := bustest.New(t)
	var plan string
	broker.Start(otelbus.Instrument(bus.Config{Service: "orders"}), func(b *bus.Bus) error {
		return bus.Subscribe(b, func(ctx context.Context, _ OrderCreated) error {
			plan = baggage.FromContext(ctx).Member("plan").Value()
			return b.Publish(ctx, Refused{})
		})
	})
	bustest.Deliver(broker, OrderCreated{}, bus.Header("traceparent", []byte(parent)), bus.Header("baggage", "plan=gold"))
	if sent := bustest.PublishedMeta[Refused](broker)[0].Headers; plan != "gold" || sent["traceparent"] != parent || sent["baggage"] != "plan=gold" {
		t.Errorf("the handler saw plan %q, and sent %v", plan, sent)
	}
}

func TestOptionsAndServerAddress(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"amqps://u:p@localhost": "localhost", "amqp://localhost:1/v,amqp://localhost:2/v": "", "amqp://user:12/34@localhost": "",
	} {
		spans, broker := tracetest.NewSpanRecorder(), bustest.New(t)
		b := broker.NewBus(otelbus.Instrument(bus.Config{Service: "orders", URL: url}, otelbus.WithPropagator(propagation.Baggage{}),
			otelbus.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))))
		if err := b.Publish(t.Context(), Refused{}); err != nil {
			t.Fatal(err)
		}
		if got := byKey(spans.Ended()[0].Attributes())["server.address"]; got != want {
			t.Errorf("%s: server.address is %q, want %q", url, got, want)
		}
		if sent := bustest.PublishedMeta[Refused](broker)[0].Headers; len(sent) > 0 {
			t.Errorf("a propagator of baggage alone sent %v", sent)
		}
	}
}

func TestNilOptionsLeaveTheDefaults(t *testing.T) {
	t.Parallel()
	broker := bustest.New(t)
	b := broker.Start(otelbus.Instrument(bus.Config{Service: "orders"}, nil, otelbus.WithTracerProvider(nil), otelbus.WithPropagator(nil)))
	parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
	if err := b.Publish(trace.ContextWithSpanContext(t.Context(), parent), OrderCreated{}); err != nil {
		t.Fatal(err)
	}
	if headers := bustest.PublishedMeta[OrderCreated](broker)[0].Headers; headers["traceparent"] == nil {
		t.Errorf("the headers are %v, want a traceparent", headers)
	}
}
