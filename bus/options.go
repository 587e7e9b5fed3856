package bus

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

const defaultConcurrency = 16

// SubscribeOption is an option of [Subscribe] and [Respond].
type SubscribeOption func(*subscribeSettings) error

type subscribeSettings struct {
	goType       reflect.Type
	policy       retry.Policy
	concurrency  int
	prefetch     int // 0 leaves it to the bus
	group, queue string
	mode         topology.Mode
	middleware   []Middleware
	orderKey     func(pointer any) (string, error)
	formers      []former
	listener     listener
	replicated   bool
	reply        reflect.Type
}

type former struct {
	goType  reflect.Type
	upgrade func(pointer any) (any, error)
}

// Retry replaces the bus's retry policy.
func Retry(policy retry.Policy) SubscribeOption {
	return func(s *subscribeSettings) error {
		s.policy = policy
		return policy.Err()
	}
}

// Concurrency is how many handlers may run at once, 16 by default. With 1, a replica handles
// messages in queue order, though one that fails comes back after those behind it.
func Concurrency(n int) SubscribeOption {
	return func(s *subscribeSettings) error {
		s.concurrency = n
		return checkCount("Concurrency", n)
	}
}

// Prefetch fixes how many unacknowledged messages a replica holds. Left alone, that adapts to the handler's speed,
// and a message that kills the process reaches the error queue alone. Once it is fixed, a message that is held
// through more than 20 crashes or restarts is parked, even if no handler saw it.
func Prefetch(n int) SubscribeOption {
	return func(s *subscribeSettings) error {
		s.prefetch = n
		return checkCount("Prefetch", n)
	}
}

func checkCount(option string, n int) error {
	if n < 1 || n > math.MaxUint16 {
		return fmt.Errorf("%s(%d): give a number from 1 to %d", option, n, math.MaxUint16)
	}
	return nil
}

// Group gives the subscription a queue of its own within the service, so that one service can handle a type twice.
func Group(name string) SubscribeOption {
	return func(s *subscribeSettings) error {
		s.group = name
		return checkNotEmpty("Group", name)
	}
}

// Queue names the queue outright.
func Queue(name string) SubscribeOption {
	return func(s *subscribeSettings) error {
		s.queue = name
		return checkNotEmpty("Queue", name)
	}
}

func checkNotEmpty(option, name string) error {
	if name == "" {
		return fmt.Errorf("%s has an empty name: give one, or leave the option out", option)
	}
	return nil
}

// Use wraps this subscription's handler, inside Config.HandleMiddleware.
func Use(middleware ...Middleware) SubscribeOption {
	return func(s *subscribeSettings) error {
		if holdsNil(middleware) {
			return errors.New("Use has a nil middleware: leave it out")
		}
		s.middleware = append(s.middleware, middleware...)
		return nil
	}
}

// Broadcast gives every replica a copy, on a queue that ends with its connection. A replica misses what is
// published while it is not connected, and what it had not handled yet: [OnListening] tells when. Retries wait in place.
func Broadcast() SubscribeOption {
	return func(s *subscribeSettings) error { return s.setMode(topology.Broadcast) }
}

// OnListening calls f with true each time the subscription begins to consume, and with false each time it stops.
// A broadcast subscriber may have missed messages before each true. Calls come one at a time, and must not block.
func OnListening(f func(listening bool)) SubscribeOption {
	return func(s *subscribeSettings) error {
		s.listener.tell = f
		return nil
	}
}

// OrderedBy handles messages of one key in order, and different keys in parallel, on one active replica. A failed
// message is retried in place and holds back its key; when it goes to the error queue, the key moves on.
// Its prefetch is fixed, with the limit that [Prefetch] states.
func OrderedBy[T any](key func(T) string) SubscribeOption {
	return func(s *subscribeSettings) error {
		if err := s.checkType("OrderedBy", reflect.TypeFor[T](), key == nil); err != nil {
			return err
		}
		s.orderKey = func(pointer any) (string, error) {
			value, err := valueAs[T](pointer)
			if err != nil {
				return "", err
			}
			return key(value), nil
		}
		return s.setMode(topology.Ordered)
	}
}

// Formerly also consumes the queue of an older name or version of the type, and upgrades its messages for the handler.
// Old and new replicas share that queue, so a rolling deploy loses nothing and handles nothing twice.
func Formerly[Old, New any](upgrade func(Old) New) SubscribeOption {
	return func(s *subscribeSettings) error {
		s.formers = append(s.formers, former{pointee(reflect.TypeFor[Old]()), func(pointer any) (any, error) {
			old, err := valueAs[Old](pointer)
			if err != nil {
				return nil, err
			}
			upgraded, _, err := pointerTo(upgrade(old))
			return upgraded, err
		}})
		return s.checkType("Formerly", reflect.TypeFor[New](), upgrade == nil)
	}
}

func (s *subscribeSettings) checkType(option string, t reflect.Type, missing bool) error {
	switch {
	case missing:
		return fmt.Errorf("%s has a nil function", option)
	case pointee(t) != s.goType:
		return fmt.Errorf("%s has a function for %s: give one for %s", option, t, s.goType)
	}
	return nil
}

func (s *subscribeSettings) setMode(mode topology.Mode) error {
	if s.mode != topology.Shared && s.mode != mode {
		return fmt.Errorf("a subscription cannot be both %s and %s: choose one", s.mode, mode)
	}
	s.mode = mode
	return nil
}

func newSubscribeSettings(t reflect.Type, opts []SubscribeOption, config *Config) (*subscribeSettings, error) {
	s := &subscribeSettings{goType: t, concurrency: defaultConcurrency}
	for _, opt := range opts {
		if opt == nil {
			return nil, errNilOption
		}
		if err := opt(s); err != nil {
			return nil, err
		}
	}
	s.listener.silent = 1 + len(s.formers)
	switch {
	case s.group != "" && s.queue != "":
		return nil, errors.New("Group and Queue both name the queue: use one")
	case s.mode == topology.Broadcast && config.NoDeclare:
		return nil, errors.New("Broadcast declares a queue for each replica, which Config.NoDeclare forbids: unset it")
	case s.replicated && s.mode != topology.Responder:
		return nil, errors.New("Replicated is for Respond, whose queue is otherwise on one node: leave it out")
	case s.mode == topology.Responder && len(s.policy.Delays()) > 0:
		return nil, errors.New("a responder's error goes to the caller, and is not retried: leave out Retry")
	case s.mode == topology.Responder:
		s.policy = retry.None()
	case s.policy.IsZero():
		s.policy = config.Retry
	}
	return s, s.checkTimeInPlace(config)
}

// checkTimeInPlace refuses retries that would hold a delivery until the broker takes it back and starts them over.
func (s *subscribeSettings) checkTimeInPlace(config *Config) error {
	if !(topology.Subscription{Mode: s.mode}).RetriesInPlace() {
		return nil
	}
	var waited time.Duration
	for _, delay := range s.policy.Delays() {
		if waited += delay; waited+config.HandlerTimeout > config.ConsumerTimeout {
			return fmt.Errorf("its retries wait in place for %s or more, which with a handler's %s would outlast the consumer timeout of %s: "+
				"shorten the policy, or raise the broker's consumer_timeout and Config.ConsumerTimeout", waited, config.HandlerTimeout, config.ConsumerTimeout)
		}
	}
	return nil
}
