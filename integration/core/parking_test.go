package core_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/retry"
)

// B01, B02
func TestCopiesBringBackWhatWasDeletedUnderThem(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	b := rig.Service(t, v.URL, "billing")
	got := rig.Record(b, alwaysFail, bus.Retry(retry.Delays(time.Millisecond)))
	b.MustStart()
	for n, sabotage := range []func(){
		func() {},
		func() { v.DeleteQueue(errorQueue) },
		func() { v.DeleteExchange("billing.error") },
		func() { v.DeleteQueue("billing.retry_for_orders_in_1_ms") },
		func() { v.DeleteExchange("billing.retry") },
	} {
		sabotage()
		b.MustPublish(OrderCreated{N: n})
		b.AwaitNotices(bus.Parked, n+1)
		rig.Equal(t, "parked", ordersIn(t, v.Drain(errorQueue)), []OrderCreated{{N: n}})
		rig.Equal(t, "calls", got.Len(), 2*(n+1))
	}
}

// fillErrorQueue caps the error queue, and returns once it refuses messages.
func fillErrorQueue(t *testing.T, v *harness.Vhost) {
	t.Helper()
	v.SetPolicy("cap", `\.error$`, rabbithole.PolicyDefinition{"max-length": 1, "overflow": "reject-publish"})
	ch := v.Channel()
	rig.Must(t, ch.Confirm(false))
	harness.EventuallyEqual(t, "the error queue takes a message", false, func() bool {
		confirm, err := ch.PublishWithDeferredConfirm("", errorQueue, false, false, rawOrder(-1))
		rig.Must(t, err)
		return confirm.Wait()
	})
}

// B01
func TestFullErrorQueueLeavesTheMessageUnacknowledgedUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	start := func() (*rig.Bus, *rig.Recorder[OrderCreated]) {
		b := rig.New(t, v.URL, bus.Config{Service: "billing", Retry: retry.None()})
		got := rig.Record(b, alwaysFail)
		b.MustStart()
		return b, got
	}
	b, got := start()
	fillErrorQueue(t, v)
	b.MustPublish(OrderCreated{N: 7})
	b.Log.Await("cannot publish a failed message's copy")
	rig.WantText(t, b.Close(rig.Within(t, 300*time.Millisecond)), "gave up")
	v.AwaitDepth(workQueue, 1)
	rig.Equal(t, "calls", got.Len(), 1)

	b, got = start()
	b.Log.Await("cannot publish a failed message's copy")
	parked := v.Drain(errorQueue)
	b.AwaitNotices(bus.Parked, 1)
	rig.Equal(t, "the message is parked", distinct(ordersIn(t, append(parked, v.Drain(errorQueue)...)))[7], true)
	closeSettled(t, v, b, workQueue)
	rig.Equal(t, "calls after the restart", got.Len(), 1)
}

// B01
func TestCutBeforeTheCopyIsConfirmedLosesNothing(t *testing.T) {
	t.Parallel()
	for name, arrives := range map[string]bool{"the copy is lost": false, "its confirm is lost": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := harness.NewVhost(t)
			proxy, gate := v.Proxy(), rig.NewGate(t)
			b := rig.New(t, proxy.URL+rig.PatientLink, bus.Config{Service: "billing", Retry: retry.None()})
			got := rig.Record(b, func(ctx context.Context, m OrderCreated) error {
				if m.N == 1 {
					return errors.Join(rig.ErrDeclined, gate.Wait(ctx))
				}
				return rig.ErrDeclined
			}, bus.Prefetch(1)) // so the second order comes only when the broker has the ack of the first
			b.MustStart()
			b.MustPublish(OrderCreated{N: 0}) // opens the way to the error queue
			take(v, errorQueue, 1)
			b.MustPublish(OrderCreated{N: 1}, bus.MessageID("order-1"))
			got.Await(2)

			if arrives {
				proxy.HoldReplies()
				gate.Open()
				v.AwaitDepth(errorQueue, 1)
			} else {
				proxy.BlackHole()
				gate.Open()
			}
			proxy.Down()
			v.AwaitDepth(workQueue, 1)
			proxy.Heal()
			proxy.Up()

			again := got.Await(3)[2]
			rig.Equal(t, "id, attempt and redelivered", []any{again.ID, again.Attempt, again.Redelivered}, []any{"order-1", 1, true})
			closeSettled(t, v, b, workQueue)
			rig.Equal(t, "parked", distinct(ordersIn(t, v.Drain(errorQueue))), map[int]bool{1: true})
		})
	}
}

