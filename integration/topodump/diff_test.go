package topodump_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/retry"
	"github.com/warren/warren/topology"
)

// definitions sends one request to the management API's import and export.
func definitions(t *testing.T, v *harness.Vhost, method, path, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(rig.Context(t), method, v.ManagementURL+"/api/definitions"+path, strings.NewReader(body))
	rig.Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	rig.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s definitions: %s %s %v", method, response.Status, answer, err)
	}
	return answer
}

func TestImportedDefinitionsMatchTheService(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		defaultType string
		classic     bool
	}{{"classic", false}, {"quorum", false}, {"quorum", true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			v := harness.NewVhost(t)
			v.SetDefaultQueueType(c.defaultType)
			billing := newBilling(t, v.User, bus.Config{ClassicQueues: c.classic})
			respond(t, billing)
			rig.Record[OrderCanceled](billing, nil, bus.Broadcast())
			m := billing.Manifest()
			folder := estates.Write(t, m)
			definitions(t, v, http.MethodPost, "/"+v.Name, exits(t, 0, v.User, folder, "--format=definitions").out)
			rig.Expect(t, drift(t, v.User, m), nil)

			billing.MustStart()
			newOrders(t, v.User).MustPublish(OrderCreated{ID: "bad"})
			v.AwaitDepth(createdQueue+".error", 1)
			rig.Expect(t, drift(t, v.User, m), nil)
			exported := definitions(t, v, http.MethodGet, "/"+v.Name, "")
			export := filepath.Join(t.TempDir(), "export.json")
			rig.Must(t, os.WriteFile(export, exported, 0o600))
			if c.classic && rig.Lacks(string(exported), "default_queue_type") != nil { // as on RabbitMQ 3.13
				rig.Must(t, rig.Lacks(exits(t, 1, v.User, "diff", folder, "--against", export).out, "the export does not tell"))
			} else {
				exits(t, 0, v.User, "diff", folder, "--against", export)
			}

			altered := m.Queues[slices.IndexFunc(m.Queues, func(q topology.Queue) bool { return q.Name == retryQueue })]
			altered.Arguments["x-message-ttl"] = int64(21)
			changes := diffOf(t, v.User, m)
			if len(changes) != 1 || changes[0].Name != retryQueue {
				t.Fatalf("got %+v", changes)
			}
			rig.Expect(t, changes[0].Differences, []topology.Difference{{Setting: "x-message-ttl", Have: "20", Want: "21"}})
		})
	}
}

func TestDiffReportsADeletedQueueAndNothingLazy(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	billing := newBilling(t, v.User, bus.Config{})
	rig.Must(t, bus.Publishes[InvoiceIssued](billing.Bus))
	billing.MustStart()
	newOrders(t, v.User).MustStart()
	v.AwaitDepth("billing/topology", 1)
	billing.MustClose()
	rig.Expect(t, drift(t, v.User, billing.Manifest()), nil)

	v.DeleteQueue(createdQueue)
	rig.Expect(t, drift(t, v.User, billing.Manifest()), []string{"missing queue " + createdQueue})
}

func TestDiffListsWhatARedeployLeftOver(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	before := newBilling(t, v.User, bus.Config{})
	rig.Record[OrderCanceled](before, nil)
	before.MustStart()
	orders := newOrders(t, v.User)
	orders.MustPublish(OrderCreated{ID: "bad"})
	v.AwaitDepth(createdQueue+".error", 1)
	before.MustClose()

	after := rig.New(t, v.URL, bus.Config{Service: "billing", Retry: retry.Delays(time.Second)})
	created := rig.Record[OrderCreated](after, nil)
	after.MustStart()
	orders.MustPublish(OrderCanceled{ID: "1"})
	orders.MustPublish(OrderCreated{ID: "2"})
	created.Await(1)

	rig.Expect(t, drift(t, v.User, after.Manifest()), []string{
		"left-over queue " + retryQueue, "left-over queue " + canceledQueue, "left-over queue " + canceledQueue + ".error",
	})
	v.AwaitDepth(canceledQueue, 1)
}

func TestDiffReportsPolicies(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	m := newBilling(t, v.User, bus.Config{}).Manifest()
	exits(t, 0, v.User, "apply", estates.Write(t, m))
	v.SetPolicy("trim", `\.retry_for_`, rabbithole.PolicyDefinition{"overflow": "drop-head"})

	changes := diffOf(t, v.User, m)
	if len(changes) != 1 || changes[0].Name != "trim" {
		t.Fatalf("got %+v", changes)
	}
	rig.Expect(t, changes[0].Affects, []string{retryQueue})

	plain := v.NewUser(harness.Permissions{Read: "topology$"})
	rig.Expect(t, drift(t, plain, m), []string{"policy policy trim"})
}
