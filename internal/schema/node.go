package schema

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// References multiply a schema, so these bound what is read, not the input.
const (
	maxNodes = 20_000
	maxRead  = 16 << 20
	maxDepth = 32
)

var (
	errTooLarge = fmt.Errorf("the schema has over %d parts or %d MB once its references are followed", maxNodes, maxRead>>20)
	errTooDeep  = fmt.Errorf("the schema nests more than %d levels deep", maxDepth)
)

// node is one level of a plugin's schema, with $ref and allOf folded in.
type node struct {
	keywords   Args
	properties []member
	required   []string
	refs       []string // followed on the way here
}

// reader reads the nodes of one schema.
type reader struct {
	root        jsontext.Value
	nodes, read int
}

// entries returns the members of an object or array, and none of anything else.
func (r *reader) entries(v jsontext.Value) []member {
	if r.read += len(v); r.read > maxRead || v.Kind() != '{' && v.Kind() != '[' {
		return nil
	}
	members, _ := split(v) // the root is valid
	return members
}

func (r *reader) node(v jsontext.Value, refs []string, depth int) (node, error) {
	if depth > maxDepth {
		return node{}, errTooDeep
	}
	own := r.ownKeywords(v)
	if r.nodes++; r.nodes > maxNodes || r.read > maxRead {
		return node{}, errTooLarge
	}
	n := node{keywords: Args{}, refs: refs}
	if ref := own.keywords["$ref"]; ref != nil {
		var err error
		if n, err = r.follow(Text(ref), refs, depth); err != nil {
			return node{}, err
		}
	}
	for _, part := range r.entries(own.keywords["allOf"]) {
		next, err := r.node(part.value, refs, depth+1)
		if err != nil {
			return node{}, err
		}
		n = n.absorb(next)
	}
	return n.absorb(own), nil
}

func (r *reader) ownKeywords(v jsontext.Value) node {
	if v.Kind() == '"' { // the shorthand "name": "string"
		return node{keywords: Args{"type": v}}
	}
	n := node{keywords: argsOf(r.entries(v))}
	if properties := n.keywords["properties"]; properties.Kind() == '{' {
		n.properties = r.entries(properties)
	}
	required := n.keywords["required"]
	if required.Kind() == '"' && !isTrue(required) && !isFalse(required) {
		n.required = []string{Text(required)}
	}
	// PHP writes a list with gaps as an object; people also write {"name": true}.
	for _, m := range r.entries(required) {
		switch m.value.Kind() {
		case '"':
			n.required = append(n.required, Text(m.value))
		case 't':
			n.required = append(n.required, m.name)
		}
	}
	return n
}

// follow reads a reference inside the schema. One that leads back to itself
// keeps only its type, since it cannot be written out.
func (r *reader) follow(ref string, refs []string, depth int) (node, error) {
	target, err := r.resolve(ref)
	if err != nil {
		return node{}, fmt.Errorf("$ref %q %w", brief([]byte(ref)), err)
	}
	if slices.Contains(refs, ref) {
		return node{keywords: Args{"type": r.ownKeywords(target).keywords["type"]}, refs: refs}, nil
	}
	return r.node(target, append(slices.Clip(refs), ref), depth+1)
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func (r *reader) resolve(ref string) (jsontext.Value, error) {
	pointer, err := url.PathUnescape(ref)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return nil, errors.New("points outside the schema, and is never fetched")
	}
	at := r.root
	for _, step := range strings.Split(pointer, "/")[1:] {
		members := r.entries(at)
		i := slices.IndexFunc(members, func(m member) bool { return m.name == unescapePointer.Replace(step) })
		if index, err := strconv.Atoi(step); err == nil && at.Kind() == '[' {
			i = index
		}
		if r.read > maxRead {
			return nil, fmt.Errorf("was not followed: %w", errTooLarge)
		}
		if i < 0 || i >= len(members) {
			return nil, errors.New("points to nothing")
		}
		at = members[i].value
	}
	return at, nil
}

// overlay returns a node that asks for what both do. Where they differ, top wins.
func (n node) overlay(top node) node {
	n.keywords, n.properties, n.required = maps.Clone(n.keywords), slices.Clip(n.properties), slices.Clip(n.required)
	return n.absorb(top)
}

// absorb is overlay for a node that is not used again, and costs only as much as top.
func (n node) absorb(top node) node {
	maps.Copy(n.keywords, top.keywords)
	n.properties, n.required = append(n.properties, top.properties...), append(n.required, top.required...)
	for _, ref := range top.refs {
		if !slices.Contains(n.refs, ref) {
			n.refs = append(slices.Clip(n.refs), ref)
		}
	}
	return n
}

// size is about how many bytes a copy of the node takes.
func (n node) size() int {
	size := 40 * (len(n.keywords) + len(n.properties) + len(n.required) + len(n.refs))
	for _, value := range n.keywords {
		size += len(value)
	}
	return size
}

func (n node) string(keyword string) string {
	if n.keywords[keyword].Kind() != '"' {
		return ""
	}
	return strings.TrimSpace(n.keywords.String(keyword))
}

func (n node) number(keyword string) *float64 {
	value, err := strconv.ParseFloat(word(n.keywords[keyword]), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	return &value
}

func (n node) count(keyword string) int { return max(n.keywords.Int(keyword), 0) }

func (n node) hasAny(keywords ...string) bool { return slices.ContainsFunc(keywords, n.keywords.Has) }

func isTrue(v jsontext.Value) bool {
	converted, _ := convertBoolean(v)
	return converted.Kind() == 't'
}

func isFalse(v jsontext.Value) bool {
	converted, _ := convertBoolean(v)
	return converted.Kind() == 'f'
}
