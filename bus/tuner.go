package bus

import (
	"slices"
	"time"

	"github.com/warren/warren/topology"
)

const (
	quickestLook = 4 * time.Millisecond
	slowestLook  = 128 * time.Millisecond
	// growthRest follows a surplus, so that a handler that is slow by turns does not make the window swing.
	growthRest = 10 * time.Second
	// mostRetired bounds the channels that stay open for stuck handlers.
	mostRetired = 4
)

// tuner fits a subscription's window to its handlers, by replacing its feed. It runs on the
// subscription's goroutine, and only while messages flow.
type tuner struct {
	sub     *subscription
	session *session
	feed    *feed
	// former are the retired feeds that may still have deliveries waiting for a handler.
	former    []*feed
	roundTrip time.Duration

	due      <-chan time.Time
	interval time.Duration
	// seen is the tally at the last look, and judged at the last decision.
	seen, judged tally
	judgedAt     time.Time
	// mark is how many deliveries had arrived at markedAt.
	mark      int
	markedAt  time.Time
	restUntil time.Time
}

func newTuner(s *subscription, current *session) *tuner {
	return &tuner{sub: s, session: current, interval: quickestLook, roundTrip: longestRoundTrip}
}

func (t *tuner) start() (err error) {
	settings := t.sub.settings
	window := settings.prefetch
	// An ordered queue is never probed: a quorum queue puts what comes back behind what came
	// back earlier, so a window narrower than the last replica's would shuffle them.
	if window == 0 && settings.mode == topology.Ordered {
		window = min(max(orderedWindowPerRun*settings.concurrency, orderedWindowAtLeast), largestPrefetchOnWire)
	}
	t.judged, t.judgedAt = t.sub.workers.tallyOf(t.sub), time.Now()
	t.sub.watched.Store(false)
	t.feed, err = t.openFeed(max(window, 1), window == 0)
	return err
}

func (t *tuner) openFeed(window int, probing bool) (*feed, error) {
	began := time.Now()
	consumer, err := t.session.conn.OpenConsumer()
	if err != nil {
		return nil, err
	}
	t.roundTrip = min(t.roundTrip, time.Since(began))
	return t.sub.newFeed(consumer, t.session.replica, window, probing)
}

func (t *tuner) look() {
	f, s := t.feed, t.sub
	f.mu.Lock()
	r := reading{window: f.window, concurrency: s.settings.concurrency, size: f.lastSize, overBudget: len(f.shed) > 0, roundTrip: t.roundTrip}
	cleared, singles := f.probing && f.acks.held, f.acks.singles
	stuck := len(f.acks.open) > 0 && f.acks.open[0].Tag == f.acks.stuck
	if !stuck {
		f.acks.singles = 0
	}
	f.mu.Unlock()

	t.due, s.probed = nil, s.probed || cleared
	switch {
	case cleared && s.adapts():
		t.replace(narrowWindow(r.concurrency, r.size))
	case cleared:
		t.replace(serialWindow)
		return
	case f.probing || !s.adapts():
		return
	default:
		t.adapt(r, stuck && singles >= costlySingles)
	}
	t.schedule()
}

func (t *tuner) adapt(r reading, ackingSingly bool) {
	now := t.sub.workers.tallyOf(t.sub)
	if now.begun >= t.mark {
		t.mark, t.markedAt = now.arrived, time.Now()
	}
	r.waited, r.handled, r.busy = time.Since(t.markedAt), now.handled-t.judged.handled, now.busy-t.judged.busy
	if r.handled > 0 && !r.overBudget {
		r.size = (now.bytes - t.judged.bytes) / r.handled
	}
	r.elapsed = time.Since(t.judgedAt)
	window := nextWindow(r)
	if r.handled >= 2*r.concurrency {
		t.judged, t.judgedAt = now, time.Now()
	}
	switch {
	case window < r.window:
		t.restUntil = time.Now().Add(growthRest)
		t.replace(window)
	case window > r.window && time.Now().After(t.restUntil):
		t.replace(window)
	case ackingSingly && t.feed.wide && t.sub.retired.Load() < mostRetired:
		// Behind a stuck delivery no ack can cover a run. Leave it this channel, and take another.
		t.replace(r.window)
	}
}

// schedule looks again, ever more rarely, until the subscription is idle; then the next delivery wakes it.
func (t *tuner) schedule() {
	s := t.sub
	s.watched.Store(false)
	now := s.workers.tallyOf(s)
	if now == t.seen && now.begun == now.arrived {
		t.interval = quickestLook
		return
	}
	s.watched.Store(true)
	t.seen, t.due = now, time.After(t.interval)
	t.interval = min(2*t.interval, slowestLook)
}

func (s *subscription) adapts() bool {
	return s.settings.prefetch == 0 && s.settings.concurrency > 1 && s.entry.Mode != topology.Ordered
}

func (s *subscription) suspicion() int {
	if s.probed {
		return suspectLater
	}
	return suspectAtStart
}

// replace moves to a feed with another window. Cancelling a consumer redelivers what is in transit, so the
// old window is first left to fill. If it does not, there is no backlog, and only a surplus is worth the change.
func (t *tuner) replace(window int) {
	s, old := t.sub, t.feed
	shrinking, full := window < old.window, old.holdAcks()
	defer old.releaseAcks()
	if !full {
		select {
		case <-old.filled:
			full = true
		case <-time.After(fillPatience(t.roundTrip)):
		case <-s.bus.intake.Done():
			return
		}
	}
	if !full && !shrinking {
		old.mu.Lock()
		old.acks.singles = 0
		old.mu.Unlock()
		return
	}
	// The new consumer comes first: a responder's queue ends with its last.
	next, err := t.openFeed(window, false)
	if err != nil {
		if !old.dead() {
			s.bus.log.trouble("cannot change the prefetch", "queue", s.entry.Queue, err)
		}
		if old.hasShed() {
			old.close() // nothing else would bring those back
		}
		return
	}
	t.feed, t.interval = next, quickestLook
	t.former = slices.DeleteFunc(t.former, func(f *feed) bool { return f.life.over() })
	if old.consumer.Cancel() == nil {
		t.former = append(t.former, old)
	}
	for _, f := range t.former {
		if shrinking || f.hasShed() {
			f.giveBack()
		}
	}
	old.retire()
	s.bus.log.Debug("changed the prefetch", "queue", s.entry.Queue, "from", old.window, "to", window)
}
