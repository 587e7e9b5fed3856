package bus

import (
	"testing"
	"time"
)

func TestNextWindow(t *testing.T) {
	// flowing is a backlog that keeps 16 handlers busy, each taking the given time.
	flowing := func(window int, each time.Duration, size int) reading {
		return reading{window: window, concurrency: 16, handled: 64, busy: 64 * each, elapsed: 4 * each, size: size}
	}
	with := func(r reading, change func(*reading)) reading {
		change(&r)
		return r
	}
	fast := flowing(32, 10*time.Microsecond, 256)
	for name, c := range map[string]struct {
		reading reading
		want    int
	}{
		"fast handlers get the widest":        {fast, widestWindow},
		"middling ones get 100 ms of work":    {flowing(32, 10*time.Millisecond, 256), 160},
		"slow ones stay narrow":               {flowing(32, time.Second, 256), 32},
		"a small gain is not worth a change":  {flowing(160, 7*time.Millisecond, 256), 160},
		"large bodies are held to the budget": {flowing(32, time.Microsecond, 256<<10), 128},
		"too few samples decide nothing":      {with(fast, func(r *reading) { r.handled = 5 }), 32},
		"a trickle needs no more":             {with(fast, func(r *reading) { r.elapsed = 10 * time.Second }), 32},
		"a far broker is no trickle":          {with(fast, func(r *reading) { r.elapsed, r.roundTrip = 400*time.Millisecond, 200*time.Millisecond }), widestWindow},
		"a far broker needs more work ahead":  {with(flowing(32, 10*time.Millisecond, 256), func(r *reading) { r.roundTrip = 200 * time.Millisecond }), 480},
		"a surplus narrows it":                {with(fast, func(r *reading) { r.window, r.waited = widestWindow, 2*time.Second }), 32},
		"a narrow window has no surplus":      {with(flowing(32, time.Minute, 256), func(r *reading) { r.waited = time.Minute }), 32},
		"bodies over the budget narrow it":    {reading{window: widestWindow, concurrency: 16, size: 4 << 20, overBudget: true}, 16},
	} {
		if got := nextWindow(c.reading); got != c.want {
			t.Errorf("%s: window %d, want %d", name, got, c.want)
		}
	}
}
