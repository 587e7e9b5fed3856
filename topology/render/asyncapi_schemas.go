package render

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/internal/pointer"
)

const schemasPath = "#/components/schemas/"

// apiSchemas holds a document's components.schemas.
type apiSchemas struct {
	byID map[string]any
	ids  apiIDs
}

func newAPISchemas() *apiSchemas { return &apiSchemas{byID: map[string]any{}} }

// add moves a schema that stood alone into the document, and its definitions beside it.
// The reference is zero if there is no schema.
func (s *apiSchemas) add(name string, raw json.RawMessage) (apiRef, error) {
	if len(raw) == 0 || string(raw) == "null" {
		return apiRef{}, nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, raw); err != nil {
		return apiRef{}, err
	}
	id, isNew := s.ids.of(name, name, compact.String())
	if !isNew {
		return apiRef{schemasPath + id}, nil
	}
	r := rebaser{id: id, definitions: map[[2]string]string{}}
	decoder := json.NewDecoder(&compact)
	decoder.UseNumber()
	if err := decoder.Decode(&r.root); err != nil {
		return apiRef{}, err
	}
	root, _ := r.root.(map[string]any)
	moved := map[string]any{id: r.root}
	for _, keyword := range definitionKeywords {
		definitions, _ := root[keyword].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(definitions)) {
			defined, _ := s.ids.of(id+"."+key, id, keyword, key)
			r.definitions[[2]string{keyword, key}], moved[defined] = defined, definitions[key]
		}
	}
	for at, schema := range moved {
		s.byID[at] = asObject(r.schema(schema))
	}
	for _, keyword := range definitionKeywords {
		delete(s.byID[id].(map[string]any), keyword)
	}
	return apiRef{schemasPath + id}, nil
}

// asObject spells out a boolean schema, which tools do not take as a component.
func asObject(schema any) map[string]any {
	if object, ok := schema.(map[string]any); ok {
		return object
	}
	if schema == false {
		return map[string]any{"not": map[string]any{}}
	}
	return map[string]any{}
}

var (
	definitionKeywords = []string{"$defs", "definitions"}
	// The values of these are schemas under names of the user's, which may look like keywords.
	namedSchemaKeywords = []string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
	dataKeywords        = []string{"const", "default", "enum", "examples"}
)

// rebaser copies one schema, and points its references at their new places.
type rebaser struct {
	root        any
	id          string
	definitions map[[2]string]string
}

func (r rebaser) schema(value any) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = r.schema(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for keyword, inner := range value {
			r.keyword(object, keyword, inner)
		}
		respellFields(object)
		return object
	}
	return value
}

// respellFields says the same with a pattern where a field has a name that the official parser cannot read.
func respellFields(schema map[string]any) {
	fields, _ := schema["properties"].(map[string]any)
	for _, name := range []string{"$ref", "__proto__"} {
		if field, has := fields[name]; has {
			patterns, _ := schema["patternProperties"].(map[string]any)
			if patterns == nil {
				patterns = map[string]any{}
			}
			patterns["^"+regexp.QuoteMeta(name)+"$"], schema["patternProperties"] = field, patterns
			delete(fields, name)
		}
	}
}

func (r rebaser) keyword(into map[string]any, keyword string, value any) {
	named, isObject := value.(map[string]any)
	ref, isText := value.(string)
	switch {
	case keyword == "$id" || keyword == "$schema":
		// Either would make the schema a document of its own again.
	case keyword == "$ref" && isText:
		if rebased, found := r.reference(ref); found {
			into[keyword] = rebased
		} else {
			// A tool would fetch a file or URL, and fail on a reference to nothing.
			into["x-warren-unresolved-ref"] = ref
		}
	case slices.Contains(dataKeywords, keyword):
		// Tools follow a reference even inside data.
		if !holdsReference(value) {
			into[keyword] = value
		}
	case isObject && slices.Contains(namedSchemaKeywords, keyword):
		schemas := make(map[string]any, len(named))
		for name, schema := range named {
			if _, malformed := schema.(string); !malformed {
				schemas[name] = r.schema(schema)
			}
		}
		into[keyword] = schemas
	default:
		into[keyword] = r.schema(value)
	}
}

func (r rebaser) reference(ref string) (rebased string, found bool) {
	target, tokens := pointer.Resolve(r.root, ref)
	if target == nil {
		return "", false
	}
	written := strings.Split(ref, "/")[1:]
	id := r.id
	if len(tokens) > 0 && slices.Contains(definitionKeywords, tokens[0]) {
		if len(tokens) == 1 {
			return "", false
		}
		id, written = r.definitions[[2]string{tokens[0], tokens[1]}], written[2:]
	}
	return strings.Join(append([]string{schemasPath + id}, written...), "/"), id != ""
}

func holdsReference(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsReference)
	case map[string]any:
		_, isReference := value["$ref"].(string)
		return isReference || holdsReference(slices.Collect(maps.Values(value)))
	}
	return false
}
