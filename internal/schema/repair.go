package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// argumentName is what Anthropic's API accepts as a tool's argument.
var argumentName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// ErrNotObject is the error of [Repair] for the schema of a single value or a list.
var ErrNotObject = errors.New("the schema does not describe an object")

// Repair turns a plugin's input schema into one that every client accepts. What
// cannot be said there moves to the description, or is left for the plugin to
// check. Unlike JSON Schema, the result refuses arguments that it does not declare.
func Repair(raw jsontext.Value) (*Schema, error) {
	s, err := repairRoot(raw)
	if err != nil {
		return nil, err
	}
	if s.untyped {
		return Object(), nil
	}
	options := s.options()
	i := slices.IndexFunc(options, func(o *Schema) bool { return o.Type == TypeObject && o.choices == nil })
	if i < 0 {
		return nil, ErrNotObject
	}
	root := Object()
	for _, p := range options[i].Properties {
		if argumentName.MatchString(p.Name) {
			root.Properties = append(root.Properties, p)
		} else if p.Required {
			return nil, fmt.Errorf("clients refuse the name of the required argument %q", brief([]byte(p.Name)))
		}
	}
	if len(options[i].Properties) == 0 && options[i].rest != anything {
		root.rest = options[i].rest
	}
	return root, nil
}

// RepairAs repairs the schema of any value, and makes it the only argument.
func RepairAs(name string, raw jsontext.Value) (*Schema, error) {
	s, err := repairRoot(raw)
	if err != nil {
		return nil, err
	}
	return Object(Property{Name: name, Required: s.Default == nil && !s.nullable, Schema: s}), nil
}

func repairRoot(raw jsontext.Value) (*Schema, error) {
	raw = bytes.TrimSpace(raw)
	if len(raw) > 0 && !raw.IsValid() {
		return nil, errors.New("the schema is not valid JSON")
	}
	r := &reader{root: raw}
	s, err := r.repair(raw, []string{"#"}, 0)
	if r.read > maxRead {
		return nil, errTooLarge
	}
	return s, err
}

func (r *reader) repair(v jsontext.Value, refs []string, depth int) (*Schema, error) {
	n, err := r.node(v, refs, depth)
	if err != nil {
		return nil, err
	}
	return r.described(n, depth)
}

// described adds what is said once of a value, whatever its alternatives.
func (r *reader) described(n node, depth int) (*Schema, error) {
	s, err := r.alternatives(n, depth)
	if err != nil {
		return nil, err
	}
	s = new(*s)
	s.nullable = s.nullable || isTrue(n.keywords["nullable"])
	s.keepAbsent = true
	s.note = cmp.Or(n.string("description"), s.note, n.string("title"))
	s.describe()
	if value := n.keywords["default"]; value != nil && !s.absent(value) {
		if converted, f := s.convert(value); f == nil && s.holds(converted.Kind()) {
			s.Default = slices.Clone(converted)
		}
	}
	return s, nil
}

// alternatives folds oneOf, anyOf and type lists into one schema.
func (r *reader) alternatives(n node, depth int) (*Schema, error) {
	// Each branch reads again all that the branches share.
	if r.read += n.size(); r.read > maxRead {
		return nil, errTooLarge
	}
	branches := slices.Concat(r.entries(n.keywords["oneOf"]), r.entries(n.keywords["anyOf"]))
	if len(branches) == 0 {
		return r.types(n, depth)
	}
	shared := n.overlay(node{keywords: Args{"oneOf": nil, "anyOf": nil}})
	var options []*Schema
	nullable := false
	for _, branch := range branches {
		b, err := r.node(branch.value, n.refs, depth+1)
		if err != nil {
			return nil, err
		}
		if b.string("type") == "null" {
			nullable = true
			continue
		}
		s, err := r.alternatives(shared.overlay(b), depth+1)
		if err != nil {
			return nil, err
		}
		s.note = b.string("description")
		options = append(options, s)
	}
	return anyOf(options, nullable), nil
}

var typeNames = map[string]Type{
	"string": TypeString, "str": TypeString, "text": TypeString, "url": TypeString, "uri": TypeString,
	"email": TypeString, "date": TypeString, "date-time": TypeString, "datetime": TypeString,
	"integer": TypeInteger, "int": TypeInteger,
	"number": TypeNumber, "float": TypeNumber, "double": TypeNumber, "numeric": TypeNumber,
	"boolean": TypeBoolean, "bool": TypeBoolean,
	"array": TypeArray, "list": TypeArray,
	"object": TypeObject,
}

func (r *reader) types(n node, depth int) (*Schema, error) {
	names := strings.FieldsFunc(n.string("type"), func(c rune) bool { return c == '|' || c == ',' })
	for _, m := range r.entries(n.keywords["type"]) {
		names = append(names, Text(m.value))
	}
	if len(names) > len(typeNames) {
		return nil, fmt.Errorf("the schema gives one value %d types", len(names))
	}
	enum := r.enum(n)
	if len(names) == 0 {
		names = []string{string(inferType(n, enum))}
	}
	var options []*Schema
	nullable := false
	for _, name := range names {
		if name = strings.ToLower(strings.TrimSpace(name)); name == "null" {
			nullable = true
			continue
		}
		s, err := r.typed(n, name, enum, depth)
		if err != nil {
			return nil, err
		}
		options = append(options, s)
	}
	return anyOf(options, nullable), nil
}

// enum returns the distinct values of enum or const. WordPress gives some as an object.
func (r *reader) enum(n node) []jsontext.Value {
	members := r.entries(n.keywords["enum"])
	if n.keywords.Has("const") {
		members = []member{{value: n.keywords["const"]}}
	}
	var values []jsontext.Value
	for _, m := range members {
		if m.value.Kind() != 'n' {
			values = append(values, slices.Clone(m.value))
		}
	}
	return distinct(values)
}

