package patterns_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

func TestHealthGivesTheReasonThroughAWholeLife(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	b := rig.Service(t, proxy.URL, "orders")
	calls := rig.Record[PlaceOrder](b, nil)
	rig.WantText(t, b.Health(), "not started")
	rig.Equal(t, "connections made by Health", proxy.Accepted(), 0)
	b.MustStart()
	rig.Must(t, b.Health())

	proxy.Down()
	b.AwaitUnhealthy("the consume connection is down")
	b.AwaitUnhealthy("the publish connection is down")
	if err := b.Health(); strings.Contains(err.Error(), v.Password) {
		t.Errorf("Health shows the password: %v", err)
	}
	proxy.Up()
	b.AwaitHealthy()
	b.MustSend(PlaceOrder{"7"})
	calls.Await(1)

	b.MustClose()
	rig.WantIs(t, b.Health(), bus.ErrClosed)
}

func TestHealthNamesAQueueThatCannotBeConsumed(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	_, err := v.Channel().QueueDeclare(placeQueue, true, false, false, false, nil)
	rig.Must(t, err)
	b := rig.Service(t, v.URL, "orders")
	rig.Record[PlaceOrder](b, nil)
	rig.WantText(t, b.Start(rig.Context(t)), placeQueue)
	if conflict, ok := errors.AsType[*bus.ConflictError](b.Health()); !ok || conflict.Name != placeQueue {
		t.Fatalf("Health is %v, want a conflict on %s", b.Health(), placeQueue)
	}
	v.DeleteQueue(placeQueue)
	b.MustStart()
	rig.Must(t, b.Health())
}

func TestAPublisherIsHealthyOnceItHasConnected(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	b := rig.Service(t, proxy.URL, "prices")
	rig.WantText(t, b.Health(), "not started")
	b.MustPublish(PriceChanged{})
	rig.Must(t, b.Health())
	proxy.Down()
	b.AwaitUnhealthy("the publish connection is down")
	proxy.Up()
	b.AwaitHealthy()
}
