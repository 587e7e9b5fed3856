package bus_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/memory"
	"github.com/warren/warren/internal/transport"
)

// What a broker may answer. After the first two the message may have arrived, and in these tests it has.
var (
	errGoneMeanwhile = fmt.Errorf("%w: %w", transport.ErrUnknown, transport.ErrNotFound)
	errQueueFull     = fmt.Errorf("%w: %w", transport.ErrUnknown, transport.ErrNacked)
	errGone          = transport.ErrNotFound
	errForbidden     = transport.ErrForbidden
)

// interceptor passes each publish to intercept, with the publisher that it was meant for.
type (
	intercept   func(transport.Publisher, *transport.Message) (transport.Confirm, error)
	interceptor struct {
		transport.Dialer
		intercept
	}
	interceptedConn struct {
		transport.Conn
		intercept
	}
	interceptedPublisher struct {
		transport.Publisher
		intercept
	}
)

func (d interceptor) Dial(ctx context.Context, node int, name string) (transport.Conn, error) {
	conn, err := d.Dialer.Dial(ctx, node, name)
	return interceptedConn{conn, d.intercept}, err
}

func (c interceptedConn) OpenPublisher(exchange string, window int, replies func(*transport.Delivery)) (transport.Publisher, error) {
	publisher, err := c.Conn.OpenPublisher(exchange, window, replies)
	return interceptedPublisher{publisher, c.intercept}, err
}

func (p interceptedPublisher) Publish(m *transport.Message) (transport.Confirm, error) {
	return p.intercept(p.Publisher, m)
}

type givenAnswer struct{ result error }

func (a givenAnswer) Result() error { return a.result }

func (givenAnswer) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

// answering returns a broker that fails the first publishes of GetPrice with the given answers.
func answering(answers ...error) transport.Dialer {
	var sends atomic.Int32
	return interceptor{memory.New().NewClient(), func(p transport.Publisher, m *transport.Message) (transport.Confirm, error) {
		if m.RoutingKey != "prices.get_price" {
			return p.Publish(m)
		}
		send := int(sends.Add(1))
		if send > len(answers) {
			return p.Publish(m)
		}
		var err error
		answer := answers[send-1]
		if errors.Is(answer, transport.ErrUnknown) {
			_, err = p.Publish(m)
		}
		return givenAnswer{answer}, err
	}}
}

// wantOutcome checks that err is in the one class, or nil if that is nil.
func wantOutcome(t *testing.T, err, class error) {
	t.Helper()
	if !errors.Is(err, class) || errors.Is(err, bus.ErrNotSent) && errors.Is(err, bus.ErrUnconfirmed) {
		t.Errorf("got %v, want %v", err, class)
	}
}

func TestRequestIsSentAgainOnlyIfItCannotHaveArrived(t *testing.T) {
	for name, c := range map[string]struct{ answer, outcome error }{
		"the exchange was gone":       {errGone, nil},
		"the exchange went meanwhile": {errGoneMeanwhile, bus.ErrUnconfirmed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := busVia(t, answering(c.answer))
				var handled atomic.Int32
				err := bus.Respond(b, func(context.Context, GetPrice) (int32, error) { return handled.Add(1), nil })
				if err := errors.Join(err, b.Start(t.Context())); err != nil {
					t.Fatal(err)
				}
				_, err = bus.Request[int32](t.Context(), b, GetPrice{})
				wantOutcome(t, err, c.outcome)
				if synctest.Wait(); handled.Load() != 1 {
					t.Errorf("the request was handled %d times", handled.Load())
				}
			})
		})
	}
}

func TestOnceAMessageMayHaveArrivedNoLaterFailureSaysNotSent(t *testing.T) {
	for name, c := range map[string]struct {
		answers []error
		// calls is how often middleware calls next.
		calls   int
		outcome error
	}{
		"resent, and never in doubt":     {[]error{errGone, errForbidden}, 1, bus.ErrNotSent},
		"resent after a doubt":           {[]error{errGoneMeanwhile, errForbidden}, 1, bus.ErrUnconfirmed},
		"two calls, never in doubt":      {[]error{errForbidden, errForbidden}, 2, bus.ErrNotSent},
		"two calls, the first in doubt":  {[]error{errQueueFull, errForbidden}, 2, bus.ErrUnconfirmed},
		"three calls, the next in doubt": {[]error{errForbidden, errQueueFull, errForbidden}, 3, bus.ErrUnconfirmed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				insist := func(next bus.Handler) bus.Handler {
					return func(ctx context.Context, m *bus.Message) (err error) {
						for range c.calls {
							err = next(ctx, m)
						}
						return err
					}
				}
				b, err := bus.New(bus.Config{
					Service: "edge", Transport: answering(c.answers...), Logger: slog.New(slog.DiscardHandler), PublishMiddleware: []bus.Middleware{insist},
				})
				if err != nil {
					t.Fatal(err)
				}
				defer b.Close(t.Context())
				if err := errors.Join(bus.Subscribe(b, ignoring[GetPrice]), b.Start(t.Context())); err != nil {
					t.Fatal(err)
				}
				err = b.Send(t.Context(), GetPrice{})
				wantOutcome(t, err, c.outcome)
				wantMatching(t, err, errForbidden)
			})
		})
	}
}
