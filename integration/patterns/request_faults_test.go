package patterns_test

import (
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

func TestALostConnectionFailsWaitingCallsPromptly(t *testing.T) {
	t.Parallel()
	v, gate := harness.NewVhost(t), rig.NewGate(t)
	handler, began := gated(gate)
	startResponder(t, v.URL, handler)
	proxy := v.Proxy()
	caller := rig.Service(t, proxy.URL, "shop")
	var calls []<-chan error
	for n := range 5 {
		calls = append(calls, askInBackground(outlasting(t), caller, n))
		rig.Receive(t, began)
	}
	proxy.Cut()
	for _, call := range calls {
		rig.WantIs(t, rig.Receive(t, call), bus.ErrUnconfirmed)
	}
	gate.Open()
	rig.Must(t, ask(rig.Context(t), caller, 9))
	rig.Equal(t, "the next request handled, none having been sent again", rig.Receive(t, began), 9)
}

func TestAResponderAnswersAgainAfterAReconnect(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	proxy := v.Proxy()
	responder, caller := startResponder(t, proxy.URL, double), rig.Service(t, v.URL, "shop")
	rig.Must(t, ask(rig.Context(t), caller, 1))
	proxy.Down()
	harness.EventuallyEqual(t, "the queue's existence", false, func() bool { return v.HasQueue(priceQueue) })
	rig.WantIs(t, ask(rig.Context(t), caller, 2), bus.ErrUnroutable)
	proxy.Up()
	responder.AwaitNotices(bus.Reconnected, 2)
	responder.AwaitHealthy()
	rig.Must(t, ask(rig.Context(t), caller, 3))
}

// The caller's connection is sound, and the request went with the queue: nothing else can end the call before its deadline.
func TestAReplyOutlivesTheRespondersConnection(t *testing.T) {
	t.Parallel()
	v, gate := harness.NewVhost(t), rig.NewGate(t)
	handler, began := gated(gate)
	proxy := v.Proxy()
	responder := startResponder(t, proxy.URL, handler)
	call := askInBackground(rig.Context(t), rig.Service(t, v.URL, "shop"), 1)
	rig.Receive(t, began)
	proxy.Down()
	harness.EventuallyEqual(t, "the queue's existence", false, func() bool { return v.HasQueue(priceQueue) })
	proxy.Up()
	responder.AwaitNotices(bus.Reconnected, 2)
	responder.AwaitHealthy()
	gate.Open()
	rig.Must(t, rig.Receive(t, call))
}

func TestAClosingResponderAnswersWhatItHasBegun(t *testing.T) {
	t.Parallel()
	v, gate := harness.NewVhost(t), rig.NewGate(t)
	handler, began := gated(gate)
	responder := startResponder(t, v.URL, handler)
	call := askInBackground(rig.Context(t), rig.Service(t, v.URL, "shop"), 1)
	rig.Receive(t, began)
	closed := rig.Go(func() error { return responder.Close(rig.Context(t)) })
	harness.EventuallyEqual(t, "the queue's existence", false, func() bool { return v.HasQueue(priceQueue) })
	gate.Open()
	rig.Must(t, rig.Receive(t, call))
	rig.Must(t, rig.Receive(t, closed))
}

func TestNoCallFailsWhileRespondersAreReplaced(t *testing.T) {
	t.Parallel()
	const callers = 32
	v := harness.NewVhost(t)
	responder, caller, ctx := startResponder(t, v.URL, double), rig.Service(t, v.URL, "shop"), rig.Context(t)
	var stop atomic.Bool
	var answered atomic.Int64
	var calls errgroup.Group
	for range callers {
		calls.Go(func() (err error) {
			for err == nil && !stop.Load() {
				err = ask(ctx, caller, int(answered.Add(1)))
			}
			return err
		})
	}
	for range 4 {
		target := answered.Load() + 2*callers
		harness.EventuallyEqual(t, "calls are being answered", true, func() bool { return answered.Load() >= target })
		next := startResponder(t, v.URL, double)
		responder.MustClose()
		responder = next
	}
	stop.Store(true)
	rig.Must(t, calls.Wait())
}

func TestAnotherResponderTakesOverFromOneThatIsCutOff(t *testing.T) {
	t.Parallel()
	v, gate := harness.NewVhost(t), rig.NewGate(t)
	handler, began := gated(gate)
	proxy := v.Proxy()
	startResponder(t, proxy.URL, handler)
	call := askInBackground(rig.Context(t), rig.Service(t, v.URL, "shop"), 1)
	rig.Receive(t, began)
	startResponder(t, v.URL, double)
	proxy.Down()
	rig.Must(t, rig.Receive(t, call))
	proxy.Up()
	gate.Open()
}
