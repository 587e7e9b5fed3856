package faults

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

type PriceQuery struct{ Item string }

type Price struct{ Cents int }

type PriceChanged struct{ Item string }

// beforeBrokerGivesUp is well within the minute for which RabbitMQ holds the declaration of a classic queue whose node is down.
const beforeBrokerGivesUp = 20 * time.Second

// The steps follow one another, each on the cluster as the last one left it.
func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := boot(t, harness.StartCluster, harness.Options{})
	first := cluster.Nodes[0]
	v := first.NewVhost(t)
	url := cluster.URL(v.User)
	billing, shop, got, tr := startShop(t, url)

	pricing := rig.Service(t, url, "pricing")
	quote := func(context.Context, PriceQuery) (Price, error) { return Price{Cents: 5}, nil }
	rig.Must(t, bus.Respond(pricing.Bus, quote, bus.Replicated()))
	pricing.MustStart()
	cache := rig.Service(t, url, "cache")
	heard := rig.Record[PriceChanged](cache, nil, bus.Broadcast())
	cache.MustStart()
	audit := rig.New(t, url, bus.Config{Service: "audit", Retry: retry.Delays(10 * time.Millisecond)})
	audited := rig.Record(audit, func(context.Context, OrderBilled) error { return rig.ErrDeclined })
	audit.MustStart()
	kill := func(node *harness.Broker) {
		node.SaveQueueRegistry()
		node.Kill()
	}

	t.Log("killing the node in use")
	kill(first)
	tr.awaitFlow(got)
	billing.AwaitNotices(bus.Reconnected, 2)
	shop.AwaitNotices(bus.Reconnected, 1)

	t.Run("a retry queue is declared with a node down", func(t *testing.T) {
		rig.Must(t, shop.Publish(rig.Context(t), OrderBilled{}))
		harness.Eventually(t, func() error {
			if len(audit.Notices(bus.Parked)) == 0 || audited.Len() < 2 {
				return errors.New("the message was not retried and parked")
			}
			return nil
		})
	})
	t.Run("a broadcast subscriber moves to another node", func(t *testing.T) {
		harness.Eventually(t, cache.Health)
		// RabbitMQ 4.2 keeps the dead node's queue bound, and refuses the publish on its behalf.
		if err := cache.Publish(rig.Context(t), PriceChanged{}); err != nil {
			t.Log(err)
			rig.WantIs(t, err, bus.ErrUnconfirmed)
		}
		harness.EventuallyEqual(t, "broadcasts heard", 1, heard.Len)
	})
	t.Run("a replicated responder moves to another node", func(t *testing.T) {
		harness.EventuallyWithin(t, beforeBrokerGivesUp, func() error {
			if err := pricing.Health(); err != nil {
				return err
			}
			_, err := bus.Request[Price](rig.Within(t, 5*time.Second), pricing.Bus, PriceQuery{})
			return err
		})
	})
	t.Run("a replica starts and closes with a node down", func(t *testing.T) {
		replica := rig.Service(t, url, "billing")
		rig.Must(t, bus.Subscribe(replica.Bus, got.Wrap(nil)))
		replica.MustStart()
		rig.Must(t, replica.Health())
		ctx := rig.Within(t, beforeBrokerGivesUp)
		if rig.Must(t, replica.Close(ctx)); ctx.Err() != nil {
			t.Error("Close had nothing to drain, and took all its time")
		}
	})
	first.Start()

	// A replica on a node that stays up must also ride out the election.
	leader := cluster.Leader(v, billingQueue)
	others := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *harness.Broker) bool { return node == leader })
	billing.MustClose()
	bystander := rig.Service(t, v.Via(others[0]).URL, "billing")
	rig.Must(t, bus.Subscribe(bystander.Bus, got.Wrap(nil)))
	bystander.MustStart()
	tr.awaitFlow(got)
	t.Log("killing the leader,", leader.Node.Name)
	kill(leader)
	tr.awaitFlow(got)
	tr.finish(got)
	bystander.MustPublish(OrderPlaced{Number: -1})
	awaitOrders(t, got, []int{-1})

	t.Log("killing the majority")
	kill(others[1])
	err := rig.OnceSent(t, time.Second, func(ctx context.Context) error { return bystander.Publish(ctx, OrderPlaced{Number: -2}) })
	rig.WantIs(t, err, bus.ErrUnconfirmed)
	for _, b := range []*rig.Bus{bystander, shop, pricing, cache, audit} {
		if err := rig.ByDeadline(t, 200*time.Millisecond, b.Close); err != nil {
			rig.WantIs(t, err, context.DeadlineExceeded)
		}
	}
}
