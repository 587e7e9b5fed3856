package limit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/lease"
	"github.com/warren/warren/internal/rediscall"
	"github.com/warren/warren/internal/turn"
	"github.com/warren/warren/naming"
	"github.com/warren/warren/retry"
)

var (
	// ErrBusy means that somebody else holds the lock.
	ErrBusy = lease.ErrTaken
	// ErrLost means that the lock was not surely held all along, so another holder may have overlapped.
	// It is also the [context.Cause] of the work's context.
	ErrLost = lease.ErrLost
)

// LockConfig configures a [Lock].
type LockConfig struct {
	// Name is required. Programs with one namespace and one name share the lock.
	Name string
	// Lease is how long the lock of a holder that died stays taken. A living holder's is renewed. Zero is 10 s.
	Lease time.Duration
}

// Lock lets one holder at a time work on each key. It is neither fair nor reentrant, and is safe for concurrent use.
type Lock struct {
	keys   naming.Keyspace
	leases *lease.Lessor

	unreachable, lostLate *rediscall.Warning
}

// NewLock returns a lock, and lists its keyspace in the bus's manifest. It does no I/O, and there is nothing to close.
func NewLock(b *bus.Bus, client redis.UniversalClient, config LockConfig) (*Lock, error) {
	leases, err := lease.NewLessor(client, config.Lease)
	if err := cmp.Or(rediscall.Check(b, client), err); err != nil {
		return nil, fmt.Errorf("limit: lock %q: %w", config.Name, err)
	}
	keys, err := b.Keyspace(bus.KeyspaceSpec{Abstraction: "lock", Name: config.Name})
	if err != nil {
		return nil, fmt.Errorf("limit: %w", err)
	}
	return &Lock{
		keys: keys, leases: leases,
		unreachable: rediscall.NewWarning(b.Logger(), "a lock cannot use Redis; messages are postponed until it can"),
		lostLate:    rediscall.NewWarning(b.Logger(), "a handler succeeded after losing its lock; another may have overlapped"),
	}, nil
}

// Do waits for the lock on key until ctx ends, runs work, and gives the lock back. It returns work's error, or Redis's
// if work did not run. If the lock is lost, work's context ends, and the error matches [ErrLost] whatever work returned.
func (l *Lock) Do(ctx context.Context, key string, work func(context.Context) error) error {
	return l.do(ctx, key, work, new(turn.Wait))
}

// TryDo is [Lock.Do] without the wait: if the lock is held, the error matches [ErrBusy].
func (l *Lock) TryDo(ctx context.Context, key string, work func(context.Context) error) error {
	return l.do(ctx, key, work, nil)
}

func (l *Lock) do(ctx context.Context, key string, work func(context.Context) error, wait *turn.Wait) error {
	key = l.keys.Key(bus.TenantFrom(ctx), key)
	if work == nil {
		return lockError(key, errors.New("the work is nil: pass a function"))
	}
	held, err := l.leases.Acquire(ctx, key)
	for wait != nil && errors.Is(err, ErrBusy) {
		if !wait.Pause(ctx) {
			return lockError(key, fmt.Errorf("%w: %w", err, ctx.Err()))
		}
		held, err = l.leases.Acquire(ctx, key)
	}
	if err != nil {
		return lockError(key, err)
	}
	lost, err := hold(ctx, held, work)
	if lost {
		return errors.Join(lockError(key, ErrLost), err)
	}
	return err
}

// Middleware is for [bus.Use]: one handler at a time runs for each key. If the lock is lost, the handler's context
// ends, and an error from it postpones the message without spending an attempt.
func (l *Lock) Middleware(keyOf Key) bus.Middleware {
	return func(next bus.Handler) bus.Handler {
		return func(ctx context.Context, m *bus.Message) error {
			key, err := keyOf.of(m)
			if err != nil {
				return err
			}
			key = l.keys.Key(bus.TenantFrom(ctx), key)
			held, err := l.acquireFor(ctx, m, key)
			if err != nil {
				return retry.Postpone(lockError(key, err))
			}
			lost, err := hold(ctx, held, func(ctx context.Context) error { return next(ctx, m) })
			switch {
			case lost && err != nil:
				return retry.Postpone(errors.Join(lockError(key, ErrLost), err))
			case lost:
				l.lostLate.Log("key", key, "queue", m.Queue, "id", m.ID)
			}
			return err
		}
	}
}

func (l *Lock) acquireFor(ctx context.Context, m *bus.Message, key string) (*lease.Lease, error) {
	for wait := turn.ForMessage(ctx, m, l.leases.Term); ; {
		held, err := l.leases.Acquire(ctx, key)
		if err != nil && !errors.Is(err, ErrBusy) {
			l.unreachable.Log("key", key, "error", err)
		}
		if err == nil || !wait.Pause(ctx) {
			return held, err
		}
	}
}

// hold gives the lock back even after a panic. If Redis cannot be told, the lock runs out by itself.
func hold(ctx context.Context, held *lease.Lease, work func(context.Context) error) (lost bool, err error) {
	defer func() { lost = errors.Is(held.Release(ctx), ErrLost) || lost }()
	return held.Keep(ctx, work)
}

func lockError(key string, err error) error { return fmt.Errorf("limit: lock %q: %w", key, err) }
