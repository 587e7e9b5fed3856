package faults

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/rabbit"
	"github.com/warren/warren/internal/transport"
)

// watchedDialer is the real transport, and tells when a channel for publishing has opened.
type watchedDialer struct {
	transport.Dialer
	opened func(exchange string)
}

func (d watchedDialer) Dial(ctx context.Context, node int, name string) (transport.Conn, error) {
	conn, err := d.Dialer.Dial(ctx, node, name)
	return watchedConn{conn, d.opened}, err
}

type watchedConn struct {
	transport.Conn
	opened func(exchange string)
}

func (c watchedConn) OpenPublisher(exchange string, window int, replies func(*transport.Delivery)) (transport.Publisher, error) {
	publisher, err := c.Conn.OpenPublisher(exchange, window, replies)
	if err == nil {
		c.opened(exchange)
	}
	return publisher, err
}

// The pause before a resend has to be shared: taken by each event in turn, it would outlast the deadline.
func batchSurvivesRepeatedCuts(t *testing.T, broker *harness.Broker) {
	const size, cuts = rig.PublishWindow, 2
	v := broker.NewVhost(t)
	preload(t, v, 0)
	proxy := v.Proxy()
	dialer, err := rabbit.NewDialer(rabbit.Config{URL: proxy.URL + rig.PatientLink})
	rig.Must(t, err)
	var channels atomic.Int32
	shop := rig.New(t, proxy.URL, bus.Config{Service: "shop", Transport: watchedDialer{dialer, func(exchange string) {
		if exchange == "orders" && channels.Add(1) <= cuts {
			proxy.HoldReplies()
		}
	}}})

	published := rig.Go(func() error { return bus.PublishAll(rig.Context(t), shop.Bus, orders(upTo(size))) })
	for cut := range cuts {
		v.AwaitDepth(billingQueue, (cut+1)*size)
		proxy.Cut()
		proxy.Heal()
	}
	rig.Must(t, rig.Receive(t, published))
	v.AwaitDepth(billingQueue, (cuts+1)*size)
}
