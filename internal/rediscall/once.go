package rediscall

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Once returns a client that never sends a script or a SetNX a second time: a lost reply is an error.
// Its scripts take one key.
func Once(client redis.UniversalClient) redis.UniversalClient { return unrepeated{client} }

type unrepeated struct{ redis.UniversalClient }

func (c unrepeated) Eval(ctx context.Context, source string, keys []string, args ...any) *redis.Cmd {
	return c.script(ctx, "eval", source, keys[0], args)
}

func (c unrepeated) EvalSha(ctx context.Context, digest string, keys []string, args ...any) *redis.Cmd {
	return c.script(ctx, "evalsha", digest, keys[0], args)
}

func (c unrepeated) script(ctx context.Context, name, script, key string, args []any) *redis.Cmd {
	const keyPosition = 3
	cmd := redis.NewCmd(ctx, append([]any{name, script, 1, key}, args...)...)
	cmd.SetFirstKeyPos(keyPosition)
	_ = c.Process(ctx, unrepeatedCmd{cmd}) // cmd holds the error
	return cmd
}

func (c unrepeated) SetNX(ctx context.Context, key string, value any, life time.Duration) *redis.BoolCmd {
	cmd := redis.NewBoolCmd(ctx, "set", key, value, "px", life.Milliseconds(), "nx")
	_ = c.Process(ctx, unrepeatedCmd{cmd}) // cmd holds the error
	return cmd
}

type unrepeatedCmd struct{ redis.Cmder }

func (unrepeatedCmd) NoRetry() bool { return true }
