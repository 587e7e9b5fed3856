package bus_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/bus"
)

type promoted struct{ Deep string }

type everyKind struct {
	promoted
	Name     string `json:"name"`
	SnakeID  int    `json:"snake_id"`
	Quoted   int64  `json:"quoted,string"`
	Skipped  string `json:"-"`
	Small    int8
	Float    float32
	Number   json.Number
	Numbers  []*json.Number
	Raw      json.RawMessage
	Bytes    []byte
	Pair     [2]int
	ByID     map[int]string
	ByAddr   map[netip.Addr]bool
	Anything any
	Time     time.Time
	Duration time.Duration
	Big      *big.Int
	Nested   *everyKind
	Inline   struct{ A int } `json:"inline,inline"`
	Private  struct{ _ int }
}

func TestJSONReadsAsEncodingJSONDoes(t *testing.T) {
	values := []string{
		`null`, `true`, `0`, `-0`, `7`, `300`, `1.0`, `1e2`, `1e400`, `12345678901234567890123`, `01`, `"7"`, `"x"`, `""`, `"null"`, `"aGk="`, `"aG\nk="`,
		"\"\xff\"", `"\ud800"`, `"2027-01-02T03:04:05.123456789+01:00"`, `"2027-01-02T03:04:05"`, `"2027-01-02T3:04:05,1Z"`,
		`[]`, `[1]`, `[1,2,3]`, `[null, "2"]`, `[1,]`, `{}`, `{"1":"a"}`, `{"+1":"a"}`, `{"::1":true}`, `{"a":1,"a":2}`, `{"Name":"n","nested":{"deep":"d"}}`,
	}
	names := []string{
		"deep", "name", "NAME", "snake_id", "snakeid", "quoted", "Skipped", "-", "small", "Float", "Number", "Numbers", "Raw", "Bytes", "Pair",
		"ByID", "ByAddr", "Anything", "Time", "Duration", "Big", "Nested", "inline", "A", "Private", "unknown", "ſmall",
	}
	bodies := append([]string{
		``, ` `, `{} {}`, "\ufeff{}", `{"name":"a","name":"b"}`, `{"Nested":{"name":"a"},"Nested":{"small":1}}`,
		`{"Anything":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
	}, values...)
	for _, name := range names {
		for _, value := range values {
			bodies = append(bodies, fmt.Sprintf(`{"%s": %s}`, name, value))
		}
	}
	for _, body := range bodies {
		expectRead(t, reflect.TypeFor[everyKind](), []byte(body))
	}
}

func expectRead(t *testing.T, message reflect.Type, body []byte) {
	t.Helper()
	got, want, given := reflect.New(message).Interface(), reflect.New(message).Interface(), bytes.Clone(body)
	gotErr, wantErr := bus.JSON{}.Unmarshal(given, got), json.Unmarshal(body, want)
	if !bytes.Equal(given, body) {
		t.Errorf("%.200s: reading changed the body, from which a retry is made", body)
	}
	clear(given) // the value must not lean on it
	if (gotErr == nil) != (wantErr == nil) || wantErr == nil && !reflect.DeepEqual(got, want) {
		t.Errorf("%.200s as %s: got error %v and %+v; encoding/json gives %v and %+v", body, message, gotErr, got, wantErr, want)
	}
}
