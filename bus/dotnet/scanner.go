package dotnet

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/goccy/go-json/jsontext"
)

// maxDepth is encoding/json's own limit.
const maxDepth = 10000

var (
	errTooDeep = fmt.Errorf("the JSON is nested more than %d deep", maxDepth)
	// asEncodingJSON accepts what encoding/json accepts.
	asEncodingJSON = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// scanner walks JSON text. After the first fault it reads as an exhausted text, so that callers check err once, at the end.
type scanner struct {
	tokens *jsontext.Decoder
	depth  int // counted here, since it goes on through a $ref
	err    error
}

func scan(text []byte) scanner { return scanner{tokens: tokensOf(text)} }

// tokensOf reads from a bytes.Buffer, which the decoder neither copies nor writes to.
func tokensOf(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), asEncodingJSON...)
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) check(err error) {
	if err != nil {
		s.fail(fmt.Errorf("the JSON is malformed: %w", err))
	}
}

// at is the offset of the end of what was last read.
func (s *scanner) at() int { return int(s.tokens.InputOffset()) }

func (s *scanner) peek() jsontext.Kind {
	if s.err != nil {
		return 0
	}
	return s.tokens.PeekKind()
}

// finish reports the first fault, or anything after the value.
func (s *scanner) finish() error {
	if _, err := s.tokens.ReadToken(); !errors.Is(err, io.EOF) {
		s.check(errors.New("it goes on after its first value"))
	}
	return s.err
}

// skip consumes a value and returns its text.
func (s *scanner) skip() []byte {
	value, err := s.tokens.ReadValue()
	s.check(err)
	return value
}

// unquote returns the text of a string that skip returned.
func unquote(token []byte) []byte {
	if len(token) > 1 && bytes.IndexByte(token, '\\') < 0 {
		return token[1 : len(token)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, token) // skip has checked it
	return text
}

// items calls item, which must consume one, for each item of the array or object that comes next.
func (s *scanner) items(item func()) {
	if s.depth++; s.depth > maxDepth {
		s.fail(errTooDeep)
	}
	_, err := s.tokens.ReadToken()
	s.check(err)
	for next := s.peek(); next != 0 && next != ']' && next != '}'; next = s.peek() {
		item()
	}
	if s.err == nil {
		_, err = s.tokens.ReadToken()
		s.check(err)
	}
	s.depth--
}

// members calls member, which must consume the value, with each key of an object: as written, and as text.
func (s *scanner) members(member func(key, name []byte)) {
	s.items(func() {
		key := s.skip()
		member(key, unquote(key))
	})
}

// output is JSON text being written.
type output []byte

// separate adds the comma that an item needs unless it is the first.
func (o *output) separate() {
	if last := (*o)[len(*o)-1]; last != '{' && last != '[' {
		*o = append(*o, ',')
	}
}

func (o *output) key(key []byte) {
	o.separate()
	*o = append(append(*o, key...), ':')
}

func (o *output) add(text ...byte) { *o = append(*o, text...) }
