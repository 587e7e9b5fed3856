package core_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/harness/server"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

// billingWithOneRetry starts a billing that retries once, at once.
func billingWithOneRetry(t *testing.T, handler func(context.Context, OrderCreated) error) (*harness.Vhost, *rig.Bus, *rig.Recorder[OrderCreated]) {
	t.Helper()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	got := rig.Record(b, handler, bus.Retry(retry.Delays(time.Millisecond)))
	b.MustStart()
	return v, b, got
}

// B15
func TestHostileBodiesAreParkedOnceAndIntact(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	bodies := map[string]string{
		"empty":        "",
		"broken":       `{"n":`,
		"trailing":     `{"n":1} x`,
		"wrong type":   `{"n":"one"}`,
		"overflow":     `{"n":1e999}`,
		"binary":       "\x00\xff\xfe\x80",
		"deep":         `{"x":` + strings.Repeat("[", 200_000) + strings.Repeat("]", 200_000) + "}",
		"long number":  `{"n":` + strings.Repeat("9", 500_000) + "}",
		"over the cap": `{"note":"` + strings.Repeat("x", limit) + `"}`,
	}
	v := harness.NewVhost(t)
	b := rig.New(t, v.URL, bus.Config{Service: "billing", MaxBodySize: limit})
	got := rig.Record[OrderCreated](b, nil)
	b.MustStart()
	for id, body := range bodies {
		v.Publish("orders", orderKey, amqp.Publishing{MessageId: id, Body: []byte(body)})
	}
	v.Publish("orders", orderKey, amqp.Publishing{Body: []byte(`{"n":7,"unknown":true}`)})

	for _, d := range take(v, errorQueue, len(bodies)) {
		if !bytes.Equal(d.Body, []byte(bodies[d.MessageId])) {
			t.Errorf("the %s body changed", d.MessageId)
		}
		rig.Equal(t, "the attempt of "+d.MessageId, d.Headers["warren-attempt"], any(int64(1)))
		if d.MessageId == "over the cap" {
			rig.WantText(t, reason(d), "MaxBodySize")
		} else {
			rig.WantText(t, reason(d), "does not decode as OrderCreated")
		}
	}
	got.Await(1)
	closeSettled(t, v, b, workQueue)
	rig.Equal(t, "handled", got.Messages(), []OrderCreated{{N: 7}})
	neverReconnected(t, b)
}

// B15
func TestBareMessageStopsAtTheLimitAndIsParkedUnderOneNewID(t *testing.T) {
	t.Parallel()
	v, _, got := billingWithOneRetry(t, alwaysFail)
	v.Publish("orders", orderKey, amqp.Publishing{Body: []byte("{}")})
	parked := take(v, errorQueue, 1)[0]
	calls := got.Calls()
	rig.Equal(t, "attempts", attempts(calls), []int{1, 2})
	if parked.MessageId == "" || calls[1].ID != parked.MessageId || parked.DeliveryMode != amqp.Persistent {
		t.Errorf("parked as %q in delivery mode %d, after a retry as %q", parked.MessageId, parked.DeliveryMode, calls[1].ID)
	}
}

// B16
func TestForeignHeadersAndPropertiesSurviveRetryAndParking(t *testing.T) {
	t.Parallel()
	v, b, got := billingWithOneRetry(t, alwaysFail)
	when := time.Unix(1_700_000_000, 0)
	m := rawOrder(1)
	m.Type, m.AppId, m.ContentEncoding, m.ReplyTo, m.Timestamp, m.Priority = "order", "legacy", "identity", "answers", when, 3
	m.Headers = amqp.Table{
		"int8": int8(-8), "int16": int16(-16), "int32": int32(-32), "int64": int64(math.MinInt64),
		"uint8": uint8(200), "uint16": uint16(60_000), "uint32": uint32(4_000_000_000),
		"float32": float32(1.5), "float64": 2.5, "decimal": amqp.Decimal{Scale: 2, Value: 1999},
		"bool": true, "nil": nil, "bytes": []byte{0, 255}, "time": when, "text": "zażółć", "x-custom": "kept",
		"array": []any{"a", int32(1), []any{}, amqp.Table{"price": amqp.Decimal{Scale: 1, Value: 5}}},
		"table": amqp.Table{"inner": amqp.Table{"deep": true}, "empty": amqp.Table{}},
	}
	v.Publish("orders", orderKey, m)

	parked := take(v, errorQueue, 1)[0]
	maps.DeleteFunc(parked.Headers, func(name string, _ any) bool { return strings.HasPrefix(name, "warren-") || name == "x-delivery-count" })
	rig.Equal(t, "parked headers", parked.Headers, m.Headers)
	rig.Equal(t, "parked properties", []any{parked.Type, parked.AppId, parked.ContentEncoding, parked.ReplyTo, parked.Timestamp, parked.Priority},
		[]any{m.Type, m.AppId, m.ContentEncoding, m.ReplyTo, m.Timestamp, m.Priority})
	calls := got.Calls()
	rig.Equal(t, "headers that the handler saw", len(calls[0].Headers), len(m.Headers))
	rig.Equal(t, "headers on the retry", calls[1].Headers, calls[0].Headers)
	neverReconnected(t, b)
}

