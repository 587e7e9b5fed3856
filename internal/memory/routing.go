package memory

import (
	"reflect"
	"slices"
	"strings"

	"github.com/warren/warren/internal/topic"
	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/topology"
)

const toExchange = "exchange"

type exchange struct {
	topology.Exchange
	bindings []topology.Binding
}

func (x *exchange) unbind(queue string) {
	x.bindings = slices.DeleteFunc(x.bindings, func(b topology.Binding) bool {
		return b.DestinationType != toExchange && b.Destination == queue
	})
}

var matchers = map[string]func(topology.Binding, *message) bool{
	"fanout":  func(topology.Binding, *message) bool { return true },
	"direct":  func(b topology.Binding, m *message) bool { return b.RoutingKey == m.RoutingKey },
	"topic":   func(b topology.Binding, m *message) bool { return topic.Matches(b.RoutingKey, m.RoutingKey) },
	"headers": func(b topology.Binding, m *message) bool { return headersMatch(b.Arguments, m.Headers) },
}

// route puts a message on every queue that is bound for it, and returns what its confirm says.
func (b *Broker) route(m *message) error {
	var queues []*queue
	switch x := b.exchanges[m.exchange]; {
	case x != nil:
		queues = b.follow(x, m, map[*exchange]bool{}, nil)
	case m.exchange != "":
		return notFound("exchange", m.exchange)
	case b.callers[m.RoutingKey] != nil:
		b.callers[m.RoutingKey].replies.put(m.delivery())
		return nil
	case b.queues[m.RoutingKey] != nil:
		queues = append(queues, b.queues[m.RoutingKey])
	}
	if len(queues) == 0 && !m.Optional {
		return transport.ErrReturned
	}
	var err error
	for _, q := range queues {
		if !q.offer(m) {
			err = errNacked
		}
	}
	return err
}

// follow adds the queues that a message reaches from x, each once.
func (b *Broker) follow(x *exchange, m *message, seen map[*exchange]bool, queues []*queue) []*queue {
	if x == nil || seen[x] {
		return queues
	}
	seen[x] = true
	matched, matches := false, matchers[x.Type]
	for _, binding := range x.bindings {
		if !matches(binding, m) {
			continue
		}
		matched = true
		if binding.DestinationType == toExchange {
			queues = b.follow(b.exchanges[binding.Destination], m, seen, queues)
		} else if q := b.queues[binding.Destination]; !slices.Contains(queues, q) {
			queues = append(queues, q)
		}
	}
	if matched {
		return queues
	}
	return b.follow(b.exchanges[wire.Text(x.Arguments, "alternate-exchange")], m, seen, queues)
}

func headersMatch(arguments topology.Arguments, headers map[string]any) bool {
	mode, withX := strings.CutSuffix(wire.Text(arguments, "x-match"), "-with-x")
	wanted, found := 0, 0
	for name, want := range arguments {
		if name == "x-match" || strings.HasPrefix(name, "x-") && !withX {
			continue
		}
		wanted++
		number, isNumber := wire.Int(arguments, name)
		if have, ok := wire.Int(headers, name); ok && isNumber && have == number || reflect.DeepEqual(headers[name], want) {
			found++
		}
	}
	if mode == "any" {
		return found > 0
	}
	return found == wanted
}
