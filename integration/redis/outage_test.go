package redis_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus/cache"
	"github.com/warren/warren/bus/limit"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

func TestReadsAreMissesWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string][2]func(*harness.Proxy){
		"down":        {(*harness.Proxy).Down, (*harness.Proxy).Up},
		"black-holed": {(*harness.Proxy).BlackHole, (*harness.Proxy).Heal},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, ctx := newSite(t), rig.Context(t)
			client, proxy := s.proxied()
			c := cachedOn(t, s.replica(), client, cache.StoreConfig{})
			s.plant(priceKey, "=7")
			fault[0](proxy)
			// If each read waited out its 250 ms, the context would end long before the last.
			for range 2000 {
				want(t, "a read", c.peek(ctx, "42"), miss)
			}
			want(t, "a load, then its copy", []int{must(c.GetOrCreate(ctx, "43", returning(8))), c.peek(ctx, "43")}, []int{8, 8})
			want(t, "warnings", len(c.bus.Log.Lines("reads are misses")), 1)
			fault[1](proxy)
			c.await(t.Context(), "42", 7)
		})
	}
}

// calls returns every call that must report a Redis it cannot reach.
func calls(c *cached, counters *cache.Counters, lock *limit.Lock, rate *limit.Rate) map[string]func(context.Context) error {
	work := func(context.Context) error { return nil }
	return map[string]func(context.Context) error{
		"Set":             func(ctx context.Context) error { return c.Set(ctx, "42", 1) },
		"Remove":          func(ctx context.Context) error { return c.Remove(ctx, "42") },
		"RemovePrefix":    func(ctx context.Context) error { return c.RemovePrefix(ctx, "4") },
		"FlushTenant":     func(ctx context.Context) error { return c.store.FlushTenant(ctx, "") },
		"Take":            func(ctx context.Context) error { _, _, err := c.Take(ctx, "42"); return err },
		"Counters.Add":    func(ctx context.Context) error { _, err := counters.Add(ctx, "42", 1); return err },
		"Counters.Get":    func(ctx context.Context) error { _, err := counters.Get(ctx, "42"); return err },
		"Counters.Remove": func(ctx context.Context) error { return counters.Remove(ctx, "42") },
		"Do":              func(ctx context.Context) error { return lock.Do(ctx, "42", work) },
		"TryDo":           func(ctx context.Context) error { return lock.TryDo(ctx, "42", work) },
		"Allow":           func(ctx context.Context) error { _, _, err := rate.Allow(ctx, "42"); return err },
		"Wait":            func(ctx context.Context) error { return rate.Wait(ctx, "42") },
	}
}

func TestOtherCallsReturnTheirError(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault    func(*harness.Proxy)
		deadline time.Duration
		text     string
	}{
		"down":                         {(*harness.Proxy).Down, harness.Patience, ""},
		"black-holed":                  {(*harness.Proxy).BlackHole, harness.Patience, ""},
		"black-holed, with a deadline": {(*harness.Proxy).BlackHole, 50 * time.Millisecond, "context deadline exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			client, proxy := s.proxied()
			a := appOn(t, s.replica(), client)
			test.fault(proxy)
			results := map[string]<-chan error{}
			for name, call := range calls(a.cached, a.counters, a.lock, a.rate) {
				results[name] = rig.Go(func() error { return call(rig.Within(t, test.deadline)) })
			}
			for name, result := range results {
				t.Log(name)
				rig.WantText(t, rig.Receive(t, result), `"shop:`, test.text)
			}
		})
	}
}

// A cluster's client first asks for the nodes, and that is an answer to wait for too.
func TestCallsEndOnAClusterClientWithNoTimeout(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, proxy := s.proxied()
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{proxy.Addr}, ReadTimeout: -1})
	t.Cleanup(func() { _ = client.Close() })
	a := appOn(t, s.replica(), client)
	proxy.BlackHole()
	results := map[string]<-chan error{}
	for name, call := range calls(a.cached, a.counters, a.lock, a.rate) {
		results[name] = rig.Go(func() error { return call(t.Context()) })
	}
	for name, result := range results {
		t.Log(name)
		rig.WantText(t, rig.Receive(t, result), "no answer from Redis")
	}
}

