package cache

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/rediscall"
)

// takePatience is how long Take waits for its broadcast. The record is gone from Redis, so the caller must get it in any case.
const takePatience = time.Second

var takeScript = redis.NewScript(`return redis.call('GETDEL', KEYS[1])`)

// Set stores a value in Redis, and tells every replica to drop its copy. Nil means that Redis and the broker
// have both accepted the change. After an error some may still serve the old value: call it again.
func (c *Cache[T]) Set(ctx context.Context, id string, value T, opts ...Option) error {
	a := address{bus.TenantFrom(ctx), id}
	key := c.key(a)
	ttl, badTTL := c.ttlOf(opts)
	stored, badValue := c.format.encode(value)
	if err := errors.Join(badTTL, badValue); err != nil {
		return keyError("setting", key, err)
	}
	return keyError("setting", key, c.change(ctx, scope{address: a}, func() error {
		return seeThrough(ctx, func(ctx context.Context) error { return c.store.client.Set(ctx, key, stored, ttl).Err() })
	}).wait(ctx))
}

// Remove removes an entry from Redis and from every replica's memory. Its error means what that of [Cache.Set] does.
func (c *Cache[T]) Remove(ctx context.Context, id string) error {
	a := address{bus.TenantFrom(ctx), id}
	key := c.key(a)
	return keyError("removing", key, c.change(ctx, scope{address: a}, func() error {
		return seeThrough(ctx, func(ctx context.Context) error { return c.store.client.Unlink(ctx, key).Err() })
	}).wait(ctx))
}

// RemovePrefix is [Cache.Remove] for each of the tenant's ids that starts with idPrefix. It scans every
// primary, so it takes time in proportion to all the keys in Redis, and replicas are told at the end.
func (c *Cache[T]) RemovePrefix(ctx context.Context, idPrefix string) error {
	a := address{bus.TenantFrom(ctx), idPrefix}
	pattern := c.keys.Pattern(a.tenant, idPrefix)
	return keyError("removing", pattern, c.change(ctx, scope{a, true}, func() error {
		return removeMatching(ctx, c.store.client, pattern)
	}).wait(ctx))
}

// Take returns an entry and removes it, in one step and from Redis alone: of any number of callers, one finds it.
// After an error the entry may be gone, unseen.
func (c *Cache[T]) Take(ctx context.Context, id string) (value T, found bool, err error) {
	a := address{bus.TenantFrom(ctx), id}
	key := c.key(a)
	if err := ctx.Err(); err != nil {
		return value, false, keyError("taking", key, err)
	}
	var stored string
	taking := c.change(ctx, scope{address: a}, func() (err error) {
		stored, err = rediscall.Do(context.WithoutCancel(ctx), func(ctx context.Context) (string, error) {
			return takeScript.Run(ctx, rediscall.Once(c.store.client), []string{key}).Text()
		})
		return err
	})
	if err := receive(ctx, taking.written); errors.Is(err, redis.Nil) || err == nil && strings.HasPrefix(stored, loadingMark) {
		return value, false, nil
	} else if err != nil {
		return value, false, keyError("taking", key, err)
	}
	ctx, cancel := context.WithTimeout(ctx, takePatience)
	defer cancel()
	_ = receive(ctx, taking.announced) // a failure is logged
	value, err = c.format.decode(stored)
	return value, err == nil, keyError("taking", key, err)
}

// progress gives the result of each step of a change.
type progress struct{ written, announced chan error }

// change writes to Redis and only then drops the copies, or a reader could fill them again with the old value. It goes
// on when the caller leaves, and after a failed write, which may have taken effect. Closing the bus waits for the broadcast.
func (c *Cache[T]) change(ctx context.Context, changed scope, write func() error) progress {
	p := progress{make(chan error, 1), make(chan error, 1)}
	go func() {
		err := write()
		if err == nil {
			c.store.reads.record(nil)
		}
		c.forget(changed)
		if p.written <- err; errors.Is(err, redis.Nil) {
			return // there was nothing to take
		}
		if err = c.store.announce(context.WithoutCancel(ctx), c.keys.String(), changed); err != nil {
			c.unannounced.Log("error", err)
		}
		p.announced <- err
	}()
	return p
}

func (p progress) wait(ctx context.Context) error {
	if err := receive(ctx, p.written); err != nil {
		return err
	}
	if err := receive(ctx, p.announced); err != nil {
		return fmt.Errorf("changed in Redis, but other replicas may not have been told: %w", err)
	}
	return nil
}

func receive(ctx context.Context, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// seeThrough waits for a write even after ctx has ended, so that the broadcast does not overtake it.
func seeThrough(ctx context.Context, write func(context.Context) error) error {
	_, err := rediscall.Do(context.WithoutCancel(ctx), func(ctx context.Context) (struct{}, error) { return struct{}{}, write(ctx) })
	return err
}
