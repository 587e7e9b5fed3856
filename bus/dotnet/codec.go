package dotnet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/warren/warren/bus"
)

// Codec is JSON as DShop and Convey write and read it. Both presets set it.
//
// It reads $id, $ref, $type and $values wherever they stand, takes a date with no zone as UTC where the Go field
// is a time, and gives a number in an interface as a [json.Number], so that a long or a decimal keeps its digits.
//
// It writes no null member and no empty string for a member named id or ending in Id or ID, since either makes
// a Guid throw, and writes a nil slice or map as an empty one.
type Codec struct {
	// MaxSize limits a body with its references expanded. Zero is 16 MiB; the presets give Config.MaxBodySize.
	MaxSize int
}

const defaultMaxSize = 16 << 20

var errNil = errors.New("dotnet: the message is nil")

// Tag implements [bus.Codec]. It is empty, as for any JSON.
func (Codec) Tag() string { return bus.JSON{}.Tag() }

// ContentType implements [bus.Codec].
func (Codec) ContentType() string { return bus.JSON{}.ContentType() }

// Schema implements [bus.Codec]. It refuses a type with a field that .NET would miss, such as customer_id.
// The struct tag dotnet:"exact" vouches for such a name.
func (Codec) Schema(t reflect.Type) (json.RawMessage, error) {
	schema, err := bus.JSON{}.Schema(t)
	if err != nil {
		return nil, err
	}
	return schema, layoutOf(pointee(t)).err
}

// Marshal implements [bus.Codec].
func (Codec) Marshal(message any) ([]byte, error) {
	l, err := layoutOfValue(message)
	if err != nil {
		return nil, err
	}
	plain, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	return acceptedJSON(plain, l.root)
}

// Unmarshal implements [bus.Codec].
func (c Codec) Unmarshal(body []byte, message any) error {
	l, err := layoutOfValue(message)
	if err != nil {
		return err
	}
	plain, err := plainJSON(body, l.root, cmp.Or(c.MaxSize, defaultMaxSize))
	if err != nil {
		return err
	}
	if !l.untyped {
		return bus.JSON{}.Unmarshal(plain, message)
	}
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber()
	return decoder.Decode(message)
}

func layoutOfValue(message any) (*messageLayout, error) {
	if message == nil {
		return nil, errNil
	}
	l := layoutOf(pointee(reflect.TypeOf(message)))
	return l, l.err
}
