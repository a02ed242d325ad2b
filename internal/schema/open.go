package schema

// Open reports whether the schema is of an object that declares no members and takes any.
func (s *Schema) Open() bool { return s.rest != nil && len(s.Properties) == 0 }
