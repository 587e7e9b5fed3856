package topology_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/topology"
)

type (
	pub = topology.Publication
	sub = topology.Subscription
)

// service completes a manifest from publications, subscriptions and keyspaces.
func service(t testing.TB, name string, entries ...any) topology.Manifest {
	t.Helper()
	namespace, _, _ := strings.Cut(name, ".")
	m := topology.Manifest{Service: name, Namespace: namespace}
	for _, entry := range entries {
		switch entry := entry.(type) {
		case pub:
			m.Publishes = append(m.Publishes, entry)
		case sub:
			m.Subscribes = append(m.Subscribes, entry)
		case topology.Keyspace:
			m.Keyspaces = append(m.Keyspaces, entry)
		default:
			t.Fatalf("unknown entry %T", entry)
		}
	}
	return estates.Complete(t, m)
}

// named splits "orders.Created" into an exchange, a type and a routing key.
func named(message string) (exchange, typeName, key string) {
	exchange, typeName, _ = strings.Cut(message, ".")
	typeName, _, _ = strings.Cut(typeName, ".")
	return exchange, typeName, strings.ToLower(message)
}

func schemaOf(fields []string) json.RawMessage {
	switch {
	case len(fields) == 0:
		return nil
	case strings.HasPrefix(fields[0], "{"):
		return json.RawMessage(fields[0])
	}
	return estates.Schema(strings.Join(fields, " "))
}

func sends(kind topology.Kind, message string, fields ...string) pub {
	exchange, typeName, key := named(message)
	return pub{Type: typeName, Kind: kind, Exchange: exchange, RoutingKey: key, Schema: schemaOf(fields)}
}

func event(message string, fields ...string) pub { return sends(topology.Event, message, fields...) }
func command(message string) pub                 { return sends(topology.Command, message) }

func hears(message string, fields ...string) sub {
	exchange, typeName, key := named(message)
	return sub{Type: typeName, Exchange: exchange, RoutingKey: key, Schema: schemaOf(fields)}
}

func inMode(mode topology.Mode, message string) sub {
	return with(hears(message), func(s *sub) { s.Mode = mode })
}

func requests(message, reply string, fields ...string) pub {
	return with(sends(topology.Request, message), func(p *pub) { p.Reply = &topology.Reply{Type: reply, Schema: schemaOf(fields)} })
}

func responds(message, reply string, fields ...string) sub {
	return with(inMode(topology.Responder, message), func(s *sub) { s.Reply = &topology.Reply{Type: reply, Schema: schemaOf(fields)} })
}

func formerly(message, upgradedTo string) sub {
	return with(hears(message), func(s *sub) { s.UpgradedTo = upgradedTo })
}

func with[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

func estate(manifests ...topology.Manifest) *topology.Estate {
	return topology.Merge(topology.Inventory{Manifests: manifests})
}

// running is a broker on which these services have started, and stored their manifests.
func running(manifests ...topology.Manifest) topology.Inventory {
	var plans []topology.Plan
	for _, m := range manifests {
		plans = append(plans, estates.Eager(m.Plan).ForReplica("0123456789ab"))
	}
	b := &topology.Broker{Plan: topology.Join(plans...), Live: true, Loads: map[string]topology.Load{}, Policies: []topology.Policy{}}
	for i := range b.Queues {
		b.Queues[i].Arguments = maps.Clone(b.Queues[i].Arguments)
	}
	return topology.Inventory{Manifests: manifests, Broker: b}
}

func queueIn(t *testing.T, p topology.Plan, name string) *topology.Queue {
	t.Helper()
	i := slices.IndexFunc(p.Queues, func(q topology.Queue) bool { return q.Name == name })
	if i < 0 {
		t.Fatalf("no queue %q", name)
	}
	return &p.Queues[i]
}

func bound(source, queue, key string) topology.Binding {
	return topology.Binding{Source: source, Destination: queue, DestinationType: "queue", RoutingKey: key}
}

func each[T any](list []T, describe func(T) string) []string {
	var lines []string
	for _, entry := range list {
		lines = append(lines, describe(entry))
	}
	return lines
}

func findings(e *topology.Estate) []string {
	return each(e.Findings, func(f topology.Finding) string { return string(f.Severity) + " " + f.ID })
}

func changes(list []topology.Change) []string {
	return each(list, func(c topology.Change) string {
		if c.Breaking {
			return c.Code + "! " + c.Entity + " " + c.Name
		}
		return c.Code + " " + c.Entity + " " + c.Name
	})
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func expectText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q lacks %q", got, part)
		}
	}
}
