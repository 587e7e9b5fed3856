package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/internal/lease"
	"github.com/warren/warren/internal/rediscall"
	"github.com/warren/warren/internal/turn"
	"github.com/warren/warren/naming"
	"github.com/warren/warren/retry"
)

// doneMark is the value of a handled id. Any other is the token of the replica that is handling it.
const doneMark = "done"

var errHandled = errors.New("already handled")

// Config configures an [Inbox]. Every zero value is a working default.
type Config struct {
	// Retention is how long a handled id is remembered. Zero is 24 h.
	Retention time.Duration
	// Lease is how long the claim of a replica that died holds its message back. A running handler's
	// claim is renewed, however long it takes. Zero is 10 s.
	Lease time.Duration
	// FormerNamespace is the namespace before a rename, and FormerQueues gives each renamed queue's former name by
	// its present one. What was handled under those names is skipped too. Keep them for one Retention.
	FormerNamespace string
	FormerQueues    map[string]string
}

// Inbox remembers the message ids that each queue has handled, for each tenant. It is safe for concurrent use.
type Inbox struct {
	client           redis.UniversalClient
	claims           *lease.Lessor
	retention        time.Duration
	keys, formerKeys naming.Keyspace
	formerQueues     map[string]string

	unreachable, unmarked, anonymous *rediscall.Warning
}

// New returns an inbox, and lists its keyspace in the bus's manifest. It does no I/O, and there is nothing to close.
func New(b *bus.Bus, client redis.UniversalClient, config Config) (*Inbox, error) {
	in, err := newInbox(b, client, config)
	if err != nil {
		return nil, fmt.Errorf("inbox: %w", err)
	}
	return in, nil
}

func newInbox(b *bus.Bus, client redis.UniversalClient, config Config) (_ *Inbox, err error) {
	if err := rediscall.Check(b, client); err != nil {
		return nil, err
	}
	in := &Inbox{
		client: client, retention: cmp.Or(config.Retention, 24*time.Hour), formerQueues: maps.Clone(config.FormerQueues),
		unreachable: rediscall.NewWarning(b.Logger(), "the inbox cannot use Redis; messages are postponed until it can"),
		unmarked:    rediscall.NewWarning(b.Logger(), "the inbox cannot mark a handled message; a duplicate of it would run"),
		anonymous:   rediscall.NewWarning(b.Logger(), "a message has no id, so the inbox cannot tell its duplicates"),
	}
	if in.retention < time.Millisecond {
		return nil, fmt.Errorf("a Retention of %s is too short: set at least 1ms, or zero for 24h", in.retention)
	}
	for _, queue := range in.formerQueues {
		if err := naming.Check(queue); err != nil {
			return nil, fmt.Errorf("FormerQueues: %w", err)
		}
	}
	if in.claims, err = lease.NewLessor(client, config.Lease); err != nil {
		return nil, err
	}
	spec := bus.KeyspaceSpec{Abstraction: "inbox", Name: "handled"}
	if in.keys, err = b.Keyspace(spec); err != nil {
		return nil, err
	}
	spec.Namespace = config.FormerNamespace
	in.formerKeys, err = b.Keyspace(spec)
	return in, err
}

// Middleware is for [bus.Use]. It runs the handler unless the message's id is done. While another handler has the id,
// or Redis is down, the message waits and is then postponed, which spends no attempt.
// If the claim is lost, the handler's context ends, since a duplicate may now begin.
func (in *Inbox) Middleware(next bus.Handler) bus.Handler {
	return func(ctx context.Context, m *bus.Message) error {
		if m.ID == "" {
			in.anonymous.Log("queue", m.Queue)
			return next(ctx, m)
		}
		tenant := bus.TenantFrom(ctx)
		key := keyOf(in.keys, tenant, m.Queue, m.ID)
		formerKey := keyOf(in.formerKeys, tenant, cmp.Or(in.formerQueues[m.Queue], m.Queue), m.ID)
		for wait := turn.ForMessage(ctx, m, in.claims.Term); ; {
			claim, err := in.claim(ctx, key, formerKey)
			switch {
			case err == nil:
				return in.handle(ctx, m, next, key, claim)
			case errors.Is(err, errHandled):
				return nil
			case !errors.Is(err, lease.ErrTaken):
				in.unreachable.Log("queue", m.Queue, "error", err)
			}
			if !wait.Pause(ctx) {
				return retry.Postpone(fmt.Errorf("inbox: claiming %q: %w", key, err))
			}
		}
	}
}

// keyOf joins by "#", which no queue's name holds.
func keyOf(keys naming.Keyspace, tenant, queue, id string) string {
	return keys.Key(tenant, queue+"#"+id)
}

func (in *Inbox) claim(ctx context.Context, key, formerKey string) (*lease.Lease, error) {
	if formerKey != key {
		if err := in.checkFree(ctx, formerKey); err != nil {
			return nil, err
		}
	}
	claim, err := in.claims.Acquire(ctx, key)
	if errors.Is(err, lease.ErrTaken) {
		return nil, cmp.Or(in.checkFree(ctx, key), err)
	}
	return claim, err
}

// checkFree returns errHandled, lease.ErrTaken or Redis's error, unless key has no record.
func (in *Inbox) checkFree(ctx context.Context, key string) error {
	record, err := rediscall.Do(ctx, func(ctx context.Context) (string, error) { return in.client.Get(ctx, key).Result() })
	switch {
	case errors.Is(err, redis.Nil):
		return nil
	case err != nil:
		return err
	case record == doneMark:
		return errHandled
	}
	return lease.ErrTaken
}

func (in *Inbox) handle(ctx context.Context, m *bus.Message, next bus.Handler, key string, claim *lease.Lease) error {
	handled := false
	defer func() {
		if !handled { // also after a panic
			_ = claim.Release(ctx) // or else it runs out
		}
	}()
	lost, err := claim.Keep(ctx, func(ctx context.Context) error { return next(ctx, m) })
	switch {
	case err != nil && lost:
		return retry.Postpone(fmt.Errorf("inbox: the claim %q was %w: %w", key, lease.ErrLost, err))
	case err != nil:
		return err
	}
	handled = true
	// The work is done, whoever has the claim by now. And failing the message for want of a mark would make a duplicate certain.
	if _, err := rediscall.Finish(ctx, func(ctx context.Context) (string, error) {
		return in.client.Set(ctx, key, doneMark, in.retention).Result()
	}); err != nil {
		in.unmarked.Log("queue", m.Queue, "id", m.ID, "error", err)
	}
	return nil
}
