package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/retry"
)

// probe measures one thing that the comparison does not.
type probe struct {
	name string
	run  func(runs int) string
}

var probes = []probe{
	{"request", requests},
	{"retry", retries},
	{"start", startAndIdle},
	{"share", share},
	{"stuck", stuck},
	{"memory", memory},
}

func probeNames() string {
	var names []string
	for _, p := range probes {
		names = append(names, p.name)
	}
	return strings.Join(names, ", ")
}

func retries(runs int) string {
	const failures = 20_000
	result := interleave(1, runs, func(int) sample {
		return inVhost(func(url string) sample {
			prepareWarren(url)
			fill(url, orderOf(256), failures)
			b := must(bus.New(bus.Config{URL: url, Service: "bench", Logger: slog.New(slog.DiscardHandler), Retry: retry.Delays(10 * time.Millisecond)}))
			var cured atomic.Int64
			done := make(chan struct{})
			check(bus.Subscribe(b, func(ctx context.Context, _ *Order) error {
				if bus.MetaFrom(ctx).Attempt == 1 {
					return errors.New("first attempt")
				} else if cured.Add(1) == failures {
					close(done)
				}
				return nil
			}))
			defer warren{b}.close()
			m := startMeter()
			check(b.Start(context.Background()))
			<-done
			return m.stop(failures)
		})
	})[0]
	return fmt.Sprintf("%.0f messages a second fail, wait 10 ms in a retry queue and are handled", result.rate)
}

func startAndIdle(int) string {
	return inVhost(func(url string) string {
		start := func() (*bus.Bus, time.Duration) {
			b := newBus(url)
			for i := range 200 {
				check(bus.Subscribe(b, func(context.Context, Order) error { return nil }, bus.Group("g"+strconv.Itoa(i))))
			}
			began := time.Now()
			check(b.Start(context.Background()))
			return b, time.Since(began).Round(time.Millisecond)
		}
		b, empty := start()
		warren{b}.close()
		b, prepared := start()
		defer warren{b}.close()
		settle()
		const idle = 31 * time.Second // takes in one round of repairs
		m := startMeter()
		time.Sleep(idle)
		return fmt.Sprintf("200 subscriptions start in %s on an empty vhost and %s on a prepared one, and idle on %.2f%% of a core",
			empty, prepared, m.stop(1).cpuMicros/float64(idle.Microseconds())*100)
	})
}

func share(int) string {
	return inVhost(func(url string) string {
		const backlog = 300
		prepareWarren(url)
		fill(url, orderOf(256), backlog)
		handled := make(chan int, backlog)
		for replica := range 3 {
			c := openWarren(url)
			defer c.close()
			c.consume(func(*Order) {
				time.Sleep(time.Second)
				handled <- replica
			})
		}
		shares := make([]int, 3)
		for range backlog {
			shares[<-handled]++
		}
		return fmt.Sprintf("three replicas with 1 s handlers took %v of %d: %.0f%% apart",
			shares, backlog, 100*(float64(slices.Max(shares))/float64(slices.Min(shares))-1))
	})
}

func stuck(runs int) string {
	drainBeside := func(sticks bool, takes, span time.Duration, backlog int) sample {
		return inVhost(func(url string) sample {
			prepareWarren(url)
			fill(url, orderOf(256), backlog)
			settle()
			return drainFilled(&slowClient{client: openWarren(url), takes: takes, sticks: sticks, free: make(chan struct{})}, backlog, span)
		})
	}
	instant := interleave(2, runs, func(i int) sample { return drainBeside(i == 0, 0, time.Minute, 200_000) })
	// Side by side: these wait for their handlers, not for a CPU. The backlog outlasts the minute.
	const takes, backlog = 10 * time.Millisecond, 100_000
	free := make(chan sample)
	go func() { free <- drainBeside(false, takes, time.Minute, backlog) }()
	minute := drainBeside(true, takes, time.Minute, backlog).rate / (<-free).rate
	return fmt.Sprintf("with one of 16 handlers stuck, the rate is %.2f of the usual over a minute of %s handlers, and %.2f over a drain by instant ones",
		minute, takes, instant[1].rateRatio)
}

// slowClient's handlers take a time, and one of them may stick, well into the run, until it is over.
type slowClient struct {
	client
	takes  time.Duration
	sticks bool
	free   chan struct{}
	calls  atomic.Int64
}

func (c *slowClient) consume(handle func(*Order)) {
	c.client.consume(func(order *Order) {
		if handle(order); c.calls.Add(1) == 3000 && c.sticks {
			<-c.free
		}
		time.Sleep(c.takes)
	})
}

func (c *slowClient) close() {
	close(c.free)
	c.client.close()
}
