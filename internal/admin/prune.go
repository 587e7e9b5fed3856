package admin

import (
	"context"
	"errors"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/topology"
)

// Verdicts asks the broker how each left-over queue stands at this moment, and tells which may go.
func (s *Session) Verdicts(ctx context.Context, left []topology.LeftQueue) ([]topology.Verdict, error) {
	if len(left) == 0 {
		return nil, nil
	}
	totals, err := s.broker.api.Totals(ctx)
	if err != nil {
		return nil, err
	}
	var now []topology.LeftQueue
	for _, q := range left {
		q.Load = nil
		if total, counted := totals[q.Name]; counted {
			q.Load = &topology.Load{Messages: total}
		}
		if err := s.recount(&q); err == nil {
			now = append(now, q)
		} else if !errors.Is(err, transport.ErrNotFound) {
			return nil, err
		}
	}
	return topology.Prunable(now), nil
}

// recount adds what AMQP tells to the API's lagging total. That is current, but cannot replace the total:
// it has only the messages that are ready, and is 0 for a quorum queue whose leader is slow.
func (s *Session) recount(q *topology.LeftQueue) error {
	ready, consumers, err := s.conn.Inspect(q.Name)
	if q.Load != nil {
		q.Load = &topology.Load{Messages: max(int64(ready), q.Load.Messages), Consumers: int64(consumers)}
	}
	return err
}

// Prune removes stale bindings, and the queues that their verdicts let go. It returns those
// that it kept after all, because a message or a consumer came in the meantime.
func (s *Session) Prune(ctx context.Context, bindings []topology.LeftBinding, verdicts []topology.Verdict) (kept []topology.Verdict, err error) {
	for _, b := range bindings {
		if err := s.broker.api.Unbind(ctx, b.Binding); err != nil {
			return nil, err
		}
	}
	stays := map[string]bool{}
	for _, v := range verdicts {
		if v.Keep != "" {
			continue
		}
		if stays[v.Serves] {
			v.Keep = topology.KeptForWorkQueue
		} else if v.Keep, err = s.remove(ctx, v.LeftQueue); err != nil {
			return kept, err
		}
		if v.Keep != "" {
			kept, stays[v.Name] = append(kept, v), true
		}
	}
	return kept, nil
}

// remove first cuts the queue off, and only then makes sure that it is empty:
// the broker cannot delete a quorum queue on condition. A queue that stays is bound again.
func (s *Session) remove(ctx context.Context, q topology.LeftQueue) (keep string, err error) {
	defer func() {
		if keep != "" || err != nil {
			err = errors.Join(err, s.conn.Declare(topology.Plan{Bindings: q.Bindings}))
		}
	}()
	for _, b := range q.Bindings {
		if err := s.broker.api.Unbind(ctx, b); err != nil {
			return "", err
		}
	}
	if err := s.recount(&q); errors.Is(err, transport.ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if keep := q.InUse(); keep != "" {
		return keep, nil
	}
	return "", s.broker.api.DeleteQueue(ctx, q.Name, q.Type == "classic")
}
