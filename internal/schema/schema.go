// Package schema describes a tool's arguments, and converts and checks the
// arguments of a call. Built-in tools declare their schemas with [Object];
// those of plugins go through [Repair].
package schema

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Type is a JSON Schema type.
type Type string

// The types that a [Schema] can have.
const (
	TypeString  Type = "string"
	TypeInteger Type = "integer"
	TypeNumber  Type = "number"
	TypeBoolean Type = "boolean"
	TypeArray   Type = "array"
	TypeObject  Type = "object"
)

// Schema is the part of JSON Schema that every MCP client accepts: one type for
// each value, and no references or alternatives. It is not changed once built.
type Schema struct {
	Type        Type
	Description string
	Enum        []string   // of a string
	Items       *Schema    // of an array
	Properties  []Property // of an object
	// Default is shown to the model. Check fills it in, unless the schema came from Repair.
	Default jsontext.Value

	minimum, maximum     *float64
	minLength, maxLength int // a maximum of 0 is none
	minItems, maxItems   int
	date, identifier     bool
	usual                []string // of an identifier: values that are recognised in any letter case

	note, format, pattern string // from a plugin, for the description

	rest     *Schema          // checks an object's undeclared members; nil refuses them
	others   []*Schema        // further types that are accepted, though clients are told of one
	choices  []jsontext.Value // an enum that clients would refuse
	untyped  bool             // any value passes as it is
	nullable bool             // null is a value, where leaving it out is not possible
	// A plugin applies its own defaults, or does not: sending one that it only
	// documents could overwrite a field that the caller left alone.
	keepAbsent bool
	brief      bool // it does not say that other members than the declared ones are refused
}

// Property is a named member of an object.
type Property struct {
	Name     string
	Required bool
	Schema   *Schema
	Tiers    policy.Tiers // see Needs
}

var anything = &Schema{Type: TypeString, untyped: true, nullable: true}

// Object returns the schema of an object that has these properties and no others.
func Object(props ...Property) *Schema {
	return &Schema{Type: TypeObject, Properties: props}
}

func property(name, doc string, s Schema) Property {
	s.Description = doc
	return Property{Name: name, Schema: &s}
}

// String declares a text.
func String(name, doc string) Property { return property(name, doc, Schema{Type: TypeString}) }

// Identifier declares a text that names something, such as a slug or a version. Spaces around it
// are dropped, and an empty one counts as absent.
func Identifier(name, doc string) Property {
	return property(name, doc, Schema{Type: TypeString, identifier: true})
}

// Integer declares a whole number.
func Integer(name, doc string) Property { return property(name, doc, Schema{Type: TypeInteger}) }

// Number declares a number.
func Number(name, doc string) Property { return property(name, doc, Schema{Type: TypeNumber}) }

// Boolean declares a switch.
func Boolean(name, doc string) Property { return property(name, doc, Schema{Type: TypeBoolean}) }

// ID declares a whole number of 1 or more.
func ID(name, doc string) Property {
	return property(name, doc, Schema{Type: TypeInteger, minimum: new(1.0)})
}

// Date declares a date, with or without a time. Check turns it into [LocalTime],
// or into RFC 3339 when it names a zone.
func Date(name, doc string) Property {
	return property(name, doc, Schema{Type: TypeString, date: true})
}

// Map declares an object with any members. Nulls in it are kept.
func Map(name, doc string) Property {
	return property(name, doc, Schema{Type: TypeObject, rest: anything})
}

// Enum declares a text that is one of values.
func Enum(name, doc string, values ...string) Property {
	return property(name, doc, Schema{Type: TypeString, Enum: values})
}

// Array declares a list of items.
func Array(name, doc string, items *Schema) Property {
	return property(name, doc, Schema{Type: TypeArray, Items: items})
}

// Strings declares a list of texts.
func Strings(name, doc string) Property { return Array(name, doc, String("", "").Schema) }

// IDs declares a list of IDs.
func IDs(name, doc string) Property { return Array(name, doc, ID("", "").Schema) }

// Enums declares a list whose items are each one of values.
func Enums(name, doc string, values ...string) Property {
	return Array(name, doc, Enum("", "", values...).Schema)
}

// Require makes the property required.
func (p Property) Require() Property {
	p.Required = true
	return p
}

