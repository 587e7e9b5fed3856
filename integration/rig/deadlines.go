package rig

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
)

// lateness is how far past a promised time a busy machine may carry a call. The faults under
// test last until the test ends them, so a call that ignores its deadline still fails.
const lateness = 10 * time.Second

// ByDeadline makes a call with a deadline, and fails the test if it overstays.
func ByDeadline(t testing.TB, limit time.Duration, call func(context.Context) error) error {
	t.Helper()
	ctx := Within(t, limit)
	select {
	case err := <-Go(func() error { return call(ctx) }):
		return err
	case <-time.After(limit + lateness):
		t.Fatalf("a call with a deadline of %v is still running %v after it", limit, lateness)
		return nil
	}
}

// OnceSent repeats a publish or a request, with a deadline, until that does not end it unsent.
// On a busy machine a short deadline can pass before the call has begun.
func OnceSent(t testing.TB, limit time.Duration, call func(context.Context) error) (err error) {
	t.Helper()
	harness.Eventually(t, func() error {
		if err = ByDeadline(t, limit, call); errors.Is(err, bus.ErrNotSent) && errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		return nil
	})
	return err
}

// WantTimely reports something that has just ended, if it took far longer than promised.
func WantTimely(t testing.TB, what string, began time.Time, promised time.Duration) {
	t.Helper()
	took := time.Since(began)
	t.Logf("%s took %v (promised: %v)", what, took.Round(time.Millisecond), promised)
	if took > promised+lateness {
		t.Errorf("%s took %v, want about %v at most", what, took, promised)
	}
}
