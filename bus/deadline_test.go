package bus

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestALazyDeadlineEndsAWaitOnTime(t *testing.T) {
	const never = time.Hour
	for _, c := range []struct {
		deadline, cancelled, confirmed, want time.Duration
		err                                  error
		armed                                bool
	}{
		{30 * time.Second, never, time.Millisecond, time.Millisecond, nil, false},
		{30 * time.Second, never, 5 * time.Second, 5 * time.Second, nil, true},
		{30 * time.Second, never, never, 30 * time.Second, context.DeadlineExceeded, true},
		{tickInterval / 2, never, never, tickInterval / 2, context.DeadlineExceeded, true},
		{30 * time.Second, time.Millisecond, never, time.Millisecond, context.Canceled, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			parent, cancel := context.WithCancel(t.Context())
			defer cancel()
			began, done := time.Now(), make(chan struct{})
			time.AfterFunc(c.cancelled, cancel)
			time.AfterFunc(c.confirmed, func() { close(done) })
			ctx := &lazyDeadline{parent: parent, deadline: began.Add(c.deadline)}
			confirmed := new(sharedTick).await(ctx, done)
			if took := time.Since(began); took != c.want || confirmed != (c.err == nil) || !errors.Is(ctx.Err(), c.err) || (ctx.timed != nil) != c.armed {
				t.Errorf("%+v: took %s, confirmed %t, error %v, armed %t", c, took, confirmed, ctx.Err(), ctx.timed != nil)
			}
			if ctx.end(); ctx.Err() == nil || !isClosed(ctx.Done()) {
				t.Errorf("%+v: it lives on after its end", c)
			}
		})
	}
}

func TestALazyDeadlineThatEndedInTimeStaysCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := &lazyDeadline{parent: t.Context(), deadline: time.Now().Add(time.Minute)}
		ctx.end()
		time.Sleep(time.Hour)
		if err := ctx.Err(); !errors.Is(err, context.Canceled) {
			t.Errorf("the error is %v", err)
		}
	})
}

func TestALazyDeadlineThatNobodyWaitedForHasPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := &lazyDeadline{parent: t.Context(), deadline: time.Now().Add(time.Minute)}
		time.Sleep(time.Minute)
		if err := context.Cause(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the cause is %v", err)
		}
	})
}
