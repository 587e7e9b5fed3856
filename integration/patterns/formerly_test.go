package patterns_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

// Sale was re-versioned as SaleV2, and in another history renamed to Purchase.
type (
	Sale     struct{ N, Euros int }
	SaleV2   struct{ N, Cents int }
	Purchase struct{ N, Cents int }
)

func (Sale) MessageNamespace() string     { return "till" }
func (SaleV2) MessageNamespace() string   { return "till" }
func (SaleV2) MessageName() string        { return "sale" }
func (SaleV2) MessageVersion() int        { return 2 }
func (Purchase) MessageNamespace() string { return "till" }

func upgradeSale(old Sale) SaleV2 { return SaleV2{old.N, 100 * old.Euros} }

const saleQueue = "books/till.sale"

// books counts how often a service's replicas, old and new, have booked each sale.
type books struct {
	mu     sync.Mutex
	booked map[int]int
}

func (k *books) book(ctx context.Context, n, cents int) error {
	if cents != 100*n {
		return retry.Permanent(fmt.Errorf("sale %d is for %d cents", n, cents))
	} else if n%50 == 0 && bus.MetaFrom(ctx).Attempt == 1 {
		return errors.New("the first attempt fails")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.booked[n]++
	return nil
}

func (k *books) count() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.booked)
}

func (k *books) awaitMore(t *testing.T, n int) {
	t.Helper()
	target := k.count() + n
	harness.EventuallyEqual(t, "progress", true, func() bool { return k.count() >= target })
}

// till publishes sales from several goroutines until it is stopped.
func startTill(t *testing.T, url string, sold *atomic.Int64, sale func(n int) any) (stop func()) {
	b, ctx := rig.Service(t, url, "till"), t.Context()
	var stopped atomic.Bool
	var group errgroup.Group
	for range 8 {
		group.Go(func() (err error) {
			for err == nil && !stopped.Load() {
				err = b.Publish(ctx, sale(int(sold.Add(1))))
			}
			return err
		})
	}
	return func() {
		stopped.Store(true)
		rig.Must(t, group.Wait())
		rig.Equal(t, "unrouted sales", len(b.Notices(bus.Unrouted)), 0)
	}
}

func TestARollingDeployLosesNothingAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	t.Run("a new version", func(t *testing.T) { rollingDeploy[SaleV2](t, "books/till.sale.v2") })
	t.Run("a new name", func(t *testing.T) { rollingDeploy[Purchase](t, "books/till.purchase") })
}

func rollingDeploy[New SaleV2 | Purchase](t *testing.T, newQueue string) {
	t.Parallel()
	v, k := harness.NewVhost(t), &books{booked: map[int]int{}}
	upgrade := func(old Sale) New { return New(upgradeSale(old)) }
	start := func(subscribe func(*bus.Bus) error) *rig.Bus {
		b := rig.New(t, v.URL, bus.Config{Service: "books", Retry: retry.Delays(50 * time.Millisecond)})
		rig.Must(t, subscribe(b.Bus))
		b.MustStart()
		return b
	}
	oldCode := func(b *bus.Bus) error {
		return bus.Subscribe(b, func(ctx context.Context, m Sale) error { return k.book(ctx, m.N, 100*m.Euros) })
	}
	newCode := func(b *bus.Bus) error {
		return bus.Subscribe(b, func(ctx context.Context, m New) error { return k.book(ctx, SaleV2(m).N, SaleV2(m).Cents) }, bus.Formerly(upgrade))
	}

	var sold atomic.Int64
	replicas := []*rig.Bus{start(oldCode), start(oldCode)}
	stopOldTill := startTill(t, v.URL, &sold, func(n int) any { return Sale{n, n} })
	k.awaitMore(t, 200)
	replicas = append(replicas, start(newCode))
	stopNewTill := startTill(t, v.URL, &sold, func(n int) any { return upgrade(Sale{n, n}) })
	// The third round replaces a new replica, as the next deploy would.
	for i := range 3 {
		k.awaitMore(t, 200)
		replicas[i].MustClose()
		replicas = append(replicas, start(newCode))
	}
	stopOldTill()
	k.awaitMore(t, 200)
	stopNewTill()

	harness.EventuallyEqual(t, "sales booked", int(sold.Load()), k.count)
	for _, replica := range replicas {
		replica.MustClose()
	}
	for n, times := range k.booked {
		rig.Equal(t, fmt.Sprint("bookings of sale ", n), times, 1)
	}
	for _, queue := range []string{saleQueue, saleQueue + ".error", newQueue, newQueue + ".error", "books.orphaned"} {
		rig.Equal(t, "left in "+queue, v.Depth(queue), 0)
	}
}

