package faults

import (
	"fmt"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

type OrderPlaced struct {
	Number  int
	Padding string `json:",omitempty"`
}

func (OrderPlaced) MessageNamespace() string { return "orders" }

// OrderBilled shares its exchange, and so its publish window, with OrderPlaced.
type OrderBilled struct{ Number int }

func (OrderBilled) MessageNamespace() string { return "orders" }

const (
	billingQueue      = "billing/orders.order_placed"
	billingErrorQueue = billingQueue + ".error"
)

func orders(numbers []int) []OrderPlaced {
	events := make([]OrderPlaced, len(numbers))
	for i, n := range numbers {
		events[i].Number = n
	}
	return events
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// preload leaves orders 0 to n-1 in billing's queue, with nobody consuming.
func preload(t *testing.T, v *harness.Vhost, n int) {
	t.Helper()
	rig.Provision[OrderPlaced](t, v, "billing")
	shop := rig.Service(t, v.URL, "shop")
	rig.Must(t, bus.PublishAll(rig.Context(t), shop.Bus, orders(upTo(n))))
	shop.MustClose()
}

func callsByNumber(got *rig.Recorder[OrderPlaced]) map[int]int {
	calls := map[int]int{}
	for _, m := range got.Messages() {
		calls[m.Number]++
	}
	return calls
}

// awaitOrders waits until a handler has been called with each of the numbers.
func awaitOrders(t *testing.T, got *rig.Recorder[OrderPlaced], numbers []int) {
	t.Helper()
	harness.Eventually(t, func() error {
		calls := callsByNumber(got)
		var missing []int
		for _, n := range numbers {
			if calls[n] == 0 {
				missing = append(missing, n)
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("%d of %d orders were not handled, among them %d", len(missing), len(numbers), missing[0])
		}
		return nil
	})
}
