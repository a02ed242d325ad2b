package schema

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Find returns the schema of the member at a path with dots, which may lead through lists. Without one, undeclared
// says whether a value could have that member all the same.
func (s *Schema) Find(path string) (found *Schema, undeclared bool) {
	if s.Items != nil {
		s = s.Items
	}
	if p, ok := s.Property(path); ok {
		return p.Schema, false
	}
	name, rest, _ := strings.Cut(path, ".")
	if p, ok := s.Property(name); ok {
		return p.Schema.Find(rest)
	}
	return nil, s.rest != nil || s.untyped || s.others != nil
}

// Paths lists all that Find finds.
func (s *Schema) Paths() (paths []string) {
	if s.Items != nil {
		s = s.Items
	}
	for _, p := range s.Properties {
		paths = append(paths, p.Name)
		for _, inner := range p.Schema.Paths() {
			paths = append(paths, p.Name+"."+inner)
		}
	}
	return paths
}

// Words are the texts that the schema names, as its only or its usual values.
func (s *Schema) Words() []string { return slices.Concat(s.Enum, s.usual) }

// Keeps reports whether a value passes Check and is the same afterwards.
func (s *Schema) Keeps(value jsontext.Value) bool {
	converted, f := s.convert(value)
	return f == nil && bytes.Equal(converted, value)
}

// Open reports whether the schema is of an object that declares no members and takes any.
func (s *Schema) Open() bool { return s.rest != nil && len(s.Properties) == 0 }
