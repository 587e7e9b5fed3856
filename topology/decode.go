package topology

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/goccy/go-json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// document is one JSON value of a file, with where it starts, so that errors can give a line.
type document struct {
	file       []byte
	start, end int
}

func decode(data []byte, vhost string) (in Inventory, err error) {
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return in, errors.New("not UTF-8 text: save it as UTF-8")
	}
	// Nearly every file is one manifest, which needs no pass to find where it ends.
	whole := document{data, 0, len(data)}
	if whole.addTo(&in, vhost) == nil {
		return in, nil
	}
	documents, err := whole.split()
	if err != nil {
		return in, err
	}
	for _, d := range documents {
		if err := d.addTo(&in, vhost); err != nil {
			if len(documents) > 1 {
				err = fmt.Errorf("in the manifest from %s: %w", d.place(0), err)
			}
			return in, err
		}
	}
	return in, nil
}

// split finds the values that follow each other in a file, or the elements of the array that it is.
func (d document) split() (documents []document, err error) {
	values := json.NewDecoder(bytes.NewReader(d.file))
	inArray := bytes.HasPrefix(bytes.TrimSpace(d.file), []byte("["))
	if inArray {
		if err := json.Unmarshal(d.file, new(json.RawMessage)); err != nil {
			return nil, d.explain(err)
		}
		if _, err := values.Token(); err != nil {
			return nil, err
		}
	}
	for !inArray || values.More() {
		var value json.RawMessage
		start := int(values.InputOffset())
		if err := values.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			rest := document{d.file, start, d.end}
			return nil, rest.explain(json.Unmarshal(rest.text(), &value))
		}
		end := int(values.InputOffset())
		documents = append(documents, document{d.file, end - len(value), end})
	}
	if len(documents) == 0 {
		return nil, errors.New("empty: want a manifest or a RabbitMQ definitions export")
	}
	return documents, nil
}

func (d document) text() []byte { return d.file[d.start:d.end] }

func (d document) addTo(in *Inventory, vhost string) error {
	var m struct {
		Manifest
		// Only the JSON dump of an estate has this.
		Services json.RawMessage `json:"services"`
	}
	err := json.Unmarshal(d.text(), &m)
	if err != nil {
		// A later format may have another shape, and that is not the fault to report.
		var header struct{ Format int }
		_ = json.Unmarshal(d.text(), &header)
		m.Format = header.Format
	}
	switch {
	case m.Format > Format:
		return fmt.Errorf("manifest format %d is newer than this release reads (%d): upgrade topodump", m.Format, Format)
	case m.Services != nil:
		return errors.New("this is a dump of an estate: give the manifests that it was made from")
	case err != nil:
		return d.explain(err)
	case m.Format == 0 && m.Service == "" && m.Publishes == nil && m.Subscribes == nil:
		if m.Queues == nil && m.Exchanges == nil {
			return errors.New(`neither a manifest, which has "format" and "service", nor a RabbitMQ definitions export, which has "queues"`)
		}
		if in.Broker != nil {
			return errors.New("a second definitions export: give one at a time")
		}
		in.Broker, err = d.definitions(vhost)
		return err
	}
	// A plan comes from Warren, whose later releases may add fields. Without one, an unknown field is a slip of the hand.
	if !m.HasPlan() {
		if err := d.checkTyping(); err != nil {
			return err
		}
	}
	if err := m.settle(); err != nil {
		return err
	}
	in.Manifests = append(in.Manifests, m.Manifest)
	return nil
}

func (d document) checkTyping() error {
	strict := json.NewDecoder(bytes.NewReader(d.text()))
	strict.DisallowUnknownFields()
	var m struct {
		Manifest
		Schema  string `json:"$schema"`
		Comment string `json:"$comment"`
	}
	if err := strict.Decode(&m); err != nil {
		return fmt.Errorf(`%s: a manifest has "format", "service", "publishes" and "subscribes", and their entries "type", "kind", "exchange", "routing_key" and "queue"`,
			strings.TrimPrefix(err.Error(), "json: "))
	}
	// Of a key that an object has twice, encoding/json silently keeps the last.
	err := jsontext.NewDecoder(bytes.NewReader(d.text())).SkipValue()
	if twice, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return fmt.Errorf("%s: %q is given twice: keep one", d.place(int(twice.ByteOffset)), twice.JSONPointer.LastToken())
	}
	return err
}

// explain puts an error of encoding/json in the terms of the file.
func (d document) explain(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s: not JSON: %w", d.place(int(syntax.Offset)-1), err)
	}
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	want := map[reflect.Kind]string{
		reflect.String: "text in quotes", reflect.Bool: "true or false", reflect.Slice: "a list in [ ]",
		reflect.Int: "a whole number", reflect.Int64: "a whole number", reflect.Struct: "an object in { }", reflect.Map: "an object in { }",
	}[wrong.Type.Kind()]
	field := strings.NewReplacer("Manifest.", "", "Plan.", "").Replace(wrong.Field)
	switch {
	case field == "":
		return fmt.Errorf("found a JSON %s, want a manifest or a RabbitMQ definitions export", wrong.Value)
	case strings.HasSuffix(field, "arguments"): // decoded apart, so the offset is not the file's
		return fmt.Errorf("%q has a JSON %s, want %s", field, wrong.Value, want)
	}
	return fmt.Errorf("%s: %q has a JSON %s, want %s", d.place(int(wrong.Offset)-1), field, wrong.Value, want)
}

func (d document) place(offset int) string {
	before := d.file[:min(d.start+max(offset, 0), len(d.file))]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n'))
}
