// Package lease holds a Redis key for as long as its holder lives, on top of redsync.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/internal/rediscall"
)

const (
	// defaultTerm is how long a key stays held after its holder's last sign of life.
	defaultTerm  = 10 * time.Second
	shortestTerm = 100 * time.Millisecond
)

var (
	// ErrTaken means that somebody else holds the key.
	ErrTaken = errors.New("held by another")
	// ErrLost means that the key expired or was taken away while it was held.
	ErrLost = errors.New("lost while it was held")
)

// Lessor grants leases of one term.
type Lessor struct {
	Term    time.Duration
	mutexes *redsync.Redsync
}

// NewLessor takes a zero term for the default.
func NewLessor(client redis.UniversalClient, term time.Duration) (*Lessor, error) {
	if term = cmp.Or(term, defaultTerm); term < shortestTerm {
		return nil, fmt.Errorf("a Lease of %s is too short to renew: set at least %s, or zero for %s", term, shortestTerm, defaultTerm)
	}
	// Sent again, a command that took the key would find it held, and one that gave it back would find it lost.
	return &Lessor{Term: term, mutexes: redsync.New(goredis.NewPool(rediscall.Once(client)))}, nil
}

// mutex returns a new one for each call, since a call that was left behind may still write to its own.
func (l *Lessor) mutex(key, token string) *redsync.Mutex {
	return l.mutexes.NewMutex(key, redsync.WithExpiry(l.Term), redsync.WithValue(token), redsync.WithTimeoutFactor(0.5))
}

// Lease is a key that is held.
type Lease struct {
	lessor     *Lessor
	key, token string
	until      time.Time
}

// Acquire tries once to take key.
func (l *Lessor) Acquire(ctx context.Context, key string) (*Lease, error) {
	return rediscall.DoOrUndo(ctx, func(ctx context.Context) (*Lease, error) {
		mutex := l.mutex(key, "")
		// After a failure redsync gives back what it may have taken, which an ended context would prevent.
		if err := mutex.TryLockContext(context.WithoutCancel(ctx)); isTaken(err) {
			return nil, ErrTaken
		} else if err != nil {
			return nil, err
		}
		return &Lease{lessor: l, key: key, token: mutex.Value(), until: mutex.Until()}, nil
	}, func(late *Lease) { _ = late.Release(ctx) })
}

func isTaken(err error) bool {
	_, taken := errors.AsType[*redsync.ErrTaken](err)
	return taken
}

// Keep renews the lease while work runs, even past the end of ctx. If the lease is lost, or Redis cannot confirm it
// before it runs out, work's context ends with the cause [ErrLost].
func (l *Lease) Keep(ctx context.Context, work func(context.Context) error) (lost bool, err error) {
	held, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	outcome := make(chan bool, 1)
	go func() {
		kept := l.renewWhile(working)
		if !kept {
			cancel(ErrLost)
		}
		outcome <- kept
	}()
	defer func() {
		stop()
		lost = !<-outcome
	}()
	return false, work(held)
}

func (l *Lease) renewWhile(working context.Context) (kept bool) {
	term := l.lessor.Term
	timer := time.NewTimer(min(term/3, time.Until(l.until)))
	defer timer.Stop()
	for {
		select {
		case <-working.Done():
			return time.Now().Before(l.until)
		case <-timer.C:
		}
		switch err := l.renew(working); {
		case err == nil:
			timer.Reset(min(term/3, time.Until(l.until)))
		case isTaken(err) || !time.Now().Before(l.until):
			return false
		default:
			timer.Reset(min(term/20, time.Until(l.until)))
		}
	}
}

func (l *Lease) renew(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, l.until)
	defer cancel()
	until, err := rediscall.Do(ctx, func(ctx context.Context) (time.Time, error) {
		mutex := l.lessor.mutex(l.key, l.token)
		_, err := mutex.ExtendContext(ctx)
		return mutex.Until(), err
	})
	if err == nil {
		l.until = until
	}
	return err
}

// Release gives the key back, even if ctx has ended. It returns [ErrLost] if the key was no longer this lease's.
// After any other error the key is free within the term.
func (l *Lease) Release(ctx context.Context) error {
	_, err := rediscall.Finish(ctx, l.lessor.mutex(l.key, l.token).UnlockContext)
	if isTaken(err) || errors.Is(err, redsync.ErrLockAlreadyExpired) {
		return ErrLost
	}
	return err
}
