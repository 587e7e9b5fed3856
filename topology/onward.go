package topology

// onwardRoutes takes messages through exchange-to-exchange bindings.
type onwardRoutes struct {
	estate   *Estate
	exact    map[Route][]Binding
	patterns map[string][]Binding // by source
	passed   map[passage]bool
}

type passage struct {
	message  *Message
	exchange string
}

func newOnwardRoutes(e *Estate) onwardRoutes {
	o := onwardRoutes{e, map[Route][]Binding{}, map[string][]Binding{}, map[passage]bool{}}
	targets := map[string]bool{}
	for _, b := range e.Bindings {
		if b.DestinationType != toQueue {
			targets[b.Destination] = true
		}
	}
	for source := range targets {
		for _, b := range e.BindingsFrom(source) {
			if route := (Route{source, b.RoutingKey}); e.takesKeyAlone(route) {
				o.exact[route] = append(o.exact[route], b.Binding)
			} else {
				o.patterns[source] = append(o.patterns[source], b.Binding)
			}
		}
	}
	return o
}

// follow notes the queues that m reaches through a binding that takes it. As on the broker, it passes no exchange twice.
func (o onwardRoutes) follow(m *Message, through Binding) {
	to := through.Destination
	if through.DestinationType == toQueue {
		m.OtherQueues = append(m.OtherQueues, to)
		return
	}
	if to == m.Exchange || o.passed[passage{m, to}] {
		return
	}
	o.passed[passage{m, to}] = true
	for _, b := range o.exact[Route{to, m.RoutingKey}] {
		o.follow(m, b)
	}
	for _, b := range o.patterns[to] {
		if o.estate.patternTakes(Route{to, b.RoutingKey}, m.RoutingKey) {
			o.follow(m, b)
		}
	}
}
