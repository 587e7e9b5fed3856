package cache

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
)

// readScript returns what a key holds and its remaining life. A key of another Redis type reads as "", which
// does not decode. Given a loading mark and its life, it leaves that where there is no value; if a mark is there
// already, it prolongs that one, and the loads share it.
var readScript = redis.NewScript(`
local held = redis.pcall('GET', KEYS[1])
if type(held) == 'table' then return {'', 0} end
if ARGV[1] and (not held or held:sub(1, 1) == '` + loadingMark + `') then
  held = held or ARGV[1]
  redis.call('SET', KEYS[1], held, 'PX', ARGV[2])
end
if not held then return false end
return {held, redis.call('PTTL', KEYS[1])}`)

// swapScript replaces what a key holds, or deletes it, unless that has changed since it was read.
var swapScript = redis.NewScript(`
local held = redis.pcall('GET', KEYS[1])
if type(held) == 'table' then held = '' end
if held ~= ARGV[1] then return 0 end
if ARGV[2] then redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) else redis.call('DEL', KEYS[1]) end
return 1`)

// Get returns the value of id from memory, or else from Redis. With Redis down or ctx ended, that is a miss.
// It stores nothing in Redis, though it deletes an entry that does not decode.
func (c *Cache[T]) Get(ctx context.Context, id string) (value T, found bool) {
	a := address{bus.TenantFrom(ctx), id}
	r := c.memory.get(a)
	if r == nil {
		w := c.memory.watch(a)
		defer c.memory.unwatch(a, w)
		if r, _ = c.fetch(ctx, a, w); r == nil {
			return value, false
		}
	}
	return c.format.valueOf(r), true
}

// fetch fills memory from Redis, passing markAndLife to readScript. With no value there, it returns the loading mark if there is one.
func (c *Cache[T]) fetch(ctx context.Context, a address, w *watch, markAndLife ...any) (_ *record[T], mark string) {
	key := c.key(a)
	for range 2 { // the second time after deleting an entry that does not decode
		asked := time.Now()
		reply, _ := c.run(ctx, readScript, key, markAndLife...)
		pair, _ := reply.([]any)
		if len(pair) != 2 {
			break
		}
		stored, _ := pair[0].(string)
		if strings.HasPrefix(stored, loadingMark) {
			return nil, stored
		}
		r, err := c.format.record(stored)
		if err == nil {
			ttl := time.Duration(math.MaxInt64)
			if ms, _ := pair[1].(int64); ms >= 0 && ms < ttl.Milliseconds() {
				ttl = time.Duration(ms) * time.Millisecond
			}
			c.memory.fill(a, w, r, asked, ttl)
			return r, ""
		}
		c.undecodable.Log("key", key, "error", err)
		_, _ = c.run(ctx, swapScript, key, stored)
	}
	return nil, ""
}

// run is for the calls on the path of a read, which goes on without Redis.
func (c *Cache[T]) run(ctx context.Context, script *redis.Script, key string, args ...any) (reply any, answered bool) {
	reply, err := c.store.reads.run(ctx, func(ctx context.Context) *redis.Cmd {
		return script.Run(ctx, c.store.client, []string{key}, args...)
	})
	if err == nil || errors.Is(err, redis.Nil) {
		return reply, true
	}
	if ctx.Err() == nil {
		c.unreachable.Log("error", err)
	}
	return nil, false
}
