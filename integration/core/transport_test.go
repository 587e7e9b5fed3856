package core_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/rabbit"
	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/topology"
)

// dialTransport connects as a bus does, for tests that must order single calls.
func dialTransport(t *testing.T, url string) transport.Conn {
	t.Helper()
	dialer, err := rabbit.NewDialer(rabbit.Config{URL: url + rig.PatientLink})
	rig.Must(t, err)
	conn, err := dialer.Dial(rig.Context(t), 0, t.Name())
	rig.Must(t, err)
	t.Cleanup(func() { conn.Close(t.Context()) })
	return conn
}

// The broker does not say which publish it refused. An exchange can go between two of them, and a permission is there or not.
func TestRefusalOnANewChannelTellsWhichPublishesMayHaveArrived(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Declare(t, v, topology.Planner{}.Exchange("forbidden"))
	proxy := v.Proxy()
	conn := dialTransport(t, v.NewUser(harness.Permissions{Write: "^missing$"}).URLAt(proxy.Addr))
	for exchange, want := range map[string]struct {
		fault   error
		unknown []bool
	}{
		"missing":   {transport.ErrNotFound, []bool{true, true, false}},
		"forbidden": {transport.ErrForbidden, []bool{false, false, false}},
	} {
		publisher, err := conn.OpenPublisher(exchange, rig.PublishWindow, nil)
		rig.Must(t, err)
		proxy.HoldReplies()
		confirms := make([]transport.Confirm, len(want.unknown))
		for i := range confirms {
			confirms[i], err = publisher.Publish(&transport.Message{ID: fmt.Sprint(i), RoutingKey: orderKey})
			rig.Must(t, err)
		}
		proxy.Heal()
		rig.Equal(t, "may have arrived by the "+exchange+" exchange", pluck(confirms, func(confirm transport.Confirm) bool {
			rig.Receive(t, confirm.Done())
			err := confirm.Result()
			rig.WantIs(t, err, want.fault)
			return errors.Is(err, transport.ErrUnknown)
		}), want.unknown)
	}
}

// The broker holds a declaration for a minute if its queue's node is down. Here the relay keeps it from the broker.
func TestStuckDeclarationsDoNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	const stuck = 6 // more than the channels that a connection keeps for declaring
	v := harness.NewVhost(t)
	var held atomic.Int32
	conn := dialTransport(t, v.URLAt(relay(t, v.Addr(), func(sent iter.Seq[[]byte], broker io.Writer) {
		for frame := range sent {
			if bytes.Contains(frame, []byte("on-a-dead-node")) {
				held.Add(1)
			} else {
				_, _ = broker.Write(frame)
			}
		}
	})))
	declare := func(queue string) error {
		return conn.Declare(topology.Plan{Queues: []topology.Queue{{Name: queue, Durable: true}}})
	}
	waiting := rig.Go(func() []error {
		return rig.Concurrently(stuck, func(i int) error { return declare(fmt.Sprint("on-a-dead-node-", i)) })
	})
	harness.EventuallyEqual(t, "stuck declarations", stuck, held.Load)

	rig.Must(t, rig.Receive(t, rig.Go(func() error { return declare("sound") })))
	rig.Equal(t, "the other queue exists", v.HasQueue("sound"), true)
	conn.Close(rig.Context(t))
	for _, err := range rig.Receive(t, waiting) {
		rig.WantText(t, err, "on-a-dead-node")
	}
}
