package bus

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

const (
	longestErrorText = 4 << 10
	// A frame that outgrows its limit on the broker is still delivered, and makes the receiver drop its connection.
	roomForDeadLettering = 3 << 10
	roomForDeliveryCount = 64
	// postponeInPlace is the wait of a postponed message whose policy has no delay.
	postponeInPlace = 250 * time.Millisecond
)

// fail decides what follows a failed attempt, and reports whether that concludes the job.
func (s *subscription) fail(j *job, cause error) (concluded bool) {
	// Either way the broker delivers the message again, with no attempt spent.
	if j.feed.dead() && !s.answers(j) || s.bus.handlers.over() {
		return true
	}
	step := s.settings.policy.Next(j.attempt, cause)
	switch {
	case step.Park && s.answers(j):
		return s.answerError(j, cause)
	case !step.Park && (step.Delay == 0 || s.entry.RetriesInPlace()):
		s.report(j, step, cause)
		j.attempt = step.Attempt
		s.workers.runAgain(j, cmp.Or(step.Delay, postponeInPlace))
		return false
	}
	f := s.copyOf(j, step, cause)
	f.sendNow()
	return s.detach(j, func() { s.moveOn(j, f, step, cause) })
}

// detach finishes a job off its worker, so that a blocked broker does not stop the other messages. The window bounds these goroutines.
func (s *subscription) detach(j *job, rest func()) (concluded bool) {
	return !s.bus.tasks.Go(func() {
		defer s.workers.conclude(j)
		rest()
	})
}

// moveOn acknowledges a failed delivery once its copy is safe in a retry queue or the error queue.
func (s *subscription) moveOn(j *job, f *flight, step retry.Step, cause error) {
	err := s.publishCopy(j, f)
	if lasting(err) && !step.Park {
		step, cause = retry.Step{Park: true}, fmt.Errorf("%w (not retried: %w)", cause, err)
		err = s.publishCopy(j, s.copyOf(j, step, cause))
	}
	switch {
	case err == nil:
		j.feed.finish(j)
		s.report(j, step, cause)
	case !lasting(err):
		// The feed has ended.
	case s.deadLetters():
		j.feed.reject(j)
		s.report(j, step, fmt.Errorf("%w (parked by the broker, without this reason: %w)", cause, err))
	default:
		s.bus.log.Error("a failed message cannot be parked; it stays unacknowledged until this replica reconnects",
			"queue", s.entry.Queue, "id", j.ID, "error", cause, "parking", err)
	}
}

// deadLetters reports whether the work queue itself sends what is rejected to the error queue.
// A queue that the bus neither named nor declared may lack the arguments for it.
func (s *subscription) deadLetters() bool {
	foreign := s.bus.config.NoDeclare && s.settings.queue != ""
	return !s.bus.config.ClassicQueues && !foreign && (s.entry.Mode == topology.Shared || s.entry.Mode == topology.Ordered || s.entry.Replicated)
}

// publishCopy tries until the copy is confirmed and routed, can never be, or the delivery is no longer this replica's.
func (s *subscription) publishCopy(j *job, f *flight) error {
	for pauses := newBackoff(longestBackoff); ; f = (&flight{bus: s.bus, route: f.route, message: f.message}) {
		err := f.fly(j.feed.life)
		if err == nil || lasting(err) || errors.Is(err, ErrClosed) || j.feed.life.over() {
			return err
		}
		s.bus.log.trouble("cannot publish a failed message's copy; will keep trying", "queue", s.entry.Queue, err)
		if !pause(j.feed.life, pauses.NextBackOff()) {
			return err
		}
	}
}

// copyOf addresses a copy by its work queue's name, so that no other subscriber gets it.
func (s *subscription) copyOf(j *job, step retry.Step, cause error) *flight {
	b, route, m := s.bus, s.parking, j.Message
	m.Headers = b.copyHeaders(j.Headers,
		cmp.Or(wire.Text(j.Headers, wire.Exchange), j.Exchange), cmp.Or(wire.Text(j.Headers, wire.RoutingKey), j.RoutingKey))
	m.Headers[wire.Queue], m.Headers[wire.Requeue] = j.feed.queue, b.conv.RequeueExchange()
	m.Headers[wire.Attempt], m.Headers[wire.Error] = int64(j.attempt), ""
	m.RoutingKey, m.Room = s.entry.Queue, roomForDeliveryCount
	if m.ID == "" {
		m.ID = newID() // so that an operator can pick it out
	}
	if !step.Park {
		route, m.Room = s.retries[step.Delay], roomForDeadLettering
		m.Headers[wire.Attempt], m.Headers[wire.RetryQueue] = int64(step.Attempt), route.plan.Queues[0].Name
	}
	const transportsOwn = 64
	m.Headers[wire.Error] = cutText(describe(cause), min(longestErrorText, transport.FrameSize-m.HeadSize()-m.Room-transportsOwn))
	return &flight{bus: b, route: route, message: m}
}

func (b *Bus) copyHeaders(original map[string]any, exchange, routingKey string) map[string]any {
	headers := wire.Carried(original)
	headers[wire.Exchange], headers[wire.RoutingKey] = exchange, routingKey
	headers[wire.Service], headers[wire.Host] = b.conv.Service(), b.host
	headers[wire.Time] = time.Now().UTC().Format(time.RFC3339Nano)
	return headers
}

// cutText returns valid UTF-8 of at most limit bytes.
func cutText(text string, limit int) string {
	const mark = "..."
	switch text = strings.ToValidUTF8(text, "?"); {
	case len(text) <= limit:
		return text
	case limit < len(mark):
		return ""
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}

func (s *subscription) report(j *job, step retry.Step, cause error) {
	notice := Notice{Kind: Retried, Exchange: s.entry.Exchange, RoutingKey: s.entry.RoutingKey, Queue: s.entry.Queue, Err: cause}
	about := []any{"queue", s.entry.Queue, "id", j.ID, "attempt", j.attempt, "error", cutText(describe(cause), longestErrorText)}
	switch {
	case step.Park:
		notice.Kind = Parked
		s.bus.log.Error("parked a message in the error queue", about...)
	case step.Attempt == j.attempt:
		s.bus.log.Debug("postponed a message", about...)
		return
	default:
		s.bus.log.Warn("a handler failed; will retry", append(about, "in", step.Delay)...)
	}
	s.bus.notify(notice)
}