// B16
func TestSenselessAttemptHeaderGivesNoExtraAttempts(t *testing.T) {
	t.Parallel()
	v, b, got := billingWithOneRetry(t, alwaysFail)
	cases := []struct {
		header any
		calls  int
	}{
		{"three", 2}, {int64(math.MinInt64), 2}, {int32(0), 2}, {2.5, 2}, {nil, 2}, {amqp.Table{"n": int32(1)}, 2},
		{int8(2), 1}, {int32(math.MaxInt32), 1}, {int64(math.MaxInt64), 1},
	}
	for n, c := range cases {
		m := rawOrder(n)
		m.Headers = amqp.Table{"warren-attempt": c.header, "warren-retry-queue": "elsewhere", "x-death": "nonsense", "x-delivery-count": int64(99)}
		v.Publish("orders", orderKey, m)
	}
	eachOnce(t, ordersIn(t, take(v, errorQueue, len(cases))), len(cases))
	calls := make([]int, len(cases))
	for _, m := range got.Messages() {
		calls[m.N]++
	}
	for n, c := range cases {
		if calls[n] != c.calls {
			t.Errorf("an attempt header of %#v gave %d calls, want %d", c.header, calls[n], c.calls)
		}
	}
	neverReconnected(t, b)
}

func TestHandlerThatChangesItsHeadersDoesNotChangeTheCopy(t *testing.T) {
	t.Parallel()
	v, b, _ := billingWithOneRetry(t, func(ctx context.Context, _ OrderCreated) error {
		headers := bus.MetaFrom(ctx).Headers
		headers["region"] = "changed"
		if route, ok := headers["route"].(map[string]any); ok {
			route["via"] = "changed"
		}
		return rig.ErrDeclined
	})
	b.MustPublish(OrderCreated{}, bus.Header("region", "eu"), bus.Header("route", map[string]any{"via": "web"}))
	parked := take(v, errorQueue, 1)[0]
	rig.Equal(t, "headers", []any{parked.Headers["region"], parked.Headers["route"]}, []any{"eu", amqp.Table{"via": "web"}})
}

// B14
func TestCopiesLoseUserIDAndCC(t *testing.T) {
	t.Parallel()
	v, b, got := billingWithOneRetry(t, alwaysFail)
	bystanders := topology.Plan{Queues: []topology.Queue{{Name: "bystander", Durable: true}}}
	for _, exchange := range []string{"billing.requeue", "billing.error"} {
		bystanders.Bindings = append(bystanders.Bindings, topology.Binding{Source: exchange, Destination: "bystander", RoutingKey: "bystander"})
	}
	rig.Declare(t, v, bystanders)
	m := rawOrder(1)
	m.UserId, m.Headers = server.Admin, amqp.Table{"CC": []any{"bystander"}}
	v.Publish("orders", orderKey, m)

	parked := take(v, errorQueue, 1)[0]
	rig.Equal(t, "user id, CC and reason", []any{parked.UserId, parked.Headers["CC"], parked.Headers["warren-error"]}, []any{"", nil, "card declined"})
	rig.Equal(t, "attempts", attempts(got.Calls()), []int{1, 2})
	rig.Equal(t, "copies at the bystander", v.Depth("bystander"), 0)
	rig.Equal(t, "trouble with copies", b.Log.Lines("cannot publish"), nil)
}

