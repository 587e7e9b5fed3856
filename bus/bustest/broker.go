package bustest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/memory"
)

// Broker is a broker in memory, and the buses on it. It keeps every message published for as long as it lives.
// A call that cannot do its job fails the test, so make calls from the test's goroutine.
type Broker struct {
	// Patience bounds WaitIdle. Zero is 6 minutes more than all the retry delays of all subscriptions.
	Patience time.Duration

	t      reporter
	logger *slog.Logger
	memory *memory.Broker

	mu       sync.Mutex
	replicas []*replica
}

// reporter is the part of testing.TB that a broker outside a test can have too.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

type panicking struct{}

func (panicking) Helper()                           {}
func (panicking) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// New returns an empty broker that closes when the test ends. Its buses log to the test, unless they have a logger.
func New(t testing.TB) *Broker {
	b := &Broker{t: t, logger: slog.New(slog.NewTextHandler(newTestLog(t), &slog.HandlerOptions{Level: slog.LevelWarn})), memory: memory.New()}
	t.Cleanup(b.Close)
	return b
}

// NewBroker is [New] for examples and demos: it panics where that fails the test, and its buses log nothing,
// unless they have a logger. Call Close.
func NewBroker() *Broker {
	return &Broker{t: panicking{}, logger: slog.New(slog.DiscardHandler), memory: memory.New()}
}

// Start makes a bus on this broker, lets each function subscribe, and starts it.
func (b *Broker) Start(config bus.Config, register ...func(*bus.Bus) error) *bus.Bus {
	b.t.Helper()
	made := b.NewBus(config)
	var errs []error
	for _, f := range register {
		if f == nil {
			b.t.Fatalf("bustest: Start has a nil function: leave it out")
		}
		errs = append(errs, f(made))
	}
	b.check(errors.Join(errs...))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	b.check(made.Start(ctx))
	return made
}

// NewBus makes a bus on this broker, and leaves it to you to start. The broker closes it.
func (b *Broker) NewBus(config bus.Config) *bus.Bus {
	b.t.Helper()
	r := &replica{client: b.memory.NewClient()}
	config.Transport, config.Logger = r.client, cmp.Or(config.Logger, b.logger)
	var err error
	r.bus, err = bus.New(config)
	b.check(err)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replicas = append(b.replicas, r)
	return r.bus
}

// Config returns config with this broker in place of RabbitMQ, for code that calls [bus.New] itself. Such a bus
// exchanges messages with the others, but the broker does not know it: it neither closes it, nor cuts it, nor learns its types.
func (b *Broker) Config(config bus.Config) bus.Config {
	config.Transport, config.Logger = b.memory.NewClient(), cmp.Or(config.Logger, b.logger)
	return config
}

// Close closes the buses, the newest first. It fails if a handler is still running after its bus's ShutdownTimeout.
func (b *Broker) Close() {
	b.t.Helper()
	var errs []error
	for _, r := range slices.Backward(b.all()) {
		errs = append(errs, r.bus.Close(context.Background()))
	}
	b.check(errors.Join(errs...))
}

// WaitIdle waits until cut buses are back, and every message has been handled or parked, through all its retries.
// It does not wait for a queue that no bus consumes, or for a goroutine of yours that has yet to publish.
func (b *Broker) WaitIdle() {
	b.t.Helper()
	b.await(b.memory.Idle)
}

// await waits for a moment at which no bus is reconnecting and the channel that done gives is closed.
func (b *Broker) await(done func() <-chan struct{}) {
	b.t.Helper()
	patience := b.patience()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for ctx.Err() == nil {
		if b.recovering() != nil {
			time.Sleep(time.Millisecond) // a bus has no signal for its health
			continue
		}
		select {
		case <-done():
			if b.recovering() == nil {
				return
			}
		case <-ctx.Done():
		}
	}
	b.t.Fatalf("bustest: not idle after %s: %s: look for a handler that never returns or always postpones, or raise Broker.Patience",
		patience, strings.Join(append(b.recovering(), b.memory.Busy()...), "; "))
}

func (b *Broker) awaitReconnects() {
	b.t.Helper()
	now := make(chan struct{})
	close(now)
	b.await(func() <-chan struct{} { return now })
}

func (b *Broker) patience() time.Duration {
	if b.Patience > 0 {
		return b.Patience
	}
	const longest = 100 * 365 * 24 * time.Hour // far from overflow
	patience := 6 * time.Minute                // a minute past the default HandlerTimeout
	for _, r := range b.all() {
		for _, s := range b.subscriptions(r) {
			for _, ms := range s.RetryMS {
				patience = min(patience+time.Duration(ms)*time.Millisecond, longest)
			}
		}
	}
	return patience
}

func (b *Broker) all() []*replica {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.replicas)
}

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("bustest: %v", err)
	}
}
