package core_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

func TestRefusedLoginFailsAtOnceAndShowsNoPassword(t *testing.T) {
	t.Parallel()
	v, other := harness.NewVhost(t), harness.NewVhost(t)
	for name, c := range map[string]struct{ url, says string }{
		"wrong password":  {strings.Replace(v.URL, v.Password, v.Password+"x", 1), "Login was refused"},
		"unknown vhost":   {v.URL + "-missing", "not found"},
		"another's vhost": {strings.TrimSuffix(v.URL, v.Name) + other.Name, "refused for user"},
	} {
		t.Run(name, func(t *testing.T) {
			b, ctx := rig.Service(t, c.url, "billing"), rig.Context(t)
			rig.Record[OrderCreated](b, nil)
			began := time.Now()
			started := b.Start(ctx)
			t.Logf("Start failed after %v", time.Since(began))
			published, health, ran := b.Publish(ctx, OrderCreated{}), b.Health(), b.Run(ctx)
			rig.Must(t, ctx.Err())
			rig.WantIs(t, published, bus.ErrNotSent)
			for _, err := range []error{started, published, ran} {
				rig.WantText(t, err, "the broker refused the connection", v.Addr(), c.says)
			}
			rig.WantText(t, health, "is down")
			showsNoPassword(t, v.Password, b, started, published, health, ran)
		})
	}
}

func showsNoPassword(t *testing.T, password string, b *rig.Bus, others ...any) {
	t.Helper()
	manifest, err := json.Marshal(b.Manifest())
	rig.Must(t, err)
	for _, output := range append(others, b.Log.String(), string(manifest), b.Notices(bus.Reconnected)) {
		if text := fmt.Sprintf("%v %+v", output, output); strings.Contains(text, password) {
			t.Errorf("the password is in %s", text)
		}
	}
}

// cutHandshakes relays to a broker, but hangs up on its first links when they have sent some frames.
func cutHandshakes(t *testing.T, broker string, frames int, links int32) (addr string, accepted *atomic.Int32) {
	t.Helper()
	accepted = new(atomic.Int32)
	return relay(t, broker, func(sent iter.Seq[[]byte], upstream io.Writer) {
		cut, passed := accepted.Add(1) <= links, 0
		for frame := range sent {
			if cut && passed == frames {
				return // so this one is never answered
			}
			_, _ = upstream.Write(frame)
			passed++
		}
	}), accepted
}

func TestCutDuringTheHandshakeIsNotTakenForARefusal(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	for frames, step := range []string{"greeting", "login", "tuning", "vhost"} {
		t.Run("after the "+step, func(t *testing.T) {
			addr, accepted := cutHandshakes(t, v.Addr(), frames, 2)
			b := rig.Service(t, v.URLAt(addr), "orders")
			b.MustStart()
			if accepted.Load() < 3 {
				t.Errorf("connected on link %d, which was to be cut", accepted.Load())
			}
			rig.Equal(t, "talk of a refusal", append(b.Log.Lines("refused"), b.Log.Lines("password")...), nil)
		})
	}
}

func TestStartWaitsQuietlyForABrokerThatIsDown(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	proxy.Down()
	var dials atomic.Int32
	b := rig.New(t, proxy.URL, bus.Config{Service: "billing", Credentials: func(context.Context) (string, string, error) {
		dials.Add(1)
		return v.Username, v.Password, nil
	}})
	got, ctx := rig.Record[OrderCreated](b, nil), rig.Context(t)
	impatient := b.Start(rig.Within(t, 50*time.Millisecond))
	rig.WantIs(t, impatient, context.DeadlineExceeded)
	started := rig.Go(func() error { return b.Start(ctx) })

	harness.EventuallyEqual(t, "ten attempts were made", true, func() bool { return dials.Load() >= 10 })
	rig.WantText(t, b.Health(), "connection refused")
	warnings := b.Log.Lines("level=WARN")
	rig.Equal(t, "warnings", len(warnings), 2)
	rig.WantText(t, errors.New(warnings[0]), proxy.Addr, "connection refused")
	showsNoPassword(t, v.Password, b, impatient, b.Health())

	proxy.Up()
	rig.Must(t, rig.Receive(t, started))
	b.MustPublish(OrderCreated{})
	got.Await(1)
}

func TestBusGoesOnStartingAfterStartsContextHasEnded(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	proxy.Down()
	b := rig.Service(t, proxy.URL, "billing")
	got := rig.Record[OrderCreated](b, nil)
	rig.WantIs(t, b.Start(rig.Within(t, time.Millisecond)), context.DeadlineExceeded)
	proxy.Up()
	b.AwaitHealthy()
	b.MustPublish(OrderCreated{})
	got.Await(1)
}

func TestNodesThatAreDownOrSilentAreSkipped(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	down, silent, first, second := v.Proxy(), v.Proxy(), v.Proxy(), v.Proxy()
	down.Down()
	silent.BlackHole()
	second.Down()
	b := rig.Service(t, strings.Join([]string{down.URL, silent.URL, first.URL, second.URL}, ","), "billing")
	got := rig.Record[OrderCreated](b, nil)
	b.MustStart()
	first.Down()
	second.Up()
	b.MustPublish(OrderCreated{})
	got.Await(1)
}

func TestCredentialsAreAskedForAgainAtEachReconnect(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	var login atomic.Pointer[harness.User]
	login.Store(&v.User)
	b := rig.New(t, "amqp://"+proxy.Addr+"/"+v.Name, bus.Config{Service: "billing", Credentials: func(context.Context) (string, string, error) {
		if user := login.Load(); user != nil {
			return user.Username, user.Password, nil
		}
		return "", "", errors.New("the vault is sealed")
	}})
	got := rig.Record[OrderCreated](b, nil)
	b.MustStart()

	rotated := v.ChangePassword(v.User)
	proxy.Cut()
	b.AwaitUnhealthy("Login was refused")
	login.Store(nil)
	b.AwaitUnhealthy("the vault is sealed")
	login.Store(&rotated)
	b.MustPublish(OrderCreated{})
	got.Await(1)
	showsNoPassword(t, v.Password, b)
	showsNoPassword(t, rotated.Password, b)
}
