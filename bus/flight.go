package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/topology"
)

// One redeclaration is not enough: made while the broker is still deleting the exchange, it succeeds and is then undone.
const mostRedeclares = 8

// flight takes one message to its confirm, through every resend. Each round is board, send and land.
type flight struct {
	bus     *Bus
	route   *route
	message transport.Message
	// publication is nil for the bus's own messages, whose routes it declares itself.
	publication *publication
	sent        func() // if set, called after each send

	via       *readyRoute
	confirm   transport.Confirm
	sentAt    time.Time
	headStart bool // sendNow has sent it

	doubt      time.Time // when the route was seen to be incomplete
	redeclared int
	uncertain  bool // an earlier round may have arrived
	unrouted   bool // now bound for the unrouted queue
	pauses     *backoff.ExponentialBackOff
	notBefore  time.Time
}

// fly returns nil once every bound queue has the message.
func (f *flight) fly(ctx context.Context) error {
	for ; ; f.headStart = false {
		if !f.headStart {
			if err := f.board(ctx); err != nil {
				return err
			}
			if err := f.send(ctx); err != nil {
				return err
			}
		}
		if again, err := f.land(ctx); !again {
			return err
		}
	}
}

// tryBoard takes a place in the lane's window if one is free.
func (f *flight) tryBoard() bool { return f.route.lane.window.TryAcquire(windowWeight(f.message.Body)) }

func (f *flight) board(ctx context.Context) error {
	if f.tryBoard() || f.route.lane.window.Acquire(ctx, windowWeight(f.message.Body)) == nil {
		return nil
	}
	if s := f.bus.publishing.live(); s != nil {
		return s.stalled(ctx, "earlier publishes fill the window")
	}
	return fmt.Errorf("%w while %w", ended(ctx), f.bus.publishing.whyDown())
}

// send writes the message, waiting out any fault that may pass. If it fails, it frees the place in the window.
func (f *flight) send(ctx context.Context) error {
	var passing error
	for {
		err := f.sendOnce(ctx)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil && passing != nil:
			err = fmt.Errorf("%w (before that: %s)", err, passing.Error())
		case ctx.Err() == nil && !lasting(err) && !errors.Is(err, ErrClosed) && !errors.Is(err, transport.ErrRefused):
			if passing = err; errors.Is(err, transport.ErrNotFound) {
				f.doubt = time.Now()
			}
			f.holdBack(time.Now())
			continue
		}
		f.route.lane.window.Release(windowWeight(f.message.Body))
		return err
	}
}

func (f *flight) sendOnce(ctx context.Context) error {
	if ctx.Err() != nil || !f.notBefore.IsZero() && !pause(ctx, time.Until(f.notBefore)) {
		return ended(ctx)
	}
	via, err := f.route.open(ctx, f.bus, f.doubt)
	if err != nil {
		return err
	}
	// Unwritten, the message can still be reported as not sent.
	if _, lifted := via.session.conn.Blocked(); lifted != nil {
		select {
		case <-lifted:
		case <-via.publisher.Done():
		case <-ctx.Done():
			return via.session.stalled(ctx, "the broker was blocking publishes")
		}
	}
	return f.write(via)
}

// sendNow gives fly a head start, if that needs no waiting. A worker calls it, since
// its stack is grown already: the goroutine that goes on would pay for that each time.
func (f *flight) sendNow() {
	via := f.route.ready.Load()
	if via == nil || via.session.blocked() || !f.tryBoard() {
		return
	}
	if f.headStart = f.write(via) == nil; !f.headStart {
		f.route.lane.window.Release(windowWeight(f.message.Body))
	}
}

func (f *flight) write(via *readyRoute) (err error) {
	f.via, f.sentAt, f.doubt = via, time.Now(), time.Time{}
	if f.confirm, err = via.publisher.Publish(&f.message); err == nil && f.sent != nil {
		f.sent()
	}
	return err
}

