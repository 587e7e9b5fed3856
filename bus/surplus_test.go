package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/memory"
)

func TestHandlerThatTurnsSlowAsTheWindowGrowsKeepsNeitherWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const backlog, narrow = 10_000, 32
		var takes, begun atomic.Int64
		takes.Store(int64(2 * time.Millisecond))
		// The first wide window makes the handler fast enough for a wider one, which makes it slow.
		onChange := &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == "to" && a.Value.Int64() > narrow && takes.Swap(int64(500*time.Microsecond)) < int64(time.Millisecond) {
				takes.Store(int64(10 * time.Second))
			}
			return a
		}}
		broker := memory.New()
		b, err := bus.New(bus.Config{Service: "edge", Transport: broker.NewClient(), Logger: slog.New(slog.NewTextHandler(t.Output(), onChange))})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = b.Close(t.Context()) }()
		err = bus.Subscribe(b, func(context.Context, plainEvent) error {
			begun.Add(1)
			time.Sleep(time.Duration(takes.Load()))
			return nil
		})
		if err := errors.Join(err, b.Start(t.Context()), bus.PublishAll(t.Context(), b, make([]plainEvent, backlog))); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Second)
		ready := len(broker.Peek("edge/edge.plain_event"))
		if waiting := backlog - ready - int(begun.Load()); ready == 0 || waiting > narrow {
			t.Errorf("%d deliveries wait in the replica and %d in the queue, want at most %d in the replica", waiting, ready, narrow)
		}
	})
}
