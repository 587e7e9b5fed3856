package patterns_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

type GetPrice struct{ N int }

func (GetPrice) MessageNamespace() string { return "prices" }

type Price struct{ Cents int }

const priceQueue = "prices/prices.get_price"

func double(_ context.Context, m GetPrice) (Price, error) { return Price{2 * m.N}, nil }

func startResponder[Reply any](t testing.TB, url string, h func(context.Context, GetPrice) (Reply, error), opts ...bus.SubscribeOption) *rig.Bus {
	b := rig.Service(t, url, "prices")
	rig.Must(t, bus.Respond(b.Bus, h, opts...))
	b.MustStart()
	return b
}

// ask makes a request, and checks that the reply is its own.
func ask(ctx context.Context, b *rig.Bus, n int) error {
	price, err := bus.Request[Price](ctx, b.Bus, GetPrice{n})
	if err == nil && price.Cents != 2*n {
		err = fmt.Errorf("request %d got the reply %d", n, price.Cents)
	}
	return err
}

func askInBackground(ctx context.Context, b *rig.Bus, n int) <-chan error {
	return rig.Go(func() error { return ask(ctx, b, n) })
}

// gated is a responder that reports each request, and answers once the gate opens.
func gated(gate *rig.Gate) (func(context.Context, GetPrice) (Price, error), chan int) {
	began := make(chan int, 100)
	return func(ctx context.Context, m GetPrice) (Price, error) {
		began <- m.N
		return Price{2 * m.N}, gate.Wait(ctx)
	}, began
}

// outlasting has a deadline that a test cannot wait for, so a call that returns has not waited for it.
func outlasting(t *testing.T) context.Context { return rig.Within(t, time.Hour) }

func TestAThousandConcurrentCallsEachGetTheirOwnReply(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	var handled atomic.Int64
	for range 2 {
		startResponder(t, v.URL, func(ctx context.Context, m GetPrice) (Price, error) {
			handled.Add(1)
			return double(ctx, m)
		})
	}
	caller, ctx := rig.Service(t, v.URL, "shop"), rig.Context(t)
	var calls errgroup.Group
	for n := range 1000 {
		calls.Go(func() error { return ask(ctx, caller, n) })
	}
	rig.Must(t, calls.Wait())
	rig.Equal(t, "requests handled", handled.Load(), 1000)
}

func TestCallsUnderOneIDGetTheirOwnReplies(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	startResponder(t, v.URL, double)
	caller, ctx := rig.Service(t, v.URL, "shop"), rig.Context(t)
	var calls errgroup.Group
	for n := range 50 {
		calls.Go(func() error {
			price, err := bus.Request[Price](ctx, caller.Bus, &GetPrice{n}, bus.MessageID("same"), bus.CorrelationID("same"))
			if err == nil && price.Cents != 2*n {
				err = fmt.Errorf("request %d got the reply %d", n, price.Cents)
			}
			return err
		})
	}
	rig.Must(t, calls.Wait())
}

func TestNoResponderIsUnroutableAtOnce(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	caller := rig.Service(t, v.URL, "shop")
	rig.WantIs(t, rig.Receive(t, askInBackground(outlasting(t), caller, 1)), bus.ErrUnroutable)

	responder := startResponder(t, v.URL, double)
	rig.Must(t, ask(rig.Context(t), caller, 2))
	responder.MustClose()
	harness.EventuallyEqual(t, "the queue's existence", false, func() bool { return v.HasQueue(priceQueue) })
	rig.WantIs(t, rig.Receive(t, askInBackground(outlasting(t), caller, 3)), bus.ErrUnroutable)
	rig.Equal(t, "an unrouted queue", v.HasQueue("shop.unrouted"), false)
}

func TestAResponderFailureReachesTheCallerAndIsNotParked(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	failures := []struct {
		text   string
		answer func() (string, error)
	}{
		{"no such product", func() (string, error) { return "", errors.New("no such product") }},
		{"for good", func() (string, error) { return "", retry.Permanent(errors.New("for good")) }},
		{"later", func() (string, error) { return "", retry.After(time.Hour, errors.New("later")) }},
		{"", func() (string, error) { return "", errors.New("") }},
		{"xxx...", func() (string, error) { return "", errors.New(strings.Repeat("x", 1<<20)) }},
		{"panic: boom", func() (string, error) { panic("boom") }},
		{"MaxBodySize", func() (string, error) { return strings.Repeat("x", 2000), nil }},
	}
	var handled atomic.Int64
	responder := rig.New(t, v.URL, bus.Config{Service: "prices", MaxBodySize: 1000})
	rig.Must(t, bus.Respond(responder.Bus, func(_ context.Context, m GetPrice) (string, error) {
		handled.Add(1)
		return failures[m.N].answer()
	}))
	responder.MustStart()
	caller := rig.Service(t, v.URL, "shop")
	for n, failure := range failures {
		_, err := bus.Request[string](rig.Context(t), caller.Bus, GetPrice{n})
		remote, ok := errors.AsType[*bus.RemoteError](err)
		if !ok || remote.Service != "prices" || !strings.Contains(remote.Message, failure.text) || strings.Contains(remote.Message, "goroutine") {
			t.Errorf("got %.200v, want a RemoteError of prices with %q and no stack", err, failure.text)
		}
	}
	responder.MustClose()
	rig.Equal(t, "attempts", int(handled.Load()), len(failures))
	rig.Equal(t, "parked", v.Depth(priceQueue+".error"), 0)
}

