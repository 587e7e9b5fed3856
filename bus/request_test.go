package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/memory"
	"github.com/warren/warren/internal/transport"
)

type slowConfirm struct {
	transport.Confirm
	done chan struct{}
}

func (c slowConfirm) Done() <-chan struct{} { return c.done }

func TestResponderThatRunsOutOfTimeIsTheCallersTimeoutAndNoFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		dialer := interceptor{memory.New().NewClient(), func(p transport.Publisher, m *transport.Message) (transport.Confirm, error) {
			confirm, err := p.Publish(m)
			slow := slowConfirm{confirm, make(chan struct{})}
			time.AfterFunc(time.Millisecond, func() { close(slow.done) })
			return slow, err
		}}
		b, err := bus.New(bus.Config{Service: "edge", Transport: dialer, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		if err != nil {
			t.Fatal(err)
		}
		err = bus.Respond(b, func(ctx context.Context, _ plainEvent) (int, error) {
			<-ctx.Done()
			return 0, ctx.Err()
		})
		if err := errors.Join(err, b.Start(t.Context())); err != nil {
			t.Fatal(err)
		}
		for i := range 40 {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond+time.Duration(i%2)*500*time.Microsecond)
			_, err := bus.Request[int](ctx, b, plainEvent{})
			cancel()
			wantMatching(t, err, context.DeadlineExceeded)
		}
		if err := b.Close(t.Context()); err != nil || strings.Contains(log.String(), "WARN") {
			t.Errorf("Close returned %v, and the log is:\n%s", err, &log)
		}
	})
}
