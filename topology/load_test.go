package topology_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/warren/warren/topology"
)

const typed = `{
  "format": 1,
  "service": "mailér",
  "publishes": [{"type": "Sent", "exchange": "mail", "routing_key": "mail.sent"}],
  "subscribes": [{"type": "Done", "exchange": "a", "routing_key": "a.done", "queue": "mailer"}]
}`

func read(text, vhost string) (topology.Inventory, error) {
	loader := topology.Loader{Vhost: vhost}
	err := loader.Read("x.json", strings.NewReader(text))
	return loader.Inventory(), err
}

func TestAManifestSurvivesJSON(t *testing.T) {
	t.Parallel()
	want := service(t, "b", event("b.Billed", "id:int"), hears("a.Done"), inMode(topology.Broadcast, "a.Stale"), responds("b.Ask", "Price"))
	data, err := json.Marshal(want)
	expect(t, err, nil)
	in, err := read(string(data), "")
	expect(t, err, nil)
	expect(t, in.Manifests, []topology.Manifest{want})
}

func TestAManifestAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	want := []topology.Manifest{{
		Format: 1, Service: "mailér",
		Publishes:  []pub{{Type: "Sent", Kind: topology.Event, Exchange: "mail", RoutingKey: "mail.sent"}},
		Subscribes: []sub{{Type: "Done", Exchange: "a", RoutingKey: "a.done", Queue: "mailer"}},
	}}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(typed)
	expect(t, err, nil)
	for name, text := range map[string]string{
		"as it is":       typed,
		"with a BOM":     "\uFEFF" + typed,
		"in UTF-16":      wide,
		"with CRLF":      strings.ReplaceAll(typed, "\n", "\r\n") + "\r\n\r\n",
		"twice in a row": typed + "\n" + typed,
		"in an array":    "[" + typed + ", " + typed + "]",
		"with a comment": strings.Replace(typed, "{", `{"$comment": "in Python",`, 1),
		"with a kind":    strings.Replace(typed, `"Sent",`, `"Sent", "kind": "Event",`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in, err := read(text, "")
			expect(t, err, nil)
			expect(t, in.Manifests, want)
		})
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	edit := func(old, replacement string) string { return strings.Replace(typed, old, replacement, 1) }
	for text, want := range map[string]string{
		" \n":                                         "empty",
		"42":                                          "found a JSON number",
		`{"name": "app"}`:                             "neither a manifest",
		`{"services": [], "queues": []}`:              "a dump of an estate",
		`{"format": 2, "publishes": 7}`:               "format 2 is newer than this release reads (1): upgrade topodump",
		typed[:40]:                                    "not JSON: unexpected end",
		edit("é", "\xe9"):                             "save it as UTF-8",
		edit(`"mailer"}]`, `"mailer"},]`):             "line 5, column 96: not JSON",
		edit(`"format": 1,`, ""):                      `write "format": 1`,
		edit(`1,`, `"1",`):                            `line 2, column 15: "format" has a JSON string, want a whole number`,
		edit(`"service": "mailér",`, ""):              `"service" is missing`,
		edit(`, "queue": "mailer"`, ""):               `subscribes, entry 1: "queue" is missing`,
		edit(`"routing_key"`, `"routingKey"`):         `unknown field "routingKey"`,
		edit(`"subscribes"`, `"subscriptions"`):       `unknown field "subscriptions"`,
		edit(`"Sent",`, `"Sent", "kind": "cmd",`):     `"kind" is "cmd"`,
		edit(`"Sent",`, `"Sent", "schema": "s",`):     "not a JSON Schema",
		edit(`"mail"`, `"mail "`):                     "remove the space",
		edit(`mail.sent`, strings.Repeat("k", 256)):   "at most 255",
		typed + edit("mail.sent", "mail.other"):       `service "mailér" has another manifest`,
		typed + "\n" + edit(`"type": "Done", `, ""):   "in the manifest from line 7, column 1",
		`{"queues": [{"name": "q", "arguments": 3}]}`: `"queues.arguments" has a JSON number`,
		edit(`"Sent",`, `"Sent", "exchange": "old",`): `"exchange" is given twice`,
	} {
		_, err := read(text, "")
		expectText(t, fmt.Sprint(err), "x.json: ", want)
	}
}

// endless never ends, whatever its size says.
type endless struct{ *os.File }

func (endless) Read(p []byte) (int, error) { return len(p), nil }

// unreadable fails the test if its content is asked for.
type unreadable struct {
	*os.File
	t *testing.T
}

