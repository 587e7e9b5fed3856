package core_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/rig"
)

// amqp091-go drops its connection when a list or a table of headers has more items than this.
const readableItems = 8192

func crowd(n int) map[string]any {
	table := make(map[string]any, n)
	for i := range n {
		table[strconv.FormatInt(int64(i), 36)] = nil
	}
	return table
}

func TestHeadersTooManyForASubscriberAreRefused(t *testing.T) {
	t.Parallel()
	v, b, got := billingWithOneRetry(t, nil)
	for what, option := range map[string]bus.PublishOption{
		`header "list"`:  bus.Header("list", make([]bool, readableItems+1)),
		`header "table"`: bus.Header("table", []any{crowd(readableItems + 1)}),
		"8192 headers":   func(m *bus.Meta) { m.Headers = crowd(readableItems) },
	} {
		err := b.Publish(rig.Context(t), OrderCreated{}, option)
		rig.WantIs(t, err, bus.ErrNotSent)
		rig.WantIs(t, err, bus.ErrTooLarge)
		rig.WantText(t, err, what)
	}
	b.MustPublish(OrderCreated{}, bus.Header("list", make([]bool, 8000)))
	rig.Equal(t, "items", len(got.Await(1)[0].Headers["list"].([]any)), 8000)
	closeSettled(t, v, b, workQueue)
	neverReconnected(t, b)
}

func TestNoCopyGetsMoreHeadersThanCanBeRead(t *testing.T) {
	t.Parallel()
	v, b, _ := billingWithOneRetry(t, func(context.Context, OrderCreated) error { return errors.New("no") })
	m := rawOrder(0)
	m.Headers = crowd(readableItems - 12)
	v.Publish("orders", orderKey, m)
	v.AwaitDepth(errorQueue, 1)
	closeSettled(t, v, b, workQueue)
	neverReconnected(t, b)
}

func TestMessageThatTheClientCannotReadIsParkedAlone(t *testing.T) {
	t.Parallel()
	v, b, got := billingWithOneRetry(t, nil)
	unreadable := rawOrder(0)
	unreadable.Headers = amqp.Table{"list": make([]any, readableItems+1)}
	v.Publish("orders", orderKey, unreadable)
	for i := range 5 {
		v.Publish("orders", orderKey, rawOrder(i+1))
	}
	got.Await(5)
	v.AwaitDepth(errorQueue, 1)
	closeSettled(t, v, b, workQueue)
	v.AwaitDepth(errorQueue, 1)
}
