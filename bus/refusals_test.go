package bus_test

import (
	"context"
	"encoding/json"
	"errors"
	htmltemplate "html/template"
	"math"
	"reflect"
	"strings"
	"testing"
	texttemplate "text/template"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/retry"
)

type (
	allHidden struct {
		secret string
		Token  string `json:"-"`
	}
	withChannel struct{ Updates chan int }
	overlong    struct{}
	starred     struct{}
	hashed      struct{}
	twoLines    struct{}
	renamed     struct{}
	embedsIt    struct{ renamed }
)

func (overlong) MessageName() string { return strings.Repeat("x", 256) }
func (starred) MessageName() string  { return "order.*" }
func (hashed) MessageName() string   { return "order.#" }
func (twoLines) MessageName() string { return "order\ncreated" }
func (renamed) MessageName() string  { return "old_name" }

// refusedEverywhere checks each way in which a type can first meet a bus.
func refusedEverywhere[T any](t *testing.T, name string, message T, says ...string) {
	ways := map[string]func(context.Context, *bus.Bus) error{
		"Subscribe":  func(_ context.Context, b *bus.Bus) error { return bus.Subscribe(b, ignoring[T]) },
		"Publishes":  func(_ context.Context, b *bus.Bus) error { return bus.Publishes[T](b) },
		"Sends":      func(_ context.Context, b *bus.Bus) error { return bus.Sends[T](b) },
		"Describe":   func(_ context.Context, b *bus.Bus) error { return bus.Describe[T](b, bus.Spec{}) },
		"Publish":    func(ctx context.Context, b *bus.Bus) error { return b.Publish(ctx, message) },
		"Send":       func(ctx context.Context, b *bus.Bus) error { return b.Send(ctx, message) },
		"PublishAll": func(ctx context.Context, b *bus.Bus) error { return bus.PublishAll(ctx, b, []T{message}) },
	}
	for way, meet := range ways {
		t.Run(name+"/"+way, func(t *testing.T) {
			b := offlineBus(t, bus.Config{})
			wantSaying(t, meet(t.Context(), b), says...)
			if manifest, err := b.Topology(); err != nil || len(manifest.Publishes)+len(manifest.Subscribes) > 0 {
				t.Errorf("the manifest is %+v, with error %v", manifest, err)
			}
		})
	}
}

func TestUnusableTypeIsRefusedWithItsNameTheCauseAndTheCure(t *testing.T) {
	t.Parallel()
	refusedEverywhere(t, "anonymous", struct{ ID string }{}, "struct { ID string }", "unnamed", "declare a named type")
	refusedEverywhere(t, "map", map[string]int{}, "map[string]int", "unnamed", "declare a named type")
	refusedEverywhere(t, "slice", []plainEvent{}, "[]bus_test.plainEvent", "unnamed", "declare a named type")
	refusedEverywhere(t, "built-in", "text", "string", "built-in", "declare a named type")
	refusedEverywhere(t, "two pointers", new(&plainEvent{}), "**bus_test.plainEvent", "pointer to a pointer", "pass the message")
	refusedEverywhere(t, "no field to send", allHidden{secret: "s"}, "allHidden", "skip all its fields", "export a field")
	refusedEverywhere(t, "no JSON form", withChannel{}, "withChannel", "Updates", "chan int")
	refusedEverywhere(t, "too long", overlong{}, "overlong", "limit of 255", "shorten")
	refusedEverywhere(t, "star", starred{}, "starred", "wildcard", "remove it")
	refusedEverywhere(t, "hash", hashed{}, "hashed", "wildcard", "remove it")
	refusedEverywhere(t, "control character", twoLines{}, "twoLines", "control character", `order\ncreated`)
	wantSaying(t, bus.Subscribe(offlineBus(t, bus.Config{}), ignoring[any]), "interface", "use the concrete type")
}

func TestReservedPrefixIsRefused(t *testing.T) {
	t.Parallel()
	b := offlineBus(t, bus.Config{})
	wantSaying(t, bus.Describe[plainEvent](b, bus.Spec{Namespace: "amq"}), "plainEvent", `"amq.plain_event"`, "reserves")
	wantSaying(t, bus.Subscribe(b, ignoring[plainEvent], bus.Queue("amq.mine")), "plainEvent", `"amq.mine"`, "reserves")
}

func TestNameThatOverflowsOnlyWithASuffixIsRefused(t *testing.T) {
	t.Parallel()
	b := offlineBus(t, bus.Config{})
	longest := strings.Repeat("q", 255-len(".error"))
	wantSaying(t, bus.Subscribe(b, ignoring[plainEvent], bus.Queue(longest+"q")), "plainEvent", "256 bytes")
	if err := bus.Subscribe(b, ignoring[plainEvent], bus.Queue(longest)); err != nil {
		t.Error(err)
	}

	// Only the name of the retry queue is too long.
	if err := bus.Describe[renamed](b, bus.Spec{Namespace: strings.Repeat("n", 228)}); err != nil {
		t.Fatal(err)
	}
	wantSaying(t, bus.Subscribe(b, ignoring[renamed]), "renamed", "billing.retry_for_nnn", "limit of 255")
	if err := bus.Subscribe(b, ignoring[renamed], bus.Retry(retry.None())); err != nil {
		t.Error(err)
	}
}