func TestFormerlyDrainsTheOldBacklogAndGoesOnAfterAReconnect(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	old, till := rig.Service(t, v.URL, "books"), rig.Service(t, v.URL, "till")
	rig.Record[Sale](old, nil)
	old.MustStart()
	old.MustClose()
	till.MustPublish(Sale{1, 1})

	proxy := v.Proxy()
	b := rig.Service(t, proxy.URL, "books")
	got := rig.Record[SaleV2](b, nil, bus.Formerly(upgradeSale), bus.Formerly(func(old *Purchase) *SaleV2 { return (*SaleV2)(old) }))
	b.MustStart()
	first := got.Await(1)[0]
	rig.Equal(t, "the old sale", []any{first.Message, first.RoutingKey, first.Queue}, []any{SaleV2{1, 100}, "till.sale", saleQueue})

	proxy.Down()
	till.MustPublish(Sale{2, 2})
	till.MustPublish(Purchase{3, 300})
	till.MustPublish(SaleV2{4, 400})
	proxy.Up()
	harness.EventuallyEqual(t, "the cents of distinct sales", 1000, func() (cents int) {
		seen := map[SaleV2]bool{}
		for _, sale := range got.Messages() {
			if !seen[sale] {
				seen[sale], cents = true, cents+sale.Cents
			}
		}
		return cents
	})
}

func TestAnOldMessageIsParkedAsItCame(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.New(t, v.URL, bus.Config{Service: "books", Retry: retry.Delays(time.Millisecond)})
	calls := rig.Record(b, func(context.Context, SaleV2) error { return errors.New("no luck") },
		bus.Formerly(func(old Sale) SaleV2 { return SaleV2{old.N, 100 / old.Euros} }))
	b.MustStart()
	b.MustPublish(Sale{1, 0})
	rig.WantText(t, b.AwaitNotices(bus.Parked, 1)[0].Err, "panic", "divide by zero")
	b.MustPublish(Sale{2, 1})
	v.AwaitDepth(saleQueue+".error", 2)
	rig.Equal(t, "the attempts", calls.Messages(), []SaleV2{{2, 100}, {2, 100}})
	rig.Equal(t, "the parked body", string(v.Drain(saleQueue + ".error")[1].Body), `{"N":2,"Euros":1}`)
}

func TestAResponderAnswersAFormerRequest(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "books")
	rig.Must(t, bus.Respond(b.Bus, func(_ context.Context, m SaleV2) (int, error) { return m.Cents, nil }, bus.Formerly(upgradeSale)))
	b.MustStart()
	cents, err := bus.Request[int](rig.Context(t), b.Bus, Sale{1, 3})
	rig.Must(t, err)
	rig.Equal(t, "the reply", cents, 300)
}

func TestFormerlyRefusesATypeThatSharesTheQueue(t *testing.T) {
	t.Parallel()
	b := rig.Service(t, harness.NewVhost(t).URL, "books")
	rig.WantText(t, bus.Subscribe(b.Bus, ignore[Sale], bus.Formerly(func(m Sale) Sale { return m })), "its own name or version")
	rig.WantText(t, bus.Subscribe(b.Bus, ignore[SaleV2], bus.Formerly(upgradeSale), bus.Queue("q")), "cannot be used with Queue")
	rig.WantText(t, bus.Subscribe(b.Bus, ignore[Purchase], bus.Formerly(upgradeSale)), "Formerly", "SaleV2", "Purchase")
	rig.Equal(t, "subscriptions left behind", len(b.Manifest().Subscribes), 0)
}
