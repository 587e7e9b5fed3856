package bus

import (
	"math"
	"time"
)

const (
	// widestWindow is the most that a quorum queue grants from RabbitMQ 4.3.
	widestWindow = 2000
	// windowBudget is how many bytes of bodies a window is meant to hold.
	windowBudget = 32 << 20
	// workAhead is how much work a window is meant to hold beyond one round trip: enough to hide the broker's latency.
	workAhead = 100 * time.Millisecond
	// surplusAge is how long a delivery may wait for a handler before the window counts as too wide.
	surplusAge = time.Second

	// longestRoundTrip keeps a broker that was only busy from passing for a far one.
	longestRoundTrip = 500 * time.Millisecond

	serialWindow          = 16
	orderedWindowPerRun   = 8
	orderedWindowAtLeast  = 128
	largestPrefetchOnWire = math.MaxUint16
)

// Each lost channel counts against all that it held, and the queue parks a message after 20.
const (
	// A message that has been redelivered more than once may be what killed the last process.
	suspectAtStart = 2
	// A process that lives on need only keep messages well short of that limit.
	suspectLater = 5
)

// reading is what the tuner knows of a subscription.
type reading struct {
	window, concurrency int
	// In the time elapsed since the last decision, handled deliveries took busy in all.
	handled       int
	busy, elapsed time.Duration
	// size is that of a typical body.
	size int
	// overBudget tells that unfinished deliveries have come to twice the budget.
	overBudget bool
	// waited is how long a delivery that has not started has been here, at least.
	waited time.Duration
	// roundTrip is the time of the broker's quickest answer.
	roundTrip time.Duration
}

// fillPatience is how long acks are held for a window to fill.
func fillPatience(roundTrip time.Duration) time.Duration { return 100*time.Millisecond + 2*roundTrip }

// narrowWindow suits slow handlers: replicas share a backlog, and nothing waits out the consumer timeout.
func narrowWindow(concurrency, size int) int {
	return min(max(concurrency, min(2*concurrency, windowBudget/max(size, 1))), largestPrefetchOnWire)
}

// nextWindow decides the window. It grows only by doubling or more, so that a steady run keeps one window.
func nextWindow(r reading) int {
	narrow := narrowWindow(r.concurrency, r.size)
	if r.window > narrow && (r.waited > surplusAge || r.overBudget) {
		return narrow
	}
	// A trickle is not held back by the window, and would not fill it for a safe change.
	if r.handled < narrow || r.elapsed*time.Duration(r.window)/time.Duration(r.handled) > fillPatience(r.roundTrip) {
		return r.window
	}
	each := max(r.busy/time.Duration(r.handled), time.Microsecond)
	wanted := int(min(int64(r.concurrency)*int64(workAhead+r.roundTrip)/int64(each), int64(windowBudget/max(r.size, 1)), widestWindow))
	if wanted >= 2*r.window || wanted == widestWindow && wanted > r.window {
		return wanted
	}
	return r.window
}
