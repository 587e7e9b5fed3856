package topology

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Compare lists what changes from older manifests to newer ones. It names
// a rename as such, and marks as breaking what a rolling deploy would not survive.
func Compare(older, newer []Manifest) []Change {
	byService := func(m Manifest) string { return m.Service }
	pairs, gone, come := match(older, newer, byService)
	var changes []Change
	renamed, gone, come := matchUnique(gone, come, func(m Manifest) string { return strings.Join(m.typesInWords(), " ") })
	if len(gone) == 1 && len(come) == 1 {
		if shared, _, _ := match(gone[0].typesInWords(), come[0].typesInWords(), func(name string) string { return name }); len(shared) > 0 {
			renamed, gone, come = append(renamed, pair[Manifest]{gone[0], come[0]}), nil, nil
		}
	}
	for _, m := range gone {
		changes = append(changes, Change{Code: CodeRemoved, Entity: "service", Name: m.Service, Services: []string{m.Service}})
	}
	for _, m := range come {
		changes = append(changes, Change{Code: CodeAdded, Entity: "service", Name: m.Service, Services: []string{m.Service}})
	}
	heard := map[Route]bool{}
	for _, m := range newer {
		for _, sub := range m.Subscribes {
			heard[Route{sub.Exchange, sub.RoutingKey}] = heard[Route{sub.Exchange, sub.RoutingKey}] || sub.UpgradedTo == ""
		}
	}
	for _, p := range slices.Concat(pairs, renamed) {
		v := versions{pair: p, heard: heard}
		v.name()
		v.publications()
		v.subscriptions()
		v.settings()
		v.entities()
		changes = append(changes, v.changes...)
	}
	return sortChanges(changes)
}

func (m Manifest) typesInWords() []string {
	return unique(
		project(m.Publishes, func(p Publication) string { return ">" + p.Type }),
		project(m.Subscribes, func(s Subscription) string { return "<" + s.Type }))
}

type pair[T any] struct{ was, is T }

// match pairs entries that have one key, and returns the rest.
func match[T any](older, newer []T, key func(T) string) (pairs []pair[T], gone, come []T) {
	waiting := make(map[string][]int, len(older))
	for i, was := range older {
		waiting[key(was)] = append(waiting[key(was)], i)
	}
	taken := make([]bool, len(older))
	for _, is := range newer {
		k := key(is)
		if len(waiting[k]) == 0 {
			come = append(come, is)
			continue
		}
		i := waiting[k][0]
		pairs, taken[i], waiting[k] = append(pairs, pair[T]{older[i], is}), true, waiting[k][1:]
	}
	for i, was := range older {
		if !taken[i] {
			gone = append(gone, was)
		}
	}
	return pairs, gone, come
}

// matchUnique is match for a guess: it pairs only by a key that is not empty, and that one entry has on each side.
func matchUnique[T any](older, newer []T, key func(T) string) (pairs []pair[T], gone, come []T) {
	counts := map[string]*[2]int{}
	for side, list := range [][]T{older, newer} {
		for _, each := range list {
			entry(counts, key(each))[side]++
		}
	}
	sure := func(each T) bool { k := key(each); return k != "" && *counts[k] == [2]int{1, 1} }
	unsure := func(each T) bool { return !sure(each) }
	pairs, _, _ = match(where(older, sure), where(newer, sure), key)
	return pairs, where(older, unsure), where(newer, unsure)
}

// versions compares two manifests of one service.
type versions struct {
	pair[Manifest]
	// heard holds the routes that some service still expects messages on.
	heard   map[Route]bool
	changes []Change
}

func (v *versions) add(c Change) {
	c.Services = []string{v.is.Service}
	v.changes = append(v.changes, c)
}

func (v *versions) renamed() bool { return v.was.Service != v.is.Service }

// name reports a renamed service, which stands for the renaming of its queues and its namespace.
func (v *versions) name() {
	if !v.renamed() {
		return
	}
	c := Change{Code: CodeRenamed, Entity: "service", Name: v.was.Service + " → " + v.is.Service}
	if _, left, _ := match(v.was.Subscribes, v.is.Subscribes, func(s Subscription) string { return s.Queue }); len(left) > 0 {
		c.Breaking, c.Detail = true, "the service's name is in the name of each of its queues"
		c.Cure = fmt.Sprintf("Keep the name with Config.Service = %q, or drain the old queues and delete them.", v.was.Service)
	}
	v.add(c)
}

func (v *versions) settings() {
	if !v.renamed() && v.was.Namespace != v.is.Namespace && v.was.Namespace != "" && v.is.Namespace != "" {
		v.add(Change{
			Code: CodeRenamed, Entity: "service", Name: v.is.Service, Breaking: true,
			Detail: fmt.Sprintf("the namespace was %s, and is %s", v.was.Namespace, v.is.Namespace),
			Cure:   "The namespace is in its exchanges, retry queues and Redis keys: keep it, or move to a new service name too.",
		})
	}
	if v.was.NoDeclare != v.is.NoDeclare {
		v.add(Change{Code: CodeChanged, Entity: "service", Name: v.is.Service, Detail: fmt.Sprintf("no_declare was %t, and is %t", v.was.NoDeclare, v.is.NoDeclare)})
	}
	kept, gone, come := match(v.was.Keyspaces, v.is.Keyspaces, func(k Keyspace) string { return k.Prefix })
	for _, k := range kept {
		v.schema("keyspace", k.is.Prefix, k.was.Schema, k.is.Schema, isStored)
	}
	for _, k := range gone {
		v.add(Change{Code: CodeRemoved, Entity: "keyspace", Name: k.Prefix, Detail: k.Type})
	}
	for _, k := range come {
		v.add(Change{Code: CodeAdded, Entity: "keyspace", Name: k.Prefix, Detail: k.Type})
	}
}

// entities reports conflicts. What is added or removed follows from the
// changes to messages, so it is listed only where there are none of those.
func (v *versions) entities() {
	explained := len(v.changes) > 0
	exchanges, goneExchanges, newExchanges := match(v.was.Exchanges, v.is.Exchanges, func(x Exchange) string { return x.Name })
	queues, goneQueues, newQueues := match(v.was.Queues, v.is.Queues, func(q Queue) string { return q.Name })
	for _, x := range exchanges {
		if found := x.is.differencesFrom(x.was); len(found) > 0 {
			v.add(conflict("exchange", x.is.Name, nil, found, "was"))
		}
	}
	for _, q := range queues {
		if found := q.is.differencesFrom(q.was); len(found) > 0 {
			v.add(conflict("queue", q.is.Name, nil, found, "was"))
		}
	}
	if explained {
		return
	}
	_, goneBindings, newBindings := match(v.was.Bindings, v.is.Bindings, Binding.ID)
	plans := map[string]Plan{CodeRemoved: {goneExchanges, goneQueues, goneBindings}, CodeAdded: {newExchanges, newQueues, newBindings}}
	for _, code := range slices.Sorted(maps.Keys(plans)) {
		for _, c := range plans[code].changes(code) {
			v.add(c)
		}
	}
}

// changes lists each entity of p as a change with that code.
func (p Plan) changes(code string) []Change {
	return slices.Concat(
		project(p.Exchanges, func(x Exchange) Change { return Change{Code: code, Entity: "exchange", Name: x.Name} }),
		project(p.Queues, func(q Queue) Change { return Change{Code: code, Entity: "queue", Name: q.Name} }),
		project(p.Bindings, func(b Binding) Change { return Change{Code: code, Entity: "binding", Name: b.Label()} }))
}
