package schema

import (
	"github.com/go-json-experiment/json/jsontext"
)

// Take removes the object's properties from the arguments and checks them, for a layer that stands before the tool.
// It overwrites the arguments, which may hold an upload that is too large to copy.
func (s *Schema) Take(arguments jsontext.Value) (taken Args, rest jsontext.Value, err error) {
	arguments, isObject := embedded(arguments, '{')
	if !isObject {
		taken, err = s.Check(arguments)
		return taken, nil, err
	}
	members, err := split(arguments)
	if err != nil {
		return nil, nil, faultf("must be valid JSON")
	}
	var own []member
	others := members[:0]
	for _, m := range members {
		if _, declared := s.Property(m.name); declared {
			own = append(own, m)
		} else {
			others = append(others, m)
		}
	}
	taken, err = s.Check(joinObject(own))
	// No member gets longer, so the writing never overtakes the reading.
	return taken, appendObject(arguments[:0], others), err
}
