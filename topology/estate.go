package topology

import (
	"sort"
	"strings"
)

// Estate is what several manifests, and perhaps a broker, say together. [Merge] builds it. Every list is sorted.
type Estate struct {
	// Live tells that a running broker was read, so that queues carry their [Load].
	Live      bool             `json:"live"`
	Services  []Service        `json:"services"`
	Messages  []Message        `json:"messages"`
	Exchanges []EstateExchange `json:"exchanges"`
	Queues    []EstateQueue    `json:"queues"`
	Bindings  []EstateBinding  `json:"bindings"`
	Findings  []Finding        `json:"findings"`
}

// Service is one service of an estate.
type Service struct {
	Name      string     `json:"name"`
	Namespace string     `json:"namespace,omitempty"`
	NoDeclare bool       `json:"no_declare,omitempty"`
	Keyspaces []Keyspace `json:"keyspaces,omitempty"`
	// Peer marks a service that a [Filter] kept only as the other end of a chosen service's message.
	Peer bool `json:"peer,omitempty"`
	// Manifest is whole, whatever the filter.
	Manifest Manifest `json:"-"`
}

// Route is where a message is published, and so what identifies it.
type Route struct {
	Exchange   string `json:"exchange"`
	RoutingKey string `json:"routing_key"`
}

// Message is one route with everyone who uses it.
type Message struct {
	Route
	// Type is the first publisher's name for it, else the first subscriber's.
	Type string `json:"type"`
	// Kind is empty when nobody publishes it.
	Kind       Kind        `json:"kind,omitempty"`
	Publishers []Publisher `json:"publishers"`
	// Subscribers includes those whose routing key is a pattern that matches.
	Subscribers []Subscriber `json:"subscribers"`
	// OtherQueues receive it too, through a binding on the broker that no manifest has, directly or by way of other exchanges.
	OtherQueues []string `json:"other_queues,omitempty"`
	// Findings are those of the estate's that concern this message.
	Findings []Finding `json:"-"`
}

// Publisher is a service's publication.
type Publisher struct {
	Service string `json:"service"`
	Publication
}

// Subscriber is a service's subscription.
type Subscriber struct {
	Service string `json:"service"`
	Subscription
	// RetryQueues are where its retries wait, shortest delay first.
	RetryQueues []string `json:"retry_queues,omitempty"`
}

// WorkQueue is the name under which plans and estates list the queue that s reads.
func (s Subscription) WorkQueue() string {
	if s.Mode == Broadcast {
		return ReplicaQueue(s.Queue)
	}
	return s.Queue
}

// Role tells what an entity is for. It is empty where that is not known.
type Role string

// The roles. A binding has the role of its source exchange.
const (
	RoleMessages Role = "messages" // an exchange that services publish to
	RoleWork     Role = "work"     // a queue that a service reads
	RoleRetry    Role = "retry"
	RoleRequeue  Role = "requeue"
	RoleError    Role = "error"
	RoleOrphaned Role = "orphaned"
	RoleUnrouted Role = "unrouted"
	RoleManifest Role = "manifest" // the queue that holds a service's manifest
)

// Plumbing reports whether the role serves retries, failures or manifests rather than a message's normal path.
func (r Role) Plumbing() bool { return r != "" && r != RoleMessages && r != RoleWork }

// Parks reports whether a queue in this role keeps messages until an operator acts.
func (r Role) Parks() bool { return r == RoleError || r == RoleOrphaned || r == RoleUnrouted }

// Usage is what an estate knows about an entity beside its definition.
type Usage struct {
	Role Role `json:"role,omitempty"`
	// Services are those whose manifests have it.
	Services []string `json:"services,omitempty"`
	// Foreign marks what is on the broker and in no manifest.
	Foreign bool `json:"foreign,omitempty"`
	// Implied marks what a manifest's entries name and no plan defines: only its name is known.
	Implied bool `json:"implied,omitempty"`
	// Absent marks what the broker, if one was read, does not hold. That is normal for a [Queue.Transient] or lazy entity.
	Absent bool `json:"absent,omitempty"`
}

// EstateExchange is an exchange of an estate.
type EstateExchange struct {
	Exchange
	Usage
}

// EstateQueue is a queue of an estate. The replicas' queues of a broadcast subscription count as one.
type EstateQueue struct {
	Queue
	Usage
	// Load is nil unless a running broker has counted this queue.
	Load *Load `json:"load,omitempty"`
}

// EstateBinding is a binding of an estate.
type EstateBinding struct {
	Binding
	Usage
}

// Load is a queue's state as the management API last sampled it, some seconds ago.
type Load struct {
	// Messages counts those that wait, are being handled or are stuck.
	Messages       int64 `json:"messages"`
	Unacknowledged int64 `json:"unacknowledged"`
	Consumers      int64 `json:"consumers"`
	// Stuck counts the messages that the queue has dead-lettered and no target has taken yet.
	Stuck int64 `json:"stuck,omitempty"`
}

// Transient reports whether q exists only while a replica reads it.
func (q Queue) Transient() bool { return q.Exclusive || q.AutoDelete }

// Queue returns the queue of that name, or nil.
func (e *Estate) Queue(name string) *EstateQueue {
	return find(e.Queues, name, func(q *EstateQueue) string { return q.Name })
}

// Exchange returns the exchange of that name, or nil.
func (e *Estate) Exchange(name string) *EstateExchange {
	return find(e.Exchanges, name, func(x *EstateExchange) string { return x.Name })
}

// Service returns the service of that name, or nil.
func (e *Estate) Service(name string) *Service {
	return find(e.Services, name, func(s *Service) string { return s.Name })
}

func find[T any](list []T, name string, nameOf func(*T) string) *T {
	i, found := sort.Find(len(list), func(i int) int { return strings.Compare(name, nameOf(&list[i])) })
	if !found {
		return nil
	}
	return &list[i]
}
