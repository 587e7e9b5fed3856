package topology

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/internal/pointer"
)

// shape is what a JSON Schema says about the types and fields of a value, with references followed
// and alternatives joined. Shapes may form cycles. One with no types says nothing.
type shape struct {
	// types lacks "null", which a Go reader takes in any field.
	types  []string
	format string
	fields map[string]*shape
	// items is an array's element, and values a map's.
	items, values *shape
}

// shapeOf returns nil when there is no schema to go by.
func shapeOf(schema json.RawMessage) *shape {
	var root any
	if json.Unmarshal(schema, &root) != nil {
		return nil
	}
	s := (&shapeReader{root, map[string]*shape{}}).follow("#")
	if len(s.types) == 0 {
		return nil
	}
	return s
}

type shapeReader struct {
	root  any
	byRef map[string]*shape
}

func (r *shapeReader) follow(ref string) *shape {
	if r.byRef[ref] == nil {
		// Registered before it is filled, so that a type may contain itself.
		r.byRef[ref] = &shape{}
		target, _ := pointer.Resolve(r.root, ref)
		r.fill(r.byRef[ref], target)
	}
	return r.byRef[ref]
}

func (r *shapeReader) read(schema any) *shape {
	keywords, _ := schema.(map[string]any)
	if ref, ok := keywords["$ref"].(string); ok && keywords["properties"] == nil {
		return r.follow(ref)
	}
	for _, choice := range []string{"anyOf", "oneOf"} {
		// "This or null" is the referenced shape itself, which may not be filled yet.
		if options := where(listOf(keywords[choice]), notNull); len(options) == 1 && keywords["properties"] == nil {
			return r.read(options[0])
		}
	}
	s := &shape{}
	r.fill(s, schema)
	return s
}

func (r *shapeReader) fill(s *shape, schema any) {
	keywords, _ := schema.(map[string]any)
	for _, kind := range listOf(keywords["type"]) {
		if name, ok := kind.(string); ok && name != "null" {
			s.types = append(s.types, name)
		}
	}
	s.format, _ = keywords["format"].(string)
	if properties, ok := keywords["properties"].(map[string]any); ok {
		if len(s.types) == 0 {
			s.types = []string{"object"}
		}
		s.fields = make(map[string]*shape, len(properties))
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			s.fields[name] = r.read(properties[name])
		}
	}
	if items, ok := keywords["items"].(map[string]any); ok {
		s.items = r.read(items)
	}
	if values := keywords["additionalProperties"]; values == true || isObject(values) && !forbidsAll(values) {
		s.values = r.read(values)
	}
	if ref, ok := keywords["$ref"].(string); ok {
		s.absorb(r.follow(ref))
	}
	for _, part := range listOf(keywords["allOf"]) {
		s.absorb(r.read(part))
	}
	options := project(where(slices.Concat(listOf(keywords["anyOf"]), listOf(keywords["oneOf"])), notNull), r.read)
	if !slices.ContainsFunc(options, func(option *shape) bool { return len(option.types) == 0 }) {
		for _, option := range options {
			s.absorb(option)
		}
	}
	s.types = unique(s.types)
}

// absorb adds what other allows. A field on which two parts differ is left open.
func (s *shape) absorb(other *shape) {
	if s == other {
		return
	}
	if len(s.types) == 0 {
		s.format = other.format
	} else if s.format != other.format {
		s.format = ""
	}
	s.types = append(s.types, other.types...)
	s.items, s.values = cmp.Or(s.items, other.items), cmp.Or(s.values, other.values)
	if s.fields == nil && other.fields != nil {
		s.fields = map[string]*shape{}
	}
	for name, field := range other.fields {
		if have := s.fields[name]; have != nil && !slices.Equal(have.types, field.types) {
			field = &shape{}
		}
		s.fields[name] = field
	}
}

func listOf(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

func isObject(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}

func notNull(schema any) bool {
	keywords, _ := schema.(map[string]any)
	return keywords["type"] != "null"
}

// forbidsAll knows {"not": {}}, the long way to write the schema false.
func forbidsAll(schema any) bool {
	keywords, _ := schema.(map[string]any)
	negated, ok := keywords["not"].(map[string]any)
	return ok && len(negated) == 0
}

func (s *shape) String() string {
	if s.format != "" {
		return strings.Join(s.types, " or ") + " (" + s.format + ")"
	}
	return strings.Join(s.types, " or ")
}
