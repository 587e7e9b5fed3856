package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"runtime/debug"
	"slices"
	"time"

	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

var errGoexit = errors.New("the handler's goroutine exited")

// process makes one attempt at a job. If it returns false, something else now owns the job and will conclude it.
func (s *subscription) process(j *job, now time.Time) (concluded bool) {
	if j.feed.dead() {
		return true
	}
	h := &handling{job: j, lazyDeadline: lazyDeadline{parent: s.bus.handlers.Context, deadline: now.Add(s.bus.config.HandlerTimeout)}}
	if deadline, set := s.requestDeadline(j); set {
		if !deadline.After(now) {
			late := fmt.Errorf("it is %s late; if all are, compare the clocks", now.Sub(deadline).Round(time.Millisecond))
			s.bus.log.trouble("dropped a request that is past its deadline", "queue", s.entry.Queue, late)
			j.feed.finish(j)
			return true
		} else if deadline.Before(h.deadline) {
			h.deadline = deadline
		}
	}
	err := s.call(h)
	switch {
	case err != nil:
		return s.fail(j, err)
	case s.answers(j):
		return s.answer(j, h)
	}
	j.feed.finish(j)
	return true
}

func (s *subscription) call(h *handling) (err error) {
	defer h.end()
	defer catchPanic(&err)
	j, m := h.job, &h.message
	if j.broken != nil {
		return retry.Permanent(j.broken)
	}
	// An attempt never sees what an earlier one did to the value.
	if m.Value, j.value = j.value, nil; m.Value == nil {
		if m.Value, err = s.decode(j.Body); err != nil {
			return retry.Permanent(err)
		}
	}
	m.Body, m.Subscription, m.attempt = j.Body, s.entry.Queue, h
	m.Meta = Meta{
		ID: j.ID, CorrelationID: cmp.Or(j.CorrelationID, j.ID), Attempt: j.attempt, Redelivered: j.Redeliveries > 0, Timestamp: j.Timestamp,
		Type: s.entry.Type, Exchange: s.entry.Exchange, RoutingKey: s.entry.RoutingKey, Queue: j.feed.queue,
	}
	if len(j.Headers) > 0 {
		m.CausationID, m.Headers = wire.Text(j.Headers, wire.CausationID), sendersHeaders(j.Headers)
		// On a request from Warren, the property only names the call.
		if j.Headers[wire.Deadline] != nil {
			m.CorrelationID = cmp.Or(wire.Text(j.Headers, wire.CorrelationID), j.ID)
		}
	}
	if s.reply != nil {
		m.Kind = topology.Request
	}
	return s.handler(h, m)
}

func (s *subscription) decode(body []byte) (value any, err error) {
	defer catchPanic(&err)
	if err := s.bus.config.checkBody(body); err != nil {
		return nil, err
	}
	value = reflect.New(s.goType).Interface()
	if err := s.codec.Unmarshal(body, value); err != nil {
		return nil, fmt.Errorf("the body does not decode as %s: %w", s.entry.Type, err)
	}
	if s.upgrade != nil {
		return s.upgrade(value)
	}
	return value, nil
}

// findKey decodes a job on arrival, since its key decides its turn. One with no key is parked when its turn comes.
func (s *subscription) findKey(j *job) {
	value, err := s.decode(j.Body)
	if err == nil {
		func() {
			defer catchPanic(&err)
			j.key, err = s.settings.orderKey(value)
		}()
	}
	j.value, j.keyed, j.broken = value, err == nil, err
}

// panicError keeps the stack apart from the text, which may go to another service.
type panicError struct {
	value string
	stack []byte
}

func (e *panicError) Error() string { return "panic: " + e.value }

func catchPanic(err *error) {
	if value := recover(); value != nil {
		*err = &panicError{fmt.Sprint(value), debug.Stack()}
	}
}

// describe is an error's text with the stack of a panic. An Error method that panics, as a nil pointer's may, is caught by fmt.
func describe(err error) string {
	if panicked, ok := errors.AsType[*panicError](err); ok {
		return fmt.Sprintf("%v\n\n%s", err, panicked.stack)
	}
	return fmt.Sprint(err)
}

func sendersHeaders(headers map[string]any) (senders map[string]any) {
	for name, value := range headers {
		if wire.FromSender(name) {
			if senders == nil {
				senders = make(map[string]any, len(headers))
			}
			senders[name] = cloneValue(value)
		}
	}
	return senders
}

// cloneValue keeps a handler's changes to its headers out of the copies.
func cloneValue(value any) any {
	switch v := value.(type) {
	case []byte:
		return slices.Clone(v)
	case []any:
		list := slices.Clone(v)
		for i, item := range list {
			list[i] = cloneValue(item)
		}
		return list
	case map[string]any:
		table := maps.Clone(v)
		for key, item := range table {
			table[key] = cloneValue(item)
		}
		return table
	}
	return value
}

// attemptOf takes a missing or senseless counter for a first attempt. The next copy carries a sound one.
func attemptOf(headers map[string]any) int {
	attempt, _ := wire.Int(headers, wire.Attempt)
	return int(min(max(attempt, 1), math.MaxInt32-1))
}

// rejection is a handler's refusal, with the event that announces it.
type rejection struct{ event any }

func (r *rejection) Error() string { return fmt.Sprintf("rejected with %T", r.event) }

// Reject is a handler's result for a message that the domain refuses: the bus publishes the event under the same
// correlation id, then acknowledges, with no retry. If the event cannot be published, the attempt has failed.
func Reject(event any) error { return &rejection{event} }

// publishingRejections publishes with the context that the handler had, so middleware's additions to it carry over.
func (b *Bus) publishingRejections(next Handler) Handler {
	return func(ctx context.Context, m *Message) error {
		err := next(ctx, m)
		if err == nil {
			return nil
		}
		refusal, ok := errors.AsType[*rejection](err)
		if !ok {
			return err
		}
		if m.attempt != nil {
			m.attempt.refusal = refusal
		}
		return b.Publish(ctx, refusal.event)
	}
}
