package main

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const publishers = 64

// trial is one client's turn at one workload.
type trial struct {
	url   string
	open  func(url string) client
	order Order
	size  int
	span  time.Duration
}

type workload struct {
	name, title string
	run         func(trial) sample
}

var workloads = []workload{
	{"drain", "drain a backlog", drain},
	{"publish64", "64 goroutines publishing", func(t trial) sample { return publishing(t, publishers) }},
	{"batch", "batches of 1,000", batches},
	{"both", "publish and consume at once", both},
	{"publish1", "one publisher", func(t trial) sample { return publishing(t, 1) }},
	{"latency", "latency at 1,000 a second", latency},
}

// drain times from the first delivery until the backlog is gone or, for a slow client, three spans have passed.
func drain(t trial) sample {
	backlog := min(100_000, (192<<20)/t.size) * int(t.span.Milliseconds()) / 1000
	fill(t.url, t.order, backlog)
	settle()
	return drainFilled(t.open(t.url), backlog, 3*t.span)
}

func drainFilled(c client, backlog int, limit time.Duration) sample {
	defer c.close()
	var handled atomic.Int64
	began, done := make(chan meter, 1), make(chan struct{})
	c.consume(func(*Order) {
		switch handled.Add(1) {
		case 1:
			began <- startMeter()
		case int64(backlog):
			close(done)
		}
	})
	m := <-began
	select {
	case <-done:
	case <-time.After(limit):
	}
	return m.stop(handled.Load())
}

// repeat calls act from some goroutines for a span, and counts the calls.
func repeat(goroutines int, span time.Duration, act func()) int64 {
	var calls atomic.Int64
	var running sync.WaitGroup
	end := time.Now().Add(span)
	for range goroutines {
		running.Go(func() {
			for ; time.Now().Before(end); calls.Add(1) {
				act()
			}
		})
	}
	running.Wait()
	return calls.Load()
}

func publishing(t trial, goroutines int) sample {
	c := t.open(t.url)
	defer c.close()
	c.publish(&t.order)
	settle()
	m := startMeter()
	return m.stop(repeat(goroutines, t.span, func() { c.publish(&t.order) }))
}

func batches(t trial) sample {
	c := t.open(t.url)
	defer c.close()
	c.publish(&t.order)
	orders := slices.Repeat([]Order{t.order}, 1000)
	settle()
	m := startMeter()
	return m.stop(int64(len(orders)) * repeat(1, t.span, func() { c.publishAll(orders) }))
}

// both counts what has been published and handled when the publishers stop.
func both(t trial) sample {
	c := t.open(t.url)
	defer c.close()
	var handled atomic.Int64
	c.consume(func(*Order) { handled.Add(1) })
	c.publish(&t.order)
	settle()
	m := startMeter()
	repeat(publishers, t.span, func() { c.publish(&t.order) })
	return m.stop(handled.Load() - 1)
}

// latency runs from the moment that a message is handed over until its handler starts.
// Publishes keep their schedule whether or not those before are confirmed.
func latency(t trial) sample {
	c := t.open(t.url)
	defer c.close()
	count := int(2 * t.span / time.Millisecond)
	arrivals := make(chan time.Duration, count+1)
	c.consume(func(order *Order) { arrivals <- time.Since(time.Unix(0, order.SentAt)) })
	c.publish(&t.order)
	<-arrivals
	settle()
	m := startMeter()
	var running sync.WaitGroup
	for i := range count {
		time.Sleep(time.Until(m.began.Add(time.Duration(i) * time.Millisecond)))
		running.Go(func() {
			order := t.order
			order.SentAt = time.Now().UnixNano()
			c.publish(&order)
		})
	}
	running.Wait()
	delays := make([]time.Duration, count)
	for i := range delays {
		delays[i] = <-arrivals
	}
	s := m.stop(int64(count))
	slices.Sort(delays)
	s.p50, s.p99 = delays[count/2], delays[count*99/100]
	return s
}
