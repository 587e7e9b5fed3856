// Package rediscall makes calls to Redis end on time, and run once where twice would be wrong.
//
// Unless its user sets ContextTimeoutEnabled, go-redis ignores a context once a command is on the socket,
// and it sends a command again when the reply is lost. The client is the user's, so both are dealt with here.
package rediscall

import (
	"context"
	"errors"
	"time"
)

const (
	// Timeout is the longest wait for one answer.
	Timeout = 5 * time.Second
	// grace is how long past the end of its context a caller waits for [Finish].
	grace = 100 * time.Millisecond
)

// ErrNoAnswer is the error of a call that Redis did not answer in time. It may still take effect.
var ErrNoAnswer = errors.New("no answer from Redis in time")

// Do returns call's result, or an error as soon as ctx ends or [Timeout] has passed.
// A call left behind ends with the client's own timeouts, or when the client is closed.
func Do[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	return DoOrUndo(ctx, call, func(T) {})
}

// DoOrUndo is [Do], and gives undo the result of a call that succeeded after its caller had left.
func DoOrUndo[T any](ctx context.Context, call func(context.Context) (T, error), undo func(T)) (T, error) {
	var zero T
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	bounded, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	results := make(chan result)
	go func() {
		value, err := call(bounded)
		select {
		case results <- result{value, err}:
		case <-bounded.Done():
			if err == nil {
				undo(value)
			}
		}
	}()
	select {
	case r := <-results:
		return r.value, r.err
	case <-bounded.Done():
		if err := ctx.Err(); err != nil {
			return zero, err
		}
		return zero, ErrNoAnswer
	}
}

// Finish is [Do] for a call that must be made even if ctx has ended, such as giving back a lock.
// The end of ctx only shortens the wait for its answer.
func Finish[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	wait, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, leave) })()
	return Do(wait, func(ctx context.Context) (T, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
		defer cancel()
		return call(ctx)
	})
}
