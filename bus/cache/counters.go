package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/rediscall"
	"github.com/warren/warren/naming"
)

// addScript reads the count back as text, because Lua's numbers hold only 53 bits.
var addScript = redis.NewScript(`
redis.call('INCRBY', KEYS[1], ARGV[1])
if ARGV[2] ~= '0' and redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return redis.call('GET', KEYS[1])`)

// CountersConfig configures [Counters]. Only Name is required.
type CountersConfig struct {
	// Name names the keyspace. Programs that share it, and a namespace, share the counts.
	Name string
	// TTL is how long a count lives from its first Add. Zero is for ever.
	TTL time.Duration
	// FormerName and FormerNamespace are the names before a rename; either may be left empty. A count is then the sum
	// under both, so it also holds what old replicas still add. Keep them for as long as the former counts matter.
	FormerName, FormerNamespace string
}

// Counters are atomic integers by id, for each tenant. They are in Redis alone, apart from every cache,
// and each call returns Redis's error. They are safe for concurrent use.
type Counters struct {
	client           redis.UniversalClient
	keys, formerKeys naming.Keyspace
	ttl              time.Duration
}

// NewCounters returns counters, and lists their keyspace in the bus's manifest. It does no I/O.
func NewCounters(b *bus.Bus, client redis.UniversalClient, config CountersConfig) (*Counters, error) {
	c := &Counters{client: client, ttl: config.TTL}
	err := rediscall.Check(b, client)
	if err == nil && c.ttl != 0 {
		err = checkTTL(c.ttl)
	}
	spec := bus.KeyspaceSpec{Abstraction: "counter", Name: config.Name}
	if err == nil {
		c.keys, err = b.Keyspace(spec)
	}
	if err == nil {
		spec.Name, spec.Namespace = cmp.Or(config.FormerName, config.Name), config.FormerNamespace
		c.formerKeys, err = b.Keyspace(spec)
	}
	if err != nil {
		return nil, fmt.Errorf("cache: counters %q: %w", config.Name, err)
	}
	return c, nil
}

// Add adds delta, which may be negative, and returns the new count. It is never applied twice;
// after an error it may have been applied once.
func (c *Counters) Add(ctx context.Context, id string, delta int64) (int64, error) {
	return c.total(ctx, "adding to", id, func(ctx context.Context, key string) (int64, error) {
		return addScript.Run(ctx, rediscall.Once(c.client), []string{key}, delta, c.ttl.Milliseconds()).Int64()
	})
}

// Get returns the count, which is 0 if there is none.
func (c *Counters) Get(ctx context.Context, id string) (int64, error) {
	return c.total(ctx, "reading", id, c.read)
}

// Remove sets the count back to 0, under its former name too.
func (c *Counters) Remove(ctx context.Context, id string) error {
	tenant := bus.TenantFrom(ctx)
	key, formerKey := c.keys.Key(tenant, id), c.formerKeys.Key(tenant, id)
	_, err := rediscall.Do(ctx, func(ctx context.Context) ([]redis.Cmder, error) {
		pipe := c.client.Pipeline()
		if pipe.Unlink(ctx, key); formerKey != key {
			pipe.Unlink(ctx, formerKey)
		}
		return pipe.Exec(ctx)
	})
	return keyError("removing", key, err)
}

// total reads the former count first, so that a failure there leaves the present one unchanged.
func (c *Counters) total(ctx context.Context, action, id string, present func(ctx context.Context, key string) (int64, error)) (int64, error) {
	tenant := bus.TenantFrom(ctx)
	key := c.keys.Key(tenant, id)
	total, err := rediscall.Do(ctx, func(ctx context.Context) (_ int64, err error) {
		var former int64
		if c.formerKeys != c.keys {
			if former, err = c.read(ctx, c.formerKeys.Key(tenant, id)); err != nil {
				return 0, fmt.Errorf("its former count: %w", err)
			}
		}
		count, err := present(ctx, key)
		if err != nil {
			return 0, err
		}
		if (count+former > count) != (former > 0) {
			return 0, errors.New("with its former count it overflows 64 bits")
		}
		return count + former, nil
	})
	return total, keyError(action, key, err)
}

func (c *Counters) read(ctx context.Context, key string) (int64, error) {
	count, err := c.client.Get(ctx, key).Int64()
	if errors.Is(err, redis.Nil) {
		return 0, nil
	}
	return count, err
}
