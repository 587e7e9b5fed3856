package render

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/warren/warren/internal/terminal"
	"github.com/warren/warren/topology"
)

// HTML writes one page that draws the estate, with search, each message's path, schemas and findings.
// The page holds all that it needs, and its Content Security Policy forbids it any request.
func HTML(w io.Writer, e *topology.Estate) error {
	data := pageData{
		Live: e.Live, Unfolded: onlyPlumbing(e), Messages: len(e.Messages),
		Services: e.Services, Sections: sections(e), Findings: e.Findings, Queues: make([]pageQueue, len(e.Queues)),
	}
	for i := range e.Queues {
		q := &e.Queues[i]
		data.Queues[i] = pageQueue{q, queueMarks(e, q), holdsUnseen(*q)}
	}
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	frame := loadPageFrame()
	return frame.template.Execute(w, struct {
		*pageFrame
		Data json.RawMessage
	}{frame, terminal.EscapeJSON(text)})
}

// pageData is all of the estate that the page holds. The script puts it into text nodes and nowhere else.
type pageData struct {
	Live     bool               `json:"live"`
	Unfolded bool               `json:"unfolded"`
	Messages int                `json:"messages"`
	Services []topology.Service `json:"services,omitempty"`
	Sections []section          `json:"sections"`
	Queues   []pageQueue        `json:"queues"`
	Findings []topology.Finding `json:"findings,omitempty"`
}

type pageQueue struct {
	*topology.EstateQueue
	Marks  []mark `json:"marks,omitempty"`
	Unseen bool   `json:"unseen,omitempty"`
}

//go:embed page
var pageFiles embed.FS

// pageFrame is the part of the page that is the same for every estate.
type pageFrame struct {
	template *template.Template
	Policy   string
	Style    template.CSS
	Script   template.JS
}

var loadPageFrame = sync.OnceValue(func() *pageFrame {
	style := pageText("style.css")
	script := pageText("elements.js", "model.js", "layout.js", "drawing.js", "schema.js", "details.js", "controls.js")
	return &pageFrame{
		template: template.Must(template.ParseFS(pageFiles, "page/page.html")),
		Policy: "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; require-trusted-types-for 'script'; " +
			"style-src " + policyHash(style) + "; script-src " + policyHash(script),
		Style:  template.CSS(style),
		Script: template.JS(script),
	}
})

func pageText(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		content, err := pageFiles.ReadFile("page/" + name)
		if err != nil {
			panic(err) // the files are compiled in
		}
		text.Write(content)
	}
	// A browser hashes the text with line feeds, whatever a checkout on Windows made of them.
	return strings.ReplaceAll(text.String(), "\r\n", "\n")
}

func policyHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
