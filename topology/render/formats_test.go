package render_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/warren/warren/internal/estates"
	"github.com/warren/warren/topology"
	"github.com/warren/warren/topology/render"
)

type format struct {
	name  string
	write func(io.Writer, *topology.Estate) error
}

// toolFormats are read by other programs, with which integration/render tests them.
var toolFormats = []format{{"html", render.HTML}, {"mermaid", render.Mermaid}, {"dot", render.DOT}, {"asyncapi", render.AsyncAPI}}

func TestToolFormatsDoNotDependOnTheOrderOfManifests(t *testing.T) {
	t.Parallel()
	for _, format := range toolFormats {
		var outputs [2]bytes.Buffer
		manifests := estates.DShop(t)
		for i := range outputs {
			if err := format.write(&outputs[i], topology.Merge(topology.Inventory{Manifests: manifests})); err != nil {
				t.Fatal(err)
			}
			slices.Reverse(manifests)
		}
		if outputs[0].Len() == 0 || outputs[0].String() != outputs[1].String() {
			t.Errorf("%s: two runs differ, or wrote nothing", format.name)
		}
	}
}

func TestToolFormatsReportAFailedWrite(t *testing.T) {
	t.Parallel()
	reader, closed := io.Pipe()
	_ = reader.Close()
	for _, format := range toolFormats {
		if err := format.write(closed, topology.Merge(topology.Inventory{})); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v, want the writer's error", format.name, err)
		}
	}
}

func TestNoFormatWritesWhatATerminalObeys(t *testing.T) {
	t.Parallel()
	const obeyed = "\x1b\x7f\u009b\u202e\U000e0001"
	e := topology.Merge(topology.Inventory{Manifests: []topology.Manifest{
		{Service: "s" + obeyed, Publishes: []topology.Publication{{Type: "T" + obeyed, Kind: topology.Event, Exchange: "x", RoutingKey: "k"}}},
	}})
	for _, format := range append([]format{{"json", render.JSON}, {"findings", render.FindingsJSON}}, toolFormats...) {
		var out bytes.Buffer
		if err := format.write(&out, e); err != nil || bytes.ContainsAny(out.Bytes(), obeyed) {
			t.Errorf("%s: a control character is written as it is, or the error is %v", format.name, err)
		}
	}
}

func TestAsyncAPIInPiecesIsOneIndentedDocument(t *testing.T) {
	t.Parallel()
	for _, services := range []int{0, 30} {
		var out, indented bytes.Buffer
		var document struct {
			Operations map[string]struct{ Action string }
		}
		err := render.AsyncAPI(&out, topology.Merge(topology.Inventory{Manifests: estates.Synthetic(t, services)}))
		if err := errors.Join(err, json.Indent(&indented, out.Bytes(), "", "  "), json.Unmarshal(out.Bytes(), &document)); err != nil {
			t.Fatal(err)
		}
		if out.String() != indented.String() || len(document.Operations) != 20*services {
			t.Errorf("%d services: %d operations in\n%.1000s", services, len(document.Operations), &out)
		}
	}
}

// BenchmarkToolFormats writes an estate that is already merged. A service has 32 queues.
func BenchmarkToolFormats(b *testing.B) {
	for _, services := range []int{500, 5000} {
		b.Run(fmt.Sprint(services), func(b *testing.B) {
			e := topology.Merge(topology.Inventory{Manifests: estates.Synthetic(b, services)})
			for _, format := range toolFormats {
				b.Run(format.name, func(b *testing.B) {
					for b.Loop() {
						if err := format.write(io.Discard, e); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		})
	}
}
