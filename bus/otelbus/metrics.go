package otelbus

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/messagingconv"

	"github.com/warren/warren/bus"
)

type instruments struct {
	sending, processing measures
	notices             map[bus.NoticeKind]metric.Int64Counter
}

// measures are those of one direction.
type measures struct {
	messages metric.Int64Counter
	duration metric.Float64Histogram
}

// newInstruments hands a provider's complaints to OpenTelemetry's error handler: telemetry must not stop a service.
func newInstruments(meter metric.Meter) instruments {
	// The conventions' advice. The SDK's own buckets are for milliseconds.
	seconds := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
	sent, sentErr := messagingconv.NewClientSentMessages(meter)
	sending, sendingErr := messagingconv.NewClientOperationDuration(meter, seconds)
	consumed, consumedErr := messagingconv.NewClientConsumedMessages(meter)
	processing, processingErr := messagingconv.NewProcessDuration(meter, seconds)
	in := instruments{
		sending:    measures{sent.Inst(), sending.Inst()},
		processing: measures{consumed.Inst(), processing.Inst()},
		notices:    map[bus.NoticeKind]metric.Int64Counter{},
	}
	err := errors.Join(sentErr, sendingErr, consumedErr, processingErr)
	for kind, c := range map[bus.NoticeKind]struct{ name, unit, description string }{
		bus.Retried:     {"warren.messages.retried", "{message}", "Failed attempts that will be made again."},
		bus.Parked:      {"warren.messages.parked", "{message}", "Messages that the bus sent to an error queue."},
		bus.Unrouted:    {"warren.messages.unrouted", "{message}", "Events kept because no queue was bound for them."},
		bus.Reconnected: {"warren.reconnects", "{connection}", "Connections to the broker that were lost and made again."},
	} {
		counter, refused := meter.Int64Counter(c.name, metric.WithUnit(c.unit), metric.WithDescription(c.description))
		if err = errors.Join(err, refused); refused == nil {
			in.notices[kind] = counter
		}
	}
	if err != nil {
		otel.Handle(err)
	}
	return in
}

// take counts one operation. The failure is zero if it succeeded.
func (m measures) take(ctx context.Context, op *operation, took time.Duration, failure attribute.KeyValue) {
	add, record := op.add, op.record
	if failure.Valid() {
		set := metric.WithAttributes(append(slices.Clip(op.attributes), failure)...)
		add, record = []metric.AddOption{set}, []metric.RecordOption{set}
	}
	m.messages.Add(ctx, 1, add...)
	m.duration.Record(ctx, took.Seconds(), record...)
}

func (t *telemetry) count(n bus.Notice) {
	counter, counted := t.notices[n.Kind]
	if !counted {
		return
	}
	attributes := slices.Clip(t.operations.common)
	if n.Exchange != "" {
		attributes = append(attributes, semconv.MessagingDestinationName(destination(n.Exchange, n.RoutingKey, n.Queue)))
	}
	counter.Add(context.Background(), 1, metric.WithAttributes(attributes...))
}
