package rig

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/warren/warren/bus"
)

// ErrDeclined is an error for handlers to fail with.
var ErrDeclined = errors.New("card declined")

// FailUntil returns a handler that fails every attempt before the given one.
func FailUntil[T any](attempt int) func(context.Context, T) error {
	return func(ctx context.Context, _ T) error {
		if bus.MetaFrom(ctx).Attempt < attempt {
			return ErrDeclined
		}
		return nil
	}
}

// Call is one call of a handler.
type Call[T any] struct {
	bus.Meta
	Message T
	Tenant  string
	At      time.Time
}

// Recorder keeps a handler's calls in the order in which they began.
type Recorder[T any] struct {
	t     testing.TB
	mu    sync.Mutex
	calls []Call[T]
}

// NewRecorder returns a recorder that several subscriptions can share, through [Recorder.Wrap].
func NewRecorder[T any](t testing.TB) *Recorder[T] { return &Recorder[T]{t: t} }

// Record subscribes handler and records its calls. A nil handler always succeeds.
func Record[T any](b *Bus, handler func(context.Context, T) error, opts ...bus.SubscribeOption) *Recorder[T] {
	b.t.Helper()
	r := NewRecorder[T](b.t)
	Must(b.t, bus.Subscribe(b.Bus, r.Wrap(handler), opts...))
	return r
}

// Wrap returns a handler that records each call and then runs handler, unless that is nil.
func (r *Recorder[T]) Wrap(handler func(context.Context, T) error) func(context.Context, T) error {
	return func(ctx context.Context, message T) error {
		r.mu.Lock()
		r.calls = append(r.calls, Call[T]{Meta: bus.MetaFrom(ctx), Message: message, Tenant: bus.TenantFrom(ctx), At: time.Now()})
		r.mu.Unlock()
		if handler == nil {
			return nil
		}
		return handler(ctx, message)
	}
}

// Calls returns the calls so far.
func (r *Recorder[T]) Calls() []Call[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

// Len counts the calls so far.
func (r *Recorder[T]) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.calls)
}

// Messages returns the message of each call so far.
func (r *Recorder[T]) Messages() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	messages := make([]T, len(r.calls))
	for i, call := range r.calls {
		messages[i] = call.Message
	}
	return messages
}

// Await waits until at least n calls have begun, and returns all.
func (r *Recorder[T]) Await(n int) []Call[T] {
	r.t.Helper()
	awaitCount(r.t, "handler calls", n, r.Len)
	return r.Calls()
}
