package rig

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/warren/warren/integration/harness"
)

// Context ends with the test, or after [harness.Patience].
func Context(t testing.TB) context.Context { return Within(t, harness.Patience) }

// Within returns a context that ends with the test, or after limit.
func Within(t testing.TB, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// Go runs call in a goroutine. Pass the channel to [Receive] for its result.
func Go[T any](call func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- call() }()
	return result
}

// Concurrently makes n calls at once, and returns their results in order.
func Concurrently(n int, call func(i int) error) []error {
	errs := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { errs[i] = call(i) })
	}
	calls.Wait()
	return errs
}

// Receive waits for a value from a channel, or fails the test.
func Receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(harness.Patience):
		t.Fatalf("still waiting after %v", harness.Patience)
	}
	return value
}

// Gate holds handlers until it is opened, or the test ends.
type Gate struct {
	opened chan struct{}
	ended  <-chan struct{}
	once   sync.Once
}

// NewGate returns a shut gate.
func NewGate(t testing.TB) *Gate {
	return &Gate{opened: make(chan struct{}), ended: t.Context().Done()}
}

// Open lets everybody through, for good.
func (g *Gate) Open() { g.once.Do(func() { close(g.opened) }) }

// Wait returns nil once the gate is open, or ctx's error.
func (g *Gate) Wait(ctx context.Context) error {
	select {
	case <-g.opened:
	case <-g.ended:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func awaitCount(t testing.TB, what string, n int, count func() int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := count(); got < n {
			return fmt.Errorf("%s: got %d, want at least %d", what, got, n)
		}
		return nil
	})
}

func awaitLength[T any](t testing.TB, what string, n int, list func() []T) []T {
	t.Helper()
	awaitCount(t, what, n, func() int { return len(list()) })
	return list()
}
