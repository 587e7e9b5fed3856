package bus_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/warren/warren/bus"
)

// Tree is embedded in random types, which takes an exported name.
type Tree struct {
	Label    string  `json:"a,omitempty"`
	Branches []*Tree `json:",omitempty"`
}

type inventor struct{ *rand.Rand }

func oneOf[T any](r inventor, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r inventor) fieldType(depth int) reflect.Type {
	switch kind := r.IntN(10); {
	case depth == 0 || kind > 5:
		return reflect.TypeOf(oneOf[any](r, false, 0, int8(0), uint16(0), uint64(0), float32(0), 0.0, "", []byte{}, []any{},
			time.Time{}, json.RawMessage{}, netip.Addr{}, Tree{}, struct{}{}))
	case kind == 0:
		return reflect.PointerTo(r.fieldType(depth - 1))
	case kind == 1:
		return reflect.SliceOf(r.fieldType(depth - 1))
	case kind == 2:
		return reflect.ArrayOf(r.IntN(3), r.fieldType(depth-1))
	case kind == 3:
		return reflect.MapOf(reflect.TypeOf(oneOf[any](r, "", 0)), r.fieldType(depth-1))
	}
	return r.structType(depth - 1)
}

func (r inventor) structType(depth int) reflect.Type {
	fields := make([]reflect.StructField, 1+r.IntN(4))
	for i := range fields {
		tag := oneOf(r, "", "", "", "a", "A", "snake_id", "é", "-") + oneOf(r, "", "", ",omitempty", ",omitzero", ",string")
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: r.fieldType(depth), Tag: reflect.StructTag(`json:"` + tag + `"`)}
		if r.IntN(8) == 0 {
			fields[i].Type, fields[i].Anonymous = oneOf(r, reflect.TypeFor[Tree](), reflect.TypeFor[*Tree]()), true
		}
	}
	return reflect.StructOf(fields)
}

func (r inventor) fill(v reflect.Value, depth int) {
	switch {
	case depth == 0 || r.IntN(5) == 0 || v.Type() == reflect.TypeFor[json.RawMessage]() || !v.CanSet():
	case v.CanInt():
		v.SetInt(r.Int64() >> r.IntN(64) * oneOf[int64](r, 1, -1))
	case v.CanUint():
		v.SetUint(r.Uint64() >> r.IntN(64))
	case v.CanFloat():
		v.SetFloat(r.NormFloat64() * oneOf(r, 1, 1e-9, 1e25))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(oneOf(r, "a", "<\"\\\n", "é😀\u2028", "a text that is longer than one vector register"))
	case v.Kind() == reflect.Interface:
		v.Set(reflect.New(r.fieldType(1)))
		r.fill(v.Elem().Elem(), depth-1)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.fill(v.Elem(), depth-1)
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range r.IntN(4) {
			key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			r.fill(key, 1)
			r.fill(item, depth-1)
			v.SetMapIndex(key, item)
		}
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			r.fill(field, depth-1)
		}
	default:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), r.IntN(4), 4))
		}
		for _, item := range v.Seq2() {
			r.fill(item, depth-1)
		}
	}
}

func (r inventor) body(t *testing.T, of reflect.Type) []byte {
	t.Helper()
	value := reflect.New(of)
	r.fill(value.Elem(), 7)
	body, err := bus.JSON{}.Marshal(value.Interface())
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func TestJSONReadsRandomTypesAsEncodingJSONDoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		r := inventor{rand.New(rand.NewPCG(1, seed))}
		message := r.structType(r.IntN(4))
		cut := r.body(t, message)
		for _, body := range [][]byte{r.body(t, message), r.body(t, message), r.body(t, r.structType(2)), cut[:r.IntN(len(cut))]} {
			expectRead(t, message, body)
		}
	}
}
