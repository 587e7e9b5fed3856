package otelbus

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

const (
	attemptKey   = attribute.Key("warren.attempt")
	postponedKey = attribute.Key("warren.postponed")
)

// operation is what all messages of one kind and destination share, worked out once.
type operation struct {
	spanName   string
	start      []trace.SpanStartOption
	attributes []attribute.KeyValue
	add        []metric.AddOption
	record     []metric.RecordOption
}

type operationKey struct {
	kind                        topology.Kind
	exchange, routingKey, queue string
}

// operations holds one entry for each publication and subscription.
type operations struct {
	common []attribute.KeyValue
	known  sync.Map
}

func (o *operations) of(m *bus.Message) *operation {
	key := operationKey{m.Kind, m.Exchange, m.RoutingKey, m.Subscription}
	stored, _ := o.known.Load(key)
	if op, ok := stored.(*operation); ok {
		return op
	}
	name, kind, spanKind := "publish", semconv.MessagingOperationTypeSend, trace.SpanKindProducer
	switch {
	case key.queue != "":
		name, kind, spanKind = "process", semconv.MessagingOperationTypeProcess, trace.SpanKindConsumer
	case key.kind == topology.Command:
		name = "send"
	case key.kind == topology.Request:
		name = "request"
	}
	to := destination(key.exchange, key.routingKey, key.queue)
	attributes := slices.Concat(o.common, []attribute.KeyValue{semconv.MessagingOperationName(name), kind, semconv.MessagingDestinationName(to)})
	set := metric.WithAttributes(attributes...)
	op := &operation{
		spanName: name + " " + to, attributes: attributes, add: []metric.AddOption{set}, record: []metric.RecordOption{set},
		start: []trace.SpanStartOption{
			trace.WithSpanKind(spanKind), trace.WithAttributes(attributes...), trace.WithAttributes(semconv.RabbitMQDestinationRoutingKey(key.routingKey)),
		},
	}
	o.known.Store(key, op)
	return op
}

// destination is the conventions' name for a place on RabbitMQ.
func destination(exchange, routingKey, queue string) string {
	if queue == "" || queue == routingKey {
		return exchange + ":" + routingKey
	}
	return exchange + ":" + routingKey + ":" + queue
}

// brokerAttributes names the server only where there is one node, since the bus may be on any of several.
func brokerAttributes(config bus.Config) []attribute.KeyValue {
	attributes := []attribute.KeyValue{semconv.MessagingSystemNameRabbitMQ}
	nodes := cmp.Or(config.URL, os.Getenv("RABBITMQ_URL"))
	node, err := url.Parse(nodes)
	// With a stray @, what parses as the host may be part of a password.
	if err != nil || node.Hostname() == "" || strings.Count(nodes, "://") > 1 || strings.Contains(node.Path+node.RawQuery+node.Fragment, "@") {
		return attributes
	}
	attributes = append(attributes, semconv.ServerAddress(node.Hostname()))
	if port, err := strconv.Atoi(node.Port()); err == nil {
		attributes = append(attributes, semconv.ServerPort(port))
	}
	return attributes
}

func messageAttributes(m *bus.Message) []attribute.KeyValue {
	attributes := make([]attribute.KeyValue, 0, 3)
	if m.ID != "" {
		attributes = append(attributes, semconv.MessagingMessageID(exportable(m.ID)))
	}
	if m.CorrelationID != "" {
		attributes = append(attributes, semconv.MessagingMessageConversationID(exportable(m.CorrelationID)))
	}
	if m.Attempt > 0 {
		attributes = append(attributes, attemptKey.Int(m.Attempt))
	}
	return attributes
}

// errorType names the bus's outcomes, and any other error by its innermost Go type, past retry's markers and other wrappers.
func errorType(err error) attribute.KeyValue {
	if _, remote := errors.AsType[*bus.RemoteError](err); remote {
		return semconv.ErrorTypeKey.String("remote")
	}
	for _, known := range []struct {
		err  error
		name string
	}{
		{bus.ErrUnroutable, "unroutable"}, {bus.ErrUnconfirmed, "unconfirmed"}, {bus.ErrNotSent, "not_sent"},
		{context.DeadlineExceeded, "timeout"}, {context.Canceled, "canceled"},
	} {
		if errors.Is(err, known.err) {
			return semconv.ErrorTypeKey.String(known.name)
		}
	}
	var named interface{ ErrorType() string }
	for inner := err; inner != nil && !errors.As(err, &named); inner = errors.Unwrap(inner) {
		err = inner
	}
	return semconv.ErrorType(err)
}

// postponed reports whether a handler's error spends no attempt, and so is waiting rather than failure.
func postponed(err error) bool {
	step := retry.Fixed(time.Second, 1).Next(1, err)
	return !step.Park && step.Attempt == 1
}
