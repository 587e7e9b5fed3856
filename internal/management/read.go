package management

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/topology"
)

// Read lists the virtual host. Entities are as they are now; loads are some seconds old.
func (c *Client) Read(ctx context.Context) (*topology.Broker, error) {
	b := &topology.Broker{Live: true, Loads: map[string]topology.Load{}, Applied: map[string]topology.Policy{}}
	readers, ctx := errgroup.WithContext(ctx)
	readers.Go(func() error { return c.readQueues(ctx, b) })
	readers.Go(func() error { return c.readStatistics(ctx, b) })
	readers.Go(func() error { return c.readExchanges(ctx, b) })
	readers.Go(func() error { return c.readBindings(ctx, b) })
	readers.Go(func() error { return c.readPolicies(ctx, b) })
	readers.Go(func() error { return c.readDefaultQueueType(ctx, b) })
	return b, readers.Wait()
}

// snapshot lists entities in one answer, which is cheap without their statistics.
// Pages go by position, so one that was there all along can slip between two of them while others come and go.
func snapshot[T any](ctx context.Context, c *Client, what, columns string) (listing[T], error) {
	return list[T](ctx, c, c.path(what)+"?disable_stats=true&columns="+columns)
}

func (c *Client) readQueues(ctx context.Context, b *topology.Broker) error {
	queues, err := snapshot[struct {
		topology.Queue
		Type string `json:"type"`
	}](ctx, c, "queues", "name,type,durable,auto_delete,exclusive,arguments")
	for _, q := range queues {
		b.Queues = append(b.Queues, q.OfType(q.Type))
	}
	return err
}

type queueStatistics struct {
	Name string `json:"name"`
	// Both are absent until the broker has first counted the queue. Without statistics it may still give Messages.
	Messages       *int64             `json:"messages"`
	Consumers      *int64             `json:"consumers"`
	Unacknowledged int64              `json:"messages_unacknowledged"`
	Stuck          int64              `json:"messages_dlx"`
	Policy         string             `json:"policy"`
	OperatorPolicy string             `json:"operator_policy"`
	Applied        topology.Arguments `json:"effective_policy_definition"`
}

// statisticsQuery asks for the largest page that the API allows.
const statisticsQuery = "?page_size=500&columns=name,messages,consumers,messages_unacknowledged,messages_dlx,policy,operator_policy,effective_policy_definition"

// readStatistics goes by pages, since they cost the broker much. A queue that slips between two is left uncounted.
func (c *Client) readStatistics(ctx context.Context, b *topology.Broker) error {
	for number, pages := 1, 1; number <= pages; number++ {
		var page struct {
			Items listing[queueStatistics] `json:"items"`
			Pages int                      `json:"page_count"`
		}
		err := c.call(ctx, http.MethodGet, c.path("queues")+statisticsQuery+"&page="+strconv.Itoa(number), nil, &page)
		if err != nil && !errors.Is(err, errPastLastPage) {
			return err
		}
		pages = page.Pages
		for _, q := range page.Items {
			q.addTo(b)
		}
	}
	return nil
}

func (q queueStatistics) addTo(b *topology.Broker) {
	if q.Messages != nil && q.Consumers != nil {
		b.Loads[q.Name] = topology.Load{Messages: *q.Messages, Unacknowledged: q.Unacknowledged, Consumers: *q.Consumers, Stuck: q.Stuck}
	}
	if name := q.Policy; len(q.Applied) > 0 {
		if name != "" && q.OperatorPolicy != "" {
			name += " or "
		}
		b.Applied[q.Name] = topology.Policy{Name: name + q.OperatorPolicy, Definition: q.Applied}
	}
}

func (c *Client) readExchanges(ctx context.Context, b *topology.Broker) error {
	exchanges, err := snapshot[topology.Exchange](ctx, c, "exchanges", "name,type,durable,auto_delete,internal,arguments")
	b.Exchanges = slices.DeleteFunc(exchanges, func(x topology.Exchange) bool { return x.Name == "" })
	return err
}

// readBindings leaves out those of the default exchange, which every queue has.
func (c *Client) readBindings(ctx context.Context, b *topology.Broker) error {
	bindings, err := list[topology.Binding](ctx, c, c.path("bindings"))
	b.Bindings = slices.DeleteFunc(bindings, func(listed topology.Binding) bool { return listed.Source == "" })
	return err
}

// readPolicies leaves b.Policies nil if they may not be listed. The broker itself shows them to any user of the virtual host.
func (c *Client) readPolicies(ctx context.Context, b *topology.Broker) error {
	ordinary, errOrdinary := list[topology.Policy](ctx, c, c.path("policies"))
	operator, errOperator := list[topology.Policy](ctx, c, c.path("operator-policies"))
	if err := cmp.Or(errOrdinary, errOperator); errors.Is(err, ErrRefused) {
		return nil
	} else if err != nil {
		return err
	}
	b.Policies = append([]topology.Policy{}, ordinary...)
	for _, p := range operator {
		p.Operator = true
		b.Policies = append(b.Policies, p)
	}
	return nil
}

// readDefaultQueueType uses the list, since only an administrator may ask for one virtual host.
func (c *Client) readDefaultQueueType(ctx context.Context, b *topology.Broker) error {
	vhosts, err := list[struct {
		Name             string `json:"name"`
		DefaultQueueType string `json:"default_queue_type"`
	}](ctx, c, "vhosts?columns=name,default_queue_type")
	for _, v := range vhosts {
		if v.Name == c.config.Vhost {
			b.DefaultQueueType = v.DefaultQueueType
		}
	}
	return err
}

// listing leaves out an entity that went while it was being listed, which the API writes as [].
type listing[T any] []T

func (l *listing[T]) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	items = slices.DeleteFunc(items, func(item json.RawMessage) bool { return string(item) == "[]" })
	*l = make([]T, len(items))
	for i, item := range items {
		if err := json.Unmarshal(item, &(*l)[i]); err != nil {
			return err
		}
	}
	return nil
}

// list reads a listing that has no pages.
func list[T any](ctx context.Context, c *Client, path string) (items listing[T], err error) {
	err = c.call(ctx, http.MethodGet, path, nil, &items)
	return items, err
}
