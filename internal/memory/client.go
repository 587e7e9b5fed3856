package memory

import (
	"context"
	"errors"
	"slices"

	"github.com/warren/warren/internal/tasks"
	"github.com/warren/warren/internal/transport"
)

var (
	errCut    = errors.New("the connection was cut")
	errClosed = errors.New("closed by this client")
)

// Client is a [transport.Dialer] whose connections can be cut without touching other clients'.
type Client struct {
	broker *Broker
	conns  []*conn
	fault  error
}

// NewClient returns a way to the broker, for one bus or several.
func (b *Broker) NewClient() *Client { return &Client{broker: b} }

// Nodes implements [transport.Dialer].
func (*Client) Nodes() []string { return []string{"memory"} }

// Dial implements [transport.Dialer].
func (c *Client) Dial(ctx context.Context, _ int, _ string) (transport.Conn, error) {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	if c.fault != nil {
		return nil, c.fault
	} else if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	opened := &conn{Life: transport.NewLife(), broker: c.broker, client: c}
	c.conns = append(c.conns, opened)
	return opened, nil
}

// Cut ends every open connection, as a network fault would.
func (c *Client) Cut() {
	c.broker.mu.Lock()
	defer c.broker.unlock()
	for len(c.conns) > 0 {
		c.conns[0].end(errCut)
	}
}

// FailDials makes Dial return err, until it is called with nil. Open connections stay.
func (c *Client) FailDials(err error) {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	c.fault = err
}

// Consuming counts the queues that the client consumes.
func (c *Client) Consuming() int {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	count := 0
	for _, q := range c.broker.queues {
		if slices.ContainsFunc(q.consumers, func(other *consumer) bool { return other.conn.client == c }) {
			count++
		}
	}
	return count
}

type conn struct {
	transport.Life
	broker     *Broker
	client     *Client
	pumps      tasks.Group
	publishers []*publisher
	consumers  []*consumer
}

// Blocked never holds: this broker has no alarms.
func (*conn) Blocked() (string, <-chan struct{}) { return "", nil }

func (c *conn) Close(context.Context) {
	c.broker.mu.Lock()
	c.end(errClosed)
	c.broker.unlock()
	c.pumps.Wait()
}

func (c *conn) end(cause error) {
	c.End(cause)
	c.client.conns = slices.DeleteFunc(c.client.conns, func(other *conn) bool { return other == c })
	for len(c.publishers) > 0 {
		c.publishers[0].end(cause)
	}
	// All stop first, so that what one gives back is not handed to the next and counted twice.
	for _, consumer := range c.consumers {
		consumer.End(cause)
	}
	for len(c.consumers) > 0 {
		c.consumers[0].end(cause)
	}
	for _, q := range c.broker.queues {
		if q.owner == c {
			q.remove()
		}
	}
}
