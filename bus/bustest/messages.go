package bustest

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/naming"
	"github.com/warren/warren/topology"
)

// Deliver gives an event or a command to its subscribers, as if another service had sent it, and then waits as
// [Broker.WaitIdle] does. It fails if nobody subscribes. [Published] leaves the message out.
func Deliver[T any](b *Broker, message T, opts ...bus.PublishOption) {
	b.t.Helper()
	pointer := pointerTo(&message)
	if reflect.ValueOf(pointer).IsNil() {
		b.t.Fatalf("bustest: delivering %T: the message is nil, which no bus can publish", message)
	}
	var meta bus.Meta
	for _, opt := range opts {
		if opt == nil {
			b.t.Fatalf("bustest: delivering %T: an option is nil: leave it out", message)
		}
		opt(&meta)
	}
	m := transport.Message{ID: cmp.Or(meta.ID, uuid.NewString()), CorrelationID: meta.CorrelationID, Headers: map[string]any{}}
	var err error
	for name, value := range meta.Headers {
		m.Headers[name], err = transport.HeaderValue(value)
		b.check(err)
	}
	b.awaitReconnects()
	sent := map[topology.Route]bool{}
	for _, s := range subscriptionsTo[T](b) {
		if sent[s.route] {
			continue
		}
		sent[s.route], m.RoutingKey, m.ContentType = true, s.route.RoutingKey, s.codec.ContentType()
		m.Body, err = s.codec.Marshal(pointer)
		b.check(err)
		if err := b.memory.Inject(s.route.Exchange, &m); err != nil {
			b.t.Fatalf("bustest: delivering %s: %v: start the bus that subscribes to it, or reconnect it", reflect.TypeFor[T](), err)
		}
	}
	b.WaitIdle()
}

// Published decodes the events, commands and requests of type T that buses have published so far, in order.
// An event that nobody hears is among them; a command that nobody takes, and a retry, are not.
func Published[T any](b *Broker) (values []T) {
	b.t.Helper()
	for _, p := range published[T](b) {
		value, err := decode[T](p.codec, p.Body)
		b.check(err)
		values = append(values, value)
	}
	return values
}

// PublishedMeta gives the ids and headers of the messages that [Published] returns, in the same order.
func PublishedMeta[T any](b *Broker) (metas []bus.Meta) {
	b.t.Helper()
	for _, p := range published[T](b) {
		metas = append(metas, p.metaOf(p.Delivery))
	}
	return metas
}

// Failure is a message in an error queue. Its Attempt is the last one made, and its Queue the one on which it failed.
type Failure[T any] struct {
	bus.Meta
	// Value is zero if Body does not decode.
	Value T
	Body  []byte
	// Reason is the text of the last error.
	Reason string
}

// Parked returns the messages of type T that are in error queues, queue by queue. It fails if nobody subscribes to T.
func Parked[T any](b *Broker) (failures []Failure[T]) {
	b.t.Helper()
	read := map[string]bool{}
	for _, s := range subscriptionsTo[T](b) {
		if read[s.errorQueue] {
			continue
		}
		read[s.errorQueue] = true
		for _, d := range b.memory.Peek(s.errorQueue) {
			f := Failure[T]{Meta: s.metaOf(d), Body: d.Body}
			attempt, _ := wire.Int(d.Headers, wire.Attempt)
			f.Attempt, f.Queue = int(max(attempt, 1)), s.queue
			if f.Reason = wire.Text(d.Headers, wire.Error); wire.Text(d.Headers, "x-last-death-queue") == s.queue {
				f.Reason = "parked by the broker: " + wire.Text(d.Headers, "x-last-death-reason")
			}
			if value, err := decode[T](s.codec, d.Body); err == nil {
				f.Value = value
			}
			failures = append(failures, f)
		}
	}
	return failures
}

// format is how one bus names and encodes a type.
type format struct {
	typeName string
	route    topology.Route
	codec    bus.Codec
}

func formatOf[T any](b *Broker, r *replica) (f format, known bool) {
	b.t.Helper()
	names, codec, known := bus.Lookup[T](r.bus)
	message, err := naming.MessageOf(reflect.TypeFor[T]())
	b.check(err)
	return format{message.Type, topology.Route{Exchange: names.Exchange, RoutingKey: names.RoutingKey}, codec}, known
}

func (f format) metaOf(d *transport.Delivery) bus.Meta {
	meta := bus.Meta{
		ID: d.ID, CorrelationID: cmp.Or(wire.Text(d.Headers, wire.CorrelationID), d.CorrelationID, d.ID),
		CausationID: wire.Text(d.Headers, wire.CausationID), Timestamp: d.Timestamp, Headers: maps.Clone(d.Headers),
		Type: f.typeName, Exchange: f.route.Exchange, RoutingKey: f.route.RoutingKey,
	}
	maps.DeleteFunc(meta.Headers, func(name string, _ any) bool { return !wire.FromSender(name) })
	return meta
}

type subscription struct {
	format
	queue, errorQueue string
}

func subscriptionsTo[T any](b *Broker) (found []subscription) {
	b.t.Helper()
	for _, r := range b.all() {
		f, known := formatOf[T](b, r)
		for _, s := range b.subscriptions(r) {
			if known && f.route == (topology.Route{Exchange: s.Exchange, RoutingKey: s.RoutingKey}) {
				found = append(found, subscription{f, s.Queue, s.ErrorQueue})
			}
		}
	}
	if len(found) == 0 {
		b.t.Fatalf("bustest: no bus on this broker subscribes to %s: subscribe in a function given to Broker.Start", reflect.TypeFor[T]())
	}
	return found
}

type publication struct {
	format
	*transport.Delivery
}

func published[T any](b *Broker) (found []publication) {
	b.t.Helper()
	var formats []format
	for _, r := range b.all() {
		if f, known := formatOf[T](b, r); known {
			formats = append(formats, f)
		}
	}
	find := func(exchange string, m *transport.Message) int {
		route := topology.Route{Exchange: exchange, RoutingKey: m.RoutingKey}
		// An event that nobody hears is accepted only as its copy for the unrouted queue.
		if m.Headers[wire.Exchange] != nil && m.Headers[wire.Queue] == nil {
			route = topology.Route{Exchange: wire.Text(m.Headers, wire.Exchange), RoutingKey: wire.Text(m.Headers, wire.RoutingKey)}
		}
		return slices.IndexFunc(formats, func(f format) bool { return f.route == route })
	}
	for _, d := range b.memory.Accepted(func(exchange string, m *transport.Message) bool { return find(exchange, m) >= 0 }) {
		found = append(found, publication{formats[find(d.Exchange, &d.Message)], d})
	}
	return found
}

// pointerTo gives what a codec takes: the value if that is a pointer, else its address.
func pointerTo[T any](value *T) any {
	if reflect.TypeFor[T]().Kind() == reflect.Pointer {
		return *value
	}
	return value
}

func decode[T any](codec bus.Codec, body []byte) (value T, err error) {
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Pointer {
		reflect.ValueOf(&value).Elem().Set(reflect.New(t.Elem()))
	}
	if err = codec.Unmarshal(body, pointerTo(&value)); err != nil {
		err = fmt.Errorf("a body does not decode as %s: %w", reflect.TypeFor[T](), err)
	}
	return value, err
}
