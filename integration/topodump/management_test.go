package topodump_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/topology"
)

// forwarding passes requests to the management API, with more query parameters if there are any.
func forwarding(t *testing.T, v *harness.Vhost, query string) http.Handler {
	t.Helper()
	api, err := url.Parse(v.ManagementURL + "?" + query)
	rig.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(api)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}

// behind is the vhost's user, with the management API at a server of the test's.
func behind(t *testing.T, v *harness.Vhost, front http.Handler) harness.User {
	t.Helper()
	server := httptest.NewServer(front)
	t.Cleanup(server.Close)
	user := v.User
	user.ManagementURL = server.URL
	return user
}

// noStatistics makes the API answer as it does with management.disable_stats, or without the metrics collector.
const noStatistics = "disable_stats=true"

func TestTheManagementAPIOverTLSUnderAPrefix(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	exits(t, 0, v.User, "apply", estates.Write(t, subscribing(t, "b", 5, "kept", "gone")))
	server := httptest.NewUnstartedServer(http.StripPrefix("/mq", forwarding(t, v, "")))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	rig.Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	user, trust := v.User, "?cacertfile="+url.QueryEscape(authority)
	user.ManagementURL = server.URL + "/mq/"

	rig.Must(t, rig.Lacks(exits(t, 2, user).err, "certificate", "cacertfile"))
	user.URL = strings.Replace(user.URL, "amqp:", "amqps:", 1) + trust
	rig.Must(t, rig.Lacks(exits(t, 0, user).out, "b/gone"))

	// The broker itself has no TLS listener, so a change is made without the command.
	broker, err := admin.Open(admin.Config{URL: user.URL, Management: user.ManagementURL})
	rig.Must(t, err)
	defer broker.Close()
	api, err := broker.Management(rig.Context(t))
	rig.Must(t, err)
	rig.Must(t, api.DeleteQueue(rig.Context(t), "b/gone", false))
	rig.Expect(t, v.HasQueue("b/gone"), false)
}

// A client that follows a 301 turns DELETE into GET, and takes the answer for success.
func TestARedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	exits(t, 0, v.User, "apply", estates.Write(t, subscribing(t, "b", 5, "gone")))
	target := behind(t, v, forwarding(t, v, "")).ManagementURL
	user := behind(t, v, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, target+r.RequestURI, http.StatusMovedPermanently)
	}))
	rig.Must(t, rig.Lacks(exits(t, 2, user, "apply", estates.Write(t, subscribing(t, "b", 5)), "--prune", "--yes").err, "redirects to "+target, "--management"))
}

func TestPruneWithoutStatisticsKeepsRetriesThatAreStuck(t *testing.T) {
	t.Parallel()
	const waiting = "b.retry_for_a_in_5_ms"
	v := harness.NewVhost(t)
	exits(t, 0, v.User, "apply", estates.Write(t, subscribing(t, "b", 5, "gone")))
	v.DeleteExchange("b.requeue")
	v.Publish("", waiting, amqp.Publishing{})
	harness.Eventually(t, func() error { return rig.Lacks(exits(t, 0, v.User).out, "1 stuck on the way out") })

	pruned := exits(t, 0, behind(t, v, forwarding(t, v, noStatistics)), "apply", estates.Write(t, subscribing(t, "b", 5)), "--prune", "--yes")
	rig.Must(t, rig.Lacks(pruned.out, "keep    queue "+waiting+": it holds messages (1)"))
	rig.Expect(t, []bool{v.HasQueue(waiting), v.HasQueue("b/gone")}, []bool{true, false})
}

func TestTotalsWithoutStatisticsSayNothingOfConsumers(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	exits(t, 0, v.User, "apply", estates.Write(t, subscribing(t, "b", 5, "read")))
	_, err := v.Channel().Consume("b/read", "", false, false, false, false, nil)
	rig.Must(t, err)
	rig.Must(t, rig.Lacks(exits(t, 0, behind(t, v, forwarding(t, v, noStatistics+"&enable_queue_totals=true"))).out, "b/read  [not counted"))
}

func TestPruneRemovesABindingOrSaysThatItCannot(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	m := subscribing(t, "b", 5, "kept")
	folder := estates.Write(t, m)
	exits(t, 0, v.User, "apply", folder)
	bind := func(key string, arguments topology.Arguments) {
		rig.Declare(t, v, topology.Plan{Bindings: []topology.Binding{{Source: "a", Destination: "b/kept", DestinationType: "queue", RoutingKey: key, Arguments: arguments}}})
	}
	for _, key := range []string{"", "~", "100% +?é", "%2F"} {
		bind(key, nil)
		bind(key, topology.Arguments{"n": int64(5)})
	}
	exits(t, 0, v.User, "apply", folder, "--prune", "--yes")
	rig.Expect(t, drift(t, v.User, m), nil)

	bind("null", nil) // the API reads this key as no value, and finds no such binding
	pruned := run(t, v.User, "apply", folder, "--prune", "--yes")
	rig.Expect(t, pruned.status == 0, len(drift(t, v.User, m)) == 0)
}

func TestPruneWaitsForEveryStoredManifest(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	heir := estates.Complete(t, topology.Manifest{Service: "b.heir", Namespace: "b", Subscribes: []topology.Subscription{{Type: "T", Exchange: "a", RoutingKey: "moved", Queue: "b/moved"}}})
	folder := estates.Write(t, subscribing(t, "b", 5))
	exits(t, 0, v.User, "apply", folder, estates.Write(t, heir))
	v.Publish("", "b.heir/topology", amqp.Publishing{Body: []byte(`{"format": 99}`)})

	rig.Must(t, rig.Lacks(exits(t, 2, v.User, "apply", folder, "--prune", "--yes").err, "b.heir/topology", "nothing was changed"))
	rig.Expect(t, v.HasQueue("b/moved"), true)
}
