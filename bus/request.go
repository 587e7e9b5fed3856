package bus

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/naming"
	"github.com/warren/warren/topology"
)

// Request sends req to the service that responds to its type, and waits for the reply until ctx ends, or for 30 s
// if ctx has no deadline. With no responder it returns [ErrUnroutable] at once; a responder's error is a *[RemoteError].
// A request is never sent twice: if the connection is lost, the call fails with [ErrUnconfirmed].
func Request[Reply any](ctx context.Context, b *Bus, req any, opts ...PublishOption) (Reply, error) {
	var none Reply
	p, err := b.prepare(ctx, req, topology.Request, opts)
	if err != nil {
		return none, err
	}
	defer b.recycle(p)
	expected, err := b.expectReply(p.flight.publication, reflect.TypeFor[Reply]())
	if err != nil {
		return none, publishError(p.message.RoutingKey, ErrNotSent, err)
	}
	if err := b.run(ctx, p); err != nil {
		return none, err
	}
	if p.answer == nil {
		return none, publishError(p.message.RoutingKey, ErrNotSent, errors.New("middleware dropped the request"))
	}
	if err := b.config.checkBody(p.answer.Body); err != nil {
		return none, fmt.Errorf("bus: %s: the reply: %w", p.message.RoutingKey, err)
	} else if p.answer.Headers[wire.NilReply] != nil {
		return none, nil
	}
	reply := reflect.New(expected.goType).Interface()
	if err := expected.codec.Unmarshal(p.answer.Body, reply); err != nil {
		return none, fmt.Errorf("bus: %s: the reply does not decode as %s: %w", p.message.RoutingKey, expected.entry.Type, err)
	}
	return valueAs[Reply](reply)
}

// Requests lists a request and its reply in the manifest before their first use, and checks their types.
func Requests[Req, Reply any](b *Bus) error {
	p, err := b.publicationOf(pointee(reflect.TypeFor[Req]()), topology.Request)
	if err == nil {
		_, err = b.expectReply(p, reflect.TypeFor[Reply]())
	}
	if err != nil {
		return fmt.Errorf("bus: %w", err)
	}
	return nil
}

// replyType needs no name on the broker, so it may be any type that its codec can carry.
type replyType struct {
	goType reflect.Type
	codec  Codec
	entry  topology.Reply
}

func (b *Bus) replyTypeLocked(t reflect.Type) (*replyType, error) {
	t = pointee(t)
	r := &replyType{goType: t, codec: b.codecLocked(t), entry: topology.Reply{Type: t.String()}}
	if message, err := naming.MessageOf(t); err == nil {
		r.entry.Type = message.Type
	}
	var err error
	if r.entry.Schema, err = r.codec.Schema(t); err != nil {
		return nil, fmt.Errorf("its reply: %w", err)
	}
	return r, nil
}

// expectReply records the first reply type of a request for the manifest.
func (b *Bus) expectReply(p *publication, t reflect.Type) (*replyType, error) {
	if known := p.reply.Load(); known != nil && known.goType == pointee(t) {
		return known, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r, err := b.replyTypeLocked(t)
	if err == nil && p.reply.CompareAndSwap(nil, r) {
		b.manifests.noteChange()
	}
	return r, err
}

// call is the end of the publishing middleware for a request.
func (b *Bus) call(ctx context.Context, f *flight, m *Message) error {
	// By AMQP's convention a reply echoes the correlation id, so here that names the call.
	token, answers := strconv.FormatUint(b.lastCall.Add(1), 36), make(chan *transport.Delivery, 1)
	b.calls.Store(token, answers)
	defer b.calls.Delete(token)
	request := &f.message
	request.CorrelationID, request.Transient = token, true
	if request.Headers == nil {
		request.Headers = make(map[string]any, 2)
	}
	if m.CorrelationID != m.ID {
		request.Headers[wire.CorrelationID] = m.CorrelationID
	}
	deadline, bounded := ctx.Deadline()
	if bounded {
		// Rounded up, so that the responder does not run out of time before its caller.
		request.Headers[wire.Deadline] = deadline.Add(time.Millisecond - 1).UnixMilli()
	}
	if err := f.fly(ctx); err != nil {
		return f.explain(err)
	}
	name := f.publication.names.RoutingKey
	select {
	case m.publish.answer = <-answers:
	case <-f.via.publisher.Done():
		if len(answers) == 0 {
			return publishError(name, ErrUnconfirmed, fmt.Errorf("the reply can no longer come: %s", f.via.publisher.Err().Error()))
		}
		m.publish.answer = <-answers
	case <-ctx.Done():
		return noReply(name, ctx.Err())
	}
	if headers := m.publish.answer.Headers; headers[wire.Error] != nil {
		if bounded && !time.Now().Before(deadline) {
			return noReply(name, context.DeadlineExceeded) // which is what the responder ran into
		}
		return fmt.Errorf("bus: %s: %w", name, &RemoteError{Service: wire.Text(headers, wire.Service), Message: wire.Text(headers, wire.Error)})
	}
	return nil
}

func noReply(name string, cause error) error {
	return publishError(name, ErrUnconfirmed, fmt.Errorf("%w while waiting for the reply", cause))
}

// receiveReply drops a reply whose caller has gone, or has had one.
func (b *Bus) receiveReply(d *transport.Delivery) {
	waiting, _ := b.calls.LoadAndDelete(d.CorrelationID)
	if answers, ok := waiting.(chan *transport.Delivery); ok {
		answers <- d
	}
}
