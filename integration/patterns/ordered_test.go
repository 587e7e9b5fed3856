package patterns_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

type Entry struct {
	Account string
	Seq     int
}

func (Entry) MessageNamespace() string { return "ledger" }

const entryQueue = "ledger/ledger.entry"

func byAccount() bus.SubscribeOption {
	return bus.OrderedBy(func(e Entry) string { return e.Account })
}

func entries(accounts, each int) (list []Entry) {
	for seq := range each {
		for account := range accounts {
			list = append(list, Entry{fmt.Sprint(account), seq})
		}
	}
	return list
}

// ledger is the state that all replicas share. It fails some first attempts, and notes every breach of order.
type ledger struct {
	mu              sync.Mutex
	next            map[string]int
	running         map[string]bool
	booked, repeats int
	breaches        []string
}

func newLedger() *ledger { return &ledger{next: map[string]int{}, running: map[string]bool{}} }

func (l *ledger) book(ctx context.Context, e Entry) error {
	l.mu.Lock()
	if l.running[e.Account] || e.Seq > l.next[e.Account] {
		l.breaches = append(l.breaches, fmt.Sprintf("%v began when %d was due (another running: %t)", e, l.next[e.Account], l.running[e.Account]))
	}
	l.running[e.Account] = true
	l.mu.Unlock()

	time.Sleep(time.Millisecond) // the work, during which another handler could overtake

	l.mu.Lock()
	defer l.mu.Unlock()
	l.running[e.Account] = false
	switch {
	case e.Seq%7 == 3 && bus.MetaFrom(ctx).Attempt == 1:
		return errors.New("the first attempt fails")
	case e.Seq < l.next[e.Account]:
		l.repeats++
	default:
		l.next[e.Account] = e.Seq + 1
		l.booked++
	}
	return nil
}

func (l *ledger) await(t *testing.T, n int) {
	t.Helper()
	harness.Eventually(t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.breaches) > 0 {
			t.Fatalf("%d breaches of order, the first: %s", len(l.breaches), l.breaches[0])
		} else if l.booked < n {
			return fmt.Errorf("%d of %d entries are booked", l.booked, n)
		}
		return nil
	})
}

func (l *ledger) startReplica(t *testing.T, url string, classic bool) (*rig.Bus, *rig.Recorder[Entry]) {
	b := rig.New(t, url, bus.Config{Service: "ledger", ClassicQueues: classic, Retry: retry.Delays(5 * time.Millisecond)})
	calls := rig.Record(b, l.book, byAccount())
	b.MustStart()
	return b, calls
}

func TestOrderHoldsThroughGracefulHandOversUnderLoad(t *testing.T) {
	t.Parallel()
	for name, classic := range map[string]bool{"quorum": false, "classic": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const handOvers, perRound = 5, 20 * 40
			v, l := harness.NewVhost(t), newLedger()
			all, publisher := entries(20, 40*handOvers), rig.Service(t, v.URL, "bank")
			active, activeCalls := l.startReplica(t, v.URL, classic)
			for round := range handOvers {
				standby, standbyCalls := l.startReplica(t, v.URL, classic)
				before := activeCalls.Len()
				published := rig.Go(func() error {
					return bus.PublishAll(rig.Context(t), publisher.Bus, all[round*perRound:(round+1)*perRound])
				})
				activeCalls.Await(before + 100)
				rig.Equal(t, "calls on the standby", standbyCalls.Len(), 0)
				active.MustClose()
				rig.Must(t, rig.Receive(t, published))
				active, activeCalls = standby, standbyCalls
			}
			l.await(t, len(all))
			active.MustClose()
			rig.Equal(t, "repeated, left and parked", []int{l.repeats, v.Depth(entryQueue), v.Depth(entryQueue + ".error")}, []int{0, 0, 0})
		})
	}
}

func TestTheStandbyWaitsForAHandlerThatIsStillRunning(t *testing.T) {
	t.Parallel()
	v, gate := harness.NewVhost(t), rig.NewGate(t)
	active, standby := rig.Service(t, v.URL, "ledger"), rig.Service(t, v.URL, "ledger")
	draining := make(chan struct{})
	activeCalls := rig.Record(active, func(ctx context.Context, _ Entry) error {
		<-bus.Draining(ctx)
		close(draining)
		return gate.Wait(ctx)
	}, byAccount(), bus.Prefetch(1))
	standbyCalls := rig.Record[Entry](standby, nil, byAccount())
	active.MustStart()
	standby.MustStart()
	standby.MustPublish(Entry{"a", 0})
	activeCalls.Await(1)

	closed := rig.Go(func() error { return active.Close(rig.Context(t)) })
	rig.Receive(t, draining)
	// Each confirm is a round trip through the queue, in which a cancelled consumer would have been replaced.
	for seq := 1; seq <= 20; seq++ {
		standby.MustPublish(Entry{"a", seq})
	}
	rig.Equal(t, "waiting entries and calls on the standby", []int{v.Depth(entryQueue), standbyCalls.Len()}, []int{20, 0})
	gate.Open()
	rig.Must(t, rig.Receive(t, closed))
	standbyCalls.Await(20)
	rig.Equal(t, "what the standby handled", standbyCalls.Messages(), func() (rest []Entry) {
		for seq := 1; seq <= 20; seq++ {
			rest = append(rest, Entry{"a", seq})
		}
		return rest
	}())
}

