package failed_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/failed"
)

func TestFiltersAndDryRuns(t *testing.T) {
	t.Parallel()
	v := provision(t, harness.NewVhost(t))
	rig.Expect(t, shownIDs(t, v), nil)
	park(t, v, 100)
	rig.Expect(t, shownIDs(t, v), numbers(0, 20, 1))
	rig.Expect(t, shownIDs(t, v, "--id=70", "--id=7"), []string{"7", "70"})
	rig.Expect(t, shownIDs(t, v, "--error=TIMEOUT", "--limit=3"), []string{"1", "3", "5"})
	exits(t, 1, v.User, "replay", errorQueue, "--id=typo").says("has the id typo")
	exits(t, 0, v.User, "replay", errorQueue, "--dry-run", "--error=timeout").says("Would replay 50 of 100")
	exits(t, 0, v.User, "drop", errorQueue, "--dry-run", "--yes").says("Would drop 100 of 100")
	exits(t, 2, v.User, "drop", errorQueue, "--limit=5").says("add --yes to lose 5 messages")
	rig.Expect(t, shownIDs(t, v, "--all"), numbers(0, 100, 1))
	rig.Expect(t, v.Depth(workQueue), 0)

	// The messages' ages are a minute apart, and the test has run for less than ten.
	old, young := shownIDs(t, v, "--all", "--older-than=50m"), shownIDs(t, v, "--all", "--newer-than=50m")
	rig.Expect(t, slices.Contains(old, "50") && slices.Contains(young, "40") && !slices.Contains(old, "40") && !slices.Contains(young, "50"), true)

	exits(t, 0, v.User, "replay", errorQueue, "--limit=10").says("Replayed 10 of 100")
	var report struct{ Depth, Selected, Removed int }
	rig.Must(t, json.Unmarshal([]byte(exits(t, 0, v.User, "drop", errorQueue, "--error=declined", "--yes", "--format=json").out), &report))
	rig.Expect(t, []int{report.Depth, report.Selected, report.Removed}, []int{90, 45, 45})
	rig.Expect(t, idsIn(t, v, workQueue), numbers(0, 10, 1))
	rig.Expect(t, idsIn(t, v, errorQueue), numbers(11, 100, 2))
}

func TestAHundredLooksOfAnyLengthChangeNothing(t *testing.T) {
	t.Parallel()
	v := provision(t, harness.NewVhost(t))
	park(t, v, 60)
	broker := brokerOf(t, v.URL, v)
	held, err := broker.Entities(rig.Context(t))
	rig.Must(t, err)
	for look := range 100 {
		var ids []string
		limit := look*37%60 + 1
		_, err := failed.Show(rig.Context(t), listedOnce{broker, held}, failed.Request{Queue: errorQueue, Limit: limit}, func(m *failed.Message) error {
			ids = append(ids, m.ID)
			return nil
		})
		rig.Must(t, err)
		if rig.Expect(t, ids, numbers(0, limit, 1)); t.Failed() {
			t.Fatalf("look %d", look)
		}
	}
	rig.Expect(t, idsIn(t, v, errorQueue), numbers(0, 60, 1))
}

// More is skipped than any prefetch can hold, and the acks come in bursts just before their channels close.
func TestSkippedMessagesKeepTheirOrderInALongQueue(t *testing.T) {
	t.Parallel()
	const n = 6000
	v := provision(t, harness.NewVhost(t))
	park(t, v, n)
	exits(t, 0, v.User, "replay", errorQueue, "--error=timeout").says("Replayed 3000 of 6000")
	exits(t, 0, v.User, "drop", errorQueue, "--id=5998", "--yes").says("Dropped 1 of 3000")
	rig.Expect(t, shownIDs(t, v, "--limit=1"), []string{"0"})

	// As with "| head -1".
	head := command(t, v.User, "show", errorQueue, "--all")
	pipe, err := head.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, head.Start())
	first, err := bufio.NewReader(pipe).ReadString('\n')
	rig.Must(t, err)
	rig.Must(t, pipe.Close())
	rig.Must(t, head.Wait())
	rig.Expect(t, first, "0\n")

	rig.Expect(t, idsIn(t, v, workQueue), numbers(1, n, 2))
	rig.Expect(t, idsIn(t, v, errorQueue), numbers(0, n-2, 2))
}

func TestAnInterruptedReplayLeavesNoDuplicate(t *testing.T) {
	t.Parallel()
	v := provision(t, harness.NewVhost(t))
	park(t, v, 500)
	ctx, interrupt := context.WithCancel(rig.Context(t))
	defer interrupt()
	report, err := failed.Replay(ctx, brokerOf(t, v.URL, v), failed.Request{Queue: errorQueue, Progress: func(int, int) { interrupt() }})
	rig.WantText(t, err, "interrupted")
	rig.Expect(t, idsIn(t, v, workQueue), numbers(0, report.Removed, 1))
	rig.Expect(t, idsIn(t, v, errorQueue), numbers(report.Removed, 500, 1))
}

func TestHugeAndBinaryBodies(t *testing.T) {
	t.Parallel()
	v := provision(t, harness.NewVhost(t))
	huge, binary := parked(0), parked(1)
	huge.Body, binary.Body = bytes.Repeat([]byte("\x1b[2J"), 1<<20), []byte{0xff, 0, 0x1b}
	v.Publish("billing.error", workQueue, huge, binary)
	text := exits(t, 0, v.User, "show", errorQueue)
	text.says("4194304 bytes", "more bytes: use --full", "ff 00 1b")
	rig.Expect(t, len(text.out) < 8<<10, true)
	exits(t, 0, v.User, "show", errorQueue, "--id=1", "--format=json").says(`"body_base64": "/wAb"`)
	exits(t, 0, v.User, "replay", errorQueue)
	replayed := v.Drain(workQueue)
	rig.Expect(t, bytes.Equal(replayed[0].Body, huge.Body) && bytes.Equal(replayed[1].Body, binary.Body), true)
}

func TestOnlyParkingQueuesAreTouched(t *testing.T) {
	t.Parallel()
	v := provision(t, harness.NewVhost(t))
	v.Publish("orders", orderKey, parked(0))
	for _, args := range [][]string{{"show"}, {"replay"}, {"drop", "--yes"}} {
		exits(t, 2, v.User, append(args, workQueue)...).says("is a work queue", errorQueue)
	}
	exits(t, 2, v.User, "drop", "--yes", "billing/topology").says("is not an error, unrouted or orphaned queue")
	exits(t, 2, v.User, "drop", "--yes", "typo").says(`there is no queue "typo"`)
	rig.Expect(t, v.Drain(workQueue)[0].Redelivered, false)
}

func TestAPolicyThatWouldDropWhatIsLookedAtStopsTheLook(t *testing.T) {
	t.Parallel()
	v := provision(t, harness.NewVhost(t))
	v.SetPolicy("five", `\.error$`, rabbithole.PolicyDefinition{"delivery-limit": 5})
	exits(t, 2, v.User, "show", errorQueue).says("policy five makes")
	park(t, v, 1)
	exits(t, 0, v.User, "replay", errorQueue, "--despite-policy").says("Replayed 1 of 1")
}
