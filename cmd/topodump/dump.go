package main

import (
	"github.com/warren/warren/topology"
)

type dumpCommand struct {
	Paths    []string `arg:"" optional:"" name:"path" help:"Manifests, folders, a definitions export, or -. Without any, the running broker."`
	Format   string   `short:"f" enum:"${formats}" default:"text" help:"One of ${formats}."`
	Service  []string `placeholder:"S" help:"Only what these services publish or subscribe to."`
	Exchange []string `placeholder:"E" help:"Only these exchanges."`
	Message  []string `placeholder:"M" help:"Only these messages, by type name or routing key."`
	sourceFlags
}

func (dumpCommand) Help() string {
	return `Examples:

  topodump services/
  topodump services/ --exchange orders
  topodump --url amqp://user:pass@host/ --format html > estate.html
  topodump services/ --service billing --format permissions`
}

func (d *dumpCommand) Run(c *console) error {
	in, _, err := d.readOrAsk(c, d.Paths)
	if err != nil {
		return err
	}
	estate, err := topology.Merge(in).Filter(topology.Filter{Services: d.Service, Exchanges: d.Exchange, Messages: d.Message})
	if err != nil {
		return err
	}
	return formats[d.Format](c.out, estate, renderOptions{c.textOptions(), d.vhost})
}