func TestAFailedRemovalStillDropsTheCopies(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	client, proxy := s.proxied()
	writer, reader := cachedOn(t, s.replica(), client, patient), s.cached()
	must(reader.GetOrCreate(ctx, "42", returning(1)))
	s.plant(priceKey, "=2")
	proxy.Down()
	rig.WantText(t, writer.Remove(ctx, "42"), "removing")
	reader.await(ctx, "42", 2)
}

// go-redis sends a command again when its reply is lost. That would count twice, and report a taken record as missing.
func TestALostReplyIsAnErrorAndNotASecondTry(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	client, proxy := s.proxied()
	a := appOn(t, s.replica(), client)
	loseReply := func(call func() error, key, effect string) {
		t.Helper()
		rig.Must(t, call()) // so that the connection is open and the script known
		s.plant(priceKey, "=7")
		proxy.HoldReplies()
		result := rig.Go(call)
		s.awaitValue(key, effect)
		proxy.Cut()
		proxy.Heal()
		rig.WantText(t, rig.Receive(t, result), key)
		want(t, key, s.value(key), effect)
	}
	loseReply(func() error { _, err := a.counters.Add(ctx, "42", 1); return err }, "shop:counter:visits_v1:-:42", "2")
	s.client.Del(ctx, priceKey)
	loseReply(func() error { _, _, err := a.Take(ctx, "42"); return err }, priceKey, "")
}

// A second try would meet what the first one did, and take that for another's doing.
func TestALostReplyIsNotTakenForARival(t *testing.T) {
	t.Parallel()
	const rateKey = "shop:rate:mail_v1:-:42"
	// loseReply cuts the link once Redis has acted on call, which holds the replies when it is ready.
	loseReply := func(t *testing.T, key string, leavesKey bool, call func(a *app, hold func()) error) (*site, error) {
		s, held := newSite(t), make(chan struct{})
		client, proxy := s.proxied()
		a := appOn(t, s.replica(), client)
		// So that the connection is open and the scripts known.
		rig.Must(t, errors.Join(a.lock.Do(t.Context(), "other", nothing), a.rate.Wait(t.Context(), "other")))
		result := rig.Go(func() error { return call(a, func() { proxy.HoldReplies(); close(held) }) })
		rig.Receive(t, held)
		harness.EventuallyEqual(t, key, leavesKey, func() bool { return s.value(key) != "" })
		proxy.Cut()
		proxy.Heal()
		return s, rig.Receive(t, result)
	}
	t.Run("a turn", func(t *testing.T) {
		t.Parallel()
		_, err := loseReply(t, rateKey, true, func(a *app, hold func()) error {
			hold()
			_, _, err := a.rate.Allow(t.Context(), "42")
			return err
		})
		rig.WantText(t, err, rateKey)
	})
	t.Run("taking a lock", func(t *testing.T) {
		t.Parallel()
		s, err := loseReply(t, lockKey, true, func(a *app, hold func()) error {
			hold()
			return a.lock.TryDo(t.Context(), "42", nothing)
		})
		rig.WantText(t, err, lockKey)
		want(t, "busy", errors.Is(err, limit.ErrBusy), false)
		want(t, "the lock afterwards", s.value(lockKey), "")
	})
	t.Run("giving it back", func(t *testing.T) {
		t.Parallel()
		_, err := loseReply(t, lockKey, false, func(a *app, hold func()) error {
			return a.lock.Do(t.Context(), "42", func(context.Context) error { hold(); return nil })
		})
		rig.Must(t, err)
	})
}

func TestEverythingWorksAfterRedisRestarts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := appOn(t, s.replica(), s.client)
	for range 2 { // the second time, Redis has forgotten its scripts
		for name, call := range calls(a.cached, a.counters, a.lock, a.rate) {
			s.client.Del(t.Context(), "shop:rate:mail_v1:-:42")
			harness.Eventually(t, func() error {
				if err := call(t.Context()); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
				return nil
			})
		}
		s.server.Kill()
		s.server.Start()
	}
}
