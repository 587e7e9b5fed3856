package bus

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

// Respond answers each [Request] of type Req. An error or a panic goes to the caller as a *[RemoteError], and is not retried.
// The handler's context ends at the caller's deadline, and a request already past it is dropped unhandled.
func Respond[Req, Reply any](b *Bus, h func(context.Context, Req) (Reply, error), opts ...SubscribeOption) error {
	if h == nil {
		return subscribeError[Req](errNilHandler)
	}
	responder := func(s *subscribeSettings) error {
		s.reply = reflect.TypeFor[Reply]()
		return s.setMode(topology.Responder)
	}
	return subscribeError[Req](b.subscribe(reflect.TypeFor[Req](), append(slices.Clip(opts), responder), func(ctx context.Context, m *Message) error {
		req, err := valueAs[Req](m.Value)
		if err != nil {
			return retry.Permanent(err)
		}
		reply, err := h(ctx, req)
		if err != nil {
			return err
		}
		return m.attempt.setReply(reply)
	}))
}

// Replicated gives a responder an ordinary work queue, which survives the loss of a cluster node. Its usual queue is faster and ends
// with the last responder, but lives on one node. With this, a request to a responder that has stopped waits out its deadline.
func Replicated() SubscribeOption {
	return func(s *subscribeSettings) error {
		s.replicated = true
		return nil
	}
}

func (h *handling) setReply(reply any) error {
	var headers map[string]any
	pointer, _, err := pointerTo(reply)
	if err != nil {
		pointer, headers = reply, map[string]any{wire.NilReply: true}
	}
	s := h.job.feed.sub
	body, err := s.reply.codec.Marshal(pointer)
	if err != nil {
		return fmt.Errorf("encoding the reply: %w", err)
	} else if err := s.bus.config.checkBody(body); err != nil {
		return fmt.Errorf("the reply: %w", err)
	}
	h.reply = &transport.Message{ContentType: s.reply.codec.ContentType(), Headers: headers, Body: body}
	return nil
}

// answers reports whether somebody waits for a reply to j. A message that only came by Send fails as any other does.
func (s *subscription) answers(j *job) bool { return s.reply != nil && j.ReplyTo != "" }

func (s *subscription) requestDeadline(j *job) (time.Time, bool) {
	if s.reply == nil {
		return time.Time{}, false
	}
	ms, set := wire.Int(j.Headers, wire.Deadline)
	return time.UnixMilli(ms), set
}

func (s *subscription) answer(j *job, h *handling) (concluded bool) {
	switch {
	case h.refusal != nil:
		return s.answerError(j, h.refusal)
	case h.reply == nil:
		return s.answerError(j, errors.New("middleware dropped the request"))
	}
	return s.sendReply(j, *h.reply)
}

func (s *subscription) answerError(j *job, cause error) (concluded bool) {
	if _, panicked := errors.AsType[*panicError](cause); panicked {
		s.bus.log.Error("a responder panicked", "queue", s.entry.Queue, "id", j.ID, "error", describe(cause))
	}
	return s.sendReply(j, transport.Message{
		Headers: map[string]any{wire.Error: cutText(fmt.Sprint(cause), longestErrorText), wire.Service: s.bus.conv.Service()},
	})
}

func (s *subscription) sendReply(j *job, reply transport.Message) (concluded bool) {
	// Optional, because RabbitMQ 3 returns a mandatory direct reply even when it was delivered.
	reply.RoutingKey, reply.CorrelationID, reply.Transient, reply.Optional = j.ReplyTo, j.CorrelationID, true, true
	f := &flight{bus: s.bus, route: s.bus.replies, message: reply}
	f.sendNow()
	return s.detach(j, func() {
		defer j.feed.finish(j)
		if err := s.landReply(j, f); err != nil && !s.bus.handlers.over() {
			s.bus.log.trouble("cannot send a reply", "queue", s.entry.Queue, err)
		}
	})
}

// landReply outlives the feed: a lost connection may have taken the queue, and then the request will not come again.
func (s *subscription) landReply(j *job, f *flight) error {
	// A reply made at the deadline is still owed the time to be confirmed.
	const grace = 2 * tickInterval
	patience := publishPatience
	if deadline, set := s.requestDeadline(j); set {
		patience = max(time.Until(deadline), grace)
	}
	ctx := &lazyDeadline{parent: s.bus.handlers.Context, deadline: time.Now().Add(patience)}
	defer ctx.end()
	return f.fly(ctx)
}
