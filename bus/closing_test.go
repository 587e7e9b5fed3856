package bus_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/memory"
	"github.com/warren/warren/internal/transport"
)

// dawdling lets all other goroutines run when it is asked for its deadline, as if its user had lost the processor.
type dawdling struct{ context.Context }

func (d dawdling) Deadline() (time.Time, bool) {
	time.Sleep(time.Millisecond)
	return d.Context.Deadline()
}

func TestHandlerWokenByDrainingIsGivenNoFurtherMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const concurrency, backlog = 4, 20
		b := busVia(t, memory.New().NewClient())
		var calls atomic.Int32
		err := bus.Subscribe(b, func(ctx context.Context, _ plainEvent) error {
			calls.Add(1)
			<-bus.Draining(ctx)
			return nil
		}, bus.Concurrency(concurrency), bus.Prefetch(backlog))
		if err := errors.Join(err, b.Start(t.Context()), bus.PublishAll(t.Context(), b, make([]plainEvent, backlog))); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if err := b.Close(dawdling{t.Context()}); err != nil || calls.Load() != concurrency {
			t.Errorf("Close returned %v after %d calls, want only the %d that had begun", err, calls.Load(), concurrency)
		}
	})
}

func TestCloseWaitsForTheLatestManifestToBeStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored atomic.Bool
		b := busVia(t, interceptor{memory.New().NewClient(), func(p transport.Publisher, m *transport.Message) (transport.Confirm, error) {
			if m.RoutingKey != "edge/topology" || !strings.Contains(string(m.Body), "orders.order_created") {
				return p.Publish(m)
			}
			time.Sleep(500 * time.Millisecond) // a slow broker
			confirm, err := p.Publish(m)
			stored.Store(err == nil)
			return confirm, err
		}})
		if err := errors.Join(b.Start(t.Context()), b.Publish(t.Context(), OrderCreated{}), b.Close(t.Context())); err != nil || !stored.Load() {
			t.Errorf("got error %v, and stored is %t", err, stored.Load())
		}
	})
}
