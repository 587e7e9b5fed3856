package core_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/estates"
)

const (
	defaultConcurrency = 16
	// narrowPrefetch is what slow handlers get. A prefetch that grows beyond it at least doubles.
	narrowPrefetch = 2 * defaultConcurrency
)

// prefetches lists the prefetches that a bus's one subscription has had, from the 1 that it starts with.
func prefetches(t *testing.T, b *rig.Bus) []int {
	t.Helper()
	all := []int{1}
	for _, line := range b.Log.Lines("changed the prefetch") {
		_, to, _ := strings.Cut(line, " to=")
		prefetch, err := strconv.Atoi(strings.Fields(to)[0])
		rig.Must(t, err)
		all = append(all, prefetch)
	}
	return all
}

// widen starts b over a backlog, and adds more until its prefetch is wide. It returns n once orders(n) are handled.
func widen(t *testing.T, v *harness.Vhost, b *rig.Bus, got *rig.Recorder[OrderCreated]) (n int) {
	t.Helper()
	const backlog = 2000
	rig.Declare(t, v, estates.Eager(b.Manifest().Plan))
	harness.Eventually(t, func() error {
		v.Publish("orders", orderKey, rawOrders(n, backlog)...)
		b.MustStart()
		n += backlog
		got.Await(n)
		if seen := prefetches(t, b); seen[len(seen)-1] <= narrowPrefetch {
			return fmt.Errorf("after %d messages the prefetch has been %v", n, seen)
		}
		return nil
	})
	t.Logf("prefetches of %v after %d messages", prefetches(t, b), n)
	return n
}

func rawOrders(first, n int) []amqp.Publishing {
	all := make([]amqp.Publishing, n)
	for i := range all {
		all[i] = rawOrder(first + i)
	}
	return all
}

func redelivered(calls []rig.Call[OrderCreated]) (numbers []int) {
	for _, call := range calls {
		if call.Redelivered {
			numbers = append(numbers, call.Message.N)
		}
	}
	return numbers
}

func TestPrefetchGrowsUnderABacklogAndRedeliversNothing(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	got := rig.Record(b, func(_ context.Context, m OrderCreated) error {
		// Uneven work, so that at each change some deliveries wait and others are in transit.
		time.Sleep(time.Duration(m.N%8) * time.Millisecond)
		return nil
	})
	n := widen(t, v, b, got)
	closeSettled(t, v, b, workQueue)
	eachOnce(t, got.Messages(), n)

	// A machine that stalls for a second makes the handlers slow, and then the surplus rightly goes back.
	if seen := prefetches(t, b); slices.IsSorted(seen) {
		rig.Equal(t, fmt.Sprint("redelivered with prefetches of ", seen), redelivered(got.Calls()), nil)
	}
}

func TestPrefetchGrowsAcrossASlowLink(t *testing.T) {
	t.Parallel()
	const backlog = 1500
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	proxy.Lag(150 * time.Millisecond)
	b := rig.Service(t, proxy.URL, "billing")
	got := rig.Record[OrderCreated](b, nil)
	rig.Declare(t, v, estates.Eager(b.Manifest().Plan))
	v.Publish("orders", orderKey, rawOrders(0, backlog)...)
	b.MustStart()
	got.Await(backlog)
	closeSettled(t, v, b, workQueue)
	eachOnce(t, got.Messages(), backlog)
	if seen := prefetches(t, b); slices.Max(seen) <= narrowPrefetch {
		t.Errorf("the prefetch has been %v, so each round trip brought only that many", seen)
	}
}

