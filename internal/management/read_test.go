package management_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/internal/management"
)

func serve(t *testing.T, handler http.HandlerFunc) *management.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client := management.New(management.Config{Endpoint: server.URL, Vhost: "/"})
	t.Cleanup(client.Close)
	return client
}

func TestReadMissesNoQueueWhileOthersComeAndGo(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.EscapedPath() == "/api/queues/%2F":
			// Before each answer a queue at the front goes, and one at the back comes.
			var now []map[string]any
			for first, i := int(requests.Add(1)), 0; i < 1002; i++ {
				now = append(now, map[string]any{"name": fmt.Sprintf("q%04d", first+i), "messages": 7, "consumers": 0})
			}
			if page, err := strconv.Atoi(r.FormValue("page")); err == nil {
				_ = json.NewEncoder(w).Encode(map[string]any{"items": now[(page-1)*500 : min(page*500, len(now))], "page_count": 3, "total_count": len(now)})
			} else {
				_ = json.NewEncoder(w).Encode(now)
			}
		case strings.Contains(r.URL.Path, "policies"):
			w.WriteHeader(http.StatusUnauthorized)
		case r.FormValue("page") != "":
			_, _ = fmt.Fprint(w, "{}")
		default:
			_, _ = fmt.Fprint(w, "[]")
		}
	})
	broker, err := client.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string]bool{}
	for _, q := range broker.Queues {
		listed[q.Name] = true
	}
	for i := 10; i <= 1002; i++ {
		if name := fmt.Sprintf("q%04d", i); !listed[name] {
			t.Errorf("%s was there all along, and is not listed", name)
		}
	}
	if broker.Loads["q0010"].Messages != 7 || broker.Loads["q0900"].Messages != 7 || broker.Policies != nil {
		t.Errorf("got %d loads, and the policies %v", len(broker.Loads), broker.Policies)
	}
}

func TestPingTellsFailuresApart(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status int
		body   string
		want   error
	}{
		{http.StatusOK, `{"name": "me"}`, nil},
		{http.StatusOK, "<html>", management.ErrNotTheAPI},
		{http.StatusOK, "{}", management.ErrNotTheAPI},
		{http.StatusNotFound, "", management.ErrNotTheAPI},
		{http.StatusUnauthorized, "", management.ErrRefused},
	} {
		err := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = fmt.Fprint(w, c.body)
		}).Ping(t.Context())
		if !errors.Is(err, c.want) {
			t.Errorf("%d %s: got %v, want %v", c.status, c.body, err, c.want)
		}
	}
}

func TestReadEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	client := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := client.Read(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// The API writes an empty object as [], as it does for a virtual host that is starting or ending, or for its state.
func TestEmptyObjectsWrittenAsLists(t *testing.T) {
	t.Parallel()
	const binding = `[{"source": "x", "destination": "q", "destination_type": "queue", "routing_key": "k", "arguments": [], "properties_key": "k"}]`
	const policy = `[{"name": "p", "pattern": "q", "apply-to": "queues", "priority": 2, "definition": []}]`
	answers := map[string]string{
		"GET /api/vhosts":                    `[[], {"name": "starting", "cluster_state": [], "metadata": []}, {"name": "/", "default_queue_type": "quorum"}]`,
		"GET /api/queues/%2F":                `[[], {"name": "q", "arguments": [], "effective_policy_definition": []}]`,
		"GET /api/exchanges/%2F":             `[{"name": "x", "arguments": []}, []]`,
		"GET /api/bindings/%2F":              binding,
		"GET /api/bindings/%2F/e/x/q/q":      binding,
		"GET /api/policies/%2F":              policy,
		"GET /api/operator-policies/%2F":     policy,
		"DELETE /api/bindings/%2F/e/x/q/q/k": "",
	}
	var deletions atomic.Int32
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		answer, known := answers[r.Method+" "+strings.TrimSuffix(r.URL.EscapedPath(), "/")]
		if !known {
			t.Errorf("unexpected %s %s", r.Method, r.URL)
		}
		switch {
		case r.Method == http.MethodDelete:
			deletions.Add(1)
		case deletions.Load() > 0:
			answer = "[]"
		case r.FormValue("page") != "":
			answer = `{"page_count": 1, "items": ` + answer + "}"
		}
		_, _ = fmt.Fprint(w, answer)
	})
	b, err := client.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if b.DefaultQueueType != "quorum" || len(b.Queues) != 1 || len(b.Exchanges) != 1 || len(b.Bindings) != 1 || len(b.Policies) != 2 {
		t.Fatalf("got %+v", b)
	}
	if ordinary, operator := b.Policies[0], b.Policies[1]; ordinary.Operator || !operator.Operator || operator.ApplyTo != "queues" || operator.Priority != 2 {
		t.Errorf("got policies %+v", b.Policies)
	}
	if err := client.Unbind(t.Context(), b.Bindings[0]); err != nil || deletions.Load() != 1 {
		t.Errorf("Unbind made %d deletions, and returned %v", deletions.Load(), err)
	}
}
