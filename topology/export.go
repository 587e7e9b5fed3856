package topology

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// inVhost is on each entry of an export of a whole broker.
type inVhost struct {
	Vhost string `json:"vhost"`
}

func (v inVhost) vhost() string { return v.Vhost }

type (
	exportedVhost struct {
		Name     string `json:"name"`
		Metadata struct {
			DefaultQueueType string `json:"default_queue_type"`
		} `json:"metadata"`
	}
	exportedExchange struct {
		inVhost
		Exchange
	}
	exportedQueue struct {
		inVhost
		Queue
		Type string `json:"type"`
	}
	exportedBinding struct {
		inVhost
		Binding
	}
	exportedPolicy struct {
		inVhost
		Policy
	}
	exportedParameter struct {
		inVhost
		Component, Name string
		// Value is read only for an operator policy. That of a shovel holds a password.
		Value json.RawMessage
	}
)

// definitions reads a RabbitMQ definitions export. Its users and their password hashes are never looked at.
func (d document) definitions(vhost string) (*Broker, error) {
	var export struct {
		exportedVhost
		Vhosts     []exportedVhost
		Exchanges  []exportedExchange
		Queues     []exportedQueue
		Bindings   []exportedBinding
		Policies   []exportedPolicy
		Parameters []exportedParameter
	}
	if err := json.Unmarshal(d.text(), &export); err != nil {
		return nil, d.explain(err)
	}
	used := unique(project(export.Exchanges, exportedExchange.vhost), project(export.Queues, exportedQueue.vhost))
	known := unique(used, project(export.Vhosts, func(v exportedVhost) string { return v.Name }))
	switch {
	case vhost == "" && len(used) > 1:
		return nil, fmt.Errorf("this export has the virtual hosts %s: choose one with --vhost", inWords(used, "and"))
	case vhost == "" && len(used) == 1:
		vhost = used[0]
	case vhost != "" && len(known) > 0 && known[0] != "" && !slices.Contains(known, vhost):
		return nil, unknown("virtual host", vhost, known)
	}
	b := &Broker{Plan: Plan{
		Exchanges: project(within(vhost, export.Exchanges), func(x exportedExchange) Exchange { return x.Exchange }),
		Queues:    project(within(vhost, export.Queues), func(q exportedQueue) Queue { return q.OfType(q.Type) }),
		Bindings:  project(within(vhost, export.Bindings), func(b exportedBinding) Binding { return b.Binding }),
	}}
	b.Policies = project(within(vhost, export.Policies), func(p exportedPolicy) Policy { return p.Policy })
	for _, parameter := range within(vhost, export.Parameters) {
		if parameter.Component == "operator_policy" {
			p := Policy{Name: parameter.Name, Operator: true}
			if json.Unmarshal(parameter.Value, &p) != nil {
				return nil, fmt.Errorf(`the "value" of operator policy %q is not a policy: export the definitions again`, parameter.Name)
			}
			b.Policies = append(b.Policies, p)
		}
	}
	b.DefaultQueueType = export.Metadata.DefaultQueueType
	for _, v := range export.Vhosts {
		if v.Name == vhost {
			b.DefaultQueueType = v.Metadata.DefaultQueueType
		}
	}
	// An export leaves out the broker's own exchanges, but not their bindings.
	for name, kind := range builtInTypes {
		b.Exchanges = append(b.Exchanges, exchange(name, kind))
	}
	return b, b.settle()
}

func within[T interface{ vhost() string }](vhost string, entries []T) []T {
	return where(entries, func(entry T) bool { return entry.vhost() == "" || entry.vhost() == vhost })
}

// OfType returns q with the type that the broker reports for it among its arguments,
// where a virtual host's default left it out.
func (q Queue) OfType(reported string) Queue {
	if q.Arguments["x-queue-type"] == nil && (reported == "quorum" || reported == "stream") {
		q.Arguments = maps.Clone(q.Arguments.orEmpty())
		q.Arguments["x-queue-type"] = reported
	}
	return q
}

func (q Queue) queueType() string {
	kind, _ := q.Arguments["x-queue-type"].(string)
	return cmp.Or(kind, "classic")
}