// Range bounds a number, or each number in a list.
func (p Property) Range(minimum, maximum int) Property {
	return p.withScalar(func(s *Schema) { s.minimum, s.maximum = new(float64(minimum)), new(float64(maximum)) })
}

// MaxLength bounds the characters of a text, or of each text in a list.
func (p Property) MaxLength(n int) Property {
	return p.withScalar(func(s *Schema) { s.maxLength = n })
}

// Usually names the common values of an identifier, or of each in a list. Check spells those as they are here, and lets others pass.
func (p Property) Usually(values ...string) Property {
	return p.withScalar(func(s *Schema) { s.identifier, s.usual = true, values })
}

// OrID keeps an id that is sent for a text, or for a text in a list, as a number.
func (p Property) OrID() Property {
	return p.withScalar(func(s *Schema) { s.others = []*Schema{ID("", "").Schema} })
}

// MaxItems bounds the length of a list.
func (p Property) MaxItems(n int) Property {
	return p.with(func(s *Schema) { s.maxItems = n })
}

// Default sets the value, in JSON, that an absent argument gets.
func (p Property) Default(jsonText string) Property {
	return p.with(func(s *Schema) { s.Default = jsontext.Value(jsonText) })
}

// with changes a copy, because tools share declarations.
func (p Property) with(change func(*Schema)) Property {
	p.Schema = new(*p.Schema)
	change(p.Schema)
	return p
}

func (p Property) withScalar(change func(*Schema)) Property {
	if p.Schema.Items == nil {
		return p.with(change)
	}
	return p.with(func(s *Schema) {
		s.Items = new(*s.Items)
		change(s.Items)
	})
}

// Property returns the object's property of that name.
func (s *Schema) Property(name string) (Property, bool) {
	for _, p := range s.Properties {
		if p.Name == name {
			return p, true
		}
	}
	return Property{}, false
}

// With returns a copy of the object that has props as well, each in place of
// any property with the same name.
func (s *Schema) With(props ...Property) *Schema {
	next := *s
	next.Properties = slices.Clone(s.Properties)
	for _, p := range props {
		if i := slices.IndexFunc(next.Properties, func(q Property) bool { return q.Name == p.Name }); i >= 0 {
			next.Properties[i] = p
		} else {
			next.Properties = append(next.Properties, p)
		}
	}
	return &next
}

type published struct {
	Type        Type           `json:"type"`
	Description string         `json:"description,omitzero"`
	Enum        []string       `json:"enum,omitempty"`
	Default     jsontext.Value `json:"default,omitzero"`
	Minimum     *float64       `json:"minimum,omitzero"`
	Maximum     *float64       `json:"maximum,omitzero"`
	MinLength   int            `json:"minLength,omitzero"`
	MaxLength   int            `json:"maxLength,omitzero"`
	Items       *Schema        `json:"items,omitzero"`
	MinItems    int            `json:"minItems,omitzero"`
	MaxItems    int            `json:"maxItems,omitzero"`
	Properties  *inOrder       `json:"properties,omitzero"`
	Required    []string       `json:"required,omitempty"`
	Additional  *bool          `json:"additionalProperties,omitzero"`
}

// MarshalJSON writes the schema as JSON Schema.
func (s *Schema) MarshalJSON() ([]byte, error) {
	out := published{
		Type: s.Type, Description: s.Description, Enum: s.Enum, Default: s.Default,
		Minimum: s.minimum, Maximum: s.maximum, MinLength: s.minLength, MaxLength: s.maxLength,
		Items: s.Items, MinItems: s.minItems, MaxItems: s.maxItems,
	}
	if s.Type == TypeObject {
		out.Properties = new(inOrder(s.Properties))
		if !s.brief || len(s.Properties) == 0 {
			out.Additional = new(s.rest != nil)
		}
	}
	for _, p := range s.Properties {
		if p.Required {
			out.Required = append(out.Required, p.Name)
		}
	}
	return json.Marshal(out)
}

type inOrder []Property

func (props inOrder) MarshalJSON() ([]byte, error) {
	members := make([]member, len(props))
	for i, p := range props {
		value, err := p.Schema.MarshalJSON()
		if err != nil {
			return nil, err
		}
		members[i] = member{p.Name, value}
	}
	return joinObject(members), nil
}
