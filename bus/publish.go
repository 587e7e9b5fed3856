package bus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/topology"
)

// publishPatience stands in for the deadline of a context that has none.
const publishPatience = 30 * time.Second

// PublishOption is an option of a publish.
type PublishOption func(*Meta)

func (m *Meta) apply(opts []PublishOption) error {
	for _, opt := range opts {
		if opt == nil {
			return errNilOption
		}
		opt(m)
	}
	return nil
}

// MessageID sets the message's id in place of a new UUID. [PublishAll] refuses it.
func MessageID(id string) PublishOption { return func(m *Meta) { m.ID = id } }

// CorrelationID sets the id that all messages following from this one share.
func CorrelationID(id string) PublishOption { return func(m *Meta) { m.CorrelationID = id } }

// Header adds a header: text, bytes, a number, a bool, a time in whole seconds, or a slice or map of those.
// The publish fails if the value cannot be carried without loss, or the name is Warren's (warren-*) or the broker's (CC, BCC, x-death and its kin).
// A message has at most 8,000 headers, and a slice or map as many items.
func Header(name string, value any) PublishOption {
	return func(m *Meta) {
		if m.Headers == nil {
			m.Headers = map[string]any{}
		}
		m.Headers[name] = value
	}
}

// Publish publishes an event, given as a value or a pointer. Nil means that every queue bound for it has accepted it or,
// with none bound, that the unrouted queue has. It resends through faults until ctx ends, or for 30 s if ctx has no deadline.
func (b *Bus) Publish(ctx context.Context, event any, opts ...PublishOption) error {
	return b.publishOne(ctx, event, topology.Event, opts)
}

// Send is [Bus.Publish] for a command: with no queue bound for it, it returns [ErrUnroutable].
func (b *Bus) Send(ctx context.Context, command any, opts ...PublishOption) error {
	return b.publishOne(ctx, command, topology.Command, opts)
}

// publish is one message of the user's, from its options to its confirm.
type publish struct {
	message Message
	flight  flight
	answer  *transport.Delivery // to a request
	buffer  bytes.Buffer
}

func (b *Bus) publishOne(ctx context.Context, value any, kind topology.Kind, opts []PublishOption) error {
	p, err := b.prepare(ctx, value, kind, opts)
	if err != nil {
		return err
	}
	defer b.recycle(p)
	return b.run(ctx, p)
}

func (b *Bus) run(ctx context.Context, p *publish) error {
	if !b.publishes.enter() {
		return publishError(p.message.RoutingKey, ErrNotSent, ErrClosed)
	}
	defer b.publishes.leave()
	if _, bounded := ctx.Deadline(); !bounded {
		patience := &lazyDeadline{parent: ctx, deadline: time.Now().Add(publishPatience)}
		defer patience.end()
		ctx = patience
	}
	return b.publishChain(ctx, &p.message)
}

// prepare names and encodes a message.
func (b *Bus) prepare(ctx context.Context, value any, kind topology.Kind, opts []PublishOption) (*publish, error) {
	pointer, t, err := pointerTo(value)
	if err != nil {
		return nil, publishError(string(kind), ErrNotSent, err)
	}
	pub, err := b.publicationOf(t, kind)
	if err != nil {
		return nil, publishError(string(kind), ErrNotSent, err)
	}
	p := b.newPublish()
	p.flight = flight{bus: b, publication: pub, route: pub.route}
	m := &p.message
	m.Kind, m.Value, m.publish = kind, pointer, p
	m.Type, m.Exchange, m.RoutingKey = pub.message.Type, pub.names.Exchange, pub.names.RoutingKey
	if m.Body, err = p.encode(pub.codec, pointer); err != nil {
		return nil, publishError(m.RoutingKey, ErrNotSent, fmt.Errorf("encoding %s: %w", m.Type, err))
	}
	if len(b.config.PublishMiddleware) > 0 {
		m.Headers = map[string]any{}
	}
	if err := m.apply(opts); err != nil {
		return nil, publishError(m.RoutingKey, ErrNotSent, err)
	}
	if m.ID == "" {
		m.ID = newID()
	}
	if cause := handlingFrom(ctx); cause != nil {
		m.CausationID, m.CorrelationID = cause.message.ID, cmp.Or(m.CorrelationID, cause.message.CorrelationID)
	}
	m.CorrelationID = cmp.Or(m.CorrelationID, m.ID)
	return p, nil
}

