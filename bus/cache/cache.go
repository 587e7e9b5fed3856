package cache

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/rediscall"
	"github.com/warren/warren/naming"
)

// Config configures a [Cache]. Only Name is required.
type Config struct {
	// Name and Version name the keyspace. Programs that share both, and a namespace, share the entries.
	// Raise Version when the type's encoded form changes: the cache then starts cold. Zero is 1.
	Name    string
	Version int
	// TTL is how long an entry lives in Redis, unless the option [TTL] says otherwise. Zero is 10 min.
	TTL time.Duration
	// MemoryTTL is the longest that a copy lives in memory, and so the longest it can be stale if a broadcast
	// is never sent. Zero is 30 s.
	MemoryTTL time.Duration
	// MemoryBytes bounds the copies in memory, each counted by its encoded size. Zero is 64 MiB.
	MemoryBytes int
	// LoadTimeout ends a loader's context. Zero is 1 min.
	LoadTimeout time.Duration
	// Codec encodes the values. Nil is the one that the bus has for the type.
	Codec bus.Codec
	// ShareValues gives every caller the same pointers, slices and maps, where each would get a deep copy.
	// Nobody may then change what they point to.
	ShareValues bool
}

// Cache holds values of type T by id, for each tenant. It is safe for concurrent use.
type Cache[T any] struct {
	memory           *memory[T]
	store            *Store
	keys             naming.Keyspace
	format           format[T]
	ttl, loadTimeout time.Duration
	loads            singleflight.Group

	unreachable, undecodable, unannounced *rediscall.Warning
}

// New returns a cache, and lists its keyspace and T's shape in the bus's manifest. It does no I/O,
// and may be called after the bus has started.
func New[T any](store *Store, config Config) (*Cache[T], error) {
	c, err := newCache[T](store, config)
	if err != nil {
		return nil, fmt.Errorf("cache %q: %w", config.Name, err)
	}
	return c, nil
}

func newCache[T any](store *Store, config Config) (*Cache[T], error) {
	if store == nil {
		return nil, errors.New("the store is nil: pass one from NewStore")
	}
	ttl := cmp.Or(config.TTL, 10*time.Minute)
	if err := checkTTL(ttl); err != nil {
		return nil, err
	}
	if config.MemoryTTL < 0 || config.MemoryBytes < 0 || config.LoadTimeout < 0 {
		return nil, errors.New("a negative MemoryTTL, MemoryBytes or LoadTimeout: leave it zero for the default")
	}
	keys, codec, err := bus.KeyspaceOf[T](store.bus, bus.KeyspaceSpec{Abstraction: "cache", Name: config.Name, Version: config.Version, Codec: config.Codec})
	if err != nil {
		return nil, err
	}
	log := store.bus.Logger().With("keyspace", keys.String())
	c := &Cache[T]{
		store: store, keys: keys, format: newFormat[T](codec, config.ShareValues), ttl: ttl, loadTimeout: cmp.Or(config.LoadTimeout, time.Minute),
		unreachable: rediscall.NewWarning(log, "a cache cannot use Redis; its reads are misses"),
		undecodable: rediscall.NewWarning(log, "a cache entry does not decode, and is deleted; raise the cache's Version when its type changes"),
		unannounced: rediscall.NewWarning(log, "cannot tell other replicas of a change to a cache; their copies last until MemoryTTL"),
	}
	if c.memory, err = newMemory[T](cmp.Or(config.MemoryTTL, 30*time.Second), cmp.Or(config.MemoryBytes, 64<<20)); err != nil {
		return nil, err
	}
	return c, store.add(keys.String(), c)
}

// Option is an option of [Cache.Set] and [Cache.GetOrCreate].
type Option struct{ ttl time.Duration }

// TTL is how long this entry lives, in place of [Config.TTL]. It is at least 1 ms.
func TTL(d time.Duration) Option { return Option{ttl: d} }

func (c *Cache[T]) ttlOf(opts []Option) (time.Duration, error) {
	ttl := c.ttl
	for _, opt := range opts {
		ttl = opt.ttl
	}
	return ttl, checkTTL(ttl)
}

func checkTTL(ttl time.Duration) error {
	if ttl < time.Millisecond {
		return fmt.Errorf("a TTL of %s is too short: give at least 1ms", ttl)
	}
	return nil
}

func (c *Cache[T]) key(a address) string { return c.keys.Key(a.tenant, a.id) }

func keyError(action, key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cache: %s %q: %w", action, key, err)
}

func (c *Cache[T]) forget(s scope)              { c.memory.forget(s) }
func (c *Cache[T]) setListening(listening bool) { c.memory.setListening(listening) }
