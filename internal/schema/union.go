package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// options returns the schema's types, the published one first.
func (s *Schema) options() []*Schema {
	first := *s
	first.others = nil
	return append([]*Schema{&first}, s.others...)
}

// anyOf returns a new schema that takes what any option takes. It merges halves, since adding one
// option at a time would copy all the earlier ones each time.
func anyOf(options []*Schema, nullable bool) *Schema {
	merged := anything
	if half := len(options) / 2; half > 0 {
		merged = union(anyOf(options[:half], false), anyOf(options[half:], false))
	} else if len(options) == 1 {
		merged = options[0]
	}
	merged = new(*merged)
	merged.nullable = merged.nullable || nullable
	return merged
}

// union returns a schema that takes what a or b takes. Either may be nil.
func union(a, b *Schema) *Schema {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	out := *anything
	if !a.untyped && !b.untyped {
		options := a.options()
		for _, option := range b.options() {
			if i := slices.IndexFunc(options, func(o *Schema) bool { return o.Type == option.Type }); i >= 0 {
				options[i] = widen(options[i], option)
			} else {
				options = append(options, option)
			}
		}
		out = *options[0]
		if len(options) > 1 {
			out.others = options[1:]
		}
		out.nullable = a.nullable || b.nullable
	}
	out.note, out.keepAbsent = cmp.Or(a.note, b.note), true
	out.describe()
	return &out
}

// widen merges two schemas of one type.
func widen(a, b *Schema) *Schema {
	out := &Schema{
		Type:       a.Type,
		Items:      union(a.Items, b.Items),
		Properties: mergeProperties(a.Properties, b.Properties),
		rest:       union(a.rest, b.rest),
		minLength:  min(a.minLength, b.minLength), maxLength: looser(a.maxLength, b.maxLength),
		minItems: min(a.minItems, b.minItems), maxItems: looser(a.maxItems, b.maxItems),
		date: a.date && b.date,
	}
	if a.rest == anything || b.rest == anything {
		out.rest = anything
	}
	if a.minimum != nil && b.minimum != nil {
		out.minimum = new(min(*a.minimum, *b.minimum))
	}
	if a.maximum != nil && b.maximum != nil {
		out.maximum = new(max(*a.maximum, *b.maximum))
	}
	if a.format == b.format && a.pattern == b.pattern {
		out.format, out.pattern = a.format, a.pattern
	}
	if first, second := a.values(), b.values(); first != nil && second != nil {
		out.setEnum(distinct(slices.Concat(first, second)))
	}
	if string(a.Default) == string(b.Default) {
		out.Default = a.Default
	}
	return out
}

// mergeProperties requires only what both sides require.
func mergeProperties(a, b []Property) []Property {
	out := slices.Clone(a)
	index := make(map[string]int, len(a))
	for i, p := range a {
		index[p.Name], out[i].Required = i, false
	}
	for _, p := range b {
		if i, ok := index[p.Name]; ok {
			out[i] = Property{Name: p.Name, Required: a[i].Required && p.Required, Schema: union(a[i].Schema, p.Schema)}
		} else {
			out = append(out, Property{Name: p.Name, Schema: p.Schema})
		}
	}
	return out
}

// looser returns the higher of two maximums, where 0 is none.
func looser(a, b int) int {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}

// values returns the enum, published or not.
func (s *Schema) values() []jsontext.Value {
	values := slices.Clip(s.choices)
	for _, value := range s.Enum {
		values = append(values, Quote(value))
	}
	return values
}

func distinct(values []jsontext.Value) []jsontext.Value {
	seen := make(map[string]bool, len(values))
	return slices.DeleteFunc(values, func(v jsontext.Value) bool {
		key := v.Kind().String() + Text(v)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

// describe sets the description: the plugin's own words, then whatever the
// published keywords leave unsaid.
func (s *Schema) describe() {
	sentences := []string{s.note}
	if s.untyped {
		sentences = append(sentences, "Takes any JSON value.")
	}
	if s.choices != nil {
		sentences = append(sentences, "One of "+listChoices(s.choices)+".")
	}
	if s.date {
		sentences = append(sentences, "A date and time, such as 2026-03-31T14:30:00.")
	} else if s.format != "" {
		sentences = append(sentences, "Format: "+s.format+".")
	}
	if s.pattern != "" {
		sentences = append(sentences, "Must match "+s.pattern)
	}
	for _, other := range s.others {
		if values := other.values(); values == nil {
			sentences = append(sentences, "May also be of type "+string(other.Type)+".")
		} else if s.values() == nil || listChoices(values) != listChoices(s.values()) {
			sentences = append(sentences, "May also be "+listChoices(values)+".")
		}
	}
	s.Description = strings.TrimSpace(strings.Join(sentences, " "))
}