func TestBodiesThatDoNotDecodeFailTheCall(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	startResponder(t, v.URL, double)
	_, err := bus.Request[string](rig.Context(t), rig.Service(t, v.URL, "shop").Bus, GetPrice{1})
	rig.WantText(t, err, "the reply does not decode as string")

	type mistyped struct{ N string }
	caller := rig.Service(t, v.URL, "shop")
	rig.Must(t, bus.Describe[mistyped](caller.Bus, bus.Spec{Namespace: "prices", Name: "get_price"}))
	_, err = bus.Request[Price](rig.Context(t), caller.Bus, mistyped{"one"})
	rig.WantText(t, err, "prices answered", "does not decode as GetPrice")
}

func TestANilReplyStaysNil(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	startResponder(t, v.URL, func(_ context.Context, m GetPrice) (*Price, error) {
		return map[int]*Price{1: {Cents: 0}}[m.N], nil
	})
	caller := rig.Service(t, v.URL, "shop")
	for n, reply := range []*Price{nil, {Cents: 0}} {
		price, err := bus.Request[*Price](rig.Context(t), caller.Bus, GetPrice{n})
		rig.Must(t, err)
		rig.Equal(t, "the reply", price, reply)
	}
}

func TestAReplyOverTheCallersLimitIsRefused(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	startResponder(t, v.URL, func(context.Context, GetPrice) (string, error) { return strings.Repeat("x", 2000), nil })
	caller := rig.New(t, v.URL, bus.Config{Service: "shop", MaxBodySize: 1000})
	_, err := bus.Request[string](rig.Context(t), caller.Bus, GetPrice{})
	rig.WantIs(t, err, bus.ErrTooLarge)
}

func TestTheResponderSeesTheCallersContext(t *testing.T) {
	t.Parallel()
	type seen struct {
		ID, Correlation, Tenant string
		Headers                 map[string]any
		Deadline                int64
	}
	v := harness.NewVhost(t)
	startResponder(t, v.URL, func(ctx context.Context, _ GetPrice) (seen, error) {
		meta := bus.MetaFrom(ctx)
		deadline, _ := ctx.Deadline()
		return seen{meta.ID, meta.CorrelationID, bus.TenantFrom(ctx), meta.Headers, deadline.UnixMilli()}, nil
	})
	ctx := bus.WithTenant(rig.Context(t), "acme")
	deadline, _ := ctx.Deadline()
	got, err := bus.Request[seen](ctx, rig.Service(t, v.URL, "shop").Bus, GetPrice{}, bus.MessageID("m"), bus.CorrelationID("c"), bus.Header("h", "v"))
	rig.Must(t, err)
	rig.Equal(t, "the responder's view", got, seen{"m", "c", "acme", map[string]any{"h": "v"}, deadline.Add(time.Millisecond - 1).UnixMilli()})
}

func TestARequestPastItsDeadlineIsDroppedUnhandled(t *testing.T) {
	t.Parallel()
	v, gate := harness.NewVhost(t), rig.NewGate(t)
	handler, began := gated(gate)
	responder := startResponder(t, v.URL, handler, bus.Concurrency(1), bus.Prefetch(1))
	caller := rig.Service(t, v.URL, "shop")
	first := askInBackground(rig.Context(t), caller, 1)
	rig.Receive(t, began)
	late := rig.OnceSent(t, 200*time.Millisecond, func(ctx context.Context) error { return ask(ctx, caller, 2) })
	rig.WantIs(t, late, context.DeadlineExceeded, bus.ErrUnconfirmed)
	v.AwaitDepth(priceQueue, 1)

	gate.Open()
	rig.Must(t, rig.Receive(t, first))
	rig.Must(t, ask(rig.Context(t), caller, 3))
	rig.Equal(t, "the next request handled", rig.Receive(t, began), 3)
	responder.MustClose()
	rig.Equal(t, "parked", v.Depth(priceQueue+".error"), 0)
}

func TestAResponderAnswersAPlainAMQPCaller(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	startResponder(t, v.URL, double)
	_, err := v.Channel().QueueDeclare("answers", true, false, false, false, nil)
	rig.Must(t, err)
	v.Publish("prices", "prices.get_price", amqp.Publishing{ReplyTo: "answers", CorrelationId: "c", Body: []byte(`{"N":4}`)})
	v.AwaitDepth("answers", 1)
	reply := v.Drain("answers")[0]
	rig.Equal(t, "the reply", reply.CorrelationId+" "+string(reply.Body), `c {"Cents":8}`)
}
