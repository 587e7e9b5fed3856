package cache_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/bus/bustest"
	"github.com/warren/warren/bus/cache"
)

func refusal[T any](_ T, err error) error { return err }

func TestBadInputIsRefusedBeforeAnyCall(t *testing.T) {
	broker, ctx := bustest.New(t), t.Context()
	// A closed client dials nothing.
	client := redis.NewClient(&redis.Options{})
	_ = client.Close()
	b, undeclaring := broker.NewBus(bus.Config{Service: "shop"}), bus.Config{Service: "shop", NoDeclare: true}
	store, err := cache.NewStore(b, client, cache.StoreConfig{})
	if err != nil {
		t.Fatal(err)
	}
	c, err := cache.New[float64](store, cache.Config{Name: "price"})
	if err != nil {
		t.Fatal(err)
	}
	wrapping, err := cache.NewStore(broker.NewBus(undeclaring), struct{ redis.UniversalClient }{client}, cache.StoreConfig{NoMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	wrapped, _ := cache.New[int](wrapping, cache.Config{Name: "price"})
	notANumber := func(context.Context) (float64, error) { return math.NaN(), nil }
	for text, err := range map[string]error{
		"cache: the Redis client is nil": refusal(cache.NewStore(b, nil, cache.StoreConfig{})),
		"cache: the bus is nil":          refusal(cache.NewStore(nil, client, cache.StoreConfig{})),
		`"a": the bus is nil`:            refusal(cache.NewCounters(nil, client, cache.CountersConfig{Name: "a"})),
		"the store is nil":               refusal(cache.New[int](nil, cache.Config{Name: "a"})),
		"the loader is nil":              refusal(c.GetOrCreate(ctx, "42", nil)),
		"255":                            refusal(cache.NewStore(broker.NewBus(bus.Config{Service: strings.Repeat("a", 240)}), client, cache.StoreConfig{})),
		"ReadTimeout of 1m0s":            refusal(cache.NewStore(b, client, cache.StoreConfig{ReadTimeout: time.Minute})),
		"already has a store":            refusal(cache.NewStore(b, client, cache.StoreConfig{})),
		"NoMemory":                       refusal(cache.NewStore(broker.NewBus(undeclaring), client, cache.StoreConfig{})),
		"before Start":                   refusal(cache.NewStore(broker.Start(bus.Config{Service: "late"}), client, cache.StoreConfig{})),
		"name is empty":                  refusal(cache.New[int](store, cache.Config{})),
		"TTL of 60ns":                    refusal(cache.New[int](store, cache.Config{Name: "a", TTL: 60})),
		"negative MemoryTTL":             refusal(cache.New[int](store, cache.Config{Name: "a", MemoryTTL: -1})),
		"skip all its fields":            refusal(cache.New[struct{ hidden int }](store, cache.Config{Name: "a"})),
		"already has a cache":            refusal(cache.New[float64](store, cache.Config{Name: "price"})),
		"both float64 and string":        refusal(cache.New[string](store, cache.Config{Name: "price"})),
		`"a": the Redis client is nil`:   refusal(cache.NewCounters(b, nil, cache.CountersConfig{Name: "a"})),
		"TTL of -1ns":                    refusal(cache.NewCounters(b, client, cache.CountersConfig{Name: "a", TTL: -1})),
		"TTL of 0s":                      c.Set(ctx, "42", 1, cache.TTL(0)),
		"TTL of 1ns":                     refusal(c.GetOrCreate(ctx, "42", notANumber, cache.TTL(1))),
		"unsupported value: +Inf":        c.Set(ctx, "42", math.Inf(1)),
		"unsupported value: NaN":         refusal(c.GetOrCreate(ctx, "42", notANumber)),
		"cannot list the primaries":      wrapped.RemovePrefix(ctx, ""),
	} {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}
