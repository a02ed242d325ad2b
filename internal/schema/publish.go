package schema

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// For returns the object without the arguments that need more than the held tiers.
func (s *Schema) For(held policy.Tiers) *Schema {
	next := *s
	next.Properties = slices.DeleteFunc(slices.Clone(s.Properties), func(p Property) bool { return !held.Has(p.Tiers) })
	return &next
}

// Brief returns a copy to show to a model, which pays for each word in every conversation. It leaves out the limits that
// an ordinary call does not come near. Check still holds to them, and its error states them.
func (s *Schema) Brief() *Schema {
	const near = 1000
	next := *s
	next.maxLength, next.brief = 0, true
	if s.maximum == nil || *s.maximum > near {
		next.minimum, next.maximum = nil, nil
	}
	if s.Items != nil {
		next.Items = s.Items.Brief()
	}
	next.Properties = slices.Clone(s.Properties)
	for i, p := range s.Properties {
		next.Properties[i].Schema = p.Schema.Brief()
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
