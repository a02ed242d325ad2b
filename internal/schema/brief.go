package schema

import (
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Needs marks an argument that is of no use without the tiers. It only keeps the argument out of tool lists: the tool
// must still ask for them.
func (p Property) Needs(tiers policy.Tiers) Property {
	p.Tiers = tiers
	return p
}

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
