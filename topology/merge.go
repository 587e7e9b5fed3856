package topology

import (
	"cmp"
	"maps"
	"slices"
)

// Merge joins manifests, and a broker's entities if there are any, into one estate, and checks its wiring.
// Where two manifests define one entity differently, the estate has the first service's definition and a finding.
func Merge(in Inventory) *Estate {
	e := merge(in)
	e.setFindings(check(e))
	return e
}

func merge(in Inventory) *Estate {
	g := merger{
		messages:  map[Route]*Message{},
		exchanges: map[string]*EstateExchange{},
		queues:    map[string]*EstateQueue{},
		bindings:  map[string]*EstateBinding{},
	}
	e := &Estate{Services: []Service{}, Findings: []Finding{}}
	for _, m := range sorted(in.Manifests, func(a, b Manifest) int { return cmp.Compare(a.Service, b.Service) }) {
		e.Services = append(e.Services, Service{Name: m.Service, Namespace: m.Namespace, NoDeclare: m.NoDeclare, Keyspaces: m.Keyspaces, Manifest: m})
		r := rolesOf(m)
		g.addMessages(m, r)
		g.addPlan(m.Service, m.Plan, r, false)
		g.addPlan(m.Service, m.implied(), r, true)
	}
	if in.Broker != nil {
		e.Live = in.Broker.Live
		g.addBroker(in.Broker.folded(func(queue string) bool { return g.queues[queue] != nil }))
	}
	e.Exchanges, e.Queues, e.Bindings = inKeyOrder(g.exchanges), inKeyOrder(g.queues), inKeyOrder(g.bindings)
	e.Messages = make([]Message, 0, len(g.messages))
	for _, route := range slices.SortedFunc(maps.Keys(g.messages), compareRoutes) {
		e.Messages = append(e.Messages, *g.messages[route])
	}
	e.followPatterns()
	e.followForeignBindings()
	return e
}

type merger struct {
	messages  map[Route]*Message
	exchanges map[string]*EstateExchange
	queues    map[string]*EstateQueue
	bindings  map[string]*EstateBinding
}

func (g merger) addMessages(m Manifest, r roles) {
	message := func(route Route, typeName string) *Message {
		if g.messages[route] == nil {
			g.messages[route] = &Message{Route: route, Type: typeName, Publishers: []Publisher{}, Subscribers: []Subscriber{}}
		}
		return g.messages[route]
	}
	for _, pub := range m.Publishes {
		msg := message(Route{pub.Exchange, pub.RoutingKey}, pub.Type)
		if len(msg.Publishers) == 0 {
			msg.Type, msg.Kind = pub.Type, pub.Kind
		}
		msg.Publishers = append(msg.Publishers, Publisher{m.Service, pub})
	}
	waitsIn := retryQueues(m, r)
	for _, sub := range m.Subscribes {
		msg := message(Route{sub.Exchange, sub.RoutingKey}, sub.Type)
		msg.Subscribers = append(msg.Subscribers, Subscriber{m.Service, sub, waitsIn(sub)})
	}
}

func (g merger) addPlan(service string, p Plan, r roles, implied bool) {
	for _, x := range p.Exchanges {
		have := entry(g.exchanges, x.Name)
		if have.claim(service, r.exchanges[x.Name], implied) {
			have.Exchange = x
		}
		have.Lazy = have.Lazy && x.Lazy
	}
	for _, q := range p.Queues {
		have := entry(g.queues, q.Name)
		if have.claim(service, r.queues[q.Name], implied) {
			have.Queue = q
		}
		have.Lazy = have.Lazy && q.Lazy
	}
	for _, b := range p.Bindings {
		have := entry(g.bindings, b.ID())
		if have.claim(service, r.exchanges[b.Source], implied) {
			have.Binding = b
		}
		have.Lazy = have.Lazy && b.Lazy
	}
}

// claim notes that a service has the entity, and reports whether its definition is the best so far.
func (u *Usage) claim(service string, role Role, implied bool) bool {
	best := len(u.Services) == 0 || u.Implied && !implied
	if best {
		u.Implied = implied
	}
	if u.Role == "" || role == RoleMessages {
		u.Role = role
	}
	if len(u.Services) == 0 || u.Services[len(u.Services)-1] != service {
		u.Services = append(u.Services, service)
	}
	return best
}

func (g merger) addBroker(b Broker) {
	for _, x := range g.exchanges {
		x.Absent = true
	}
	for _, q := range g.queues {
		q.Absent = true
	}
	for _, route := range g.bindings {
		route.Absent = true
	}
	for _, x := range b.Exchanges {
		// The broker's own exchanges matter only once something uses them.
		if builtIn(x.Name) && g.exchanges[x.Name] == nil && !slices.ContainsFunc(b.Bindings, func(r Binding) bool { return r.Source == x.Name || r.Destination == x.Name }) {
			continue
		}
		if have := entry(g.exchanges, x.Name); have.found() {
			have.Exchange = x
		}
	}
	for _, q := range b.Queues {
		have := entry(g.queues, q.Name)
		if have.found() {
			have.Queue = q
		}
		if load, counted := b.Loads[q.Name]; counted {
			have.Load = &load
		}
	}
	for _, route := range b.Bindings {
		if have := entry(g.bindings, route.ID()); have.found() {
			have.Binding = route
			if source := g.exchanges[route.Source]; source != nil {
				have.Role = source.Role
			}
		}
	}
}

// found notes that the broker has the entity, and reports whether no plan defines it.
func (u *Usage) found() bool {
	u.Absent, u.Foreign = false, len(u.Services) == 0
	return u.Foreign || u.Implied
}

var builtInTypes = map[string]string{
	"amq.direct": "direct", "amq.fanout": "fanout", "amq.headers": "headers", "amq.match": "headers",
	"amq.topic": "topic", "amq.rabbitmq.trace": "topic", "amq.rabbitmq.log": "topic",
}

func builtIn(exchange string) bool { return builtInTypes[exchange] != "" }

func entry[K comparable, T any](entries map[K]*T, key K) *T {
	found := entries[key]
	if found == nil {
		found = new(T)
		entries[key] = found
	}
	return found
}

func inKeyOrder[T any](entries map[string]*T) []T {
	list := make([]T, 0, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		list = append(list, *entries[key])
	}
	return list
}

func compareRoutes(a, b Route) int {
	return cmp.Or(cmp.Compare(a.Exchange, b.Exchange), cmp.Compare(a.RoutingKey, b.RoutingKey))
}

func (e *Estate) setFindings(findings []Finding) {
	e.Findings = findings
	for i := range e.Messages {
		e.Messages[i].Findings = nil
	}
	for _, f := range findings {
		for _, route := range f.Routes {
			if m := e.Message(route); m != nil {
				m.Findings = append(m.Findings, f)
			}
		}
	}
}
