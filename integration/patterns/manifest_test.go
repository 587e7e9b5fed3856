package patterns_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/topology"
)

func TestEachPatternIsInTheManifestOnTheBroker(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "all")
	rig.Must(t, errors.Join(
		bus.Requests[GetPrice, Price](b.Bus),
		bus.Respond(b.Bus, double),
		bus.Publishes[OrderRefused](b.Bus),
		bus.Subscribe(b.Bus, ignore[PriceChanged], bus.Broadcast()),
		bus.Subscribe(b.Bus, ignore[Entry], byAccount()),
		bus.Subscribe(b.Bus, ignore[SaleV2], bus.Formerly(upgradeSale)),
	))
	b.MustStart()
	v.AwaitDepth("all/topology", 1)
	var manifest topology.Manifest
	rig.Must(t, json.Unmarshal(v.Drain("all/topology")[0].Body, &manifest))

	replyOf := func(reply *topology.Reply) string {
		if reply == nil || len(reply.Schema) == 0 {
			return ""
		}
		return reply.Type
	}
	var lines []string
	for _, p := range manifest.Publishes {
		lines = append(lines, fmt.Sprintf("%s kind=%s reply=%s", p.RoutingKey, p.Kind, replyOf(p.Reply)))
	}
	for _, s := range manifest.Subscribes {
		lines = append(lines, fmt.Sprintf("%s mode=%s reply=%s upgraded_to=%s", s.Queue, s.Mode, replyOf(s.Reply), s.UpgradedTo))
	}
	rig.Equal(t, "the manifest", lines, []string{
		"orders.order_refused kind=event reply=",
		"prices.get_price kind=request reply=Price",
		"all/ledger.entry mode=ordered reply= upgraded_to=",
		"all/prices.get_price mode=responder reply=Price upgraded_to=",
		"all/prices.price_changed mode=broadcast reply= upgraded_to=",
		"all/till.sale mode= reply= upgraded_to=till.sale.v2",
		"all/till.sale.v2 mode= reply= upgraded_to=",
	})
}
