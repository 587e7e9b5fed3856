package topology_test

import (
	"testing"

	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/topology"
)

func TestCompare(t *testing.T) {
	t.Parallel()
	s := func(entries ...any) topology.Manifest { return service(t, "b", entries...) }
	keyspace := func(fields string) topology.Keyspace {
		return topology.Keyspace{Prefix: "b:cache:p_v1", Schema: estates.Schema(fields)}
	}
	for name, c := range map[string]struct {
		was, is topology.Manifest
		want    []string
	}{
		"nothing":              {s(event("b.Done", "a:int b:int")), s(event("b.Done", "b:int a:int")), nil},
		"a renamed type":       {s(event("b.Done", "id:int")), s(event("b.Finished", "id:int")), []string{"renamed! publication b.done → b.finished"}},
		"a rename held":        {s(event("b.Done")), s(with(event("b.Done"), func(p *pub) { p.Type = "Finished" })), []string{"changed publication b.done"}},
		"a new version":        {s(event("b.Done", "id:int")), s(event("b.Done.v2", "id:Guid")), []string{"renamed! publication b.done → b.done.v2"}},
		"another namespace":    {s(hears("a.Done")), s(hears("c.Done")), []string{"renamed! subscription a.done → c.done"}},
		"a rename by Formerly": {s(hears("a.Old")), s(formerly("a.Old", "a.new"), hears("a.New")), []string{"renamed subscription a.old → a.new"}},
		"unrelated types":      {s(event("b.One", "a:int")), s(event("b.Two", "b:int")), []string{"removed publication b.one", "added publication b.two"}},
		"an unclear rename": {
			s(event("b.One", "a:int")), s(event("b.Two", "a:int"), event("b.Six", "a:int")), []string{"removed publication b.one", "added publication b.six", "added publication b.two"},
		},
		"a field sent anew":      {s(event("b.Done", "a:int")), s(event("b.Done", "a:int b:int")), []string{"schema publication b.done"}},
		"a field no longer sent": {s(event("b.Done", "a:int b:int")), s(event("b.Done", "a:int")), []string{"schema! publication b.done"}},
		"a field sent wider":     {s(event("b.Done", "a:int")), s(event("b.Done", "a:decimal")), []string{"schema! publication b.done"}},
		"a field read wider":     {s(hears("a.Done", "a:int")), s(hears("a.Done", "a:decimal")), []string{"schema subscription a.done"}},
		"a field no longer read": {s(hears("a.Done", "a:int b:int")), s(hears("a.Done", "a:int")), []string{"schema subscription a.done"}},
		"a field read otherwise": {s(hears("a.Done", "a:int")), s(hears("a.Done", "a:string")), []string{"schema! subscription a.done"}},
		"a reply":                {s(responds("b.Ask", "P", "a:int")), s(responds("b.Ask", "P", "a:string")), []string{"schema! subscription b.ask (reply)"}},
		"a stored shape":         {s(keyspace("a:int")), s(keyspace("a:string")), []string{"schema! keyspace b:cache:p_v1"}},
		"a retry delay":          {s(retrying("a.Done", 5)), s(retrying("a.Done", 6)), []string{"changed subscription a.done"}},
		"another queue":          {s(hears("a.Done")), s(with(hears("a.Done"), func(s *sub) { s.Queue = "q" })), []string{"renamed! queue b/a.done → q"}},
		"order on the same queue": {
			s(hears("a.Done")), s(inMode(topology.Ordered, "a.Done")), []string{"conflict! queue b/a.done", "changed! subscription a.done"},
		},
		"a renamed service":   {s(hears("a.Done")), service(t, "c", hears("a.Done")), []string{"renamed! service b → c"}},
		"a renamed publisher": {s(event("b.Done")), service(t, "c", event("c.Done")), []string{"renamed service b → c", "renamed! publication b.done → c.done"}},
		"a renamed service with a new type": {
			s(hears("a.One")), service(t, "c", hears("a.One"), hears("a.Two")), []string{"renamed! service b → c", "added subscription a.two"},
		},
		"a renamed service that keeps its queue": {
			s(hears("a.Done")), service(t, "b.new", with(hears("a.Done"), func(s *sub) { s.Queue = "b/a.done" })), []string{"renamed service b → b.new"},
		},
		"a kept queue in another namespace": {
			s(hears("a.Done")), service(t, "c", with(hears("a.Done"), func(s *sub) { s.Queue = "b/a.done" })), []string{"conflict! queue b/a.done", "renamed service b → c"},
		},
		"another service": {s(hears("a.One")), service(t, "c", hears("a.Two")), []string{"removed service b", "added service c"}},
		"only the plan": {
			s(), with(s(), func(m *topology.Manifest) { m.Queues = append(m.Queues, topology.Queue{Name: "extra"}) }), []string{"added queue extra"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expect(t, changes(topology.Compare([]topology.Manifest{c.was}, []topology.Manifest{c.is})), c.want)
		})
	}
}

func TestCompareSaysWhatChangedInASchema(t *testing.T) {
	t.Parallel()
	found := topology.Compare(
		[]topology.Manifest{service(t, "b", event("b.Done", "a:int b:int"))},
		[]topology.Manifest{service(t, "b", event("b.Done", "a:string c:int"))})
	expect(t, found[0].Detail, `"a" was integer, and is string; "b" is gone; "c" is new`)
}
