package management

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/topology"
)

// Peek returns the body of a queue's first message, which stays there. It is nil if no message is ready.
func (c *Client) Peek(ctx context.Context, queue string) ([]byte, error) {
	var messages []struct {
		Payload []byte `json:"payload"`
	}
	request := []byte(`{"count":1,"ackmode":"ack_requeue_true","encoding":"base64"}`)
	err := c.call(ctx, http.MethodPost, c.path("queues", queue, "get"), request, &messages)
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	return messages[0].Payload, nil
}

// Totals counts each queue's messages, with those that are unacknowledged or on their way to a dead-letter target.
// It needs no statistics. A quorum queue's count is some seconds old, and a queue that is down has none.
func (c *Client) Totals(ctx context.Context) (map[string]int64, error) {
	// Only the listing asks every node: asked for one quorum queue, a node that does not lead it answers 0.
	queues, err := list[queueStatistics](ctx, c, c.path("queues")+"?disable_stats=true&enable_queue_totals=true&columns=name,messages")
	if err != nil {
		return nil, fmt.Errorf("counting messages: %w", err)
	}
	totals := make(map[string]int64, len(queues))
	for _, q := range queues {
		if q.Messages != nil {
			totals[q.Name] = *q.Messages
		}
	}
	return totals, nil
}

// DeleteQueue deletes a queue with whatever it holds. With ifIdle, which only a classic
// queue supports, the broker refuses if it has messages or consumers.
func (c *Client) DeleteQueue(ctx context.Context, queue string, ifIdle bool) error {
	response, err := c.hole(ctx).DeleteQueue(c.config.Vhost, queue, rabbithole.QueueDeleteOptions{IfEmpty: ifIdle, IfUnused: ifIdle})
	if err = deleted(response, err); err != nil {
		return fmt.Errorf("deleting queue %q: %w", queue, err)
	}
	return nil
}

// Unbind removes a binding to a queue.
func (c *Client) Unbind(ctx context.Context, b topology.Binding) error {
	copies, err := c.copiesOf(ctx, b)
	for _, listed := range copies {
		if err == nil {
			err = deleted(c.hole(ctx).DeleteBinding(c.config.Vhost, rabbithole.BindingInfo{
				Source: b.Source, Destination: b.Destination, DestinationType: b.DestinationType, PropertiesKey: listed.Key,
			}))
		}
	}
	// The API misreads some keys, such as "null", and then answers as if the binding were gone.
	if err == nil {
		if copies, err = c.copiesOf(ctx, b); len(copies) > 0 {
			err = fmt.Errorf("the binding under %q is still there: stop whatever binds it again, or unbind it with an AMQP client", b.RoutingKey)
		}
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("unbinding queue %q from exchange %q: %w", b.Destination, b.Source, err)
	}
	return nil
}

// keyedBinding has the key that the broker made of a binding's routing key and arguments, which only it knows.
type keyedBinding struct {
	topology.Binding
	Key string `json:"properties_key"`
}

func (c *Client) copiesOf(ctx context.Context, b topology.Binding) ([]keyedBinding, error) {
	between, err := list[keyedBinding](ctx, c, c.path("bindings", "e", b.Source, "q", b.Destination))
	return slices.DeleteFunc(between, func(listed keyedBinding) bool { return listed.ID() != b.ID() }), err
}

func deleted(response *http.Response, err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return plain(err)
	}
	return response.Body.Close()
}