func (u unreadable) Read([]byte) (int, error) {
	u.t.Error("the file was read")
	return 0, io.EOF
}

func TestAFileAboveTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	file, err := os.Create(filepath.Join(t.TempDir(), "big"))
	expect(t, err, nil)
	defer func() { _ = file.Close() }()
	for size, r := range map[int64]io.Reader{64<<20 + 1: unreadable{file, t}, 64 << 20: endless{file}} {
		expect(t, file.Truncate(size), nil)
		expectText(t, fmt.Sprint(new(topology.Loader).Read("big", r)), "big: larger than 64 MiB")
	}
}

func TestReadFolder(t *testing.T) {
	t.Parallel()
	manifest := func(name string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(`{"format": 1, "service": "` + name + `"}`)}
	}
	junk := &fstest.MapFile{Data: []byte("junk")}
	folder := fstest.MapFS{
		"a/topology.json": manifest("a"), "deep/er/b.topology.json": manifest("b"),
		"package.json": junk, ".git/topology.json": junk, "vendor/x/topology.json": junk, "a/._topology.json": junk,
	}
	var loader topology.Loader
	expect(t, loader.ReadFolder("repo", folder), nil)
	expect(t, each(loader.Inventory().Manifests, func(m topology.Manifest) string { return m.Service }), []string{"a", "b"})

	folder["c/topology.json"] = junk
	expectText(t, fmt.Sprint(loader.ReadFolder("repo", folder)), "repo/c/topology.json: line 1, column 1: not JSON")
	expectText(t, fmt.Sprint(loader.ReadFolder("repo", fstest.MapFS{"x.json": junk})), "repo: no file in this folder is named *topology.json")
}

func TestADefinitionsExport(t *testing.T) {
	t.Parallel()
	const export = `{"vhosts": [{"name": "one"}, {"name": "two", "metadata": {"default_queue_type": "quorum"}}],
	  "queues": [{"name": "q1", "vhost": "one", "arguments": []}, {"name": "q2", "vhost": "two", "type": "quorum", "arguments": {"x-expires": 5}}],
	  "policies": [{"name": "p", "vhost": "two", "pattern": "q", "apply-to": "queues", "definition": {"max-length": 1}}]}`
	in, err := read(export, "two")
	expect(t, err, nil)
	in.Broker.Exchanges = nil // the broker's own
	expect(t, in.Broker, &topology.Broker{
		Plan:             topology.Plan{Queues: []topology.Queue{{Name: "q2", Arguments: topology.Arguments{"x-expires": int64(5), "x-queue-type": "quorum"}}}},
		DefaultQueueType: "quorum",
		Policies:         []topology.Policy{{Name: "p", Pattern: "q", ApplyTo: "queues", Definition: topology.Arguments{"max-length": int64(1)}}},
	})
	_, err = read(export, "")
	expectText(t, fmt.Sprint(err), "virtual hosts one and two: choose one")
	_, err = read(export, "six")
	expectText(t, fmt.Sprint(err), `no virtual host "six": try one or two`)
}

func TestAnExportLeavesOutTheBrokersOwnExchanges(t *testing.T) {
	t.Parallel()
	in, err := read(`{"queues": [{"name": "q"}], "bindings": [{"source": "amq.topic", "destination": "q", "routing_key": "k"}]}`, "")
	expect(t, err, nil)
	expect(t, each(topology.Merge(in).Exchanges, func(x topology.EstateExchange) string { return x.Name + " " + x.Type }), []string{"amq.topic topic"})
	reader := topology.Manifest{Format: 1, Service: "s", Subscribes: []sub{{Type: "T", Exchange: "amq.topic", RoutingKey: "k", Queue: "q"}}}
	expect(t, drift(in, reader), nil)
}

func FuzzRead(f *testing.F) {
	f.Add(typed)
	f.Add(`{"queues": [{"name": "q"}], "bindings": [{"source": "x", "destination": "q"}]}`)
	f.Add(`[{"format":1,"service":"a","namespace":"a","exchanges":[{"name":"a","type":"headers"}],"subscribes":[{"type":"T","exchange":"a","routing_key":"#","queue":"q","schema":{"$ref":"#"}}]},
	  {"format":1,"service":"b","publishes":[{"type":"T","exchange":"a","routing_key":"k","schema":{"type":"object"}}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		in, err := read(text, "")
		if err != nil {
			expectText(t, err.Error(), "x.json: ")
			return
		}
		topology.Merge(in).Definitions()
		topology.Drift(in.Manifests, in)
		expect(t, topology.Compare(in.Manifests, in.Manifests), nil)
	})
}