func TestNoEntryIsSkippedAcrossReconnects(t *testing.T) {
	t.Parallel()
	v, l := harness.NewVhost(t), newLedger()
	proxy, all := v.Proxy(), entries(20, 150)
	b, _ := l.startReplica(t, proxy.URL, false)
	rig.Must(t, bus.PublishAll(rig.Context(t), rig.Service(t, v.URL, "bank").Bus, all))
	for cut := 1; cut <= 3; cut++ {
		l.await(t, cut*600)
		proxy.Cut()
		b.AwaitNotices(bus.Reconnected, 2*cut)
	}
	l.await(t, len(all))
	rig.Equal(t, "parked", v.Depth(entryQueue+".error"), 0)
}

func TestKeysRunInParallelAndAFailureHoldsBackItsOwn(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "ledger")
	calls := rig.Record(b, func(_ context.Context, e Entry) error {
		if e == (Entry{"a", 0}) {
			return errors.New("no luck")
		}
		return nil
	}, byAccount(), bus.Concurrency(1), bus.Retry(retry.Delays(10*time.Minute)))
	b.MustStart()
	rig.Must(t, bus.PublishAll(rig.Context(t), b.Bus, []Entry{{"a", 0}, {"a", 1}, {"b", 0}, {"b", 1}}))
	calls.Await(3)
	b.MustClose()
	rig.Equal(t, "the calls", calls.Messages(), []Entry{{"a", 0}, {"b", 0}, {"b", 1}})
	v.AwaitDepth(entryQueue, 2)

	var together sync.WaitGroup
	together.Add(2)
	next := rig.Service(t, v.URL, "ledger")
	calls = rig.Record(next, func(_ context.Context, e Entry) error {
		if e.Seq == 0 {
			together.Done()
			together.Wait()
		}
		return nil
	}, byAccount())
	next.MustStart()
	next.MustPublish(Entry{"c", 0})
	rig.Equal(t, "the call after two that ran together", calls.Await(3)[2].Message, Entry{"a", 1})
}

func TestAKeyMovesOnWhenItsMessageIsParked(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "ledger")
	calls := rig.Record(b, func(_ context.Context, e Entry) error {
		if e.Seq == 0 {
			return errors.New("no luck")
		}
		return nil
	}, bus.OrderedBy(func(e Entry) string { return e.Account[:1] }), bus.Retry(retry.Fixed(time.Millisecond, 2)))
	b.MustStart()
	v.Publish("ledger", "ledger.entry", amqp.Publishing{Body: []byte("not JSON")})
	rig.Must(t, bus.PublishAll(rig.Context(t), b.Bus, []Entry{{"", 9}, {"a", 0}, {"a", 1}}))
	calls.Await(4)
	rig.Equal(t, "the calls", calls.Messages(), []Entry{{"a", 0}, {"a", 0}, {"a", 0}, {"a", 1}})
	v.AwaitDepth(entryQueue+".error", 3) // with the body that does not decode, and the one whose key function panics
	rig.Equal(t, "a retry queue", v.HasQueue("ledger.retry_for_ledger_in_1_ms"), false)
}

// Each hand-over counts as a delivery of all that the closing replica had fetched, and the queue allows 21.
func TestABacklogKeepsItsOrderThroughHandOversUntilTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	const deliveries = 21
	v := harness.NewVhost(t)
	all, calls := entries(1, deliveries+2), rig.NewRecorder[Entry](t)
	untilClose := calls.Wrap(func(ctx context.Context, _ Entry) error {
		<-bus.Draining(ctx)
		return nil
	})
	for replica := range deliveries {
		b := rig.Service(t, v.URL, "ledger")
		rig.Must(t, bus.Subscribe(b.Bus, untilClose, byAccount()))
		b.MustStart()
		if replica == 0 {
			rig.Must(t, bus.PublishAll(rig.Context(t), b.Bus, all))
		}
		calls.Await(replica + 1)
		v.AwaitDepth(entryQueue, 0)
		b.MustClose()
	}
	rig.Equal(t, "the calls", calls.Messages(), all[:deliveries])
	v.AwaitDepth(entryQueue+".error", 2)
}

func TestOrderedByRefusesWhatItCannotKeep(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	long := bus.Retry(retry.Fixed(10*time.Minute, 3))
	b := rig.Service(t, v.URL, "ledger")
	rig.WantText(t, bus.Subscribe(b.Bus, ignore[Entry], byAccount(), long), "outlast the consumer timeout of 30m")
	rig.WantText(t, bus.Subscribe(b.Bus, ignore[Entry], byAccount(), bus.Broadcast()), "both ordered and broadcast")
	rig.WantText(t, bus.Subscribe(b.Bus, ignore[PlaceOrder], byAccount()), "OrderedBy", "Entry", "PlaceOrder")
	rig.Must(t, bus.Subscribe(b.Bus, ignore[Entry], long))
	b.MustStart()

	patient := rig.New(t, v.URL, bus.Config{Service: "ledger", ConsumerTimeout: 2 * time.Hour})
	rig.Must(t, bus.Subscribe(patient.Bus, ignore[Entry], byAccount(), long))
	rig.WantText(t, patient.Start(rig.Context(t)), "x-single-active-consumer", "new Group")
}
