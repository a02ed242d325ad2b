package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxEmbedding bounds JSON within strings within JSON, so that each byte is read a fixed number of
// times. Deeper strings are masked as text.
const maxEmbedding = 3

// JSON masks any JSON value in one pass: personal data by its key and by its shape, and secrets,
// whose members are left out. JSON inside a string, as MCP's text blocks carry it, is masked as JSON.
// Order and numbers are kept exactly. The only error is a value that is not JSON.
func (e Exposure) JSON(value jsontext.Value) (jsontext.Value, error) {
	return e.maskJSON(value, 0, nil)
}

// JSONExcept is JSON for what a site publishes. It leaves each email address, and each value of a personal key such as
// phone, that published accepts. Secrets never stay.
func (e Exposure) JSONExcept(value jsontext.Value, published func(text string) bool) (jsontext.Value, error) {
	return e.maskJSON(value, 0, published)
}

func (e Exposure) maskJSON(value []byte, embedding int, published func(string) bool) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, len(value)+1))
	lenient := jsontext.AllowInvalidUTF8(true)
	m := jsonMask{
		exposure:  e,
		embedding: embedding,
		published: published,
		in:        jsontext.NewDecoder(bytes.NewBuffer(value), lenient),
		out:       jsontext.NewEncoder(out, lenient),
	}
	if err := m.value(ordinaryKey); err != nil {
		return nil, fmt.Errorf("masking JSON: %w", err)
	}
	if _, err := m.in.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("masking JSON: more follows the value")
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

type jsonMask struct {
	exposure  Exposure
	embedding int
	published func(text string) bool // may be nil
	in        *jsontext.Decoder
	out       *jsontext.Encoder
	renamed   int         // Keys masked so far. Numbering them keeps them distinct.
	lastText  sensitivity // What the string just copied would say as a key, if it stood under a labelKey.
}

// value copies the next value, which stands under a key of the given kind.
func (m *jsonMask) value(kind sensitivity) error {
	token, err := m.in.ReadToken()
	if err != nil {
		return err
	}
	switch token.Kind() {
	case '{':
		return m.container(token, '}', m.members())
	case '[':
		return m.container(token, ']', func() error { return m.value(kind) })
	case '"':
		token = jsontext.String(m.text(kind, token.String()))
	case '0':
		if kind == personalKey && m.exposure != Revealed {
			token = jsontext.String(m.exposure.byKey(kind, token.String()))
		}
	default:
	}
	return m.out.WriteToken(token)
}

func (m *jsonMask) container(open jsontext.Token, closer jsontext.Kind, next func() error) error {
	if err := m.out.WriteToken(open); err != nil {
		return err
	}
	for m.in.PeekKind() != closer {
		if err := next(); err != nil {
			return err
		}
	}
	return m.value(ordinaryKey)
}

// members returns a function that copies one member of an object at each call.
func (m *jsonMask) members() func() error {
	labelled := ordinaryKey
	return func() error {
		token, err := m.in.ReadToken()
		if err != nil {
			return err
		}
		key := token.String()
		kind := classifyKey(key)
		if kind == valueKey {
			kind = labelled
		}
		// A flag such as has_password gives nothing away.
		if next := m.in.PeekKind(); kind == secretKey && next != 't' && next != 'f' {
			return m.in.SkipValue()
		}
		if masked := m.exposure.Addresses(key); masked != key {
			m.renamed++
			key = fmt.Sprintf("%s #%d", masked, m.renamed)
		}
		if err := m.out.WriteToken(jsontext.String(key)); err != nil {
			return err
		}
		m.lastText = ordinaryKey
		err = m.value(kind)
		if kind == labelKey && m.lastText.private() {
			labelled = m.lastText
		}
		return err
	}
}

func (m *jsonMask) text(kind sensitivity, text string) string {
	switch {
	case (kind == emailKey || kind == personalKey) && m.published != nil && m.published(text):
		return text
	case kind.private() && m.exposure != Revealed:
		return m.exposure.byKey(kind, text)
	case kind == versionKey && strings.Trim(text, "0123456789.") == "":
		return text
	case kind == labelKey:
		m.lastText = classifyKey(text)
	}
	if start := strings.TrimSpace(text); m.embedding < maxEmbedding && start != "" && (start[0] == '{' || start[0] == '[') {
		if masked, err := m.exposure.maskJSON([]byte(text), m.embedding+1, m.published); err == nil {
			return keepSpelling(text, masked)
		}
	}
	// No shape matches an address whose @ has been swapped for a character of private use.
	const at = "\uE000"
	if m.published == nil || !strings.Contains(text, "@") || strings.Contains(text, at) {
		return m.exposure.Text(text)
	}
	text = replaceEmails(text, func(address string) string {
		if m.published(address) {
			return strings.Replace(address, "@", at, 1)
		}
		return address
	})
	return strings.ReplaceAll(m.exposure.Text(text), at, "@")
}

// keepSpelling returns text itself if masking changed only its spacing and escapes: the string may
// be a file or a stored value that the agent will save back.
func keepSpelling(text string, masked []byte) string {
	if plain, err := jsontext.AppendFormat(nil, text); err == nil && bytes.Equal(plain, masked) {
		return text
	}
	return string(masked)
}