// holdBack spaces out the rounds after the second, so that a lasting fault does not spin.
func (f *flight) holdBack(from time.Time) {
	if f.pauses == nil {
		f.pauses = newBackoff(250 * time.Millisecond)
		return
	}
	f.notBefore = from.Add(f.pauses.NextBackOff())
}

// land waits for the broker's answer, and reports whether the message must go again.
func (f *flight) land(ctx context.Context) (again bool, err error) {
	if !f.bus.tick.await(ctx, f.confirm.Done()) {
		f.abandon()
		return false, f.via.session.stalled(ctx, "waiting for the confirm")
	}
	err = f.confirm.Result()
	f.route.lane.window.Release(windowWeight(f.message.Body))
	if err == nil {
		if f.unrouted {
			f.bus.noteUnrouted(f.publication)
		}
		return false, nil
	}
	f.uncertain = f.uncertain || errors.Is(err, transport.ErrUnknown)
	return f.recover(err)
}

// abandon stops waiting. The place stays taken until the broker answers, so that a stalled broker is not sent ever more.
func (f *flight) abandon() {
	confirm, window, weight := f.confirm, f.route.lane.window, windowWeight(f.message.Body)
	f.uncertain = true
	f.bus.tasks.Go(func() {
		<-confirm.Done()
		_ = confirm.Result() // nobody is left to tell
		window.Release(weight)
	})
}

func (f *flight) recover(err error) (again bool, _ error) {
	returned, notFound := errors.Is(err, transport.ErrReturned), errors.Is(err, transport.ErrNotFound)
	p := f.publication
	if p != nil && !f.unrouted && (returned || notFound) {
		f.bus.repairSubscriptions(p.names, notFound)
	}
	switch {
	case p != nil && p.kind == topology.Request && errors.Is(err, transport.ErrUnknown):
		return false, err
	case returned && p != nil && !f.unrouted:
		if p.kind != topology.Event {
			return false, err
		}
		f.divertToUnrouted()
		return true, nil
	case returned && f.redeclared == 0, notFound && f.redeclared < mostRedeclares && !f.bus.config.NoDeclare:
		f.redeclared, f.doubt = f.redeclared+1, f.sentAt
		f.holdBack(f.sentAt)
		return true, nil
	case returned || notFound || lasting(err) || errors.Is(err, transport.ErrNacked):
		// After a nack, each resend would give the queues that did take the message another copy.
		return false, err
	}
	// From the send, so that the pauses of a batch's members run side by side.
	f.holdBack(f.sentAt)
	return true, nil
}

func (f *flight) divertToUnrouted() {
	b, names := f.bus, f.publication.names
	f.message.Headers = b.copyHeaders(f.message.Headers, names.Exchange, names.RoutingKey)
	f.message.Headers[wire.Error] = transport.ErrReturned.Error()
	f.message.RoutingKey = b.conv.UnroutedQueue()
	f.route, f.unrouted, f.redeclared = b.unroutedRoute, true, 0
}

func (b *Bus) noteUnrouted(p *publication) {
	if !p.warned.Swap(true) {
		b.log.Warn("nobody subscribes to this event; it is kept for replay",
			"routing_key", p.names.RoutingKey, "queue", b.conv.UnroutedQueue())
	}
	b.notify(Notice{Kind: Unrouted, Exchange: p.names.Exchange, RoutingKey: p.names.RoutingKey})
}

// explain turns the failure of a user's publish into the error that the caller gets.
func (f *flight) explain(err error) error {
	if err == nil {
		return nil
	}
	name := f.publication.names.RoutingKey
	if f.unrouted {
		err = fmt.Errorf("nobody subscribes to it, and %q did not take it: %w", f.message.RoutingKey, err)
	}
	switch {
	case f.uncertain:
		return publishError(name, ErrUnconfirmed, err)
	case f.unrouted:
		return publishError(name, ErrUnroutable, err)
	case errors.Is(err, transport.ErrReturned):
		return fmt.Errorf("bus: %s: %w: start the service that handles it, or check the type's MessageNamespace", name, ErrUnroutable)
	}
	return publishError(name, ErrNotSent, err)
}
