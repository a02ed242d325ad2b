// Package schema describes a tool's arguments, and converts and checks the
// arguments of a call. Built-in tools declare their schemas with [Object];
// those of plugins go through [Repair].
package schema

import (
	"slices"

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

// Needs marks an argument that is of no use without the tiers. It only keeps the argument out of tool lists: the tool
// must still ask for them.
func (p Property) Needs(tiers policy.Tiers) Property {
	p.Tiers = tiers
	return p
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

// With returns a copy of the object that has props as well. Their names must be new to it.
func (s *Schema) With(props ...Property) *Schema {
	next := *s
	next.Properties = slices.Concat(s.Properties, props)
	return &next
}
