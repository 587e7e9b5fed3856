package bus

import (
	"encoding/json"
	"reflect"

	gojson "github.com/goccy/go-json"

	"github.com/warren/warren/internal/schema"
)

// Codec turns messages into bodies and back. It is always given a pointer to the message.
type Codec interface {
	// Tag ends the routing key, so that two wire formats never share one. It is empty for JSON.
	Tag() string
	ContentType() string
	// Schema describes a type as JSON Schema, or refuses a type that the codec cannot carry.
	Schema(reflect.Type) (json.RawMessage, error)
	Marshal(message any) ([]byte, error)
	Unmarshal(body []byte, message any) error
}

// JSON is the default codec. It reads and writes by the rules of encoding/json.
type JSON struct{}

// Tag implements [Codec].
func (JSON) Tag() string { return "" }

// ContentType implements [Codec].
func (JSON) ContentType() string { return "application/json" }

// Schema implements [Codec].
func (JSON) Schema(t reflect.Type) (json.RawMessage, error) { return schema.Of(t) }

// Marshal implements [Codec]. It does not use goccy/go-json, whose encoder misreads some types that have a MarshalJSON.
func (JSON) Marshal(message any) ([]byte, error) { return json.Marshal(message) }

// Unmarshal implements [Codec]. It uses goccy/go-json for speed, so its errors have that package's types.
func (JSON) Unmarshal(body []byte, message any) error { return gojson.Unmarshal(body, message) }
