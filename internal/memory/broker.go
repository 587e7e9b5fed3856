// Package memory is a broker inside the process, behind the seam of package transport. It routes by
// what has been declared, as RabbitMQ does. It works inside a testing/synctest bubble, if made there, and outside one.
//
// One lock guards the whole broker, and no callback runs under it. Package conformance
// holds the behaviour that this broker and RabbitMQ share.
package memory

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/warren/warren/internal/transport"
)

// Broker holds exchanges, queues and their messages. Reach it through [Broker.NewClient].
type Broker struct {
	mu        sync.Mutex
	exchanges map[string]*exchange
	queues    map[string]*queue
	// callers are the publishers that await direct replies, by their address.
	callers map[string]*publisher
	// stranded are at-least-once dead letters that no queue has taken yet.
	stranded []*message
	accepted []*message
	serial   uint64
	idle     chan struct{} // set while somebody waits for it
}

// New returns an empty broker. It runs no goroutine but those of its connections.
func New() *Broker {
	return &Broker{exchanges: map[string]*exchange{}, queues: map[string]*queue{}, callers: map[string]*publisher{}}
}

// unlock ends a change, and wakes those who wait for the broker to be idle.
func (b *Broker) unlock() {
	if b.idle != nil && b.isIdle() {
		close(b.idle)
		b.idle = nil
	}
	b.mu.Unlock()
}

func (b *Broker) isIdle() bool {
	for _, q := range b.queues {
		if q.busy() {
			return false
		}
	}
	return true
}

// Idle returns a channel that closes when no delivery is unsettled and no message waits out a delay.
// Messages in a queue that nobody consumes do not count.
func (b *Broker) Idle() <-chan struct{} {
	b.mu.Lock()
	defer b.unlock()
	if b.idle == nil {
		b.idle = make(chan struct{})
	}
	return b.idle
}

// Busy describes, queue by queue, what keeps the broker from being idle.
func (b *Broker) Busy() (reasons []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(b.queues)) {
		if q := b.queues[name]; q.busy() {
			reasons = append(reasons, fmt.Sprintf("queue %q has %d unacknowledged and %d waiting", name, q.unsettled, len(q.ready)))
		}
	}
	return reasons
}

// Peek copies the messages that are ready in a queue. That does not count as a delivery.
func (b *Broker) Peek(queue string) (ready []*transport.Delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if q := b.queues[queue]; q != nil {
		for _, e := range q.ready {
			ready = append(ready, q.delivery(e))
		}
	}
	return ready
}

// Accepted copies, in order, every message that a connection has published with success and that keep selects.
// keep runs under the broker's lock, and must not change the message.
func (b *Broker) Accepted(keep func(exchange string, m *transport.Message) bool) (messages []*transport.Delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.accepted {
		if keep(m.exchange, &m.Message) {
			messages = append(messages, m.delivery())
		}
	}
	return messages
}

// Inject publishes a message from no connection, and returns what its confirm would. Accepted leaves it out.
func (b *Broker) Inject(exchange string, m *transport.Message) error {
	b.mu.Lock()
	defer b.unlock()
	return b.route(newMessage(exchange, m))
}

// DeleteQueue removes a queue with its messages and bindings, and ends its consumers.
func (b *Broker) DeleteQueue(name string) {
	b.mu.Lock()
	defer b.unlock()
	if q := b.queues[name]; q != nil {
		q.remove()
	}
}

func notFound(entity, name string) error {
	return fmt.Errorf("%w: no %s %q", transport.ErrNotFound, entity, name)
}
