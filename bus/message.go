package bus

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/topology"
)

// Meta is what is known of a message beside its body.
type Meta struct {
	// ID stays the same through resends, retries and replays. A message from another client may have none.
	ID string
	// CorrelationID is shared by all that follows from one first message, whose ID it is unless [CorrelationID] set another.
	CorrelationID string
	// CausationID is the ID of the message whose handler published this one.
	CausationID string
	// Attempt counts from 1. It is 0 on a publish.
	Attempt int
	// Redelivered is set if this attempt was delivered before and not acknowledged, so it may be a duplicate.
	Redelivered bool
	// Headers holds only the sender's headers.
	Headers map[string]any
	// Timestamp is AMQP's property, in whole seconds. The bus leaves it zero.
	Timestamp time.Time

	// Type is the name of the Go type. Queue is empty on a publish.
	Type, Exchange, RoutingKey, Queue string
}

// Message is a message on its way through middleware. On a publish, middleware may change the ids, Headers,
// Timestamp and Body; when handling, Meta and what Value points to.
type Message struct {
	Meta
	// Kind is set on a publish, and when a request is handled.
	Kind topology.Kind
	// Value is always a pointer to the message, and Body its encoded form. A retry is made from a delivery's Body, so never write into that.
	Value any
	Body  []byte
	// Subscription is Queue without the random end that a [Broadcast] queue gets on each connection. It is empty on a publish.
	Subscription string

	publish *publish  // set on a publish
	attempt *handling // set when handling
}

// Handler handles a message, or publishes one.
type Handler func(context.Context, *Message) error

// Middleware wraps handling or publishing. It is applied once, and the handler that it returns runs concurrently.
// A body that does not decode is parked without passing through it.
type Middleware func(next Handler) Handler

func holdsNil(middleware []Middleware) bool {
	return slices.ContainsFunc(middleware, func(m Middleware) bool { return m == nil })
}

func chain(middleware []Middleware, last Handler) Handler {
	for _, wrap := range slices.Backward(middleware) {
		last = wrap(last)
	}
	return last
}

// Notice tells an observer of something that the bus did by itself.
type Notice struct {
	Kind NoticeKind
	// The names are empty for Reconnected, and Queue for Unrouted too.
	Exchange, RoutingKey, Queue string
	// Err is the handler's error, or why the connection was lost.
	Err error
}

// NoticeKind is the kind of a [Notice].
type NoticeKind string

// The kinds of notice.
const (
	Retried     NoticeKind = "retried"     // a failed message will be tried again
	Parked      NoticeKind = "parked"      // a message went to its error queue
	Unrouted    NoticeKind = "unrouted"    // an event went to the unrouted queue
	Reconnected NoticeKind = "reconnected" // one of the two connections came back
)

func (b *Bus) notify(n Notice) {
	for _, observe := range b.config.Observers {
		observe(n)
	}
}
