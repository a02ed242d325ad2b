package simulate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	// MaxFile is the size of the largest file of cases, which holds some 50,000.
	MaxFile = 16 << 20
	// maxValues and maxDepth bound what aliases can make of a small file.
	maxValues = 4 << 20
	maxDepth  = 64
)

func readDocument(text []byte) (*yaml.Node, error) {
	if len(text) > MaxFile {
		return nil, fmt.Errorf("it is over %d MiB: split it", MaxFile>>20)
	}
	if jsontext.Value(text).IsValid() {
		text = escape.ReplaceAllFunc(text, joinSurrogates)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, next yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("line 1: there are no cases: list them under `cases`")
	}
	if err == nil {
		if err = decoder.Decode(&next); errors.Is(err, io.EOF) || err == nil && next.Content[0].Tag == "!!null" {
			return document.Content[0], nil
		} else if err == nil {
			return nil, fmt.Errorf("line %d: a second document begins: remove the ---, or make it a file of its own", next.Line)
		}
	}
	return nil, fmt.Errorf("%s; the file must be YAML or JSON in UTF-8, indented with spaces", strings.TrimPrefix(err.Error(), "yaml: "))
}

var escape = regexp.MustCompile(`(?i)\\ud[89ab]..\\u....|\\.`)

// joinSurrogates spells out a character that JSON has escaped in two halves, as for an emoji, since YAML refuses those.
func joinSurrogates(escaped []byte) []byte {
	if len(escaped) == len(`\n`) {
		return escaped
	}
	char, _ := jsontext.AppendUnquote(nil, `"`+string(escaped)+`"`) // The text is valid JSON.
	return char
}

// reader reads nodes, and keeps the first mistake with its line.
type reader struct {
	err         error
	room, depth int
}

// keys are those that a mapping may have, and how to read each one's value.
type keys map[string]func(value *yaml.Node)

func (r *reader) failf(n *yaml.Node, format string, args ...any) {
	r.check(n, fmt.Errorf(format, args...))
}

func (r *reader) check(n *yaml.Node, err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("line %d: %w", n.Line, err)
	}
}

// visit follows an alias, within the bounds.
func (r *reader) visit(n *yaml.Node, read func(*yaml.Node)) {
	r.room, r.depth = r.room-1, r.depth+1
	if r.room < 0 || r.depth > maxDepth {
		r.failf(n, "the file has more than %d values, or more than %d levels", maxValues, maxDepth)
	}
	if r.err == nil {
		read(cmp.Or(n.Alias, n))
	}
	r.depth--
}

func (r *reader) each(n *yaml.Node, read func(item *yaml.Node)) {
	if n.Kind != yaml.SequenceNode {
		r.failf(n, "this must be a list, with a dash before each item")
		return
	}
	for _, item := range n.Content {
		r.visit(item, read)
	}
}

// pairs visits those of a mapping. What << merges comes first, so the mapping's own keys overrule it.
func (r *reader) pairs(n *yaml.Node, what string, read func(key, value *yaml.Node)) {
	if n.Kind != yaml.MappingNode {
		r.failf(n, "%s must be keys and their values, as in `key: value`", what)
		return
	}
	merge := func(merged *yaml.Node) { r.pairs(merged, what, read) }
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].Tag == "!!merge" && pair[1].Kind == yaml.SequenceNode {
			for _, merged := range slices.Backward(pair[1].Content) {
				r.visit(merged, merge)
			}
		} else if pair[0].Tag == "!!merge" {
			r.visit(pair[1], merge)
		}
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		if seen[key.Value] {
			r.failf(key, "%s has %q twice: keep one or, if a new case begins here, put a dash before its first key", what, key.Value)
		}
		if seen[key.Value] = true; key.Tag != "!!merge" {
			r.visit(pair[1], func(value *yaml.Node) { read(key, value) })
		}
	}
}

func (r *reader) object(n *yaml.Node, what string, known keys) {
	r.pairs(n, what, func(key, value *yaml.Node) {
		read := known[strings.ToLower(strings.TrimSpace(key.Value))]
		switch {
		case read == nil:
			names := slices.Sorted(maps.Keys(known))
			r.failf(key, "%s takes no key %q%s; its keys are %s", what, key.Value, suggest(key.Value, names), strings.Join(names, ", "))
		case value.Tag == "!!null":
			r.failf(key, "%s has no value: give one, or leave the key out", key.Value)
		default:
			read(value)
		}
	})
}

func suggest(written string, names []string) string {
	if meant := policy.Nearest(written, names); meant != "" {
		return " (did you mean " + meant + "?)"
	}
	return ""
}

// word is a scalar as it was written, without the space around it.
func (r *reader) word(n *yaml.Node) string {
	if n.Kind != yaml.ScalarNode {
		r.failf(n, "this must be one value, and not a list or keys; put quotes around a text that has a colon or brackets")
	}
	return strings.TrimSpace(n.Value)
}

func (r *reader) text(into *string) func(*yaml.Node) {
	return func(n *yaml.Node) { *into = r.word(n) }
}

func (r *reader) choice(into *string, choices ...string) func(*yaml.Node) {
	return func(n *yaml.Node) {
		if *into = strings.ToLower(r.word(n)); !slices.Contains(choices, *into) {
			r.failf(n, "%q cannot stand here%s: write one of %s", n.Value, suggest(*into, choices), strings.Join(choices, ", "))
		}
	}
}

// words reads a list, or a text with commas or spaces. The result is not nil.
func (r *reader) words(n *yaml.Node) []string {
	var texts []string
	if n.Kind == yaml.SequenceNode {
		r.each(n, func(item *yaml.Node) { texts = append(texts, r.word(item)) })
	} else {
		texts = []string{r.word(n)}
	}
	return append([]string{}, policy.Words(texts...)...)
}

func parsed[T any](r *reader, into *T, parse func(words ...string) (T, error)) func(*yaml.Node) {
	return func(n *yaml.Node) {
		value, err := parse(r.words(n)...)
		*into = value
		r.check(n, err)
	}
}

func (r *reader) members(n *yaml.Node) schema.Args {
	members := schema.Args{}
	r.pairs(n, "this", func(key, value *yaml.Node) { members[key.Value] = r.json(value) })
	return members
}

// json keeps as text what only YAML takes for a number or a date, such as 007. A tool's schema converts it as it would a client's.
func (r *reader) json(n *yaml.Node) jsontext.Value {
	r.room -= len(n.Value) / 16 // An alias repeats a long text too.
	switch {
	case n.Kind == yaml.MappingNode:
		return r.members(n).JSON()
	case n.Kind == yaml.SequenceNode:
		var items []jsontext.Value
		r.each(n, func(item *yaml.Node) { items = append(items, r.json(item)) })
		list, _ := json.Marshal(items) // Each is JSON.
		return list
	case n.Tag == "!!null":
		return jsontext.Value("null")
	case n.Tag != "!!str" && jsontext.Value(strings.ToLower(n.Value)).IsValid():
		return jsontext.Value(strings.ToLower(n.Value))
	}
	return schema.Quote(n.Value)
}
