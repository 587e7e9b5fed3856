package patterns_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

// countdown returns a handler, and a channel that closes at its nth call.
func countdown[T any](n int) (func(context.Context, T) error, <-chan struct{}) {
	var calls atomic.Int64
	done := make(chan struct{})
	return func(context.Context, T) error {
		if calls.Add(1) == int64(n) {
			close(done)
		}
		return nil
	}, done
}

func startSubscriber[T any](b *testing.B, v *harness.Vhost, name string, h func(context.Context, T) error, opts ...bus.SubscribeOption) {
	subscriber := rig.Service(b, v.URL, name)
	rig.Must(b, bus.Subscribe(subscriber.Bus, h, opts...))
	subscriber.MustStart()
}

// flood times b.N messages, from one batch publish until done closes.
func flood[T any](b *testing.B, v *harness.Vhost, done <-chan struct{}, message func(n int) T) {
	publisher, messages := rig.Service(b, v.URL, "source"), make([]T, b.N)
	for n := range messages {
		messages[n] = message(n)
	}
	rig.Must(b, bus.Publishes[T](publisher.Bus))
	publisher.MustStart()
	b.ResetTimer()
	rig.Must(b, bus.PublishAll(b.Context(), publisher.Bus, messages))
	rig.Receive(b, done)
	reportRate(b)
}

func reportRate(b *testing.B) {
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
}

// BenchmarkPlain is the baseline for the other subscriptions.
func BenchmarkPlain(b *testing.B) {
	v := harness.NewVhost(b)
	handler, done := countdown[Sale](b.N)
	startSubscriber(b, v, "books", handler)
	flood(b, v, done, func(n int) Sale { return Sale{n, n} })
}

func BenchmarkFormerly(b *testing.B) {
	v := harness.NewVhost(b)
	handler, done := countdown[SaleV2](b.N)
	startSubscriber(b, v, "books", handler, bus.Formerly(upgradeSale))
	flood(b, v, done, func(n int) Sale { return Sale{n, n} })
}

func BenchmarkOrderedBy(b *testing.B) {
	for _, keys := range []int{1, 100} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			v := harness.NewVhost(b)
			handler, done := countdown[Entry](b.N)
			startSubscriber(b, v, "ledger", handler, byAccount())
			flood(b, v, done, func(n int) Entry { return Entry{fmt.Sprint(n % keys), n} })
		})
	}
}

// BenchmarkBroadcast counts a message once, when all three replicas have it.
func BenchmarkBroadcast(b *testing.B) {
	const replicas = 3
	v := harness.NewVhost(b)
	handler, done := countdown[PriceChanged](replicas * b.N)
	for range replicas {
		startSubscriber(b, v, "web", handler, bus.Broadcast())
	}
	flood(b, v, done, func(n int) PriceChanged { return PriceChanged{n} })
}

// BenchmarkReject runs until another service has handled each refusal.
func BenchmarkReject(b *testing.B) {
	v := harness.NewVhost(b)
	handler, done := countdown[OrderRefused](b.N)
	startSubscriber(b, v, "shop", handler)
	startSubscriber(b, v, "orders", refuse)
	flood(b, v, done, func(n int) PlaceOrder { return PlaceOrder{fmt.Sprint(n)} })
}

func BenchmarkRequest(b *testing.B) {
	for _, callers := range []int{1, 1000} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			v := harness.NewVhost(b)
			startResponder(b, v.URL, double)
			caller, ctx := rig.Service(b, v.URL, "shop"), rig.Context(b)
			rig.Must(b, ask(ctx, caller, 0))
			var calls errgroup.Group
			calls.SetLimit(callers)
			b.ResetTimer()
			for n := range b.N {
				calls.Go(func() error { return ask(ctx, caller, n) })
			}
			rig.Must(b, calls.Wait())
			reportRate(b)
		})
	}
}

func BenchmarkHealth(b *testing.B) {
	responder := startResponder(b, harness.NewVhost(b).URL, double)
	for b.Loop() {
		if err := responder.Health(); err != nil {
			b.Fatal(err)
		}
	}
}
