package dotnet

import (
	"bytes"
	"fmt"
)

// reader turns what Newtonsoft.Json writes into what encoding/json reads. Numbers and strings are copied, never converted.
type reader struct {
	scanner
	body      []byte
	out       output
	limit     int
	instances map[string]*instance // nil until the first $ref
}

func plainJSON(body []byte, l *layout, limit int) ([]byte, error) {
	r := reader{scanner: scan(body), body: body, out: make(output, 0, len(body)), limit: limit}
	r.value(l)
	return r.out, r.finish()
}

func (r *reader) value(l *layout) {
	switch r.peek() {
	case '{':
		r.object(l)
	case '[':
		r.out.add('[')
		r.items(func() {
			r.out.separate()
			r.value(l.element)
		})
		r.out.add(']')
	default:
		token := r.skip()
		if l.kind == date {
			token = withZone(token)
		}
		r.out.add(token...)
	}
}

// object writes an object without its marks, or the value that it stands for.
func (r *reader) object(l *layout) {
	start, replaced := len(r.out), false
	r.out.add('{')
	r.members(func(key, name []byte) {
		switch {
		case replaced:
			r.skip()
		case !isMark(name) || string(name) == markType && l.typed:
			if l.dateKeys {
				key = withZone(key)
			}
			r.out.key(key)
			r.value(l.member(name))
		case string(name) == markValues || string(name) == markValue:
			r.out, replaced = r.out[:start], true
			r.value(l)
		case r.peek() != '"' && r.peek() != 'n':
			r.fail(fmt.Errorf("the %s at byte %d is not a string", name, r.at()))
		case string(name) == markRef && r.peek() == '"':
			r.out, replaced = r.out[:start], true
			r.follow(unquote(r.skip()), l)
		default:
			r.skip()
		}
	})
	if !replaced {
		r.out.add('}')
	}
}

// follow reads an instance again, since the Go type may be another here than where it first stood.
func (r *reader) follow(id []byte, l *layout) {
	if r.instances == nil {
		var err error
		r.instances, err = findInstances(r.body, r.limit)
		r.fail(err)
	}
	if r.err != nil {
		return
	}
	resume, target := r.tokens, r.instances[string(id)]
	r.tokens = tokensOf(r.body[target.start:target.end])
	r.object(l)
	r.tokens = resume
}

// withZone takes a quoted date that has no zone as UTC, and leaves any other token alone.
func withZone(token []byte) []byte {
	const toSeconds = len(`"2006-01-02T15:04:05`)
	if len(token) <= toSeconds || token[0] != '"' || string(bytes.TrimLeft(token[toSeconds:], ".0123456789")) != `"` {
		return token
	}
	end := len(token) - 1
	return append(token[:end:end], 'Z', '"')
}
