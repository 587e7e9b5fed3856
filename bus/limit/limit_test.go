package limit_test

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/bus/limit"
	"github.com/warren/warren/retry"
)

func refusal[T any](_ T, err error) error { return err }

func TestBadInputIsRefused(t *testing.T) {
	b, err := bus.New(bus.Config{Service: "billing"})
	if err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{})
	_ = client.Close() // so that it dials nothing
	lock, err := limit.NewLock(b, client, limit.LockConfig{Name: "a"})
	if err != nil {
		t.Fatal(err)
	}
	for text, err := range map[string]error{
		`lock "b": the bus is nil`:          refusal(limit.NewLock(nil, client, limit.LockConfig{Name: "b"})),
		`rate "b": the bus is nil`:          refusal(limit.NewRate(nil, client, limit.RateConfig{Name: "b", Limit: 1})),
		`:1": the work is nil`:              lock.Do(t.Context(), "1", nil),
		`:2": the work is nil`:              lock.TryDo(t.Context(), "2", nil),
		"By has a nil function":             refusal(limit.By[Payment](nil)(&bus.Message{Value: &Payment{}})),
		`lock "a": the Redis client is nil`: refusal(limit.NewLock(b, nil, limit.LockConfig{Name: "a"})),
		`rate "a": the Redis client is nil`: refusal(limit.NewRate(b, nil, limit.RateConfig{Name: "a", Limit: 1})),
		`"" of "lock"`:                      refusal(limit.NewLock(b, client, limit.LockConfig{})),
		`"" of "rate"`:                      refusal(limit.NewRate(b, client, limit.RateConfig{Limit: 1})),
		"Lease of -1ns":                     refusal(limit.NewLock(b, client, limit.LockConfig{Name: "a", Lease: -1})),
		"Limit of 0":                        refusal(limit.NewRate(b, client, limit.RateConfig{Name: "a"})),
		"negative Per":                      refusal(limit.NewRate(b, client, limit.RateConfig{Name: "a", Limit: 1, Per: -1})),
		"or Burst":                          refusal(limit.NewRate(b, client, limit.RateConfig{Name: "a", Limit: 1, Burst: -1})),
		"at most 100000 a second":           refusal(limit.NewRate(b, client, limit.RateConfig{Name: "a", Limit: 100_001})),
	} {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}

func TestByTakesTheValueOrAPointer(t *testing.T) {
	m := &bus.Message{Value: &Payment{Account: "7"}}
	for _, keyOf := range []limit.Key{limit.By(func(p Payment) string { return p.Account }), limit.By(func(p *Payment) string { return p.Account })} {
		if key, err := keyOf(m); key != "7" || err != nil {
			t.Errorf("got %q, %v, want 7", key, err)
		}
	}
	_, err := limit.By(func(s string) string { return s })(m)
	if !retry.Default().Next(1, err).Park || !strings.Contains(err.Error(), "give one for *limit_test.Payment") {
		t.Errorf("a function for another type gave %v, want a permanent error that names the message's", err)
	}
}
