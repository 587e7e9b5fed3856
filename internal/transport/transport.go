// Package transport is the seam between the bus and a broker. It speaks of connections,
// declarations, confirms and acks; all policy (reconnecting, resending, windows) is the bus's.
//
// Methods without a context may wait for the broker, and return when their connection closes.
package transport

import (
	"context"
	"time"

	"github.com/warren/warren/topology"
)

// Dialer reaches the nodes of one broker.
type Dialer interface {
	// Nodes describes each node, without secrets.
	Nodes() []string
	// Dial makes one attempt on one node. An error that another attempt will not cure matches [ErrRefused].
	Dial(ctx context.Context, node int, connectionName string) (Conn, error)
}

// Conn is one connection. It is never reopened.
type Conn interface {
	// Declare declares the exchanges, then the queues, then the bindings. It fails with
	// a *[ConflictError], [ErrForbidden], [ErrNotFound], or for a passing reason.
	Declare(topology.Plan) error
	// OpenPublisher opens a channel to one exchange, on which at most window publishes may be unsettled.
	// If replies is not nil, each message asks for a direct reply, and replies receives those.
	OpenPublisher(exchange string, window int, replies func(*Delivery)) (Publisher, error)
	OpenConsumer() (Consumer, error)
	// Blocked tells why the broker has stopped reading, and gives a channel that closes when
	// that ends. The channel is nil while the connection is not blocked.
	Blocked() (reason string, lifted <-chan struct{})
	Lifetime
	// Close says goodbye until ctx ends, then drops the socket. Nothing of the connection runs after it.
	Close(ctx context.Context)
}

// Lifetime tells when and why a connection or a channel ended.
type Lifetime interface {
	Done() <-chan struct{}
	// Err is nil until Done is closed.
	Err() error
}

// Publisher is a channel in confirm mode.
type Publisher interface {
	// Publish never waits for the network, and keeps nothing of the message. After
	// an error nothing was sent: [ErrTooLarge], or the publisher has ended.
	Publish(*Message) (Confirm, error)
	Lifetime
}

// Confirm is the broker's answer to one publish.
type Confirm interface {
	Done() <-chan struct{}
	// Result is called exactly once, after Done. It is nil when every bound queue has the message, else it matches
	// [ErrReturned], [ErrNacked], [ErrForbidden], [ErrNotFound], [ErrTooLarge] or none of them.
	// It also matches [ErrUnknown] if the message may have arrived.
	Result() error
}

// SettleTime is ample for a broker to pass acks on to their queue.
const SettleTime = 2 * time.Second

// Consumer is a channel with one consumer. Its methods are called by one goroutine
// at a time, except that the three that settle may run beside the others, and never wait.
type Consumer interface {
	// Consume calls deliver for each delivery, in order, from one goroutine.
	Consume(queue string, prefetch int, deliver func(*Delivery)) error
	// Cancel stops intake, and returns after the last call of deliver.
	Cancel() error
	Ack(tag uint64, multiple bool)
	// Requeue gives a delivery back to its queue.
	Requeue(tag uint64)
	// Reject makes the broker dead-letter a delivery, or drop it if its queue has no such route.
	Reject(tag uint64)
	// Close gives back every delivery that is not settled. Within [SettleTime] of many acks,
	// making sure of them may cost one waiting message a redelivery.
	Close()
	// Lifetime also ends when the broker cancels the consumer.
	Lifetime
}

// Message is one message with its properties. Header values are those that [HeaderValue] returns.
type Message struct {
	RoutingKey      string
	ID              string
	CorrelationID   string
	ContentType     string
	ContentEncoding string
	Type            string
	AppID           string
	ReplyTo         string
	Timestamp       time.Time
	Headers         map[string]any
	Body            []byte
	Priority        uint8
	// Transient keeps the message off the disk; Optional lets the broker drop it when no queue is bound.
	Transient, Optional bool
	// Room is how many bytes the headers must be able to grow by on the broker.
	Room int
}

// Delivery is a message that a consumer received.
type Delivery struct {
	Message
	Exchange string
	Tag      uint64
	// Redeliveries counts earlier deliveries. A classic queue only tells 0 from 1.
	Redeliveries int
}