func TestTwoSubscriptionsOnOneQueueAreRefused(t *testing.T) {
	t.Parallel()
	b := offlineBus(t, bus.Config{})
	if err := errors.Join(bus.Subscribe(b, ignoring[renamed]), bus.Subscribe(b, ignoring[renamed], bus.Group("audit"))); err != nil {
		t.Fatal(err)
	}
	const queue = "billing/billing.old_name"
	wantSaying(t, bus.Subscribe(b, ignoring[*renamed]), "renamed", queue, "give one a Group")
	wantSaying(t, bus.Subscribe(b, ignoring[embedsIt]), "renamed", "embedsIt", queue, "MessageName")
	wantSaying(t, bus.Subscribe(b, ignoring[renamed], bus.Group("audit")), "billing/audit/billing.old_name")
	wantSaying(t, bus.Subscribe(b, ignoring[plainEvent], bus.Queue(queue+".error")), "plainEvent", queue+".error")
	if manifest, _ := b.Topology(); len(manifest.Subscribes) != 2 {
		t.Errorf("the manifest has %d subscriptions, want 2", len(manifest.Subscribes))
	}
}

// B31
func TestTwoPublishedTypesOnOneRoutingKeyAreRefused(t *testing.T) {
	t.Parallel()
	b := offlineBus(t, bus.Config{})
	if err := errors.Join(bus.Publishes[renamed](b), bus.Sends[*renamed](b)); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{bus.Publishes[embedsIt](b), bus.Sends[embedsIt](b), b.Publish(t.Context(), embedsIt{})} {
		wantSaying(t, err, "bus_test.renamed", "bus_test.embedsIt", `"billing.old_name"`, "its own MessageName")
	}

	// Both packages are called template, and both types Template.
	opaque := bus.Spec{Codec: schemaless{}}
	if err := errors.Join(bus.Describe[texttemplate.Template](b, opaque), bus.Describe[htmltemplate.Template](b, opaque), bus.Publishes[texttemplate.Template](b)); err != nil {
		t.Fatal(err)
	}
	wantSaying(t, bus.Publishes[htmltemplate.Template](b), "text/template.Template", "html/template.Template", `"billing.template"`)
}

// B31
func TestNamesakesAreRefusedUnlessOneSaysThatItIsACopy(t *testing.T) {
	t.Parallel()
	type (
		UserID struct{ Number int }
		UserId struct{ Login string } //nolint:revive // the spelling is the point
	)
	publishing, subscribing, meant := offlineBus(t, bus.Config{}), offlineBus(t, bus.Config{}), offlineBus(t, bus.Config{})
	if err := errors.Join(
		bus.Publishes[UserID](publishing), bus.Subscribe(subscribing, ignoring[UserID]),
		bus.Describe[UserId](meant, bus.Spec{Name: "user_id"}), bus.Publishes[UserID](meant), bus.Subscribe(meant, ignoring[UserId]),
	); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{
		bus.Subscribe(publishing, ignoring[UserId]), subscribing.Publish(t.Context(), UserId{}), bus.Subscribe(subscribing, ignoring[UserId], bus.Group("g")),
	} {
		wantSaying(t, err, "UserID", "UserId", `"billing.user_id"`, "its own MessageName")
	}
}

// schemaless is JSON that accepts every type.
type schemaless struct{ bus.JSON }

func (schemaless) Schema(reflect.Type) (json.RawMessage, error) { return json.RawMessage("{}"), nil }

func TestBadSubscribeOptionIsRefused(t *testing.T) {
	t.Parallel()
	for says, opts := range map[string][]bus.SubscribeOption{
		"Concurrency(0): give a number from 1": {bus.Concurrency(0)},
		"Prefetch(-1): give a number from 1":   {bus.Prefetch(-1)},
		"Prefetch(65536): give a number":       {bus.Prefetch(65536)},
		"Group has an empty name":              {bus.Group("")},
		"Queue has an empty name":              {bus.Queue("")},
		"holds a slash":                        {bus.Group("a/b")},
		`"billing/*/billing.plain_event"`:      {bus.Group("*")},
		"holds a wildcard":                     {bus.Queue("orders.#")},
		"Group and Queue both":                 {bus.Group("a"), bus.Queue("b")},
		"one of the bus's own":                 {bus.Queue("billing.unrouted")},
		"an option is nil":                     {nil},
		"nil middleware":                       {bus.Use(nil)},
		"delay 2ns is under 1ms":               {bus.Retry(retry.Delays(2))},
	} {
		wantSaying(t, bus.Subscribe(offlineBus(t, bus.Config{}), ignoring[plainEvent], opts...), "plainEvent", says)
	}
	wantSaying(t, bus.Subscribe[plainEvent](offlineBus(t, bus.Config{}), nil), "plainEvent", "handler is nil")
	wantSaying(t, bus.Publishes[plainEvent](offlineBus(t, bus.Config{}), nil), "an option is nil")
}

