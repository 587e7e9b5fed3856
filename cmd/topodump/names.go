package main

import (
	"bufio"
	"cmp"
	"fmt"
	"go/token"
	"strings"
	"time"

	"github.com/warren/warren/internal/terminal"
	"github.com/warren/warren/naming"
	"github.com/warren/warren/retry"
)

type namesCommand struct {
	Types            []string        `arg:"" name:"type" sep:"none" help:"Names of Go types, such as OrderCreated."`
	Namespace        string          `placeholder:"N" env:"WARREN_NAMESPACE" help:"The application's namespace. By default the service, else app."`
	Service          string          `placeholder:"S" env:"WARREN_SERVICE" help:"The service. By default app."`
	MessageNamespace string          `placeholder:"N" help:"What the types' MessageNamespace returns. By default the application's namespace."`
	MessageVersion   int             `placeholder:"V" help:"What the types' MessageVersion returns."`
	Group            string          `placeholder:"G" help:"The subscription's group."`
	Retry            []time.Duration `default:"2s,10s,1m" help:"The retry delays."`
	Style            string          `enum:"default,dshop,convey" default:"default" help:"One of default, dshop, convey."`
	Format           string          `short:"f" enum:"text,json" default:"text" help:"One of text, json."`
}

func (namesCommand) Help() string {
	return `Examples:

  topodump names --namespace orders --service dshop.services.orders OrderCreated
  topodump names --service billing --message-namespace orders OrderCreated OrderCanceled
  topodump names --style dshop --namespace orders --service DShop.Services.Orders --format json CreateOrder`
}

var styles = map[string]naming.Style{"default": {}, "dshop": naming.DShop, "convey": naming.Convey}

type derivedNames struct {
	Type          string   `json:"type"`
	Service       string   `json:"service"`
	Namespace     string   `json:"namespace"`
	Exchange      string   `json:"exchange"`
	RoutingKey    string   `json:"routing_key"`
	Queue         string   `json:"queue"`
	ErrorQueue    string   `json:"error_queue"`
	ErrorExchange string   `json:"error_exchange"`
	RetryExchange string   `json:"retry_exchange"`
	RetryQueues   []string `json:"retry_queues"`
}

func (n *namesCommand) Run(c *console) error {
	// Left empty, the service would be named after topodump itself.
	conventions, err := naming.New(naming.Config{Namespace: n.Namespace, Service: cmp.Or(n.Service, "app"), Style: styles[n.Style]})
	if err != nil {
		return err
	}
	all := make([]derivedNames, len(n.Types))
	for i, name := range n.Types {
		if all[i], err = n.derive(conventions, name); err != nil {
			return err
		}
	}
	if n.Format == "json" {
		return printJSON(c.out, all)
	}
	out := bufio.NewWriter(c.out)
	for i, names := range all {
		if i > 0 {
			_ = out.WriteByte('\n')
		}
		names.write(out, c.paint)
	}
	return out.Flush()
}

func (n *namesCommand) derive(conventions *naming.Conventions, typeName string) (derivedNames, error) {
	base, _, _ := strings.Cut(strings.TrimPrefix(typeName, "*"), "[")
	if !token.IsIdentifier(base[strings.LastIndex(base, ".")+1:]) {
		return derivedNames{}, fmt.Errorf("%q is not the name of a Go type, such as OrderCreated", typeName)
	}
	names, err := conventions.Names(naming.Message{Type: strings.TrimPrefix(typeName, "*"), Namespace: n.MessageNamespace, Version: n.MessageVersion}, n.Group)
	d := derivedNames{
		Type: typeName, Service: conventions.Service(), Namespace: conventions.Namespace(),
		Exchange: names.Exchange, RoutingKey: names.RoutingKey, Queue: names.Queue, ErrorQueue: names.ErrorQueue,
		ErrorExchange: conventions.ErrorExchange(), RetryExchange: conventions.RetryExchange(), RetryQueues: []string{},
	}
	policy := retry.Delays(n.Retry...)
	if err := policy.Err(); err != nil {
		return d, err
	}
	for _, delay := range policy.Delays() {
		queue := conventions.RetryQueue(names.Exchange, delay)
		d.RetryQueues, err = append(d.RetryQueues, queue), cmp.Or(err, naming.Check(queue))
	}
	return d, err
}

func (d derivedNames) write(out *bufio.Writer, p terminal.Paint) {
	row := func(label, name string) {
		_, _ = fmt.Fprintf(out, "  %s %s\n", p.Dim(fmt.Sprintf("%-15s", label)), terminal.Escape(name))
	}
	_, _ = fmt.Fprintln(out, p.Bold(d.Type))
	row("exchange", d.Exchange)
	row("routing key", d.RoutingKey)
	row("queue", d.Queue)
	row("error queue", d.ErrorQueue)
	row("error exchange", d.ErrorExchange)
	row("retry exchange", d.RetryExchange)
	for _, queue := range d.RetryQueues {
		row("retry queue", queue)
	}
}
