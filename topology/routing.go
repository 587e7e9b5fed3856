package topology

import (
	"slices"
	"sort"
	"strings"

	"github.com/warren/warren/internal/topic"
)

// Message returns the message on that route, or nil.
func (e *Estate) Message(route Route) *Message {
	i, found := sort.Find(len(e.Messages), func(i int) int { return compareRoutes(route, e.Messages[i].Route) })
	if !found {
		return nil
	}
	return &e.Messages[i]
}

// MessagesOn returns the part of e.Messages that goes through one exchange.
func (e *Estate) MessagesOn(exchange string) []Message {
	return span(e.Messages, exchange, func(m *Message) string { return m.Exchange })
}

// BindingsFrom returns the part of e.Bindings that leads out of one exchange.
func (e *Estate) BindingsFrom(exchange string) []EstateBinding {
	return span(e.Bindings, exchange, func(b *EstateBinding) string { return b.Source })
}

func span[T any](list []T, name string, nameOf func(*T) string) []T {
	from := sort.Search(len(list), func(i int) bool { return nameOf(&list[i]) >= name })
	to := sort.Search(len(list), func(i int) bool { return nameOf(&list[i]) > name })
	return list[from:to]
}

// followPatterns moves each subscription to a pattern, such as "orders.#", to the published messages that it matches.
func (e *Estate) followPatterns() {
	matched := map[Route]bool{}
	for _, pattern := range e.Messages {
		if len(pattern.Publishers) > 0 || e.takesKeyAlone(pattern.Route) {
			continue
		}
		for _, m := range e.reachedBy(pattern.Route) {
			if len(m.Publishers) > 0 {
				m.Subscribers, matched[pattern.Route] = append(m.Subscribers, pattern.Subscribers...), true
			}
		}
	}
	e.Messages = slices.DeleteFunc(e.Messages, func(m Message) bool { return matched[m.Route] })
}

func (e *Estate) followForeignBindings() {
	onward := newOnwardRoutes(e)
	for _, b := range e.Bindings {
		if b.Foreign {
			for _, m := range e.reachedBy(Route{b.Source, b.RoutingKey}) {
				onward.follow(m, b.Binding)
			}
		}
	}
	for i := range e.Messages {
		m := &e.Messages[i]
		m.OtherQueues = slices.Compact(slices.Sorted(slices.Values(m.OtherQueues)))
	}
}

func (e *Estate) patternTakes(bound Route, key string) bool {
	return e.exchangeType(bound.Exchange) == "fanout" || topic.Matches(bound.RoutingKey, key)
}

func (e *Estate) exchangeType(name string) string {
	if x := e.Exchange(name); x != nil && x.Type != "" {
		return x.Type
	}
	return "topic"
}

func (e *Estate) takesKeyAlone(bound Route) bool {
	kind := e.exchangeType(bound.Exchange)
	return kind != "fanout" && (kind != "topic" || !strings.ContainsAny(bound.RoutingKey, "*#"))
}

// reachedBy lists the messages that a binding takes.
func (e *Estate) reachedBy(bound Route) (reached []*Message) {
	if e.takesKeyAlone(bound) {
		if m := e.Message(bound); m != nil {
			reached = append(reached, m)
		}
		return reached
	}
	messages := e.MessagesOn(bound.Exchange)
	for i := range messages {
		if e.patternTakes(bound, messages[i].RoutingKey) {
			reached = append(reached, &messages[i])
		}
	}
	return reached
}
