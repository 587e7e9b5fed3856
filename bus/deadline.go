package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// lazyDeadline is a context with a deadline. Its timer is made only if somebody
// must wait for it: that would cost a fast handler a fifth of its time.
type lazyDeadline struct {
	parent   context.Context
	deadline time.Time

	mu     sync.Mutex
	timed  context.Context
	cancel context.CancelFunc
	ended  bool
}

func (d *lazyDeadline) Deadline() (time.Time, bool) { return d.deadline, true }
func (d *lazyDeadline) Done() <-chan struct{}       { return d.armed().Done() }

func (d *lazyDeadline) Err() error {
	if d.unarmedFor(0) {
		return nil
	}
	return d.armed().Err()
}

func (d *lazyDeadline) Value(key any) any {
	d.mu.Lock()
	ctx := d.timed // lets derived contexts attach without a goroutine
	d.mu.Unlock()
	if ctx == nil {
		ctx = d.parent
	}
	return ctx.Value(key)
}

// unarmedFor reports whether d has no timer and, unless it is cancelled, will need none for this long.
func (d *lazyDeadline) unarmedFor(span time.Duration) bool {
	d.mu.Lock()
	unarmed := d.timed == nil && !d.ended
	d.mu.Unlock()
	return unarmed && d.parent.Err() == nil && time.Until(d.deadline) > span
}

func (d *lazyDeadline) armed() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.timed != nil:
	case d.ended:
		d.timed, d.cancel = context.WithCancel(d.parent)
		d.cancel()
	default:
		d.timed, d.cancel = context.WithDeadline(d.parent, d.deadline)
	}
	return d.timed
}

func (d *lazyDeadline) end() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended = true
	if d.cancel != nil {
		d.cancel()
	}
}

const tickInterval = time.Second

// sharedTick stands in for the timers of all waits that are over within tickInterval, as nearly all are.
type sharedTick struct{ next atomic.Pointer[chan struct{}] }

// await is the package's await, but leaves a [lazyDeadline] unarmed until the next tick.
func (t *sharedTick) await(ctx context.Context, done <-chan struct{}) bool {
	if d, lazy := ctx.(*lazyDeadline); lazy && d.unarmedFor(tickInterval) {
		select {
		case <-done:
		case <-d.parent.Done():
		case <-t.coming():
		}
	}
	return await(ctx, done)
}

func (t *sharedTick) coming() <-chan struct{} {
	if next := t.next.Load(); next != nil && !isClosed(*next) {
		return *next
	}
	next := make(chan struct{})
	time.AfterFunc(tickInterval, func() { close(next) })
	t.next.Store(&next)
	return next
}
