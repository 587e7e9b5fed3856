package otelbus

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/warren/warren/bus"
)

const scope = "github.com/warren/warren/bus/otelbus"

// Option is an option of [Instrument].
type Option func(*settings)

type settings struct {
	tracers    trace.TracerProvider
	meters     metric.MeterProvider
	propagator propagation.TextMapPropagator
}

// WithTracerProvider replaces the global tracer provider.
func WithTracerProvider(p trace.TracerProvider) Option { return func(s *settings) { s.tracers = p } }

// WithMeterProvider replaces the global meter provider.
func WithMeterProvider(p metric.MeterProvider) Option { return func(s *settings) { s.meters = p } }

// WithPropagator replaces W3C trace context and baggage. The global propagator is not
// the default, because until a program sets it, it carries nothing.
func WithPropagator(p propagation.TextMapPropagator) Option {
	return func(s *settings) { s.propagator = p }
}

// Instrument returns config with tracing and metrics added, outside the middleware that it already has.
// A nil option, provider or propagator leaves the default.
func Instrument(config bus.Config, opts ...Option) bus.Config {
	var s settings
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	if s.tracers == nil {
		s.tracers = otel.GetTracerProvider()
	}
	if s.meters == nil {
		s.meters = otel.GetMeterProvider()
	}
	if s.propagator == nil {
		s.propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
	}
	t := &telemetry{
		tracer:      s.tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		propagator:  s.propagator,
		instruments: newInstruments(s.meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))),
		operations:  operations{common: brokerAttributes(config)},
	}
	config.PublishMiddleware = slices.Concat([]bus.Middleware{t.publishing}, config.PublishMiddleware)
	config.HandleMiddleware = slices.Concat([]bus.Middleware{t.handling}, config.HandleMiddleware)
	config.Observers = append(slices.Clip(config.Observers), t.count)
	return config
}

type telemetry struct {
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
	instruments
	operations operations
}

func (t *telemetry) publishing(next bus.Handler) bus.Handler {
	return func(ctx context.Context, m *bus.Message) error {
		op := t.operations.of(m)
		ctx, span := t.tracer.Start(ctx, op.spanName, op.start...)
		if m.Headers == nil {
			m.Headers = map[string]any{}
		}
		t.propagator.Inject(ctx, headers(m.Headers))
		return observe(ctx, span, op, t.sending, next, m)
	}
}

func (t *telemetry) handling(next bus.Handler) bus.Handler {
	return func(ctx context.Context, m *bus.Message) error {
		op := t.operations.of(m)
		ctx = t.propagator.Extract(ctx, headers(m.Headers))
		start := op.start
		if created := trace.SpanContextFromContext(ctx); created.IsValid() {
			start = append(slices.Clip(start), trace.WithLinks(trace.Link{SpanContext: created}))
		}
		ctx, span := t.tracer.Start(ctx, op.spanName, start...)
		return observe(ctx, span, op, t.processing, next, m)
	}
}

var errGoexit = errors.New("the goroutine exited")

// observe runs next, then ends the span and takes the measures however next ended.
func observe(ctx context.Context, span trace.Span, op *operation, measures measures, next bus.Handler, m *bus.Message) (err error) {
	began := time.Now()
	err = errGoexit // unless next returns
	defer func() {
		var failure attribute.KeyValue
		panicked := recover()
		switch {
		case panicked != nil:
			failure = recordPanic(span, panicked)
		case err == nil:
		case m.Queue != "" && postponed(err):
			span.SetAttributes(postponedKey.Bool(true))
		default:
			failure = recordError(span, err)
		}
		measures.take(ctx, op, time.Since(began), failure)
		if span.IsRecording() {
			span.SetAttributes(messageAttributes(m)...)
		}
		span.End()
		if panicked != nil {
			panic(panicked) // the first panic's frames are still on the stack, for the bus to report
		}
	}()
	return next(ctx, m)
}

func recordPanic(span trace.Span, value any) attribute.KeyValue {
	failure := semconv.ErrorTypeKey.String("panic")
	recordException(span, failure, value, semconv.ExceptionStacktrace(string(debug.Stack())))
	return failure
}

func recordError(span trace.Span, err error) attribute.KeyValue {
	failure := errorType(err)
	recordException(span, failure, err)
	return failure
}

// recordException formats with fmt, which survives an Error method that panics.
func recordException(span trace.Span, failure attribute.KeyValue, cause any, more ...attribute.KeyValue) {
	text := exportable(fmt.Sprint(cause))
	span.SetAttributes(failure)
	span.SetStatus(codes.Error, text)
	span.AddEvent("exception", trace.WithAttributes(
		append(more, semconv.ExceptionType(fmt.Sprintf("%T", cause)), semconv.ExceptionMessage(text))...))
}

// exportable makes text valid UTF-8, without which OTLP refuses the whole batch of spans.
func exportable(text string) string { return strings.ToValidUTF8(text, "?") }
