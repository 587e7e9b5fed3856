package rig

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/topology"
)

const (
	// PatientLink ends a URL, so that the bus outwaits a proxy that holds its link.
	PatientLink = "?heartbeat=60"
	// PublishWindow is how many unconfirmed publishes a bus allows to one exchange.
	PublishWindow = 1024
)

// Bus is a bus that belongs to one test.
type Bus struct {
	*bus.Bus
	// Log holds what the bus logged, at every level. A failed test prints its end.
	Log *Log

	t       testing.TB
	mu      sync.Mutex
	notices []bus.Notice
}

// New returns a bus that is not started yet, and is closed when the test ends. It sets the config's URL and Logger.
func New(t testing.TB, url string, config bus.Config) *Bus {
	t.Helper()
	b := &Bus{Log: &Log{t: t}, t: t}
	config.URL = url
	config.Logger = slog.New(slog.NewTextHandler(b.Log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	config.Observers = append(slices.Clip(config.Observers), b.observe)
	var err error
	b.Bus, err = bus.New(config)
	Must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
		defer cancel()
		if err := b.Close(ctx); err != nil {
			t.Errorf("closing %s after the test: %v", b.Conventions().Service(), err)
		}
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", b.Conventions().Service(), b.Log.tail())
		}
	})
	return b
}

// Service is [New] with nothing set but the service's name.
func Service(t testing.TB, url, name string) *Bus {
	t.Helper()
	return New(t, url, bus.Config{Service: name})
}

// MustStart starts the bus, or fails the test.
func (b *Bus) MustStart() {
	b.t.Helper()
	Must(b.t, b.Start(Context(b.t)))
}

// MustClose closes the bus, and fails the test unless it drained.
func (b *Bus) MustClose() {
	b.t.Helper()
	Must(b.t, b.Close(Context(b.t)))
}

// MustPublish publishes an event, or fails the test.
func (b *Bus) MustPublish(event any, opts ...bus.PublishOption) {
	b.t.Helper()
	Must(b.t, b.Publish(Context(b.t), event, opts...))
}

// MustSend sends a command, or fails the test.
func (b *Bus) MustSend(command any, opts ...bus.PublishOption) {
	b.t.Helper()
	Must(b.t, b.Send(Context(b.t), command, opts...))
}

// Manifest is the bus's Topology.
func (b *Bus) Manifest() topology.Manifest {
	b.t.Helper()
	manifest, err := b.Topology()
	Must(b.t, err)
	return manifest
}

// AwaitHealthy waits until Health is nil.
func (b *Bus) AwaitHealthy() {
	b.t.Helper()
	harness.Eventually(b.t, b.Health)
}

// AwaitUnhealthy waits until Health gives a reason that holds text.
func (b *Bus) AwaitUnhealthy(text string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error { return Lacks(fmt.Sprint(b.Health()), text) })
}

func (b *Bus) observe(notice bus.Notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notices = append(b.notices, notice)
}

// Notices returns the notices of one kind so far.
func (b *Bus) Notices(kind bus.NoticeKind) []bus.Notice {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.notices), func(n bus.Notice) bool { return n.Kind != kind })
}

// AwaitNotices waits for at least n notices of one kind, and returns all of that kind.
func (b *Bus) AwaitNotices(kind bus.NoticeKind, n int) []bus.Notice {
	b.t.Helper()
	return awaitLength(b.t, string(kind)+" notices", n, func() []bus.Notice { return b.Notices(kind) })
}
