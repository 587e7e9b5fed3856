package inbox_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/bus/inbox"
)

func TestNewRefusesBadInput(t *testing.T) {
	b, err := bus.New(bus.Config{Service: "billing"})
	if err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{})
	defer client.Close()
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	refusal := func(_ *inbox.Inbox, err error) error { return err }
	for text, err := range map[string]error{
		"client is nil":           refusal(inbox.New(b, nil, inbox.Config{})),
		"the Redis client is nil": refusal(inbox.New(b, (*redis.Client)(nil), inbox.Config{})),
		"the bus is nil":          refusal(inbox.New(nil, client, inbox.Config{})),
		"*redis.Ring":             refusal(inbox.New(b, ring, inbox.Config{})),
		"Retention of -1s":        refusal(inbox.New(b, client, inbox.Config{Retention: -time.Second})),
		"Retention of 60ns":       refusal(inbox.New(b, client, inbox.Config{Retention: 60})),
		"Lease of 10ns":           refusal(inbox.New(b, client, inbox.Config{Lease: 10})),
		`namespace "?"`:           refusal(inbox.New(b, client, inbox.Config{FormerNamespace: "?"})),
		"holds a wildcard":        refusal(inbox.New(b, client, inbox.Config{FormerQueues: map[string]string{"new": "old#"}})),
	} {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}
