package bus

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/topology"
)

// PublishAll publishes events in order, without waiting for each confirm before the next. It is not atomic: a *[BatchError]
// tells which failed. If ctx has no deadline, it gives up on the rest when none has been confirmed for 30 s.
func PublishAll[T any](ctx context.Context, b *Bus, events []T, opts ...PublishOption) error {
	var shared Meta
	if err := shared.apply(opts); err != nil {
		return publishError("batch", ErrNotSent, err)
	}
	if shared.ID != "" {
		return publishError("batch", ErrNotSent, errors.New("MessageID would give every event the same id: leave it out, or call Publish for each"))
	}
	batch := &batch{bus: b, size: len(events), event: func(i int) any { return events[i] }, opts: opts}
	if reflect.TypeFor[T]().Kind() == reflect.Struct && len(b.config.PublishMiddleware) == 0 {
		batch.event = func(i int) any { return &events[i] } // spares two copies of each, and nobody can write to it
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if _, bounded := ctx.Deadline(); !bounded {
		batch.patience = time.AfterFunc(publishPatience, func() { stop(context.DeadlineExceeded) })
		defer batch.patience.Stop()
	}
	batch.publish(ctx)
	if len(batch.failed) == 0 {
		return nil
	}
	slices.SortFunc(batch.failed, func(a, b FailedEvent) int { return cmp.Compare(a.Index, b.Index) })
	return &BatchError{Failed: batch.failed, Total: len(events)}
}

type batch struct {
	bus      *Bus
	size     int
	event    func(int) any
	opts     []PublishOption
	patience *time.Timer

	mu     sync.Mutex
	failed []FailedEvent
}

// member is one event of a batch.
type member struct {
	*publish
	index int
}

func (b *batch) publish(ctx context.Context) {
	if !b.bus.publishes.enter() {
		for i := range b.size {
			b.conclude(member{index: i}, publishError("batch", ErrNotSent, ErrClosed))
		}
		return
	}
	defer b.bus.publishes.leave()
	if len(b.bus.config.PublishMiddleware) > 0 {
		b.throughMiddleware(ctx)
	} else {
		b.pipeline(ctx)
	}
}

func (b *batch) prepare(ctx context.Context, index int) (member, bool) {
	m := member{index: index}
	var err error
	if ctx.Err() != nil {
		err = publishError("batch", ErrNotSent, ended(ctx))
	} else {
		m.publish, err = b.bus.prepare(ctx, b.event(index), topology.Event, b.opts)
	}
	if err != nil {
		b.conclude(m, err)
	}
	return m, err == nil
}

func (b *batch) conclude(m member, err error) {
	if m.publish != nil {
		defer b.bus.recycle(m.publish)
	}
	if err == nil {
		if b.patience != nil {
			b.patience.Reset(publishPatience)
		}
		return
	}
	failed := FailedEvent{Index: m.index, Err: err}
	if m.publish != nil {
		failed.ID = m.message.ID
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failed = append(b.failed, failed)
}

// pipeline flies the whole batch from the caller's goroutine.
func (b *batch) pipeline(ctx context.Context) {
	var waiting, inAir []member
	defer func() {
		for _, m := range inAir { // left by a codec's panic
			m.flight.abandon()
		}
	}()
	for next := 0; next < b.size || len(waiting) > 0 || len(inAir) > 0; {
		switch {
		case len(waiting) == 0 && next < b.size:
			if m, ok := b.prepare(ctx, next); ok {
				if err := m.flight.load(ctx, &m.message); err != nil {
					b.conclude(m, err)
				} else {
					waiting = append(waiting, m)
				}
			}
			next++
		case len(waiting) > 0 && (len(inAir) == 0 || waiting[0].flight.tryBoard()):
			m := waiting[0]
			waiting = slices.Delete(waiting, 0, 1)
			var err error
			// With others in the air it must not wait for a place: only this goroutine frees theirs.
			if len(inAir) == 0 {
				err = m.flight.board(ctx)
			}
			if err == nil {
				err = m.flight.send(ctx)
			}
			if err != nil {
				b.conclude(m, m.flight.explain(err))
			} else {
				inAir = append(inAir, m)
			}
		default:
			m := inAir[0]
			inAir[0], inAir = member{}, inAir[1:]
			if again, err := m.flight.land(ctx); !again {
				b.conclude(m, m.flight.explain(err))
			} else {
				at, _ := slices.BinarySearchFunc(waiting, m, func(a, b member) int { return cmp.Compare(a.index, b.index) })
				waiting = slices.Insert(waiting, at, m)
			}
		}
	}
}

// throughMiddleware gives each event a goroutine, since middleware waits for the confirm. Each starts when the one before is written.
func (b *batch) throughMiddleware(ctx context.Context) {
	var running sync.WaitGroup
	var panicked atomic.Pointer[any]
	defer func() {
		// The panic is the caller's, as it would be under Publish.
		if running.Wait(); panicked.Load() != nil {
			panic(*panicked.Load())
		}
	}()
	for i := range b.size {
		m, ok := b.prepare(ctx, i)
		if !ok {
			continue
		}
		written := newSignal()
		m.flight.sent = written.poke
		running.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					panicked.CompareAndSwap(nil, &value)
				}
				written.poke()
			}()
			b.conclude(m, b.bus.publishChain(ctx, &m.message))
		})
		<-written
	}
}
