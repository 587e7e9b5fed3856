package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/warren/warren/naming"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

// Subscribe handles messages of type T, on a queue that the service's replicas share. Call it before Start.
//
// Handlers run concurrently. A message is acknowledged only after h returned nil, or its retry or error copy was
// confirmed. An error or a panic is a failed attempt; a body that does not decode goes straight to the error queue.
func Subscribe[T any](b *Bus, h func(context.Context, T) error, opts ...SubscribeOption) error {
	if h == nil {
		return subscribeError[T](errNilHandler)
	}
	return subscribeError[T](b.subscribe(reflect.TypeFor[T](), opts, func(ctx context.Context, m *Message) error {
		value, err := valueAs[T](m.Value)
		if err != nil {
			return retry.Permanent(err)
		}
		return h(ctx, value)
	}))
}

var (
	errNilHandler = errors.New("the handler is nil")
	errNilOption  = errors.New("an option is nil")
)

func subscribeError[T any](err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("bus: subscribing to %s: %w", reflect.TypeFor[T](), err)
}

func (b *Bus) subscribe(t reflect.Type, opts []SubscribeOption, handler Handler) error {
	settings, err := newSubscribeSettings(pointee(t), opts, &b.config)
	if err != nil {
		return err
	}
	// Built outside the lock, since middleware may call the bus.
	inner := chain(slices.Concat(b.config.HandleMiddleware, settings.middleware), b.publishingRejections(handler))
	handler = b.publishingRejections(inner)

	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.intake.over():
		return ErrClosed
	case b.started:
		return errors.New("the bus has started: subscribe before Start")
	}
	workers := newWorkers(settings.concurrency)
	current, err := b.newSubscription(pointee(t), settings, handler, workers)
	if err != nil {
		return err
	}
	all := append(slices.Clip(b.subscriptions), current)
	for _, former := range settings.formers {
		s, err := b.newSubscription(former.goType, settings, handler, workers)
		if err != nil {
			return err
		}
		s.upgrade, s.entry.UpgradedTo = former.upgrade, current.entry.RoutingKey
		all = append(all, s)
	}
	for i := len(b.subscriptions); i < len(all); i++ {
		if err := cmp.Or(all[i].checkQueue(all[:i]), b.checkNamesake(all[i].messageType)); err != nil {
			return err
		}
	}
	b.subscriptions = all
	return nil
}

func (b *Bus) newSubscription(t reflect.Type, settings *subscribeSettings, handler Handler, workers *workers) (*subscription, error) {
	m, err := b.typeOfLocked(t)
	if err != nil {
		return nil, err
	}
	names, err := b.conv.Names(m.message, settings.group)
	if err != nil {
		return nil, err
	}
	if settings.queue != "" {
		names.Queue, names.ErrorQueue = settings.queue, b.conv.ErrorQueue(settings.queue)
	}
	s := &subscription{
		bus: b, messageType: m, settings: settings, handler: handler, workers: workers, retries: map[time.Duration]*route{},
		repair: newSignal(), again: newSignal(), activity: newSignal(), stopped: make(chan struct{}), status: newStatus(),
		entry: topology.Subscription{
			Type: m.message.Type, Exchange: names.Exchange, RoutingKey: names.RoutingKey, RawNamespace: m.rawNamespace(),
			ContentType: m.manifestContentType(), Queue: names.Queue, ErrorQueue: names.ErrorQueue,
			Group: settings.group, Mode: settings.mode, Replicated: settings.replicated, RetryMS: []int64{}, Schema: m.schema,
		},
	}
	if settings.reply != nil {
		if s.reply, err = b.replyTypeLocked(settings.reply); err != nil {
			return nil, err
		}
		s.entry.Reply = new(s.reply.entry)
	}
	for _, delay := range settings.policy.Delays() {
		s.entry.RetryMS = append(s.entry.RetryMS, delay.Milliseconds())
		if !s.entry.RetriesInPlace() {
			s.retries[delay] = b.newRoute(laneKey{b.conv.RetryExchange(), forCopies}, b.planner.Retry(names.Exchange, delay))
		}
	}
	s.plan = b.planner.Subscription(s.entry)
	s.parking = b.newRoute(laneKey{b.conv.ErrorExchange(), forCopies}, b.planner.ErrorQueue(s.entry))
	return s, s.checkNames()
}

func (s *subscription) checkNames() error {
	queues := slices.Clone(s.plan.Queues)
	for _, r := range s.retries {
		queues = append(queues, r.plan.Queues...)
	}
	for _, q := range queues {
		if err := naming.Check(q.Name); err != nil {
			return fmt.Errorf("one of its queues cannot be declared: %w", err)
		}
	}
	return nil
}

// checkQueue refuses a queue that already has another job.
func (s *subscription) checkQueue(others []*subscription) error {
	queue, conv := s.entry.Queue, s.bus.conv
	if slices.Contains([]string{conv.Orphaned(), conv.UnroutedQueue(), conv.TopologyQueue()}, queue) {
		return fmt.Errorf("queue %q is one of the bus's own: choose another name", queue)
	}
	for _, other := range others {
		if queue != other.entry.Queue && queue != other.entry.ErrorQueue && s.entry.ErrorQueue != other.entry.Queue {
			continue
		}
		cure := "give one a Group, or its own MessageName"
		if s.upgrade != nil {
			cure = "a former type needs its own name or version, and cannot be used with Queue"
		}
		return fmt.Errorf("two subscriptions, to %s and %s, would use queue %q: %s",
			fullName(other.goType), fullName(s.goType), queue, cure)
	}
	return nil
}
