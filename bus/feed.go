package bus

import (
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/topology"
)

// feed is one channel with one consumer and a fixed window. Delivery tags mean something only on
// their own feed, so a late ack can never touch another message.
type feed struct {
	sub      *subscription
	consumer transport.Consumer
	queue    string
	window   int
	// probing marks the window of 1 that a subscription starts with. It lasts
	// until a delivery comes that has had fewer redeliveries than suspicion.
	probing   bool
	suspicion int
	// wide marks a window that the tuner has grown, and can narrow again.
	wide    bool
	life    phase
	filled  signal // the window is full while acks are held
	emptied signal

	mu   sync.Mutex
	acks acks
	// What the tuner reads.
	heldBytes int
	lastSize  int
	shed      []*job
}

// job is one delivery, from its arrival to its ack.
type job struct {
	*transport.Delivery
	feed    *feed
	attempt int
	// value is the decoded message, where that had to be known before its turn.
	value any
	// broken is why that, or finding its key, failed.
	broken error
	// key orders the job, if keyed is set.
	key   string
	keyed bool
	// begun is set once the job has left the line for the first time.
	begun bool
	// finished is set, under the feed's lock, when the job may be acknowledged.
	finished bool
}

func (s *subscription) newFeed(consumer transport.Consumer, replica string, window int, probing bool) (*feed, error) {
	f := &feed{
		sub: s, consumer: consumer, queue: s.entry.Queue, window: window, probing: probing, suspicion: s.suspicion(),
		life: newPhase(s.bus.handlers), filled: newSignal(), emptied: newSignal(),
	}
	if s.entry.Mode == topology.Broadcast {
		f.queue = strings.Replace(topology.ReplicaQueue(f.queue), topology.ReplicaMark, replica, 1)
	}
	f.acks.threshold, f.acks.eager = max(window/4, 1), window <= 2*s.settings.concurrency
	f.wide = !f.acks.eager && s.adapts()
	if err := consumer.Consume(f.queue, window, f.receive); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *feed) receive(d *transport.Delivery) {
	s, j := f.sub, &job{Delivery: d, feed: f, attempt: attemptOf(d.Headers)}
	f.mu.Lock()
	f.acks.open = append(f.acks.open, j)
	f.lastSize = len(d.Body)
	// A window made wide for small bodies can meet large ones, and the broker sends it whole. Keep only the tags of the excess.
	shed := f.wide && (f.heldBytes > 2*windowBudget || len(f.shed) > 0)
	if shed {
		d.Body, f.shed = nil, append(f.shed, j)
	}
	f.heldBytes += len(d.Body)
	cleared := f.probing && d.Redeliveries < f.suspicion
	f.acks.held = f.acks.held || cleared
	if f.acks.held && len(f.acks.open) >= f.window {
		f.filled.poke()
	}
	f.mu.Unlock()
	if s.settings.orderKey != nil {
		s.findKey(j)
	}
	if !shed {
		s.workers.add(j)
	}
	if cleared || shed || !s.watched.Load() {
		s.watched.Store(true)
		s.activity.poke()
	}
}

// dead reports whether the broker has taken back the feed's deliveries.
func (f *feed) dead() bool { return f.consumer.Err() != nil }

func (f *feed) hasShed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.shed) > 0
}

// giveBack returns what has not started to the queue. The consumer must be cancelled, or it would all come again.
func (f *feed) giveBack() {
	f.mu.Lock()
	shed := f.shed
	f.shed = nil
	f.mu.Unlock()
	f.requeue(append(f.sub.workers.withdraw(f), shed...))
}

// retire keeps a feed that no longer consumes until its last delivery is settled.
func (f *feed) retire() {
	s := f.sub
	s.retired.Add(1)
	s.retiring.Go(func() {
		defer s.retired.Add(-1)
		defer f.close()
		for f.unsettled() > 0 {
			select {
			case <-f.emptied:
			case <-f.consumer.Done():
				if s.bus.consuming.live() != nil {
					s.bus.log.trouble("the broker took back deliveries that were being handled", "queue", s.entry.Queue, f.consumer.Err())
				}
				return
			case <-s.workers.drained:
				return
			case <-f.life.Done():
				return
			}
		}
		if !f.probing {
			pause(s.bus.intake, transport.SettleTime)
		}
	})
}

// handOverDelay is how long draining may take before other replicas are given what this one never started.
const handOverDelay = 100 * time.Millisecond

// drain ends the current feed when the bus closes.
func (f *feed) drain() {
	// Cancelling a single active consumer would let the next replica overtake the handlers that still run here.
	if f.sub.entry.Mode != topology.Ordered && f.consumer.Cancel() == nil {
		select {
		case <-f.sub.workers.drained:
		case <-f.life.Done():
		case <-time.After(handOverDelay):
			f.giveBack()
		}
	}
	f.retire()
}

// close acknowledges what is finished, and lets the broker take back the rest.
func (f *feed) close() {
	f.flushForGood()
	f.consumer.Close()
	f.life.end()
	f.sub.workers.discard(f)
}
