package patterns_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

type PlaceOrder struct{ ID string }

func (PlaceOrder) MessageNamespace() string { return "orders" }

type OrderRefused struct{ ID string }

func (OrderRefused) MessageNamespace() string { return "orders" }

const placeQueue = "orders/orders.place_order"

func refuse(_ context.Context, m PlaceOrder) error { return bus.Reject(OrderRefused(m)) }

func startShop(t *testing.T, url string) (*rig.Bus, *rig.Recorder[OrderRefused]) {
	shop := rig.Service(t, url, "shop")
	refusals := rig.Record[OrderRefused](shop, nil)
	shop.MustStart()
	return shop, refusals
}

func TestRejectPublishesUnderTheSameCorrelationAndAcks(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	orders := rig.Service(t, v.URL, "orders")
	attempts := rig.Record(orders, func(ctx context.Context, m PlaceOrder) error { return fmt.Errorf("wrapped: %w", refuse(ctx, m)) })
	orders.MustStart()
	shop, refusals := startShop(t, v.URL)
	rig.Must(t, shop.Send(bus.WithTenant(rig.Context(t), "acme"), PlaceOrder{"7"}, bus.MessageID("m"), bus.CorrelationID("c")))

	got := refusals.Await(1)[0]
	rig.Equal(t, "the refusal", []string{got.Message.ID, got.CorrelationID, got.CausationID, got.Tenant}, []string{"7", "c", "m", "acme"})
	orders.MustClose()
	rig.Equal(t, "attempts, retries, left and parked",
		[]int{attempts.Len(), len(orders.Notices(bus.Retried)), v.Depth(placeQueue), v.Depth(placeQueue + ".error")}, []int{1, 0, 0, 0})
}

func TestARejectionThatCannotBePublishedIsAFailedAttempt(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	orders := rig.New(t, v.URL, bus.Config{Service: "orders", Retry: retry.Delays(time.Millisecond)})
	attempts := rig.Record(orders, func(context.Context, PlaceOrder) error { return bus.Reject(nil) })
	orders.MustStart()
	orders.MustSend(PlaceOrder{"7"})
	rig.WantText(t, orders.AwaitNotices(bus.Parked, 1)[0].Err, "the message is nil")
	rig.Equal(t, "attempts and parked", []int{attempts.Len(), v.Depth(placeQueue + ".error")}, []int{2, 1})
}

func TestARejectionSurvivesAReconnect(t *testing.T) {
	t.Parallel()
	v, gate := harness.NewVhost(t), rig.NewGate(t)
	proxy := v.Proxy()
	orders := rig.Service(t, proxy.URL, "orders")
	attempts := rig.Record(orders, func(ctx context.Context, m PlaceOrder) error { return errors.Join(gate.Wait(ctx), refuse(ctx, m)) })
	orders.MustStart()
	shop, refusals := startShop(t, v.URL)
	shop.MustSend(PlaceOrder{"7"}, bus.CorrelationID("c"))
	attempts.Await(1)
	proxy.Cut()
	again := attempts.Await(2)[1]
	rig.Equal(t, "the second delivery's attempt", again.Attempt, 1)
	gate.Open()

	rig.Equal(t, "the correlation id", refusals.Await(1)[0].CorrelationID, "c")
	orders.MustClose()
	rig.Equal(t, "left and parked", []int{v.Depth(placeQueue), v.Depth(placeQueue + ".error")}, []int{0, 0})
}

func TestAResponderThatRejectsPublishesAndFailsTheCall(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	startResponder(t, v.URL, func(context.Context, GetPrice) (Price, error) { return Price{}, bus.Reject(OrderRefused{"7"}) })
	shop, refusals := startShop(t, v.URL)
	_, err := bus.Request[Price](rig.Context(t), shop.Bus, GetPrice{}, bus.CorrelationID("c"))
	rig.WantText(t, err, "prices answered: rejected with", "OrderRefused")
	rig.Equal(t, "the correlation id", refusals.Await(1)[0].CorrelationID, "c")
}
