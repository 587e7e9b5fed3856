package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// JSONEncoder indents its values after prefix, and writes them as [EscapeJSON] leaves them.
func JSONEncoder(w io.Writer, prefix string) *json.Encoder {
	out := json.NewEncoder(jsonWriter{w})
	out.SetIndent(prefix, "  ")
	out.SetEscapeHTML(false)
	return out
}

// jsonWriter relies on an encoder's writing each value at once.
type jsonWriter struct{ out io.Writer }

func (w jsonWriter) Write(text []byte) (int, error) {
	if _, err := w.out.Write(EscapeJSON(text)); err != nil {
		return 0, err
	}
	return len(text), nil
}

// EscapeJSON spells out the control and format characters that JSON allows in a string and a terminal obeys.
func EscapeJSON(text []byte) []byte {
	const del = 0x7f
	var safe []byte
	copied := 0
	for i := 0; i < len(text); i++ {
		if text[i] < del {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if !strconv.IsGraphic(r) {
			safe, copied = append(safe, text[copied:i]...), i+size
			for _, unit := range utf16.AppendRune(nil, r) {
				safe = fmt.Appendf(safe, `\u%04x`, unit)
			}
		}
		i += size - 1
	}
	if copied == 0 {
		return text
	}
	return append(safe, text[copied:]...)
}
