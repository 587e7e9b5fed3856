package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/topology"
)

// A lane's window bounds its unconfirmed publishes by count and by size. A batch of
// a thousand takes one round trip; more would only wait at the broker, and cost it time.
const (
	windowCount = 1024
	windowBytes = 32 << 20
)

// purpose keeps apart traffic to one exchange that must not wait behind the rest.
type purpose int

const (
	forPublishes purpose = iota
	forRequests
	forCopies // retries, failures and replies: a delivery stays unacknowledged until they pass
	forUpkeep // unrouted events and the manifest
)

type laneKey struct {
	exchange string
	purpose  purpose
}

// lane is a pipelined channel to one exchange, so that a missing or forbidden exchange harms no other.
type lane struct {
	laneKey
	window *semaphore.Weighted

	mu      sync.Mutex
	session *session
	opening *future[transport.Publisher]
}

// route is a lane, and what must be declared before a message takes it.
type route struct {
	lane  *lane
	plan  topology.Plan
	ready atomic.Pointer[readyRoute]
}

type readyRoute struct {
	session   *session
	publisher transport.Publisher
}

// newRoute needs b.mu, once the bus is shared.
func (b *Bus) newRoute(key laneKey, plan topology.Plan) *route {
	if b.lanes[key] == nil {
		b.lanes[key] = &lane{laneKey: key, window: semaphore.NewWeighted(windowBytes)}
	}
	return &route{lane: b.lanes[key], plan: plan}
}

func windowWeight(body []byte) int64 {
	return int64(min(max(len(body), windowBytes/windowCount), windowBytes))
}

// open makes one attempt to get the route declared and its channel open. A doubt is when its plan was seen to be incomplete.
func (r *route) open(ctx context.Context, b *Bus, doubt time.Time) (*readyRoute, error) {
	if ready := r.ready.Load(); ready != nil && doubt.IsZero() && ready.publisher.Err() == nil {
		return ready, nil
	}
	s, err := b.publishing.session(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.declare(ctx, r.plan, doubt); err != nil {
		return nil, err
	}
	opening := r.lane.channel(s, r.plan.Exchanges)
	if !await(ctx, opening.done) {
		return nil, s.stalled(ctx, "opening a channel")
	} else if opening.err != nil {
		return nil, fmt.Errorf("opening a channel: %w", opening.err)
	}
	ready := &readyRoute{s, opening.value}
	r.ready.Store(ready)
	return ready, nil
}

func (l *lane) channel(s *session, exchanges []topology.Exchange) *future[transport.Publisher] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.conn.Err() != nil {
		// A latecomer from a lost connection must not displace the new one's channel.
		return resolved[transport.Publisher](nil, s.conn.Err())
	}
	if l.session != s || isClosed(l.opening.done) && (l.opening.err != nil || l.opening.value.Err() != nil) {
		var replies func(*transport.Delivery)
		if l.purpose == forRequests {
			replies = s.bus.receiveReply
		}
		exchangeGone := l.session == s && l.opening.err == nil && errors.Is(l.opening.value.Err(), transport.ErrNotFound)
		l.session = s
		l.opening = inBackground(s.bus, func() (transport.Publisher, error) {
			// Before anybody publishes again: one who knew nothing of it would close the new channel for all.
			if exchangeGone {
				if err := s.declare(s.bus.life, topology.Plan{Exchanges: exchanges}, time.Now()); err != nil {
					return nil, err
				}
			}
			return s.conn.OpenPublisher(l.exchange, windowCount, replies)
		})
	}
	return l.opening
}
