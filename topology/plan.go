package topology

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Plan lists broker entities, in the shape of RabbitMQ's definitions.
type Plan struct {
	Exchanges []Exchange `json:"exchanges"`
	Queues    []Queue    `json:"queues"`
	Bindings  []Binding  `json:"bindings"`
}

// Exchange is an exchange to declare. A lazy entity is declared at first need rather than at Start.
type Exchange struct {
	Name       string    `json:"name"`
	Type       string    `json:"type"`
	Durable    bool      `json:"durable"`
	AutoDelete bool      `json:"auto_delete"`
	Internal   bool      `json:"internal"`
	Arguments  Arguments `json:"arguments"`
	Lazy       bool      `json:"lazy,omitempty"`
}

// Queue is a queue to declare. An exclusive one belongs to one replica: see [ReplicaQueue].
type Queue struct {
	Name       string    `json:"name"`
	Durable    bool      `json:"durable"`
	AutoDelete bool      `json:"auto_delete"`
	Exclusive  bool      `json:"exclusive,omitempty"`
	Arguments  Arguments `json:"arguments"`
	Lazy       bool      `json:"lazy,omitempty"`
}

// Binding routes from an exchange to a queue or to another exchange.
type Binding struct {
	Source          string    `json:"source"`
	Destination     string    `json:"destination"`
	DestinationType string    `json:"destination_type"`
	RoutingKey      string    `json:"routing_key"`
	Arguments       Arguments `json:"arguments"`
	Lazy            bool      `json:"lazy,omitempty"`
}

// ID is equal for two bindings that the broker holds as one.
func (b Binding) ID() string {
	return strings.Join([]string{b.Source, b.DestinationType, b.Destination, b.RoutingKey, b.Arguments.String()}, "\x00")
}

// Arguments are an entity's optional arguments. Whole numbers are int64.
type Arguments map[string]any

// String lists the arguments in order, as "key=value".
func (a Arguments) String() string {
	if len(a) == 0 {
		return ""
	}
	pairs := make([]string, 0, len(a))
	for _, key := range slices.Sorted(maps.Keys(a)) {
		pairs = append(pairs, fmt.Sprintf("%s=%v", key, a[key]))
	}
	return strings.Join(pairs, " ")
}

// Equal reports whether both hold the same arguments; nil equals empty.
func (a Arguments) Equal(b Arguments) bool { return maps.EqualFunc(a, b, reflect.DeepEqual) }

// UnmarshalJSON keeps whole numbers whole, since the broker refuses a float where it wants an integer.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	*a = Arguments{}
	if string(data) == "{}" || string(data) == "[]" { // the latter is how some RabbitMQ releases write none
		return nil
	}
	if err := json.Unmarshal(data, (*map[string]any)(a)); err != nil {
		return err
	}
	for key, value := range *a {
		if number, ok := value.(float64); ok && number == float64(int64(number)) {
			(*a)[key] = int64(number)
		}
	}
	*a = a.orEmpty()
	return nil
}

// Join unites plans into a sorted one that lists each entity once. An entity is lazy if it is in every plan
// that has it. Two definitions of one name that differ are both kept.
func Join(plans ...Plan) Plan {
	var all Plan
	for _, p := range plans {
		all.Exchanges = append(all.Exchanges, p.Exchanges...)
		all.Queues = append(all.Queues, p.Queues...)
		all.Bindings = append(all.Bindings, p.Bindings...)
	}
	return Plan{
		Exchanges: distinct(all.Exchanges, func(e *Exchange) (string, *bool) {
			return fmt.Sprint(e.Name, "\x00", e.Type, e.Durable, e.AutoDelete, e.Internal, e.Arguments), &e.Lazy
		}),
		Queues: distinct(all.Queues, func(q *Queue) (string, *bool) {
			return fmt.Sprint(q.Name, "\x00", q.Durable, q.AutoDelete, q.Exclusive, q.Arguments), &q.Lazy
		}),
		Bindings: distinct(all.Bindings, func(b *Binding) (string, *bool) { return b.ID(), &b.Lazy }),
	}
}

func distinct[T any](entities []T, identify func(*T) (id string, lazy *bool)) []T {
	type kept struct {
		id     string
		entity *T
	}
	lazyByID := make(map[string]*bool, len(entities))
	var firsts []kept
	for i := range entities {
		id, lazy := identify(&entities[i])
		if first, seen := lazyByID[id]; seen {
			*first = *first && *lazy
			continue
		}
		lazyByID[id] = lazy
		firsts = append(firsts, kept{id, &entities[i]})
	}
	slices.SortFunc(firsts, func(a, b kept) int { return cmp.Compare(a.id, b.id) })
	list := make([]T, len(firsts))
	for i, first := range firsts {
		list[i] = *first.entity
	}
	return list
}

// ReplicaMark stands, at the end of a broadcast queue's name in a plan, for the id of a replica's connection.
// The id has as many bytes as the mark.
const ReplicaMark = "{replica-id}"

// ReplicaQueue is the name in a plan of the queue that each replica of a broadcast subscription holds.
func ReplicaQueue(stem string) string { return stem + "." + ReplicaMark }

// ForReplica returns p with id in place of [ReplicaMark].
func (p Plan) ForReplica(id string) Plan {
	p.Queues, p.Bindings = slices.Clone(p.Queues), slices.Clone(p.Bindings)
	for i := range p.Queues {
		p.Queues[i].Name = strings.Replace(p.Queues[i].Name, ReplicaMark, id, 1)
	}
	for i := range p.Bindings {
		b := &p.Bindings[i]
		b.Destination = strings.Replace(b.Destination, ReplicaMark, id, 1)
		b.RoutingKey = strings.Replace(b.RoutingKey, ReplicaMark, id, 1)
	}
	return p
}