// B04
func TestMessageThatIsNeverAcknowledgedEndsInTheErrorQueueAndStaysThere(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	v.Publish("orders", orderKey, rawOrder(7))
	takeAndHangUp := func(queue string) {
		v.AwaitDepth(queue, 1)
		conn := v.Dial()
		ch, err := conn.Channel()
		rig.Must(t, err)
		_, found, err := ch.Get(queue, false)
		rig.Must(t, err)
		rig.Equal(t, "a message is in "+queue, found, true)
		rig.Must(t, conn.Close())
	}
	for range 21 {
		takeAndHangUp(workQueue)
	}
	for range 25 {
		takeAndHangUp(errorQueue)
	}
	rig.Equal(t, "parked", ordersIn(t, take(v, errorQueue, 1)), []OrderCreated{{N: 7}})
}

const (
	doomedVariable = "WARREN_TEST_DOOMED_SERVICE"
	ledgerVariable = "WARREN_TEST_LEDGER"
	poison         = 100
)

// runDoomedService is a process that notes each order in a file, and dies at one of them.
func runDoomedService(url string) {
	ledger, err := os.OpenFile(os.Getenv(ledgerVariable), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		panic(err)
	}
	b, err := bus.New(bus.Config{URL: url, Service: "billing"})
	if err != nil {
		panic(err)
	}
	err = bus.Subscribe(b, func(_ context.Context, m OrderCreated) error {
		_, err := fmt.Fprintln(ledger, m.N)
		if m.N == poison {
			os.Exit(poison)
		}
		return err
	})
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	panic(errors.Join(err, b.Run(ctx), errors.New("the test did not end this process")))
}

// B19
func TestMessageThatKillsTheProcessReachesTheErrorQueueAlone(t *testing.T) {
	t.Parallel()
	const n, deliveries = 201, 21
	v := harness.NewVhost(t)
	rig.Provision[OrderCreated](t, v, "billing")
	publishOrders(t, rig.Service(t, v.URL, "orders"), n)
	ledger := filepath.Join(t.TempDir(), "ledger")
	rig.Must(t, os.WriteFile(ledger, nil, 0o600))
	self, err := os.Executable()
	rig.Must(t, err)

	ctx, stop := context.WithCancel(t.Context())
	supervised := rig.Go(func() error {
		for {
			child := exec.CommandContext(ctx, self)
			child.Env = append(os.Environ(), doomedVariable+"="+v.URL, ledgerVariable+"="+ledger)
			output, err := child.CombinedOutput()
			if ctx.Err() != nil {
				return nil
			} else if child.ProcessState.ExitCode() != poison {
				return fmt.Errorf("%w: %s", err, output)
			}
		}
	})
	defer func() {
		stop()
		rig.Must(t, rig.Receive(t, supervised))
	}()

	var calls map[string]int
	harness.EventuallyWithin(t, 3*harness.Patience, func() error {
		parked := v.Depth(errorQueue)
		text, err := os.ReadFile(ledger)
		rig.Must(t, err)
		calls = map[string]int{}
		for _, number := range strings.Fields(string(text)) {
			calls[number]++
		}
		if parked == 0 || len(calls)+parked <= n {
			return fmt.Errorf("%d messages seen and %d parked", len(calls), parked)
		}
		return nil
	})
	rig.Equal(t, "parked", ordersIn(t, v.Drain(errorQueue)), []OrderCreated{{N: poison}})
	rig.Equal(t, "messages seen", len(calls), n)
	if deaths := calls[strconv.Itoa(poison)]; deaths > deliveries {
		t.Errorf("the process died %d times, want at most %d", deaths, deliveries)
	}
}
