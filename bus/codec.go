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

// JSON is the default codec. It reads and writes as encoding/json does.
type JSON struct{}

// Tag implements [Codec].
func (JSON) Tag() string { return "" }

// ContentType implements [Codec].
func (JSON) ContentType() string { return "application/json" }

// Schema implements [Codec].
func (JSON) Schema(t reflect.Type) (json.RawMessage, error) { return schema.Of(t) }

// Marshal implements [Codec]. It does not use go-json, whose encoder misreads some types that have a MarshalJSON.
func (JSON) Marshal(message any) ([]byte, error) { return json.Marshal(message) }

// Unmarshal implements [Codec]. go-json reads seven times as fast as encoding/json, by its rules.
func (JSON) Unmarshal(body []byte, message any) error { return gojson.Unmarshal(body, message) }