func inferType(n node, enum []jsontext.Value) Type {
	switch {
	case n.hasAny("properties", "additionalProperties", "patternProperties") || len(n.required) > 0:
		return TypeObject
	case n.hasAny("items", "prefixItems", "minItems", "maxItems"):
		return TypeArray
	case n.hasAny("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
		return TypeNumber
	case len(enum) > 0 && enum[0].Kind() == '0':
		return TypeNumber
	case len(enum) > 0 && (enum[0].Kind() == 't' || enum[0].Kind() == 'f'):
		return TypeBoolean
	case len(enum) > 0 || n.hasAny("format", "pattern", "minLength", "maxLength"):
		return TypeString
	}
	return ""
}

func (r *reader) typed(n node, name string, enum []jsontext.Value, depth int) (*Schema, error) {
	if r.nodes++; r.nodes > maxNodes {
		return nil, errTooLarge
	}
	s := &Schema{Type: typeNames[name]}
	switch s.Type {
	case TypeObject:
		return r.object(n, depth)
	case TypeArray:
		return r.array(n, enum, depth)
	case TypeString:
		s.minLength, s.maxLength = n.count("minLength"), n.count("maxLength")
		s.format, s.pattern = n.string("format"), n.string("pattern")
		if name == "date" || name == "email" || name == "uri" || name == "url" {
			s.format = name
		}
		s.date = s.format == "date-time" || name == "date-time" || name == "datetime"
	case TypeInteger, TypeNumber:
		s.minimum, s.maximum = s.bound(n, "minimum", "exclusiveMinimum", 1), s.bound(n, "maximum", "exclusiveMaximum", -1)
	case TypeBoolean:
	default:
		if len(enum) == 0 {
			return anything, nil
		}
		s.Type = TypeString
	}
	s.setEnum(enum)
	return s, nil
}

// bound returns an inclusive bound. Draft 4, which WordPress follows, marks an
// exclusive one with true; later drafts give the number. For fractions the
// plugin refuses the bound itself.
func (s *Schema) bound(n node, inclusive, exclusive string, inward float64) *float64 {
	limit := n.number(exclusive)
	if limit == nil {
		if limit = n.number(inclusive); limit == nil || n.keywords[exclusive].Kind() != 't' {
			return limit
		}
	}
	if s.Type == TypeInteger && *limit == math.Trunc(*limit) {
		*limit += inward
	}
	return limit
}

// setEnum publishes only texts that are not empty, which is all that Gemini takes.
func (s *Schema) setEnum(values []jsontext.Value) {
	s.Enum, s.choices = nil, nil
	if s.Type != TypeString || slices.ContainsFunc(values, func(v jsontext.Value) bool { return v.Kind() != '"' || len(v) == len(`""`) }) {
		s.choices = values
		return
	}
	for _, value := range values {
		s.Enum = append(s.Enum, Text(value))
	}
}

func (r *reader) array(n node, enum []jsontext.Value, depth int) (*Schema, error) {
	itemSchema := n.keywords["items"]
	if itemSchema.Kind() == '[' || n.hasAny("prefixItems") { // a type for each position
		itemSchema = nil
	}
	item, err := r.node(itemSchema, n.refs, depth+1)
	if err != nil {
		return nil, err
	}
	if len(enum) > 0 && enum[0].Kind() != '[' && !item.hasAny("enum") { // plugins put the items' enum on the list
		item.keywords["enum"] = n.keywords["enum"]
	}
	items, err := r.described(item, depth+1)
	if err != nil {
		return nil, err
	}
	return &Schema{Type: TypeArray, Items: items, minItems: n.count("minItems"), maxItems: n.count("maxItems")}, nil
}

func (r *reader) object(n node, depth int) (s *Schema, err error) {
	s = &Schema{Type: TypeObject, rest: anything}
	if s.Properties, err = r.properties(n, depth); err != nil {
		return nil, err
	}
	switch rest := n.keywords["additionalProperties"]; {
	case rest == nil || n.hasAny("patternProperties"):
	case isFalse(rest):
		s.rest = nil
	default:
		if s.rest, err = r.repair(rest, n.refs, depth+1); err != nil {
			return nil, err
		}
	}
	// WordPress declares a title or content as {raw, rendered}, and takes a text.
	if _, ok := s.Property("raw"); ok && depth > 0 && slices.ContainsFunc(n.properties, func(m member) bool { return m.name == "rendered" }) {
		return union(&Schema{Type: TypeString}, s), nil
	}
	return s, nil
}

func (r *reader) properties(n node, depth int) ([]Property, error) {
	var names []string
	nodes, required := map[string]node{}, map[string]bool{}
	declared := slices.Clone(n.properties)
	for _, name := range n.required { // Gemini refuses a required name that is not declared
		declared, required[name] = append(declared, member{name: name}), true
	}
	for _, m := range declared {
		next, err := r.node(m.value, n.refs, depth+1)
		if err != nil {
			return nil, err
		}
		if earlier, ok := nodes[m.name]; ok {
			nodes[m.name] = earlier.absorb(next)
		} else if m.value.Kind() != 'f' {
			nodes[m.name], names = next, append(names, m.name)
		}
	}
	var props []Property
	for _, name := range names {
		p := nodes[name]
		if isTrue(p.keywords["readonly"]) || isTrue(p.keywords["readOnly"]) {
			continue
		}
		s, err := r.described(p, depth+1)
		if err != nil {
			return nil, err
		}
		props = append(props, Property{Name: name, Required: required[name] || isTrue(p.keywords["required"]), Schema: s})
	}
	return props, nil
}
