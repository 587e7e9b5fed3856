package memory

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/topology"
)

var (
	errLocked    = errors.New("the queue is exclusive to another connection")
	errCancelled = errors.New("the broker cancelled the consumer: its queue was deleted")
)

const unlimited = math.MaxInt64

type queue struct {
	topology.Queue
	broker *Broker
	owner  *conn // of an exclusive queue

	ttlMS, maxLength, maxBytes, deliveryLimit int64
	quorum, singleActive, deadLetters         bool

	ready      []*entry
	readyBytes int64
	unsettled  int
	consumers  []*consumer
	turn       int
	expiry     *time.Timer
	removed    bool
}

// entry is a message's stay in one queue.
type entry struct {
	*message
	serial  uint64
	arrived time.Time
	returns int64
}

func newQueue(declarer *conn, declared topology.Queue) *queue {
	arguments := declared.Arguments
	limit := func(name string) int64 {
		if value, set := wire.Int(arguments, name); set {
			return value
		}
		return unlimited
	}
	q := &queue{
		Queue: declared, broker: declarer.broker,
		ttlMS: limit("x-message-ttl"), maxLength: limit("x-max-length"), maxBytes: limit("x-max-length-bytes"), deliveryLimit: limit("x-delivery-limit"),
		quorum: arguments["x-queue-type"] == "quorum", singleActive: arguments["x-single-active-consumer"] == true,
		deadLetters: arguments["x-dead-letter-exchange"] != nil,
	}
	if declared.Exclusive {
		q.owner = declarer
	}
	return q
}

func (q *queue) lockedTo(c *conn) bool { return q.owner != nil && q.owner != c }

// busy is also true of a delay queue: one whose messages go on somewhere when they expire.
func (q *queue) busy() bool {
	return q.unsettled > 0 || len(q.ready) > 0 && q.ttlMS != unlimited && q.deadLetters
}

func (q *queue) over(moreMessages, moreBytes int) bool {
	return int64(len(q.ready)+moreMessages) > q.maxLength || q.readyBytes+int64(moreBytes) > q.maxBytes
}

// offer reports whether the queue took the message.
func (q *queue) offer(m *message) bool {
	if q.over(1, len(m.Body)) && q.Arguments["x-overflow"] == "reject-publish" {
		return false
	}
	q.broker.serial++
	q.ready = append(q.ready, &entry{message: m, serial: q.broker.serial, arrived: time.Now()})
	q.readyBytes += int64(len(m.Body))
	q.dispatch()
	for q.over(0, 0) {
		q.deadLetter(q.pop(), "maxlen")
	}
	return true
}

func (q *queue) pop() *entry {
	e := q.ready[0]
	q.ready[0], q.ready = nil, q.ready[1:]
	q.readyBytes -= int64(len(e.Body))
	return e
}

// takeBack puts a delivery that was not acknowledged ahead of those never delivered: in a classic
// queue in its old place, and in a quorum queue behind the others that have come back.
func (q *queue) takeBack(e *entry) {
	if e.returns++; q.removed {
		return
	} else if e.returns > q.deliveryLimit {
		q.deadLetter(e, "delivery_limit")
		return
	}
	place, _ := slices.BinarySearchFunc(q.ready, e, func(a, b *entry) int { return cmp.Compare(a.serial, b.serial) })
	if q.quorum {
		place = sort.Search(len(q.ready), func(i int) bool { return q.ready[i].returns == 0 })
	}
	q.ready = slices.Insert(q.ready, place, e)
	q.readyBytes += int64(len(e.Body))
}

func (q *queue) deadLetter(e *entry, reason string) {
	if !q.deadLetters || q.removed {
		return
	}
	letter := e.deadLetter(q.Name, reason,
		wire.Text(q.Arguments, "x-dead-letter-exchange"), cmp.Or(wire.Text(q.Arguments, "x-dead-letter-routing-key"), e.RoutingKey))
	if q.broker.route(letter) != nil && q.Arguments["x-dead-letter-strategy"] == "at-least-once" {
		q.broker.stranded = append(q.broker.stranded, letter)
	}
}

// dispatch hands out what consumers have room for, and times the expiry of the rest.
func (q *queue) dispatch() {
	for len(q.ready) > 0 {
		c := q.nextConsumer()
		if c == nil {
			break
		}
		c.take(q.pop())
	}
	if len(q.ready) > 0 && q.ttlMS != unlimited && q.expiry == nil {
		q.expiry = time.AfterFunc(q.timeLeft(), q.expire)
	}
}

func (q *queue) nextConsumer() *consumer {
	candidates := q.consumers
	if q.singleActive {
		candidates = candidates[:min(len(candidates), 1)]
	}
	for range candidates {
		q.turn = (q.turn + 1) % len(candidates)
		if c := candidates[q.turn]; c.hasRoom() {
			return c
		}
	}
	return nil
}

func (q *queue) timeLeft() time.Duration {
	return time.Duration(q.ttlMS)*time.Millisecond - time.Since(q.ready[0].arrived)
}

func (q *queue) expire() {
	q.broker.mu.Lock()
	defer q.broker.unlock()
	for len(q.ready) > 0 && q.timeLeft() <= 0 {
		q.deadLetter(q.pop(), "expired")
	}
	q.expiry = nil
	q.dispatch()
}

// detach stops a consumer's intake. The next single active consumer takes over at once, whatever the last still holds.
func (q *queue) detach(c *consumer) {
	if i := slices.Index(q.consumers, c); i >= 0 {
		if q.consumers = slices.Delete(q.consumers, i, i+1); len(q.consumers) == 0 && q.AutoDelete {
			q.remove()
		}
	}
	q.dispatch()
}

func (q *queue) remove() {
	delete(q.broker.queues, q.Name)
	for _, x := range q.broker.exchanges {
		x.unbind(q.Name)
	}
	if q.expiry != nil {
		q.expiry.Stop()
	}
	consumers := q.consumers
	q.removed, q.ready, q.readyBytes, q.consumers = true, nil, 0, nil
	for _, c := range consumers {
		c.end(errCancelled)
	}
}
