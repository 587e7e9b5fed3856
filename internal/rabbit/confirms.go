package rabbit

import (
	"errors"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/internal/wire"
)

const directReplyTo = "amq.rabbitmq.reply-to"

// mostHeaders lets Warren add its own to a publish's, and the broker its own to those.
const mostHeaders = transport.MaxItems + 64

// publisher has no goroutine that settles: each caller waits for its own confirm, in any order.
type publisher struct {
	transport.Life
	channel   *amqp.Channel
	exchange  string
	replyTo   string
	frameSize int
	// returns holds a whole window, so the client never blocks on it, nor drops from it.
	returns <-chan amqp.Return
	closed  *amqp.Error // set before the life ends

	mu       sync.Mutex
	inFlight map[identity]*confirm
	twins    int64
	proven   bool // the broker has confirmed something on this channel
}

// identity is what a return tells of its publish.
type identity struct {
	id   string
	twin int64
}

// OpenPublisher implements [transport.Conn].
func (c *Conn) OpenPublisher(exchange string, window int, replies func(*transport.Delivery)) (transport.Publisher, error) {
	channel, closes, err := c.openChannel()
	if err != nil {
		return nil, err
	}
	p := &publisher{
		Life: transport.NewLife(), channel: channel, exchange: exchange, frameSize: c.client.Config.FrameSize,
		returns: channel.NotifyReturn(make(chan amqp.Return, window)), inFlight: map[identity]*confirm{},
	}
	if err := channel.Confirm(false); err != nil {
		return nil, translate(err)
	}
	var answers <-chan amqp.Delivery
	if replies != nil {
		p.replyTo = directReplyTo
		if answers, err = channel.Consume(directReplyTo, "", true, false, false, false, nil); err != nil {
			return nil, translate(err)
		}
	}
	watching := c.tasks.Go(func() {
		if answers != nil {
			for answer := range answers {
				replies(toDelivery(&answer))
			}
		}
		p.closed = <-closes
		p.End(closeCause(p.closed))
	})
	if !watching {
		return nil, errClosed
	}
	return p, nil
}

func (p *publisher) Publish(m *transport.Message) (transport.Confirm, error) {
	// The broker answers an oversized frame by closing the connection.
	const ownAdditions = len(directReplyTo) + len(wire.Twin) + 10
	if size := m.HeadSize() + m.Room + ownAdditions; size > p.frameSize {
		return nil, fmt.Errorf("%w: its headers need %d bytes of a frame of %d", transport.ErrTooLarge, size, p.frameSize)
	}
	if len(m.Headers) > mostHeaders {
		return nil, fmt.Errorf("%w: it has %d headers, and the most is %d", transport.ErrTooLarge, len(m.Headers), mostHeaders)
	}
	c := &confirm{publisher: p, identity: identity{id: m.ID}, routingKey: m.RoutingKey, bodySize: len(m.Body)}
	publishing := toPublishing(m)
	if p.replyTo != "" {
		publishing.ReplyTo = p.replyTo
	}
	if !m.Optional { // else it is never returned
		p.track(c)
	}
	if c.identity.twin != 0 {
		if publishing.Headers == nil {
			publishing.Headers = amqp.Table{}
		}
		publishing.Headers[wire.Twin] = c.identity.twin
	}
	var err error
	if c.deferred, err = p.channel.PublishWithDeferredConfirm(p.exchange, m.RoutingKey, !m.Optional, false, publishing); err != nil {
		p.untrack(c, false)
		return nil, translate(err)
	}
	return c, nil
}

func (p *publisher) track(c *confirm) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inFlight[c.identity] != nil {
		p.twins++
		c.identity.twin = p.twins
	}
	p.inFlight[c.identity] = c
}

// untrack first reads the returns that have come: a return precedes its confirm, so c's is among them.
func (p *publisher) untrack(c *confirm, acked bool) (returned, proven bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.returns) > 0 {
		r := <-p.returns
		twin, _ := wire.Int(r.Headers, wire.Twin)
		if publish := p.inFlight[identity{r.MessageId, twin}]; publish != nil {
			publish.returned = true
		}
	}
	if p.inFlight[c.identity] == c {
		delete(p.inFlight, c.identity)
	}
	p.proven = p.proven || acked
	return c.returned, p.proven
}

type confirm struct {
	publisher  *publisher
	deferred   *amqp.DeferredConfirmation
	identity   identity
	routingKey string
	bodySize   int
	returned   bool
}

func (c *confirm) Done() <-chan struct{} { return c.deferred.Done() }

func (c *confirm) Result() error {
	p, acked := c.publisher, c.deferred.Acked()
	returned, proven := p.untrack(c, acked)
	switch {
	case returned:
		return transport.ErrReturned
	case acked:
		return nil
	case !p.channel.IsClosed():
		return fmt.Errorf("%w: %w", transport.ErrUnknown, transport.ErrNacked)
	}
	<-p.Done()
	fault := blame(p.closed, c.routingKey, c.bodySize)
	if fault == nil {
		// Not wrapped: the reason is another publish's, and must not be taken for this one's.
		return fmt.Errorf("%w: %s", transport.ErrUnknown, p.Err().Error())
	}
	// An exchange can go at any moment, and a permission that once held: then publishes before the refused one may have arrived. The last cannot have.
	last := c.deferred.DeliveryTag+1 == p.channel.GetNextPublishSeqNo()
	if (proven || errors.Is(fault, transport.ErrNotFound)) && !last && !errors.Is(fault, transport.ErrTooLarge) {
		return fmt.Errorf("%w: %w", transport.ErrUnknown, fault)
	}
	return fault
}
