package dotnet

import (
	"bytes"
	"fmt"
)

// writer turns what encoding/json writes into what .NET reads without throwing.
type writer struct {
	scanner
	out output
}

func acceptedJSON(plain []byte, l *layout) ([]byte, error) {
	w := writer{scanner: scan(plain), out: make(output, 0, len(plain))}
	w.value(l)
	return w.out, w.finish()
}

func (w *writer) value(l *layout) {
	switch first := w.peek(); {
	case first == '{':
		w.object(l)
	case first == '[':
		w.out.add('[')
		w.items(func() {
			w.out.separate()
			w.value(l.element)
		})
		w.out.add(']')
	// Go code takes a nil collection for an empty one, where .NET code would dereference null.
	case first == 'n' && l.kind == list && !l.optional:
		w.skip()
		w.out.add('[', ']')
	case first == 'n' && l.kind == dictionary && !l.optional:
		w.skip()
		w.out.add('{', '}')
	default:
		w.out.add(w.skip()...)
	}
}

func (w *writer) object(l *layout) {
	w.out.add('{')
	w.members(func(key, name []byte) {
		if isMark(name) && (string(name) != markType || !l.typed) {
			w.fail(fmt.Errorf("the key %q would be an instruction to the .NET reader, not data: use another key", name))
		}
		before, member := len(w.out), l.member(name)
		w.out.key(key)
		start := len(w.out)
		w.value(member)
		// A Guid, like any value type, throws on null and on "", and takes a missing member as its default.
		written := w.out[start:]
		if l.kind == class && (bytes.Equal(written, []byte("null")) || member.kind == identifier && bytes.Equal(written, []byte(`""`))) {
			w.out = w.out[:before]
		}
	})
	w.out.add('}')
}
