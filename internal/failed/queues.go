package failed

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/warren/warren/internal/terminal"
	"github.com/warren/warren/topology"
)

// Queue is a queue in which messages wait for an operator.
type Queue struct {
	Name string        `json:"name"`
	Role topology.Role `json:"role"`
	// WorkQueue is the queue whose failures an error queue takes.
	WorkQueue string `json:"work_queue,omitempty"`
}

// layout is what a virtual host holds. It goes by the entities' definitions rather than by
// manifests, which no longer mention the error queue of a subscription that was removed.
type layout struct {
	*topology.Broker
	queues    map[string]topology.Queue
	exchanges map[string]topology.Exchange
	parking   map[string]Queue
	// requeues has, for each work queue, the exchanges that lead to it by its name.
	requeues map[string][]string
	// origins has the route to which a work queue subscribes.
	origins map[string]topology.Route
}

func layoutOf(held *topology.Broker) *layout {
	l := &layout{
		Broker: held, queues: map[string]topology.Queue{}, exchanges: map[string]topology.Exchange{},
		parking: map[string]Queue{}, requeues: map[string][]string{}, origins: map[string]topology.Route{},
	}
	for _, q := range held.Queues {
		l.queues[q.Name] = q
	}
	for _, x := range held.Exchanges {
		l.exchanges[x.Name] = x
	}
	bindings := slices.DeleteFunc(slices.Clone(held.Bindings), func(b topology.Binding) bool { return b.DestinationType != "queue" })
	roles := map[string]topology.Role{}
	for _, x := range held.Exchanges {
		if orphaned, ok := x.Arguments["alternate-exchange"].(string); ok && x.Type == "direct" {
			roles[x.Name], roles[orphaned] = topology.RoleRequeue, topology.RoleOrphaned
		}
	}
	for _, b := range bindings {
		switch byName := b.RoutingKey == b.Destination; {
		case byName && roles[b.Source] == topology.RoleRequeue:
			l.requeues[b.Destination] = append(l.requeues[b.Destination], b.Source)
		case byName && l.queues[b.Destination].Arguments["x-max-length"] == int64(1):
			roles[b.Source] = topology.RoleError // it leads to a manifest
		default:
			l.origins[b.Destination] = topology.Route{Exchange: b.Source, RoutingKey: b.RoutingKey}
		}
	}
	for _, b := range bindings {
		l.noteParking(b, roles[b.Source])
	}
	return l
}

// noteParking lets a binding tell what its queue is for, if that queue is declared as Warren declares those that park.
func (l *layout) noteParking(b topology.Binding, source topology.Role) {
	name, arguments := b.Destination, l.queues[b.Destination].Arguments
	if arguments["x-delivery-limit"] != int64(math.MaxInt32) || arguments["x-dead-letter-exchange"] != nil || l.requeues[name] != nil {
		return
	}
	switch {
	case source == topology.RoleOrphaned:
		l.parking[name] = Queue{Name: name, Role: topology.RoleOrphaned}
	case b.RoutingKey == name && arguments["x-max-length-bytes"] != nil:
		l.parking[name] = Queue{Name: name, Role: topology.RoleUnrouted}
	case l.requeues[b.RoutingKey] != nil, name == b.RoutingKey+".error":
		l.parking[name] = Queue{Name: name, Role: topology.RoleError, WorkQueue: b.RoutingKey}
	case source == topology.RoleError && l.parking[name].Name == "":
		// A style of the user's own, and a work queue that is gone.
		l.parking[name] = Queue{Name: name, Role: topology.RoleError, WorkQueue: b.RoutingKey}
	}
}

func (l *layout) parkingQueues() []Queue {
	return slices.SortedFunc(maps.Values(l.parking), func(a, b Queue) int { return cmp.Compare(a.Name, b.Name) })
}

// find refuses every other queue: even a look at a work queue brings its messages nearer to the delivery limit.
func (l *layout) find(name string) (Queue, error) {
	if q, ok := l.parking[name]; ok {
		return q, nil
	}
	for _, q := range l.parkingQueues() {
		if q.WorkQueue == name && name != "" {
			return Queue{}, fmt.Errorf("%q is a work queue: its failures are in %q", name, q.Name)
		}
	}
	if _, exists := l.queues[name]; exists {
		return Queue{}, fmt.Errorf("%q is not an error, unrouted or orphaned queue: see topodump failed list", name)
	}
	return Queue{}, fmt.Errorf("there is no queue %q: see topodump failed list", name)
}

// checkDeliveryLimit fails if a look at the queue could drop a message.
func (l *layout) checkDeliveryLimit(queue string) error {
	for _, policy := range l.PoliciesOn(l.queues[queue]) {
		if limit, ok := policy.Definition["delivery-limit"].(int64); ok && limit >= 0 && limit < math.MaxInt32 {
			return fmt.Errorf("policy %s makes %q drop a message after %s, and reading the queue counts as one: "+
				"narrow the policy's pattern, or add --despite-policy", policy.Name, queue, terminal.Count(limit+1, "look"))
		}
	}
	return nil
}

// routeOf gives the way back for a message, or why it has none.
func (l *layout) routeOf(q Queue, m *Message) (route topology.Route, obstacle string) {
	if q.Role == topology.RoleUnrouted {
		if m.Exchange == "" {
			return route, "it does not say where it was published"
		} else if _, exists := l.exchanges[m.Exchange]; !exists {
			return route, fmt.Sprintf("exchange %s does not exist: start a subscriber", m.Exchange)
		}
		return topology.Route{Exchange: m.Exchange, RoutingKey: m.RoutingKey}, ""
	}
	// The requeue exchange takes any key, and would pass the copy on to the orphaned queue.
	_, exists := l.queues[m.Queue]
	switch ways := l.requeues[m.Queue]; {
	case slices.Contains(ways, m.requeue):
		return topology.Route{Exchange: m.requeue, RoutingKey: m.Queue}, ""
	case len(ways) > 0:
		return topology.Route{Exchange: ways[0], RoutingKey: m.Queue}, ""
	case m.Queue == "":
		return route, "it does not say on which queue it failed"
	case exists:
		return route, fmt.Sprintf("queue %s is not bound to a requeue exchange: start its service, or run topodump apply", m.Queue)
	case q.WorkQueue != "" && len(m.Queue) == len(topology.ReplicaQueue(q.WorkQueue)) && strings.HasPrefix(m.Queue, q.WorkQueue+"."):
		return route, "it is a broadcast, and the replica on which it failed is gone"
	}
	return route, fmt.Sprintf("queue %s does not exist: start its service", m.Queue)
}
