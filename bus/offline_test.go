package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/transport"
)

// absentBroker fails every dial, and notes when it came.
type absentBroker struct {
	mu    sync.Mutex
	dials []time.Time
}

func (*absentBroker) Nodes() []string { return []string{"nowhere"} }

func (a *absentBroker) Dial(context.Context, int, string) (transport.Conn, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dials = append(a.dials, time.Now())
	return nil, errors.New("nobody is there")
}

// offlineBus fails the test if the bus dials.
func offlineBus(t *testing.T, config bus.Config) *bus.Bus {
	t.Helper()
	broker := &absentBroker{}
	t.Cleanup(func() {
		if len(broker.dials) > 0 {
			t.Errorf("the bus dialled %d times", len(broker.dials))
		}
	})
	return busOn(t, broker, config)
}

func busOn(t *testing.T, broker *absentBroker, config bus.Config) *bus.Bus {
	t.Helper()
	config.Service, config.Transport = "billing", broker
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	b, err := bus.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return b
}

func wantSaying(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one that says %q", err, part)
		}
	}
}

func wantMatching(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got error %v, want one that matches %q", err, target)
		}
	}
}

func ignoring[T any](context.Context, T) error { return nil }

type plainEvent struct{ Text string }

func TestPublishWithNoDeadlineGivesUpAfterThirtySeconds(t *testing.T) {
	t.Parallel()
	calls := map[string]func(context.Context, *bus.Bus) error{
		"Publish":    func(ctx context.Context, b *bus.Bus) error { return b.Publish(ctx, plainEvent{}) },
		"Send":       func(ctx context.Context, b *bus.Bus) error { return b.Send(ctx, plainEvent{}) },
		"PublishAll": func(ctx context.Context, b *bus.Bus) error { return bus.PublishAll(ctx, b, make([]plainEvent, 3000)) },
	}
	for name, call := range calls {
		for _, middleware := range [][]bus.Middleware{nil, {func(next bus.Handler) bus.Handler { return next }}} {
			synctest.Test(t, func(t *testing.T) {
				b, began := busOn(t, &absentBroker{}, bus.Config{PublishMiddleware: middleware}), time.Now()
				err := call(t.Context(), b)
				wantMatching(t, err, bus.ErrNotSent, context.DeadlineExceeded)
				wantSaying(t, err, "billing.plain_event", "nobody is there")
				if took := time.Since(began); took != 30*time.Second {
					t.Errorf("%s took %v", name, took)
				}
			})
		}
	}
}

func TestOutageIsRetriedEveryTwoSecondsAndLoggedEveryThirty(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const outage = 10 * time.Minute
		var log strings.Builder
		broker := &absentBroker{}
		b := busOn(t, broker, bus.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		ctx, cancel := context.WithTimeout(t.Context(), outage)
		defer cancel()
		if err := b.Run(ctx); err != nil {
			t.Fatal(err)
		}
		previous := broker.dials[0]
		for _, dial := range append(broker.dials, time.Now()) {
			if gap := dial.Sub(previous); gap > 2*time.Second {
				t.Errorf("%v passed with no attempt", gap)
			}
			previous = dial
		}
		if len(broker.dials) > int(outage/time.Second) {
			t.Errorf("%d attempts in %v", len(broker.dials), outage)
		}
		if warnings := strings.Count(log.String(), "nobody is there"); warnings < 15 || warnings > 20 {
			t.Errorf("%d warnings in %v", warnings, outage)
		}
	})
}

func TestEndedContextAndClosedBusSendNothing(t *testing.T) {
	t.Parallel()
	b := offlineBus(t, bus.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantMatching(t, b.Publish(ctx, plainEvent{}), bus.ErrNotSent, context.Canceled)
	wantMatching(t, bus.PublishAll(ctx, b, []plainEvent{{}}), bus.ErrNotSent, context.Canceled)
	if err := errors.Join(bus.PublishAll(t.Context(), b, []plainEvent{}), b.Close(t.Context())); err != nil {
		t.Fatal(err)
	}
	wantMatching(t, b.Send(t.Context(), plainEvent{}), bus.ErrNotSent, bus.ErrClosed)
	wantMatching(t, bus.PublishAll(t.Context(), b, []plainEvent{{}}), bus.ErrNotSent, bus.ErrClosed)
	wantMatching(t, bus.Subscribe(b, ignoring[plainEvent]), bus.ErrClosed)
	wantMatching(t, b.Run(t.Context()), bus.ErrClosed)
}

func TestPanicInPublishMiddlewareReachesTheCallerOfPublishAll(t *testing.T) {
	t.Parallel()
	b := offlineBus(t, bus.Config{PublishMiddleware: []bus.Middleware{func(bus.Handler) bus.Handler {
		return func(context.Context, *bus.Message) error { panic("boom") }
	}}})
	defer func() {
		if value := recover(); value != "boom" {
			t.Errorf("recovered %v", value)
		}
	}()
	t.Errorf("PublishAll returned %v", bus.PublishAll(t.Context(), b, make([]plainEvent, 3)))
}

func TestContextOutsideAHandlerHasNoMessage(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	if meta := bus.MetaFrom(ctx); meta.ID != "" || meta.Attempt != 0 || bus.Draining(ctx) != nil || bus.TenantFrom(ctx) != "" {
		t.Errorf("got %+v, draining %v, tenant %q", meta, bus.Draining(ctx), bus.TenantFrom(ctx))
	}
	if tenant := bus.TenantFrom(bus.WithTenant(ctx, "acme")); tenant != "acme" {
		t.Errorf("got tenant %q", tenant)
	}
}

func TestPublishMiddlewareCannotChangeTheCallersBatch(t *testing.T) {
	t.Parallel()
	b := offlineBus(t, bus.Config{PublishMiddleware: []bus.Middleware{func(bus.Handler) bus.Handler {
		return func(_ context.Context, m *bus.Message) error {
			*m.Value.(*plainEvent) = plainEvent{"changed"}
			return nil
		}
	}}})
	events := []plainEvent{{"given"}}
	if err := bus.PublishAll(t.Context(), b, events); err != nil || events[0] != (plainEvent{"given"}) {
		t.Errorf("got error %v, and the batch is now %v", err, events)
	}
}
