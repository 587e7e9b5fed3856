package main

import (
	"bytes"
	"fmt"
	"io"

	"github.com/warren/warren/internal/failed"
	"github.com/warren/warren/internal/terminal"
)

func printJSON(out io.Writer, value any) error { return terminal.JSONEncoder(out, "").Encode(value) }

// jsonMessages writes {"messages": [...]} a message at a time.
type jsonMessages struct {
	out     io.Writer
	started bool
}

func (j *jsonMessages) add(m *failed.Message, headers map[string]string) error {
	entry := struct {
		*failed.Message
		Headers map[string]string `json:"headers,omitempty"`
		Text    *string           `json:"body,omitempty"`
		Binary  []byte            `json:"body_base64,omitempty"`
	}{Message: m, Headers: headers, Binary: m.Body}
	if isText(m.Body) {
		entry.Text, entry.Binary = new(string(m.Body)), nil
	}
	var text bytes.Buffer
	if err := terminal.JSONEncoder(&text, "    ").Encode(entry); err != nil {
		return err
	}
	lead := ","
	if !j.started {
		lead, j.started = "{\n  \"messages\": [", true
	}
	_, err := fmt.Fprintf(j.out, "%s\n    %s", lead, bytes.TrimSpace(text.Bytes()))
	return err
}

func (j *jsonMessages) end() error {
	if !j.started {
		return printJSON(j.out, map[string][]string{"messages": {}})
	}
	_, err := io.WriteString(j.out, "\n  ]\n}\n")
	return err
}
