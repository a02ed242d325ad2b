package schema

import (
	"bytes"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// member is one name and value of a JSON object, or a value of an array.
type member struct {
	name  string
	value jsontext.Value
}

type scanner struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// split returns the members of an object or array, in order. The values are
// parts of v: a decoder reads a bytes.Buffer in place.
func split(v jsontext.Value) ([]member, error) {
	s := scanners.Get().(*scanner)
	s.input = *bytes.NewBuffer(v)
	s.decoder.Reset(&s.input)
	defer func() {
		s.input = bytes.Buffer{}
		s.decoder.Reset(&s.input)
		scanners.Put(s)
	}()

	d := &s.decoder
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	members := make([]member, 0, 8)
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		var m member
		if v.Kind() == '{' {
			name, err := d.ReadToken()
			if err != nil {
				return nil, err
			}
			m.name = name.String()
		}
		value, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(d.InputOffset())
		m.value = v[end-len(value) : end : end]
		members = append(members, m)
	}
	_, err := d.ReadToken()
	return members, err
}

func joinObject(members []member) jsontext.Value {
	size := 2
	for _, m := range members {
		size += len(m.name) + len(m.value) + 4
	}
	return appendObject(make([]byte, 0, size), members)
}

func appendObject(out []byte, members []member) jsontext.Value {
	out = append(out, '{')
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.name) // its only error is for invalid UTF-8, which it replaces
		out = append(append(out, ':'), m.value...)
	}
	return append(out, '}')
}

// Quote returns text as a JSON string.
func Quote(text string) jsontext.Value {
	out, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+len(text)/8+2), text) // as in joinObject
	return out
}

// Text returns what a valid JSON string holds, and any other value as written.
func Text(v jsontext.Value) string {
	if v.Kind() != '"' {
		return string(v)
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	out, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v)
	return string(out)
}

// embedded returns the object or array that a JSON string holds, if it holds one.
func embedded(v jsontext.Value, kind jsontext.Kind) (jsontext.Value, bool) {
	if v.Kind() != '"' {
		return v, v.Kind() == kind
	}
	inner := jsontext.Value(strings.TrimSpace(Text(v)))
	return inner, inner.Kind() == kind && inner.IsValid()
}

// brief returns the start of a value, for an error.
func brief(v []byte) string {
	end := 60
	if len(v) <= end {
		return string(v)
	}
	for end > 0 && !utf8.RuneStart(v[end]) {
		end--
	}
	return string(v[:end]) + "…"
}