func TestSubscribeAfterStartIsRefused(t *testing.T) {
	t.Parallel()
	b := busOn(t, &absentBroker{}, bus.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantMatching(t, b.Start(ctx), context.Canceled)
	wantSaying(t, bus.Subscribe(b, ignoring[plainEvent]), "subscribe before Start")
}

func TestDescribeComesOnceAndBeforeFirstUse(t *testing.T) {
	t.Parallel()
	b := offlineBus(t, bus.Config{})
	wantSaying(t, bus.Describe[plainEvent](b, bus.Spec{Version: -1}), "plainEvent", "negative")
	if err := errors.Join(bus.Describe[*plainEvent](b, bus.Spec{Namespace: "Shop EU", Version: 3}), bus.Publishes[plainEvent](b), bus.Sends[renamed](b)); err != nil {
		t.Fatal(err)
	}
	wantSaying(t, bus.Describe[plainEvent](b, bus.Spec{}), "plainEvent", "call Describe once")
	wantSaying(t, bus.Describe[renamed](b, bus.Spec{}), "renamed", "before the type's first use")
	if manifest, _ := b.Topology(); manifest.Publishes[1].RoutingKey != "shop-eu.plain_event.v3" {
		t.Errorf("got %+v", manifest.Publishes)
	}
}

func TestBadPublishIsRefusedBeforeDialling(t *testing.T) {
	t.Parallel()
	type measured struct{ Value float64 }
	b, ctx, long := offlineBus(t, bus.Config{MaxBodySize: 1000, MaxHeaderSize: 1000}), t.Context(), strings.Repeat("x", 1000)
	for _, c := range []struct {
		err      error
		says     string
		tooLarge bool
	}{
		{b.Publish(ctx, nil), "the message is nil", false},
		{b.Send(ctx, (*plainEvent)(nil)), "the message is nil", false},
		{b.Publish(ctx, measured{math.NaN()}), "encoding measured", false},
		{b.Publish(ctx, plainEvent{}, bus.Header("warren-tenant", "x")), `"warren-tenant": that name is reserved`, false},
		{b.Publish(ctx, plainEvent{}, bus.Header("CC", "x")), `"CC": that name is reserved`, false},
		{b.Publish(ctx, plainEvent{}, bus.Header("BCC", "x")), `"BCC": that name is reserved`, false},
		{b.Publish(ctx, plainEvent{}, bus.Header("x-death", "x")), `"x-death": that name is reserved`, false},
		{b.Publish(ctx, plainEvent{}, bus.Header("", "x")), `header ""`, false},
		{b.Publish(ctx, plainEvent{}, bus.Header("wait", time.Second)), `"wait": a header has no type for the duration`, false},
		{bus.PublishAll(ctx, b, []plainEvent{{}}, bus.MessageID("one")), "every event the same id", false},
		{b.Publish(ctx, plainEvent{}, nil), "an option is nil", false},
		{bus.PublishAll(ctx, b, []plainEvent{{}}, nil), "an option is nil", false},
		{b.Publish(ctx, plainEvent{long}), "Config.MaxBodySize is 1000", true},
		{b.Publish(ctx, plainEvent{}, bus.Header("h", long)), "Config.MaxHeaderSize is 1000", true},
		{b.Publish(bus.WithTenant(ctx, long), plainEvent{}), "Config.MaxHeaderSize is 1000", true},
		{b.Publish(ctx, plainEvent{}, bus.Header(long[:256], 1)), "has 256 bytes", true},
		{b.Publish(ctx, plainEvent{}, bus.MessageID(long[:256])), "at most 255 bytes", true},
		{b.Publish(ctx, plainEvent{}, bus.CorrelationID(long[:256])), "at most 255 bytes", true},
	} {
		wantSaying(t, c.err, c.says)
		wantMatching(t, c.err, bus.ErrNotSent)
		if errors.Is(c.err, bus.ErrTooLarge) != c.tooLarge {
			t.Errorf("%v: want ErrTooLarge to match: %t", c.err, c.tooLarge)
		}
	}
}

func TestWhatMiddlewareAddsIsCheckedToo(t *testing.T) {
	t.Parallel()
	for says, change := range map[string]func(*bus.Message) *bus.Message{
		"that name is reserved": func(m *bus.Message) *bus.Message { m.Headers["CC"] = "x"; return m },
		"Config.MaxBodySize":    func(m *bus.Message) *bus.Message { m.Body = make([]byte, 101); return m },
		"must pass on":          func(m *bus.Message) *bus.Message { return &bus.Message{Meta: m.Meta} },
	} {
		b := offlineBus(t, bus.Config{MaxBodySize: 100, PublishMiddleware: []bus.Middleware{func(next bus.Handler) bus.Handler {
			return func(ctx context.Context, m *bus.Message) error { return next(ctx, change(m)) }
		}}})
		err := b.Publish(t.Context(), plainEvent{})
		wantSaying(t, err, says)
		wantMatching(t, err, bus.ErrNotSent)
	}
}
