package schema

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// fault is what is wrong with one value. Its field grows on the way out, so
// that a call which passes builds no paths.
type fault struct{ field, problem string }

func faultf(format string, args ...any) *fault { return &fault{problem: fmt.Sprintf(format, args...)} }

func (f *fault) Error() string {
	if f.field == "" {
		return "the arguments " + f.problem
	}
	return fmt.Sprintf("argument %q %s", brief([]byte(f.field)), f.problem)
}

func (f *fault) under(name string) *fault {
	if f.field != "" && f.field[0] != '[' {
		name += "."
	}
	f.field = name + f.field
	return f
}

// Check converts arguments, as models and people send them, to what the schema
// declares. It fills in defaults and drops nulls. An error names the field.
func (s *Schema) Check(arguments jsontext.Value) (Args, error) {
	arguments = bytes.TrimSpace(arguments)
	if arguments.Kind() == '"' && !arguments.IsValid() { // an object is validated as it is split
		return nil, faultf("must be valid JSON")
	}
	if len(arguments) == 0 || s.absent(arguments) {
		arguments = jsontext.Value("{}")
	}
	members, f := s.members(arguments)
	if f != nil {
		return nil, f
	}
	return argsOf(members), nil
}

func (s *Schema) convert(v jsontext.Value) (jsontext.Value, *fault) {
	if s.untyped || s.nullable && v.Kind() == 'n' {
		return v, nil
	}
	if s.others != nil {
		return s.convertToOne(v)
	}
	return s.convertToType(v)
}

// convertToOne prefers a type that the value already has, so that it is changed
// only when no declared type takes it as it is.
func (s *Schema) convertToOne(v jsontext.Value) (jsontext.Value, *fault) {
	var first *fault
	for _, native := range []bool{true, false} {
		for _, option := range append([]*Schema{s}, s.others...) {
			if option.holds(v.Kind()) != native {
				continue
			}
			out, f := option.convertToType(v)
			if f == nil {
				return out, nil
			}
			if first == nil {
				first = f
			}
		}
	}
	return nil, first
}

func (s *Schema) holds(kind jsontext.Kind) bool {
	switch kind {
	case '"':
		return s.Type == TypeString
	case '0':
		return s.Type == TypeInteger || s.Type == TypeNumber
	case 't', 'f':
		return s.Type == TypeBoolean
	case '[':
		return s.Type == TypeArray
	default:
		return kind == '{' && s.Type == TypeObject
	}
}

func (s *Schema) convertToType(v jsontext.Value) (jsontext.Value, *fault) {
	switch {
	case s.choices != nil:
		return s.choose(v)
	case s.Type == TypeString:
		return s.convertString(v)
	case s.Type == TypeBoolean:
		return convertBoolean(v)
	case s.Type == TypeArray:
		return s.convertArray(v)
	case s.Type == TypeObject:
		members, f := s.members(v)
		if f != nil {
			return nil, f
		}
		return joinObject(members), nil
	default:
		return s.convertNumber(v)
	}
}

// absent reports whether v stands for no value. Models fill unused arguments
// with "" and "null", which can mean nothing else unless free text is declared.
func (s *Schema) absent(v jsontext.Value) bool {
	if v.Kind() == 'n' {
		return true
	}
	if v.Kind() != '"' || len(v) > 16 || s.takesFreeText() {
		return false
	}
	word := strings.TrimSpace(Text(v))
	if word != "" && word != "null" {
		return false
	}
	return !slices.Contains(s.Enum, word) && !slices.ContainsFunc(s.choices, func(c jsontext.Value) bool { return Text(c) == word })
}

func (s *Schema) takesFreeText() bool {
	return s.Type == TypeString && s.Enum == nil && s.choices == nil && !s.date && !s.identifier ||
		slices.ContainsFunc(s.others, (*Schema).takesFreeText)
}