// newID cannot fail: crypto/rand never does.
func newID() string { return uuid.Must(uuid.NewV7()).String() }

// transmit is the end of the publishing middleware.
func (b *Bus) transmit(ctx context.Context, m *Message) error {
	if m.publish == nil {
		return publishError(m.RoutingKey, ErrNotSent, errors.New("middleware must pass on the message that it was given, or a copy of it"))
	}
	f := &m.publish.flight
	if !f.sentAt.IsZero() {
		// Middleware is sending it again.
		*f = flight{bus: b, publication: f.publication, route: f.publication.route, uncertain: f.uncertain}
	}
	if err := f.load(ctx, m); err != nil {
		return err
	}
	if f.publication.kind == topology.Request {
		return b.call(ctx, f, m)
	}
	return f.explain(f.fly(ctx))
}

// load puts a message in its wire form. The broker answers a bad size or header by closing the connection, so all is checked here.
func (f *flight) load(ctx context.Context, m *Message) error {
	pub, limits := f.publication, &f.bus.config
	headers, err := wireHeaders(m.Headers, m.CausationID, TenantFrom(ctx))
	switch {
	case err != nil:
	case transport.HeaderSize(headers) > limits.MaxHeaderSize:
		err = fmt.Errorf("%w: the headers have %d bytes, and Config.MaxHeaderSize is %d", ErrTooLarge, transport.HeaderSize(headers), limits.MaxHeaderSize)
	case len(m.ID) > transport.MaxName || len(m.CorrelationID) > transport.MaxName:
		err = fmt.Errorf("%w: a message id or correlation id has at most %d bytes", ErrTooLarge, transport.MaxName)
	default:
		err = limits.checkBody(m.Body)
	}
	if err != nil {
		return publishError(pub.names.RoutingKey, ErrNotSent, err)
	}
	f.message = transport.Message{
		RoutingKey: pub.names.RoutingKey, ID: m.ID, ContentType: pub.codec.ContentType(), Timestamp: m.Timestamp,
		Headers: headers, Body: m.Body, Optional: pub.dropUnrouted.Load(), Room: roomForDeadLettering,
	}
	// A first message's correlation id is its own, and each property costs the broker time.
	if m.CorrelationID != m.ID {
		f.message.CorrelationID = m.CorrelationID
	}
	return nil
}

func wireHeaders(given map[string]any, causationID, tenant string) (map[string]any, error) {
	if len(given) == 0 && causationID == "" && tenant == "" {
		return nil, nil // no headers
	}
	if len(given) > transport.MaxItems {
		return nil, fmt.Errorf("%w: it has %d headers, and the most is %d: put them in the body", ErrTooLarge, len(given), transport.MaxItems)
	}
	headers := make(map[string]any, len(given)+2)
	maps.Copy(headers, given)
	for name, value := range given {
		var err error
		switch {
		case len(name) > transport.MaxName:
			return nil, fmt.Errorf("%w: the name of header %.40q... has %d bytes, and the most is %d", ErrTooLarge, name, len(name), transport.MaxName)
		case name == "" || !wire.FromSender(name) || wire.Routes(name):
			err = errors.New("that name is reserved for Warren or the broker: choose another")
		default:
			headers[name], err = transport.HeaderValue(value)
		}
		if err != nil {
			return nil, fmt.Errorf("header %q: %w", name, err)
		}
	}
	if causationID != "" {
		headers[wire.CausationID] = causationID
	}
	if tenant != "" {
		headers[wire.Tenant] = tenant
	}
	return headers, nil
}
