package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/rediscall"
)

// GetOrCreate returns the value of id, and if there is none, stores what load returns. A zero value is stored as any
// other is; an error or a panic is returned, and never stored. With Redis down the value is kept in memory alone.
//
// On each replica one loader at a time runs for an id, and its callers share the outcome. Its context has the values of
// the first caller's, and ends at [Config.LoadTimeout] or when the last caller has left. If the entry is set or removed
// meanwhile, the loaded value is not stored, and callers who came after the change get a new load.
func (c *Cache[T]) GetOrCreate(ctx context.Context, id string, load func(context.Context) (T, error), opts ...Option) (value T, err error) {
	a := address{bus.TenantFrom(ctx), id}
	ttl, err := c.ttlOf(opts)
	if load == nil {
		err = errors.New("the loader is nil: pass a function, or call Get")
	}
	if err != nil {
		return value, keyError("loading", c.key(a), err)
	}
	r := c.memory.get(a)
	if r == nil {
		if r, err = c.share(ctx, a, ttl, load); err != nil {
			return value, err
		}
	}
	return c.format.valueOf(r), nil
}

// outcome is what one flight gives to all who share it.
type outcome[T any] struct {
	record *record[T]
	err    error
	// watch is that of the caller who began the flight.
	watch *watch
	// overtaken means that Redis saw a change during the load, and abandoned that its callers had all left.
	overtaken, abandoned bool
}

func (c *Cache[T]) share(ctx context.Context, a address, ttl time.Duration, load func(context.Context) (T, error)) (*record[T], error) {
	// Every flight after the first began after this call did, so its value is new enough whatever happened since.
	for first := true; ctx.Err() == nil; first = false {
		if o, current := c.join(ctx, a, ttl, load); !o.abandoned && (current || !first) {
			return o.record, o.err
		}
	}
	return nil, keyError("loading", c.key(a), ctx.Err())
}

// join begins a flight or waits for the one under way. It reports whether the outcome is surely no older than the call.
func (c *Cache[T]) join(ctx context.Context, a address, ttl time.Duration, load func(context.Context) (T, error)) (_ outcome[T], current bool) {
	w := c.memory.watch(a)
	defer c.memory.unwatch(a, w)
	began := false
	var result singleflight.Result
	select {
	case result = <-c.loads.DoChan(c.key(a), func() (any, error) {
		began = true
		return c.fly(ctx, a, w, ttl, load), nil
	}):
	case <-ctx.Done():
		return outcome[T]{abandoned: true}, false
	}
	o, _ := result.Val.(outcome[T])
	return o, began || o.watch == w && !o.overtaken
}

// fly runs in a goroutine of its own, because singleflight would end the process on a panic and hang on a Goexit.
func (c *Cache[T]) fly(ctx context.Context, a address, w *watch, ttl time.Duration, load func(context.Context) (T, error)) outcome[T] {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(w.wanted, cancel)()
	outcomes := make(chan outcome[T], 1)
	go func() {
		o := outcome[T]{err: keyError("loading", c.key(a), errors.New("the loader's goroutine exited"))}
		defer func() {
			if value := recover(); value != nil {
				o.err = keyError("loading", c.key(a), fmt.Errorf("panic: %v", value))
				c.store.bus.Logger().Error("a cache's loader panicked", "error", o.err, "stack", string(debug.Stack()))
			}
			outcomes <- o
		}()
		o = c.fetchOrLoad(ctx, a, w, ttl, load)
	}()
	o := <-outcomes
	o.watch, o.abandoned = w, o.err != nil && w.wanted.Err() != nil
	return o
}

// fetchOrLoad leaves a mark in the entry's own key before it loads, and stores the value only in place of that mark.
// Whatever sets or removes the entry, a scan by prefix too, takes the mark away and so refuses the older value.
func (c *Cache[T]) fetchOrLoad(ctx context.Context, a address, w *watch, ttl time.Duration, load func(context.Context) (T, error)) (o outcome[T]) {
	if o.record = c.memory.get(a); o.record != nil {
		return o // from a flight that has only just ended
	}
	key, own, mark := c.key(a), loadingMark+rand.Text(), ""
	if o.record, mark = c.fetch(ctx, a, w, own, c.loadTimeout.Milliseconds()+rediscall.Timeout.Milliseconds()); o.record != nil {
		return o
	}
	if o.err = ctx.Err(); o.err != nil {
		return o
	}
	// What is loaded is worth storing even if nobody waits for it any more.
	lasting := context.WithoutCancel(ctx)
	defer func() {
		if o.record == nil && mark == own {
			c.run(lasting, swapScript, key, mark)
		}
	}()
	var stored string
	if o.record, stored, o.err = c.loadRecord(ctx, key, load); o.err != nil {
		return o
	}
	asked := time.Now()
	if mark != "" {
		swapped, answered := c.run(lasting, swapScript, key, mark, stored, ttl.Milliseconds())
		o.overtaken = answered && swapped != int64(1)
	}
	if !o.overtaken {
		c.memory.fill(a, w, o.record, asked, ttl)
	}
	return o
}

// loadRecord passes the value through the codec, so that a load gives just what a hit in Redis would.
func (c *Cache[T]) loadRecord(ctx context.Context, key string, load func(context.Context) (T, error)) (r *record[T], stored string, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.loadTimeout)
	defer cancel()
	value, err := load(ctx)
	if err != nil {
		return nil, "", err
	}
	if stored, err = c.format.encode(value); err == nil {
		r, err = c.format.record(stored)
	}
	return r, stored, keyError("loading", key, err)
}
