package limit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/rediscall"
	"github.com/warren/warren/internal/turn"
	"github.com/warren/warren/naming"
	"github.com/warren/warren/retry"
)

// shortestInterval keeps the rounding of redis_rate's clock, a float of seconds, under 1% of the rate.
const shortestInterval = 10 * time.Microsecond

var errOverRate = errors.New("over the limit")

// RateConfig configures a [Rate].
type RateConfig struct {
	// Name is required. Programs with one namespace and one name share the limit.
	Name string
	// Limit is how many calls pass in each period, for each key. It is required.
	Limit int
	// Per is the period. Zero is 1 s.
	Per time.Duration
	// Burst is how many calls may pass at once after a quiet time, so a period can see Limit + Burst - 1.
	// Zero is 1: calls are evenly spaced, and no period sees more than Limit.
	Burst int
}

// Rate limits how often something happens for each key, by Redis's clock. It is safe for concurrent use.
type Rate struct {
	client      redis.UniversalClient
	keys        naming.Keyspace
	limit       redis_rate.Limit
	interval    time.Duration
	unreachable *rediscall.Warning
}

// NewRate returns a rate limit, and lists its keyspace in the bus's manifest. It does no I/O, and there is nothing to close.
func NewRate(b *bus.Bus, client redis.UniversalClient, config RateConfig) (*Rate, error) {
	limit := redis_rate.Limit{Rate: config.Limit, Period: cmp.Or(config.Per, time.Second), Burst: cmp.Or(config.Burst, 1)}
	err := rediscall.Check(b, client)
	switch {
	case err != nil:
	case limit.Rate < 1:
		err = fmt.Errorf("a Limit of %d lets nothing pass: set at least 1", limit.Rate)
	case limit.Period < 0 || limit.Burst < 0:
		err = errors.New("a negative Per or Burst: leave it zero for the default")
	case limit.Period/time.Duration(limit.Rate) < shortestInterval:
		err = fmt.Errorf("%d in %s is too fast to measure: set at most %d a second", limit.Rate, limit.Period, time.Second/shortestInterval)
	}
	if err != nil {
		return nil, fmt.Errorf("limit: rate %q: %w", config.Name, err)
	}
	keys, err := b.Keyspace(bus.KeyspaceSpec{Abstraction: "rate", Name: config.Name})
	if err != nil {
		return nil, fmt.Errorf("limit: %w", err)
	}
	return &Rate{
		// Sent again, a call would take a second turn, or be refused the one that it took.
		client: rediscall.Once(client), keys: keys, limit: limit, interval: limit.Period / time.Duration(limit.Rate),
		unreachable: rediscall.NewWarning(b.Logger(), "a rate limit cannot use Redis; messages are postponed until it can"),
	}, nil
}

// Allow takes a turn for key if one is free now. If not, retryAfter is the time until one is.
func (r *Rate) Allow(ctx context.Context, key string) (ok bool, retryAfter time.Duration, err error) {
	key = r.keys.Key(bus.TenantFrom(ctx), key)
	ok, retryAfter, err = r.reserve(ctx, key, 0)
	switch {
	case err != nil:
		return false, 0, rateError(key, err)
	case ok:
		return true, 0, nil
	}
	return false, retryAfter, nil
}

// Wait returns nil when it is the caller's turn for key, and otherwise ctx's error or Redis's.
func (r *Rate) Wait(ctx context.Context, key string) error {
	key = r.keys.Key(bus.TenantFrom(ctx), key)
	err := r.await(ctx, key, new(turn.Wait))
	if errors.Is(err, errOverRate) {
		err = fmt.Errorf("%w: %w", err, ctx.Err())
	}
	if err != nil {
		return rateError(key, err)
	}
	return nil
}

// Middleware is for [bus.Use]: handlers begin no faster than the limit, for each key. Retries count too.
func (r *Rate) Middleware(keyOf Key) bus.Middleware {
	return func(next bus.Handler) bus.Handler {
		return func(ctx context.Context, m *bus.Message) error {
			key, err := keyOf.of(m)
			if err != nil {
				return err
			}
			key = r.keys.Key(bus.TenantFrom(ctx), key)
			for wait := turn.ForMessage(ctx, m, 0); ; {
				if err = r.await(ctx, key, wait); err == nil {
					return next(ctx, m)
				}
				if !errors.Is(err, errOverRate) {
					r.unreachable.Log("key", key, "error", err)
				}
				if errors.Is(err, errOverRate) || !wait.Pause(ctx) {
					return retry.Postpone(rateError(key, err))
				}
			}
		}
	}
}

// await books no turn beyond the end of the wait, since a turn that is not used is lost to everybody.
func (r *Rate) await(ctx context.Context, key string, wait *turn.Wait) error {
	for {
		booked, delay, err := r.reserve(ctx, key, wait.Left(ctx, turn.Patience))
		switch {
		case err != nil:
			return err
		case booked && wait.SleepOut(ctx, delay):
			return nil
		case booked || !wait.Sleep(ctx, delay):
			return errOverRate
		}
	}
}

// reserve books the next turn if it comes within the horizon, and returns the time until then. Otherwise it
// returns the time until asking again can succeed. Booking ahead is a larger burst whose extra calls sleep:
// waiters then pass in order and at the full rate, where polling would lose the gaps between polls.
func (r *Rate) reserve(ctx context.Context, key string, horizon time.Duration) (booked bool, delay time.Duration, err error) {
	limit := r.limit
	limit.Burst = max(limit.Burst, limit.Burst+int(horizon/r.interval)) // max guards against overflow
	result, err := rediscall.Do(ctx, func(ctx context.Context) (*redis_rate.Result, error) {
		return redis_rate.NewLimiter(exactKey{r.client, []string{key}}).Allow(ctx, key, limit)
	})
	switch {
	case err != nil:
		return false, 0, err
	case result.Allowed == 0:
		return false, result.RetryAfter, nil
	case int(result.ResetAfter/r.interval) < r.limit.Burst:
		return true, 0, nil
	}
	return true, result.ResetAfter - time.Duration(r.limit.Burst)*r.interval, nil
}

// exactKey runs redis_rate's script on the key given. The library would put "rate:" before the namespace.
type exactKey struct {
	redis.UniversalClient
	keys []string
}

func (c exactKey) Eval(ctx context.Context, script string, _ []string, args ...any) *redis.Cmd {
	return c.UniversalClient.Eval(ctx, script, c.keys, args...)
}

func (c exactKey) EvalSha(ctx context.Context, digest string, _ []string, args ...any) *redis.Cmd {
	return c.UniversalClient.EvalSha(ctx, digest, c.keys, args...)
}

func rateError(key string, err error) error { return fmt.Errorf("limit: rate %q: %w", key, err) }
