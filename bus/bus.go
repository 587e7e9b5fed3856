package bus

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/internal/tasks"
	"github.com/warren/warren/naming"
	"github.com/warren/warren/topology"
)

// Bus publishes and handles one service's messages. It is safe for concurrent use.
type Bus struct {
	config  Config
	conv    *naming.Conventions
	planner topology.Planner
	log     *quietLog
	host    string

	// Close ends these in turn: intake first, handlers when draining is over or given up, and life last.
	intake, handlers, life phase
	tasks                  tasks.Group
	publishes              gate
	tick                   sharedTick
	closed                 chan struct{}

	publishing, consuming  *link
	publishChain           Handler
	unroutedRoute, replies *route
	manifests              *manifestKeeper
	calls                  sync.Map // a request's token to the chan *transport.Delivery for its reply
	lastCall               atomic.Uint64
	spares                 sync.Pool // of *publish
	types                  sync.Map  // reflect.Type to *messageType; written under mu

	mu            sync.Mutex
	started       bool
	specs         specs
	lanes         map[laneKey]*lane
	publications  []*publication
	subscriptions []*subscription
	keyspaces     []topology.Keyspace
}

// phase is a span of the bus's life.
type phase struct {
	context.Context // it is the context of all that runs in that span
	end             context.CancelFunc
}

func newPhase(parent context.Context) phase {
	ctx, end := context.WithCancel(parent)
	return phase{ctx, end}
}

func (p phase) over() bool { return p.Err() != nil }

// New checks the configuration and returns a bus. It does no I/O.
func New(config Config) (*Bus, error) {
	b, err := newBus(config.withDefaults())
	if err != nil {
		return nil, fmt.Errorf("bus: %w", err)
	}
	return b, nil
}

func newBus(config Config) (*Bus, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	conv, err := naming.New(naming.Config{Namespace: config.Namespace, Service: config.Service, Style: config.Style})
	if err != nil {
		return nil, err
	}
	if conv.FellBack() {
		return nil, fmt.Errorf("this program has no name of its own, and as %q it would take other programs' messages: "+
			"set Config.Service or $WARREN_SERVICE", conv.Service())
	}
	dialer, err := config.dialer()
	if err != nil {
		return nil, err
	}
	config.URL = "" // so that printing a bus shows no password
	b := &Bus{
		config: config, conv: conv, log: newQuietLog(config.Logger.With("service", conv.Service())),
		planner: topology.Planner{
			Conventions: conv, ClassicQueues: config.ClassicQueues, NoDeclare: config.NoDeclare, CatchForeignErrors: config.CatchForeignErrors,
		},
		life: newPhase(context.Background()), closed: make(chan struct{}), specs: specs{}, lanes: map[laneKey]*lane{},
	}
	b.host, _ = os.Hostname() // only a hint on failed messages
	b.handlers, b.intake = newPhase(b.life), newPhase(b.life)
	b.manifests = newManifestKeeper(b)
	b.publishing = newLink(b, dialer, "publish", b.manifests.noteChange)
	b.consuming = newLink(b, dialer, "consume", func() {})
	b.publishChain = chain(config.PublishMiddleware, b.transmit)
	b.unroutedRoute = b.newRoute(laneKey{conv.ErrorExchange(), forUpkeep}, b.planner.Unrouted())
	b.replies = b.newRoute(laneKey{"", forCopies}, topology.Plan{})
	return b, nil
}

// Conventions returns the names that this bus derives.
func (b *Bus) Conventions() *naming.Conventions { return b.conv }

// Logger returns the bus's logger, for add-ons.
func (b *Bus) Logger() *slog.Logger { return b.log.Logger }

// Topology returns the manifest: what the service publishes, subscribes to and declares. It does no I/O.
// A type is listed as published once it has been, or after [Publishes], [Sends] or [Requests].
func (b *Bus) Topology() (topology.Manifest, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	manifest := topology.Manifest{Keyspaces: b.keyspaces}
	for _, p := range b.publications {
		manifest.Publishes = append(manifest.Publishes, p.entry())
	}
	for _, s := range b.subscriptions {
		manifest.Subscribes = append(manifest.Subscribes, s.entry)
	}
	return b.planner.Complete(manifest), nil
}