func (s *Schema) members(v jsontext.Value) ([]member, *fault) {
	inner, ok := embedded(v, '{')
	if !ok && string(inner) != "[]" { // PHP writes an empty object as []
		return nil, faultf("must be a JSON object, not %s", brief(v))
	}
	given, err := split(inner)
	if err != nil {
		return nil, faultf("must be valid JSON: %v", err)
	}
	kept := given[:0]
	for _, m := range given {
		value, f := s.convertMember(m)
		if f != nil {
			return nil, f.under(m.name)
		}
		if value != nil {
			kept = append(kept, member{m.name, value})
		}
	}
	return s.complete(kept)
}

// convertMember returns nil for a member that counts as absent.
func (s *Schema) convertMember(m member) (jsontext.Value, *fault) {
	p, declared := s.Property(m.name)
	switch {
	case !declared && s.rest != nil && !s.resembles(m.name):
		return s.rest.convert(m.value)
	case !declared && m.value.Kind() == 'n':
		return nil, nil
	case !declared:
		return nil, faultf("is not known; %s", s.declared())
	case p.Required && p.Schema.nullable && m.value.Kind() == 'n':
		return m.value, nil
	case p.Schema.absent(m.value):
		return nil, nil
	}
	return p.Schema.convert(m.value)
}

// resembles reports whether name is a declared one in another letter case. Some
// JSON decoders would take it for that one, after policy had looked at the other.
func (s *Schema) resembles(name string) bool {
	return slices.ContainsFunc(s.Properties, func(p Property) bool { return strings.EqualFold(p.Name, name) })
}

func (s *Schema) declared() string {
	if len(s.Properties) == 0 {
		return "there are none to give"
	}
	names := make([]string, len(s.Properties))
	for i, p := range s.Properties {
		names[i] = p.Name
	}
	return "the known ones are " + strings.Join(names, ", ")
}

func (s *Schema) complete(members []member) ([]member, *fault) {
	for _, p := range s.Properties {
		fill := p.Schema.Default != nil && !p.Schema.keepAbsent
		if !fill && !p.Required || slices.ContainsFunc(members, func(m member) bool { return m.name == p.Name }) {
			continue
		}
		if !fill {
			return nil, &fault{p.Name, "is required"}
		}
		members = append(members, member{p.Name, p.Schema.Default})
	}
	return members, nil
}

func (s *Schema) convertArray(v jsontext.Value) (jsontext.Value, *fault) {
	items, f := s.items(v)
	if f != nil {
		return nil, f
	}
	if s.maxItems > 0 && len(items) > s.maxItems {
		return nil, faultf("has %d items; give at most %d", len(items), s.maxItems)
	}
	if len(items) < s.minItems {
		return nil, faultf("has %d items; give at least %d", len(items), s.minItems)
	}
	out := append(make([]byte, 0, len(v)+2), '[')
	for i, item := range items {
		value, f := s.Items.convert(item.value)
		if f != nil {
			return nil, f.under("[" + strconv.Itoa(i) + "]")
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']'), nil
}

// items reads a list, a list in a string, or a lone value. Commas separate
// only where an item cannot hold one.
func (s *Schema) items(v jsontext.Value) ([]member, *fault) {
	if inner, ok := embedded(v, '['); ok {
		items, err := split(inner)
		if err != nil {
			return nil, faultf("must be valid JSON: %v", err)
		}
		return items, nil
	}
	if v.Kind() != '"' || !s.Items.commaFree() {
		return []member{{value: v}}, nil
	}
	var items []member
	for part := range strings.SplitSeq(Text(v), ",") {
		if strings.TrimSpace(part) != "" {
			items = append(items, member{value: Quote(part)})
		}
	}
	return items, nil
}

func (s *Schema) commaFree() bool {
	if s.Enum != nil {
		return s.others == nil && !slices.ContainsFunc(s.Enum, func(value string) bool { return strings.Contains(value, ",") })
	}
	return s.others == nil && s.Type == TypeInteger
}
