package rediscall

import (
	"errors"
	"reflect"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
)

// Check refuses what no add-on can be built on. A nil pointer as the client would panic
// in a goroutine of [Do], where the user could not recover it.
func Check(b *bus.Bus, client redis.UniversalClient) error {
	_, ring := client.(*redis.Ring)
	switch v := reflect.ValueOf(client); {
	case b == nil:
		return errors.New("the bus is nil: pass one from bus.New")
	case client == nil || v.Kind() == reflect.Pointer && v.IsNil():
		return errors.New("the Redis client is nil: pass one from redis.NewUniversalClient")
	case ring:
		return errors.New("a *redis.Ring moves keys when a shard is down, so replicas would disagree: pass a client from redis.NewUniversalClient")
	}
	return nil
}
