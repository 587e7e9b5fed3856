package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/rediscall"
	"github.com/warren/warren/retry"
)

// StoreConfig configures a [Store]. Every zero value is a working default.
type StoreConfig struct {
	// ReadTimeout is how long a read waits for Redis before it is a miss. Zero is 250 ms; the most is 5 s.
	ReadTimeout time.Duration
	// NoMemory reads from Redis alone, and needs no broadcast queue, which bus.Config.NoDeclare forbids.
	// Changes are still announced to the replicas that do keep copies.
	NoMemory bool
}

// Store joins caches to Redis and to the bus. A bus has one. It is safe for concurrent use.
type Store struct {
	bus    *bus.Bus
	client redis.UniversalClient
	reads  *breaker
	origin string // tells this replica's broadcasts from others'

	mu        sync.RWMutex
	listening bool
	caches    map[string]member // by keyspace
}

// member is a [Cache] of any type.
type member interface {
	forget(scope)
	setListening(bool)
	RemovePrefix(ctx context.Context, idPrefix string) error
}

// cacheInvalidated is the broadcast. It goes to the namespace's exchange, so it reaches every service that shares the keys.
type cacheInvalidated struct {
	Origin   string `json:"origin"`
	Keyspace []byte `json:"keyspace"` // bytes, since JSON would alter text that is not UTF-8
	Tenant   []byte `json:"tenant"`
	ID       []byte `json:"id"`
	Prefix   bool   `json:"prefix"`
}

// NewStore subscribes to the namespace's cache broadcasts, so call it before the bus starts. It does no I/O.
// Its caches use memory only while that subscription is consuming.
func NewStore(b *bus.Bus, client redis.UniversalClient, config StoreConfig) (*Store, error) {
	if err := rediscall.Check(b, client); err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	timeout := cmp.Or(config.ReadTimeout, 250*time.Millisecond)
	if timeout < 0 || timeout > rediscall.Timeout {
		return nil, fmt.Errorf("cache: a ReadTimeout of %s is out of range: set at most %s, or zero for the default", timeout, rediscall.Timeout)
	}
	if _, _, known := bus.Lookup[cacheInvalidated](b); known {
		return nil, errors.New("cache: this bus already has a store: make every cache from that one")
	}
	s := &Store{bus: b, client: client, reads: &breaker{timeout: timeout}, origin: uuid.NewString(), caches: map[string]member{}}
	// JSON whatever the bus's codec is, or services with different codecs would not hear each other.
	if err := bus.Describe[cacheInvalidated](b, bus.Spec{Name: "cache_invalidated", Codec: bus.JSON{}}); err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	if !config.NoMemory {
		// Handling takes no time, so a window that starts at one message would only add latency.
		const window = 512
		err := bus.Subscribe(b, s.hear, bus.Broadcast(), bus.OnListening(s.setListening), bus.Prefetch(window), bus.Retry(retry.None()))
		if err != nil {
			return nil, fmt.Errorf("cache: cannot hear of other replicas' changes (StoreConfig.NoMemory does without): %w", err)
		}
	}
	if err := bus.Publishes[cacheInvalidated](b, bus.DropUnrouted()); err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	return s, nil
}

// FlushTenant removes all of one tenant's entries from each cache made from this store, on every replica.
// The tenant "" is that of a context with none. Counters stay.
func (s *Store) FlushTenant(ctx context.Context, tenant string) error {
	s.mu.RLock()
	caches := slices.Collect(maps.Values(s.caches))
	s.mu.RUnlock()
	var errs []error
	for _, c := range caches {
		errs = append(errs, c.RemovePrefix(bus.WithTenant(ctx, tenant), ""))
	}
	return errors.Join(errs...)
}

func (s *Store) add(keyspace string, c member) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.caches[keyspace] != nil {
		return fmt.Errorf("the store already has a cache on %q: share that one, or choose another Name", keyspace)
	}
	s.caches[keyspace] = c
	c.setListening(s.listening)
	return nil
}

func (s *Store) setListening(listening bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listening = listening
	for _, c := range s.caches {
		c.setListening(listening)
	}
}

func (s *Store) hear(_ context.Context, m cacheInvalidated) error {
	s.mu.RLock()
	c := s.caches[string(m.Keyspace)]
	s.mu.RUnlock()
	if c != nil && m.Origin != s.origin {
		c.forget(scope{address{string(m.Tenant), string(m.ID)}, m.Prefix})
	}
	return nil
}

func (s *Store) announce(ctx context.Context, keyspace string, changed scope) error {
	return s.bus.Publish(ctx, cacheInvalidated{
		Origin: s.origin, Keyspace: []byte(keyspace), Tenant: []byte(changed.tenant), ID: []byte(changed.id), Prefix: changed.prefix,
	})
}
