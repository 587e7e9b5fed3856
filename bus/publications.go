package bus

import (
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/warren/warren/topology"
)

// publication is one type, sent as one kind.
type publication struct {
	*messageType
	kind         topology.Kind
	route        *route
	dropUnrouted atomic.Bool
	warned       atomic.Bool // of an unrouted event
	reply        atomic.Pointer[replyType]
}

// EventOption is an option of [Publishes].
type EventOption func(*publication)

// DropUnrouted lets the broker drop an event that no queue is bound for, rather than keep it in the unrouted queue.
func DropUnrouted() EventOption { return func(p *publication) { p.dropUnrouted.Store(true) } }

// Publishes lists an event in the manifest before its first use, and checks its type.
func Publishes[T any](b *Bus, opts ...EventOption) error {
	p, err := b.publicationOf(pointee(reflect.TypeFor[T]()), topology.Event)
	if err != nil {
		return fmt.Errorf("bus: %w", err)
	}
	for _, opt := range opts {
		if opt == nil {
			return fmt.Errorf("bus: %s: %w", p.message.Type, errNilOption)
		}
		opt(p)
		b.manifests.noteChange()
	}
	return nil
}

// Sends lists a command in the manifest before its first use, and checks its type.
func Sends[T any](b *Bus) error {
	if _, err := b.publicationOf(pointee(reflect.TypeFor[T]()), topology.Command); err != nil {
		return fmt.Errorf("bus: %w", err)
	}
	return nil
}

func (b *Bus) publicationOf(t reflect.Type, kind topology.Kind) (*publication, error) {
	if known := b.knownType(t); known != nil {
		if p := known.slot(kind).Load(); p != nil {
			return p, nil
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	m, err := b.typeOfLocked(t)
	if err != nil {
		return nil, err
	}
	if p := m.slot(kind).Load(); p != nil {
		return p, nil
	}
	for _, other := range b.publications {
		if other.messageType != m && other.names.Exchange == m.names.Exchange && other.names.RoutingKey == m.names.RoutingKey {
			return nil, fmt.Errorf("%s and %s would both be published as %q: give one its own MessageName or MessageNamespace",
				fullName(other.goType), fullName(t), m.names.RoutingKey)
		}
	}
	if err := b.checkNamesake(m); err != nil {
		return nil, err
	}
	key := laneKey{m.names.Exchange, forPublishes}
	if kind == topology.Request {
		key.purpose = forRequests
	}
	p := &publication{messageType: m, kind: kind, route: b.newRoute(key, b.planner.Exchange(m.names.Exchange))}
	b.publications = append(b.publications, p)
	m.slot(kind).Store(p)
	b.manifests.noteChange()
	return p, nil
}

// checkNamesake refuses two types that share a routing key by accident, which would have one read as the other.
// A MessageName or a MessageNamespace on either shows that they are meant as copies of one message.
func (b *Bus) checkNamesake(m *messageType) error {
	var inUse []*messageType
	for _, p := range b.publications {
		inUse = append(inUse, p.messageType)
	}
	for _, s := range b.subscriptions {
		inUse = append(inUse, s.messageType)
	}
	derived := func(m *messageType) bool { return m.message.Name == "" && m.message.Namespace == "" }
	for _, other := range inUse {
		if other != m && derived(m) && derived(other) && other.names.RoutingKey == m.names.RoutingKey {
			return fmt.Errorf("%s and %s would both be %q on the broker: give one its own MessageName or MessageNamespace",
				fullName(other.goType), fullName(m.goType), m.names.RoutingKey)
		}
	}
	return nil
}

// fullName tells apart types of one name in packages of one name.
func fullName(t reflect.Type) string { return t.PkgPath() + "." + t.Name() }

func (p *publication) entry() topology.Publication {
	entry := topology.Publication{
		Type: p.message.Type, Kind: p.kind, Exchange: p.names.Exchange, RoutingKey: p.names.RoutingKey,
		RawNamespace: p.rawNamespace(), ContentType: p.manifestContentType(), DropUnrouted: p.dropUnrouted.Load(), Schema: p.schema,
	}
	if reply := p.reply.Load(); reply != nil {
		entry.Reply = new(reply.entry)
	}
	return entry
}
