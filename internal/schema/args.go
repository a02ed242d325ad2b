package schema

import (
	"bytes"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Args are a call's arguments, exactly as they were checked. The values may
// share memory with the request, and must not be written to. Each getter returns
// the zero value for an absent argument.
type Args map[string]jsontext.Value

// Has reports whether the argument was given or has a default.
func (a Args) Has(name string) bool { return a[name] != nil }

// String returns a text argument, or any other as JSON.
func (a Args) String(name string) string { return Text(a[name]) }

// Int returns a whole-number argument.
func (a Args) Int(name string) int { return whole(a[name]) }

// Bool returns a boolean argument.
func (a Args) Bool(name string) bool { return a[name].Kind() == 't' }

// Strings returns a list argument's items as texts.
func (a Args) Strings(name string) []string { return list(a[name], Text) }

// Ints returns a list argument's items as whole numbers.
func (a Args) Ints(name string) []int { return list(a[name], whole) }

// Items returns a list argument's items as they are.
func (a Args) Items(name string) []jsontext.Value { return Items(a[name]) }

// Items returns the items of a JSON array, and nil for any other value.
func Items(v jsontext.Value) []jsontext.Value {
	return list(v, func(item jsontext.Value) jsontext.Value { return item })
}

// Members returns the members of a JSON object, and nil for any other value.
func Members(v jsontext.Value) Args { return object(bytes.TrimSpace(v)) }

// Object returns the members of an object argument.
func (a Args) Object(name string) Args { return object(a[name]) }

// Objects returns the members of each object in a list argument.
func (a Args) Objects(name string) []Args { return list(a[name], object) }

// JSON returns the arguments as one object, sorted by name.
func (a Args) JSON() jsontext.Value {
	members := make([]member, 0, len(a))
	for _, name := range slices.Sorted(maps.Keys(a)) {
		members = append(members, member{name, a[name]})
	}
	return joinObject(members)
}

// Canonical returns JSON that does not depend on the order, spacing or escapes
// that the client chose. Unlike RFC 8785 it keeps every digit, so that two
// large numbers never share a digest.
func (a Args) Canonical() []byte {
	out := a.JSON()
	_ = out.Format(jsontext.ReorderRawObjects(true)) // checked values are valid, and an error leaves out as it is
	return out
}

func whole(v jsontext.Value) int { return digits(string(v)) }

func object(v jsontext.Value) Args {
	if v.Kind() != '{' {
		return nil
	}
	members, _ := split(v)
	return argsOf(members)
}

func argsOf(members []member) Args {
	args := make(Args, len(members))
	for _, m := range members {
		args[m.name] = m.value
	}
	return args
}

func list[T any](v jsontext.Value, convert func(jsontext.Value) T) []T {
	if v.Kind() != '[' {
		return nil
	}
	members, _ := split(v)
	out := make([]T, len(members))
	for i, m := range members {
		out[i] = convert(m.value)
	}
	return out
}
