package core_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/topology"
)

// paddedJSON makes large bodies cheaply: JSON, and then zeros up to a size.
type paddedJSON struct {
	bus.JSON
	size int
}

func pad(body []byte, size int) []byte { return append(body, make([]byte, size-len(body))...) }

func (c paddedJSON) Marshal(message any) ([]byte, error) {
	body, err := c.JSON.Marshal(message)
	return pad(body, c.size), err
}

func (c paddedJSON) Unmarshal(body []byte, message any) error {
	body, _, _ = bytes.Cut(body, []byte{0})
	return c.JSON.Unmarshal(body, message)
}

func TestPublishersFasterThanTheBrokerWaitAtTheWindow(t *testing.T) {
	t.Parallel()
	const windowBytes, beyond = 32 << 20, 2
	for name, c := range map[string]struct{ size, fit int }{
		"by count": {64, rig.PublishWindow},
		"by bytes": {windowBytes / 32, 32},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := harness.NewVhost(t)
			plan := topology.Planner{}.Exchange("orders")
			plan.Queues = []topology.Queue{{Name: "tap", Durable: true}}
			plan.Bindings = []topology.Binding{{Source: "orders", Destination: "tap", RoutingKey: orderKey}}
			rig.Declare(t, v, plan)
			proxy := v.Proxy()
			b := rig.New(t, proxy.URL+rig.PatientLink, bus.Config{Service: "orders", Codec: paddedJSON{size: c.size}})
			b.MustPublish(OrderCreated{})

			proxy.HoldReplies()
			ctx := rig.Context(t)
			published := rig.Go(func() []error {
				return rig.Concurrently(c.fit+beyond, func(int) error { return b.Publish(ctx, OrderCreated{}) })
			})
			harness.EventuallyEqual(t, "a window has arrived", true, func() bool { return v.Depth("tap") > c.fit })
			err := b.Publish(rig.Within(t, 50*time.Millisecond), OrderCreated{})
			rig.Equal(t, "unconfirmed messages", v.Depth("tap")-1, c.fit)
			proxy.Heal()
			rig.WantIs(t, err, bus.ErrNotSent, context.DeadlineExceeded)
			rig.WantText(t, err, "fill the window")

			rig.Must(t, errors.Join(rig.Receive(t, published)...))
			v.AwaitDepth("tap", 1+c.fit+beyond)
		})
	}
}