// B17
func TestHeadersAreConvertedWithoutLossOrRefusedByName(t *testing.T) {
	t.Parallel()
	v, b, got := billingWithOneRetry(t, nil)
	for name, value := range map[string]any{"huge": uint64(math.MaxUint64), "nan": math.NaN(), "struct": OrderCreated{}, "CC": "x", "warren-attempt": 5} {
		err := b.Publish(rig.Context(t), OrderCreated{}, bus.Header(name, value))
		rig.WantIs(t, err, bus.ErrNotSent)
		rig.WantText(t, err, `"`+name+`"`)
	}
	b.MustPublish(OrderCreated{}, bus.MessageID("id \xff\x00"),
		bus.Header("strings", []string{"a", "b"}), bus.Header("map", map[string]any{"n": 1<<32 + 5}),
		bus.Header("uint64", uint64(math.MaxInt64)), bus.Header("int", 1<<32+5), bus.Header("odd \xff", "text \xff"))
	call := got.Await(1)[0]
	rig.Equal(t, "id", call.ID, "id \xff\x00")
	rig.Equal(t, "headers", call.Headers, map[string]any{
		"strings": []any{"a", "b"}, "map": map[string]any{"n": int64(1<<32 + 5)},
		"uint64": int64(math.MaxInt64), "int": int64(1<<32 + 5), "odd \xff": "text \xff",
	})
	closeSettled(t, v, b, workQueue)
	neverReconnected(t, b)
}

// B17
func TestThirtyDayDelayIsDeclaredWhole(t *testing.T) {
	t.Parallel()
	const retryQueue = "billing.retry_for_orders_in_2592000000_ms"
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	rig.Record(b, alwaysFail, bus.Retry(retry.Delays(30*24*time.Hour)))
	b.MustStart()
	b.MustPublish(OrderCreated{})
	v.AwaitDepth(retryQueue, 1)
	queue, err := v.Management.GetQueue(v.Name, retryQueue)
	rig.Must(t, err)
	rig.Equal(t, "x-message-ttl", queue.Arguments["x-message-ttl"], any(2_592_000_000.0))
}

// B18
func TestHugeErrorIsCutToFitBesideHugeHeaders(t *testing.T) {
	t.Parallel()
	const frame = 128 << 10
	v, b, _ := billingWithOneRetry(t, func(context.Context, OrderCreated) error { return errors.New(strings.Repeat("é", 1<<19)) })
	for _, size := range []int{0, frame - 8000, frame - 4500, frame - 3600, frame - 1200} {
		m := rawOrder(size)
		m.Headers = amqp.Table{"ballast": strings.Repeat("x", size)}
		v.Publish("orders", orderKey, m)
		parked := take(v, errorQueue, 1)[0]
		text := reason(parked).Error()
		if parked.Headers["ballast"] != m.Headers["ballast"] || len(text) > 4<<10 || !utf8.ValidString(text) || !strings.HasSuffix(text, "é...") {
			t.Errorf("beside %d bytes of headers the reason has %d bytes and ends %q", size, len(text), text[max(len(text)-20, 0):])
		}
	}
	// No copy of this one fits a frame, so the broker parks it.
	m := rawOrder(0)
	m.Headers = amqp.Table{"ballast": strings.Repeat("x", frame-200)}
	v.Publish("orders", orderKey, m)
	v.AwaitDepth(errorQueue, 1)
	closeSettled(t, v, b, workQueue)
	neverReconnected(t, b)
}

// B18
func TestOversizedPublishFailsLocallyAndTheLargestPasses(t *testing.T) {
	t.Parallel()
	const limit, syntax = 16 << 20, len(`{"n":0,"note":""}`)
	v := harness.NewVhost(t)
	b := rig.New(t, v.URL, bus.Config{Service: "billing", MaxHeaderSize: 112 << 10, Retry: retry.Delays(time.Millisecond)})
	got := rig.Record(b, func(ctx context.Context, m OrderCreated) error {
		if m.N == 1 {
			return rig.FailUntil[OrderCreated](2)(ctx, m)
		}
		return nil
	})
	b.MustStart()
	ctx := rig.Context(t)
	rig.WantIs(t, b.Publish(ctx, OrderCreated{Note: strings.Repeat("x", limit-syntax+1)}), bus.ErrTooLarge, bus.ErrNotSent)
	rig.WantIs(t, b.Publish(ctx, OrderCreated{}, bus.Header("h", make([]byte, 200<<10))), bus.ErrTooLarge, bus.ErrNotSent)
	rig.WantIs(t, b.Publish(ctx, OrderCreated{}, bus.MessageID(strings.Repeat("x", 256))), bus.ErrTooLarge, bus.ErrNotSent)

	b.MustPublish(OrderCreated{N: 1}, bus.Header("h", make([]byte, 112<<10-8)), bus.MessageID(strings.Repeat("x", 255)))
	rig.Equal(t, "attempts with the largest headers", attempts(got.Await(2)), []int{1, 2})
	b.MustPublish(OrderCreated{Note: strings.Repeat("x", limit-syntax)})
	rig.Equal(t, "the largest note", len(got.Await(3)[2].Message.Note), limit-syntax)
	neverReconnected(t, b)
}
