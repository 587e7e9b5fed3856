package cache

import (
	"context"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/internal/rediscall"
)

// scanPage is how many keys Redis looks at for each SCAN.
const scanPage = 1000

// removeMatching relies on SCAN returning every key that is on its node from its start to its end.
func removeMatching(ctx context.Context, client redis.UniversalClient, pattern string) error {
	primaries, err := rediscall.Do(ctx, func(ctx context.Context) ([]*redis.Client, error) { return primariesOf(ctx, client) })
	if err != nil {
		return err
	}
	var sweeps errgroup.Group
	for _, primary := range primaries {
		sweeps.Go(func() error { return sweep(ctx, client, primary, pattern) })
	}
	return sweeps.Wait()
}

func primariesOf(ctx context.Context, client redis.UniversalClient) (primaries []*redis.Client, err error) {
	switch client := client.(type) {
	case *redis.Client:
		return []*redis.Client{client}, nil
	case *redis.ClusterClient:
		var mu sync.Mutex
		err = client.ForEachMaster(ctx, func(_ context.Context, primary *redis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			primaries = append(primaries, primary)
			return nil
		})
		return primaries, err
	}
	// Scanning through it might reach one node of several, and leave the rest stale without a word.
	return nil, fmt.Errorf("cannot list the primaries of a %T: give the store a *redis.Client or a *redis.ClusterClient", client)
}

func sweep(ctx context.Context, client redis.UniversalClient, primary *redis.Client, pattern string) error {
	for cursor := uint64(0); ; {
		page, err := rediscall.Do(ctx, func(ctx context.Context) (*redis.ScanCmd, error) {
			page := primary.Scan(ctx, cursor, pattern, scanPage)
			return page, page.Err()
		})
		if err != nil {
			return err
		}
		var keys []string
		keys, cursor = page.Val()
		if err := unlink(ctx, client, keys); err != nil || cursor == 0 {
			return err
		}
	}
}

// unlink sends a command for each key, since a cluster refuses one that spans slots.
func unlink(ctx context.Context, client redis.UniversalClient, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	return seeThrough(ctx, func(ctx context.Context) error {
		pipe := client.Pipeline()
		for _, key := range keys {
			pipe.Unlink(ctx, key)
		}
		_, err := pipe.Exec(ctx)
		return err
	})
}
