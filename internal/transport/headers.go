package transport

import (
	"fmt"
	"math"
	"reflect"
	"time"
)

const (
	// MaxName is the longest routing key, id or header name, in bytes.
	MaxName = 255
	// FrameSize is the frame that a message's properties and headers must fit, unless the broker sets a smaller one.
	FrameSize = 128 << 10
	// MaxItems is the most headers of a publish, and the most items of a list or a map in one.
	// amqp091-go drops its connection on reading more than 8,192; the rest is room for what a failure adds.
	MaxItems = 8000

	maxHeaderDepth = 16
)

// Decimal is AMQP's decimal header value: Value divided by ten to the power of Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

// HeaderValue converts a value, without loss, to a type that a header can carry.
func HeaderValue(value any) (any, error) { return headerValue(value, 0) }

func headerValue(value any, depth int) (any, error) {
	switch v := value.(type) {
	case nil, bool, string, []byte, int8, int16, int32, int64, uint8, uint16, uint32, Decimal:
		return v, nil
	case time.Duration:
		return nil, fmt.Errorf("a header has no type for the duration %s: send its String() or a number", v)
	case time.Time:
		if v.Nanosecond() != 0 || v.Unix() < 0 {
			return nil, fmt.Errorf("a header keeps whole seconds since 1970, not %s: truncate the time or format it", v.Format(time.RFC3339Nano))
		}
		return v, nil
	}
	if depth > maxHeaderDepth {
		return nil, fmt.Errorf("the value is nested more than %d deep", maxHeaderDepth)
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.Kind() == reflect.Bool:
		return v.Bool(), nil
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint():
		if v.Uint() > math.MaxInt64 {
			return nil, fmt.Errorf("%d does not fit a header's signed 64 bits: send it as text", v.Uint())
		}
		return int64(v.Uint()), nil // checked above
	case v.CanFloat():
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return nil, fmt.Errorf("the broker cannot read %v: send it as text", value)
		}
		if v.Kind() == reflect.Float32 {
			return float32(v.Float()), nil
		}
		return v.Float(), nil
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return v.Bytes(), nil
	case (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() > MaxItems:
		return nil, fmt.Errorf("%w: it has %d items, and the most is %d: put them in the body", ErrTooLarge, v.Len(), MaxItems)
	case v.Kind() == reflect.Slice:
		return headerList(v, depth)
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return headerTable(v, depth)
	}
	return nil, fmt.Errorf("a header cannot carry a %T: send text, bytes, a number, or a slice or map of those", value)
}

func headerList(v reflect.Value, depth int) (any, error) {
	list := make([]any, v.Len())
	for i := range list {
		var err error
		if list[i], err = headerValue(v.Index(i).Interface(), depth+1); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func headerTable(v reflect.Value, depth int) (any, error) {
	table := make(map[string]any, v.Len())
	for key, item := range v.Seq2() {
		if key.Len() > MaxName {
			return nil, fmt.Errorf("a key of %d bytes is over the limit of %d", key.Len(), MaxName)
		}
		var err error
		if table[key.String()], err = headerValue(item.Interface(), depth+1); err != nil {
			return nil, err
		}
	}
	return table, nil
}

// HeadSize is an upper bound on the frame that carries m's properties and headers.
func (m *Message) HeadSize() int {
	const framing = 48 // the frame's own fields, the fixed-size properties and the lengths of the others
	return framing + len(m.ID) + len(m.CorrelationID) + len(m.ContentType) + len(m.ContentEncoding) +
		len(m.Type) + len(m.AppID) + len(m.ReplyTo) + HeaderSize(m.Headers)
}

// HeaderSize is an upper bound on the bytes that a table of headers takes on the wire.
func HeaderSize(headers map[string]any) int {
	size := 0
	for name, value := range headers {
		size += 1 + len(name) + valueSize(value)
	}
	return size
}

func valueSize(value any) int {
	const tag, length = 1, 4
	switch v := value.(type) {
	case nil, bool, int8, uint8:
		return tag + 1
	case int16, uint16, int32, uint32, float32:
		return tag + 4
	case string:
		return tag + length + len(v)
	case []byte:
		return tag + length + len(v)
	case map[string]any:
		return tag + length + HeaderSize(v)
	case []any:
		size := tag + length
		for _, item := range v {
			size += valueSize(item)
		}
		return size
	}
	return tag + 8
}
