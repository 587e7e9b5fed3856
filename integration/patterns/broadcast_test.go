package patterns_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

type PriceChanged struct{ N int }

func (PriceChanged) MessageNamespace() string { return "prices" }

const broadcastStem = "web/prices.price_changed"

func awaitReplicaQueues(t *testing.T, v *harness.Vhost, n int) {
	t.Helper()
	harness.EventuallyEqual(t, "exclusive replica queues", n, func() (count int) {
		for _, q := range v.Queues() {
			if strings.HasPrefix(q.Name, broadcastStem) && q.Exclusive {
				count++
			}
		}
		return count
	})
}

func TestEachReplicaGetsABroadcastOnAQueueThatEndsWithIt(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	var replicas []*rig.Bus
	var heard []*rig.Recorder[PriceChanged]
	for range 3 {
		b := rig.Service(t, v.URL, "web")
		replicas, heard = append(replicas, b), append(heard, rig.Record[PriceChanged](b, nil, bus.Broadcast()))
		b.MustStart()
	}
	awaitReplicaQueues(t, v, 3)
	events := make([]PriceChanged, 300)
	for n := range events {
		events[n].N = n
	}
	rig.Must(t, bus.PublishAll(rig.Context(t), rig.Service(t, v.URL, "prices").Bus, events))
	for i, replica := range replicas {
		heard[i].Await(len(events))
		replica.MustClose()
		got := heard[i].Messages()
		slices.SortFunc(got, func(a, b PriceChanged) int { return a.N - b.N })
		rig.Equal(t, "what a replica heard", got, events)
	}
	awaitReplicaQueues(t, v, 0)
}

func TestABroadcastSubscriberLearnsOfItsGap(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy, listening := v.Proxy(), make(chan bool, 10)
	web, prices := rig.Service(t, proxy.URL, "web"), rig.Service(t, v.URL, "prices")
	heard := rig.Record[PriceChanged](web, nil, bus.Broadcast(), bus.Concurrency(1), bus.OnListening(func(on bool) { listening <- on }))
	web.MustStart()
	rig.Equal(t, "listening at first", rig.Receive(t, listening), true)
	prices.MustPublish(PriceChanged{1})
	heard.Await(1)
	awaitReplicaQueues(t, v, 1)

	proxy.Down()
	rig.Equal(t, "listening when cut off", rig.Receive(t, listening), false)
	awaitReplicaQueues(t, v, 0)
	prices.MustPublish(PriceChanged{2})
	rig.Equal(t, "unrouted with no replica connected", v.Depth("prices.unrouted"), 1)
	proxy.Up()
	rig.Equal(t, "listening when back", rig.Receive(t, listening), true)
	prices.MustPublish(PriceChanged{3})
	heard.Await(2)

	web.MustClose()
	rig.Equal(t, "what it heard", heard.Messages(), []PriceChanged{{1}, {3}})
	rig.Equal(t, "listening when closed", rig.Receive(t, listening), false)
	rig.Equal(t, "further calls", len(listening), 0)
}

func TestOnListeningSpeaksForASubscriptionWithItsFormerQueues(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	web, listening := rig.Service(t, v.URL, "web"), make(chan bool, 10)
	rig.Record[SaleV2](web, nil, bus.Broadcast(), bus.Formerly(upgradeSale), bus.OnListening(func(on bool) { listening <- on }))
	web.MustStart()
	web.MustClose()
	close(listening)
	var calls []bool
	for on := range listening {
		calls = append(calls, on)
	}
	rig.Equal(t, "the calls", calls, []bool{true, false})
}

func TestAFailedBroadcastIsRetriedOnItsOwnReplicaAndThenParked(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	failing, working := rig.Service(t, v.URL, "web"), rig.Service(t, v.URL, "web")
	failed := rig.Record(failing, func(context.Context, PriceChanged) error { return errors.New("no luck") },
		bus.Broadcast(), bus.Retry(retry.Fixed(time.Millisecond, 2)))
	worked := rig.Record[PriceChanged](working, nil, bus.Broadcast())
	failing.MustStart()
	working.MustStart()
	working.MustPublish(PriceChanged{1})

	v.AwaitDepth(broadcastStem+".error", 1)
	worked.Await(1)
	working.MustClose()
	rig.Equal(t, "attempts on each replica", []int{failed.Len(), worked.Len()}, []int{3, 1})
	rig.Equal(t, "a retry queue", v.HasQueue("web.retry_for_prices_in_1_ms"), false)
}
