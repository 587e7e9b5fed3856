package render

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/internal/terminal"
)

// write encodes the document once, in pieces and on every core: encoding is most of the work.
func (d *apiDocument) write(w io.Writer, title string) error {
	var body apiPieces
	body.encoders.SetLimit(runtime.GOMAXPROCS(0))
	body.text(",\n  \"defaultContentType\": \"" + defaultContentType + "\",\n  \"channels\": ")
	addObject(&body, "  ", d.Channels)
	body.text(",\n  \"operations\": ")
	addObject(&body, "  ", d.Operations)
	body.text(",\n  \"components\": {\n    \"messages\": ")
	addObject(&body, "    ", d.Messages)
	body.text(",\n    \"schemas\": ")
	addObject(&body, "    ", d.Schemas)
	body.text("\n  }\n}\n")
	if err := body.encoders.Wait(); err != nil {
		return err
	}

	// A manifest has no version, and a consumer of the document needs one that changes with it.
	digest := sha256.New()
	for _, piece := range body.pieces {
		digest.Write(piece.Bytes())
	}
	head := bytes.NewBufferString("{\n  \"asyncapi\": \"3.0.0\",\n  \"info\": ")
	if err := terminal.JSONEncoder(head, "  ").Encode(apiInfo{Title: title, Version: fmt.Sprintf("%x", digest.Sum(nil)[:6])}); err != nil {
		return err
	}
	dropNewline(head)
	for _, piece := range slices.Insert(body.pieces, 0, head) {
		if _, err := piece.WriteTo(w); err != nil {
			return err
		}
	}
	return nil
}

// apiPieces is JSON text in order. It is whole once the encoders have ended.
type apiPieces struct {
	pieces   []*bytes.Buffer
	encoders errgroup.Group
}

func (p *apiPieces) text(s string) *bytes.Buffer {
	piece := bytes.NewBufferString(s)
	p.pieces = append(p.pieces, piece)
	return piece
}

const membersPerPiece = 128

// addObject takes keys from [apiIDs], which need no escaping.
func addObject[T any](p *apiPieces, indent string, members map[string]T) {
	if len(members) == 0 {
		p.text("{}")
		return
	}
	opening := "{"
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(members)), membersPerPiece) {
		piece := p.text(opening)
		opening = ","
		p.encoders.Go(func() error {
			out, separator := terminal.JSONEncoder(piece, indent+"  "), ""
			for _, id := range ids {
				piece.WriteString(separator + "\n" + indent + `  "` + id + `": `)
				if err := out.Encode(members[id]); err != nil {
					return err
				}
				dropNewline(piece)
				separator = ","
			}
			return nil
		})
	}
	p.text("\n" + indent + "}")
}

// dropNewline removes what an encoder puts after each value.
func dropNewline(b *bytes.Buffer) { b.Truncate(b.Len() - 1) }
