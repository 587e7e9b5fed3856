// Package estates gives tests and benchmarks whole estates of manifests: a real one, and synthetic ones of any size.
package estates

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/naming"
	"github.com/warren/warren/topology"
)

//go:embed testdata/dshop.tsv
var dshopTable string

// DShop returns the nine services of DevMentors' DShop, with their real wiring faults: see testdata/README.md.
func DShop(tb testing.TB) []topology.Manifest {
	tb.Helper()
	var manifests []topology.Manifest
	index := map[string]int{}
	for _, row := range strings.Split(strings.TrimSpace(dshopTable), "\n")[1:] {
		cell := strings.Split(row, "\t")
		service, namespace, role, kind, name, exchange, key, queue, fields := cell[0], cell[1], cell[2], cell[3], cell[4], cell[5], cell[6], cell[7], cell[8]
		if _, seen := index[service]; !seen {
			index[service] = len(manifests)
			manifests = append(manifests, topology.Manifest{Service: service, Namespace: namespace})
		}
		m := &manifests[index[service]]
		if role == "publish" {
			m.Publishes = append(m.Publishes, topology.Publication{Type: name, Kind: topology.Kind(kind), Exchange: exchange, RoutingKey: key, Schema: Schema(fields)})
		} else {
			m.Subscribes = append(m.Subscribes, topology.Subscription{Type: name, Exchange: exchange, RoutingKey: key, Queue: queue, Schema: Schema(fields)})
		}
	}
	for i := range manifests {
		manifests[i] = Complete(tb, manifests[i])
	}
	return manifests
}

// Synthetic returns services that each publish and subscribe to ten events, with no fault. Each has
// twenty work and error queues, and a dozen more as plumbing.
func Synthetic(tb testing.TB, services int) []topology.Manifest {
	tb.Helper()
	const each = 10
	manifests := make([]topology.Manifest, services)
	name := func(service int) string { return fmt.Sprintf("service-%04d", service%services) }
	for s := range manifests {
		m := topology.Manifest{Service: name(s), Namespace: name(s)}
		for i := range each {
			key := func(service int) string { return fmt.Sprintf("%s.thing%d_happened", name(service), i) }
			fields := func(service int) string {
				return fmt.Sprintf("id:Guid count:int field_%d_%d:string", service%services, i)
			}
			kind, from := fmt.Sprintf("Thing%dHappened", i), s+[]int{1, 2, 7}[i%3]
			m.Publishes = append(m.Publishes, topology.Publication{
				Type: kind, Kind: topology.Event, Exchange: name(s), RoutingKey: key(s), Schema: Schema(fields(s) + " price:decimal note:string"),
			})
			m.Subscribes = append(m.Subscribes, topology.Subscription{Type: kind, Exchange: name(from), RoutingKey: key(from), Schema: Schema(fields(from))})
		}
		manifests[s] = Complete(tb, m)
	}
	return manifests
}

// Complete gives a manifest what a bus would: its plan, and for each subscription that
// lacks them a queue, an error queue and the default retries.
func Complete(tb testing.TB, m topology.Manifest) topology.Manifest {
	tb.Helper()
	conventions, err := naming.New(naming.Config{Service: m.Service, Namespace: cmp.Or(m.Namespace, m.Service)})
	if err != nil {
		tb.Fatal(err)
	}
	m.Subscribes = slices.Clone(m.Subscribes)
	for i := range m.Subscribes {
		s := &m.Subscribes[i]
		s.Queue = cmp.Or(s.Queue, conventions.Service()+"/"+s.RoutingKey)
		s.ErrorQueue = cmp.Or(s.ErrorQueue, s.Queue+".error")
		if s.RetryMS == nil {
			s.RetryMS = []int64{2000, 10000, 60000}
		}
	}
	return topology.Planner{Conventions: conventions, NoDeclare: m.NoDeclare}.Complete(m)
}

// Schema turns fields such as "id:Guid count:int", in C#'s types, into a JSON Schema.
func Schema(fields string) json.RawMessage {
	var properties []string
	for field := range strings.FieldsSeq(fields) {
		name, kind, _ := strings.Cut(field, ":")
		properties = append(properties, fmt.Sprintf("%q:%s", name, schemas[kind]))
	}
	return json.RawMessage(`{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`)
}

var schemas = map[string]string{
	"Guid":                  `{"type":"string","format":"uuid"}`,
	"string":                `{"type":"string"}`,
	"int":                   `{"type":"integer"}`,
	"decimal":               `{"type":"number"}`,
	"double":                `{"type":"number"}`,
	"IDictionary<Guid,int>": `{"type":"object","additionalProperties":{"type":"integer"}}`,
}

// Write saves each manifest as <service>.topology.json in a new folder, which it returns.
func Write(tb testing.TB, manifests ...topology.Manifest) string {
	tb.Helper()
	dir := tb.TempDir()
	for _, m := range manifests {
		data, err := json.MarshalIndent(m, "", "  ")
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, m.Service+".topology.json"), data, 0o600)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

// Eager returns the part of a plan that is declared at Start.
func Eager(p topology.Plan) topology.Plan {
	return topology.Plan{
		Exchanges: slices.DeleteFunc(slices.Clone(p.Exchanges), func(e topology.Exchange) bool { return e.Lazy }),
		Queues:    slices.DeleteFunc(slices.Clone(p.Queues), func(q topology.Queue) bool { return q.Lazy }),
		Bindings:  slices.DeleteFunc(slices.Clone(p.Bindings), func(b topology.Binding) bool { return b.Lazy }),
	}
}