func TestHandlerThatTurnsSlowGivesItsSurplusToAnotherReplica(t *testing.T) {
	t.Parallel()
	// The slow orders fit any wide prefetch. The replica may keep those that it has begun, and a narrow prefetch more.
	const slow, kept = 2*narrowPrefetch - 1, defaultConcurrency + narrowPrefetch
	v, gate := harness.NewVhost(t), rig.NewGate(t)
	first, second := rig.Service(t, v.URL, "billing"), rig.Service(t, v.URL, "billing")
	atFirst := rig.Record(first, func(ctx context.Context, _ OrderCreated) error {
		if bus.MetaFrom(ctx).Headers["slow"] != nil {
			return gate.Wait(ctx)
		}
		return nil
	})
	fast := widen(t, v, first, atFirst)
	rig.Must(t, bus.PublishAll(rig.Context(t), first.Bus, orders(fast + slow)[fast:], bus.Header("slow", true)))
	atFirst.Await(fast + defaultConcurrency)

	atSecond := rig.Record[OrderCreated](second, nil)
	second.MustStart()
	rig.Equal(t, "attempts", slices.Compact(attempts(atSecond.Await(slow-kept))), []int{1})
	gate.Open()
	harness.EventuallyEqual(t, "all are handled", true, func() bool { return atFirst.Len()+atSecond.Len() >= fast+slow })
	first.MustClose()
	closeSettled(t, v, second, workQueue)
	eachOnce(t, append(atFirst.Messages(), atSecond.Messages()...), fast+slow)
}

func TestReplicasWithSlowHandlersLeaveTheBacklogToOthers(t *testing.T) {
	t.Parallel()
	// Each replica finishes enough orders to judge its handler by, and then stands still with what it holds.
	const backlog, replicas, concurrency, finished = 150, 3, 4, 20
	v, gate, all := harness.NewVhost(t), rig.NewGate(t), rig.NewRecorder[OrderCreated](t)
	rig.Provision[OrderCreated](t, v, "billing")
	v.Publish("orders", orderKey, rawOrders(0, backlog)...)
	var slow []*rig.Bus
	var shares []*rig.Recorder[OrderCreated]
	for range replicas {
		b := rig.Service(t, v.URL, "billing")
		var calls atomic.Int32
		slow, shares = append(slow, b), append(shares, rig.Record(b, all.Wrap(func(ctx context.Context, _ OrderCreated) error {
			if calls.Add(1) > finished {
				return gate.Wait(ctx)
			}
			time.Sleep(50 * time.Millisecond) // the work
			return nil
		}), bus.Concurrency(concurrency)))
		b.MustStart()
	}
	for _, share := range shares {
		share.Await(finished + concurrency)
	}

	latecomer := rig.Service(t, v.URL, "billing")
	rig.Record(latecomer, all.Wrap(nil))
	latecomer.MustStart()
	v.AwaitDepth(workQueue, 0)
	gate.Open()
	all.Await(backlog)
	for i, b := range slow {
		b.MustClose()
		if held := shares[i].Len() - finished; held > 2*concurrency+1 {
			t.Errorf("a replica with %d handlers held %d messages, with prefetches of %v", concurrency, held, prefetches(t, b))
		}
	}
	closeSettled(t, v, latecomer, workQueue)
	eachOnce(t, all.Messages(), backlog)
	rig.Equal(t, "taken and then given back", redelivered(all.Calls()), nil)
}

func TestWidePrefetchThatMeetsLargeBodiesShedsTheExcess(t *testing.T) {
	t.Parallel()
	// A replica stops keeping bodies once it holds more than 64 MiB. The excess need not be large itself.
	const large, size, excess = 8, 8<<20 + 1, 5
	v, gate := harness.NewVhost(t), rig.NewGate(t)
	b := rig.New(t, v.URL, bus.Config{Service: "billing", ClassicQueues: true, Codec: paddedJSON{}})
	got := rig.Record(b, func(ctx context.Context, _ OrderCreated) error {
		if bus.MetaFrom(ctx).Headers["large"] != nil {
			return gate.Wait(ctx)
		}
		return nil
	})
	small := widen(t, v, b, got)
	burst := rawOrders(small, large+excess)
	for i := range large {
		burst[i].Body, burst[i].Headers = pad(burst[i].Body, size), amqp.Table{"large": true}
	}
	v.Publish("orders", orderKey, burst...)

	calls := got.Await(small + len(burst))[small:]
	// Later ones may come after the prefetch has narrowed, and need no shedding.
	if again := redelivered(calls); len(again) == 0 || slices.Min(again) != small+large {
		t.Errorf("orders %v went back to the queue, want those from %d", again, small+large)
	}
	harness.EventuallyEqual(t, "the prefetch has narrowed", false, func() bool { return slices.IsSorted(prefetches(t, b)) })
	rig.Equal(t, "attempts", slices.Compact(attempts(calls)), []int{1})
	gate.Open()
	closeSettled(t, v, b, workQueue)
	eachOnce(t, got.Messages(), small+len(burst))
}
