package rig

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// Args is a JSON object to send.
type Args = map[string]any

// Encode gives a value as JSON text. A nil Args is null.
func Encode(t T, value any) string {
	t.Helper()
	text, err := json.Marshal(value, json.Deterministic(true), json.FormatNilMapAsNull(true))
	check(t, err)
	return string(text)
}

// JSON is a decoded value that is read by paths: "" is the value itself, "items.0.id" goes down by
// keys and indexes, and "items.*.id" collects from every element. A dot within a key is written `\.`.
// Reading what is not there, or is of another type, fails the test and prints the value.
type JSON struct {
	t     T
	value any
}

// ParseJSON requires that the text is JSON.
func ParseJSON(t T, text string) JSON {
	t.Helper()
	j := JSON{t: t}
	if err := json.Unmarshal([]byte(text), &j.value); err != nil {
		t.Fatalf("not JSON (%v): %.2000s", err, text)
	}
	return j
}

// String is the value as JSON text, with its keys sorted.
func (j JSON) String() string { return Encode(j.t, j.value) }

// Has reports whether something is at the path.
func (j JSON) Has(path string) bool {
	_, found := find(j.value, splitPath(path))
	return found
}

// Get returns the value at the path.
func (j JSON) Get(path string) JSON {
	j.t.Helper()
	value, found := find(j.value, splitPath(path))
	if !found {
		j.t.Fatalf("nothing at %q in %.2000s", path, j)
	}
	return JSON{t: j.t, value: value}
}

// Str returns the string at the path.
func (j JSON) Str(path string) string { j.t.Helper(); return as[string](j, path) }

// Int returns the whole number at the path.
func (j JSON) Int(path string) int { j.t.Helper(); return as[int](j, path) }

// Bool returns the boolean at the path.
func (j JSON) Bool(path string) bool { j.t.Helper(); return as[bool](j, path) }

// Strs returns the strings at the path.
func (j JSON) Strs(path string) []string { j.t.Helper(); return as[[]string](j, path) }

// Ints returns the whole numbers at the path.
func (j JSON) Ints(path string) []int { j.t.Helper(); return as[[]int](j, path) }

// Keys returns the sorted keys of the object at the path.
func (j JSON) Keys(path string) []string {
	j.t.Helper()
	return slices.Sorted(maps.Keys(as[Args](j, path)))
}

// List returns the elements of the array at the path.
func (j JSON) List(path string) []JSON {
	j.t.Helper()
	var list []JSON
	for _, value := range as[[]any](j, path) {
		list = append(list, JSON{t: j.t, value: value})
	}
	return list
}

// Want requires that each path holds its value, as in Want(Args{"status": "draft", "items.*.id": []int{3, 1}}).
func (j JSON) Want(values Args) JSON {
	j.t.Helper()
	if path, differs := j.difference(values); differs {
		j.t.Fatalf("%q should be %s in %.2000s", path, Encode(j.t, values[path]), j)
	}
	return j
}

// Matches reports whether each path holds its value.
func (j JSON) Matches(values Args) bool {
	_, differs := j.difference(values)
	return !differs
}

func (j JSON) difference(values Args) (path string, differs bool) {
	for path, want := range values {
		got, found := find(j.value, splitPath(path))
		if !found || !reflect.DeepEqual(got, ParseJSON(j.t, Encode(j.t, want)).value) {
			return path, true
		}
	}
	return "", false
}

func as[V any](j JSON, path string) V {
	j.t.Helper()
	var value V
	if found := j.Get(path); found.value == nil || json.Unmarshal([]byte(found.String()), &value) != nil {
		j.t.Fatalf("%q is no %T in %.2000s", path, value, j)
	}
	return value
}

func splitPath(path string) []string {
	steps := strings.FieldsFunc(strings.ReplaceAll(path, `\.`, "\x00"), func(r rune) bool { return r == '.' })
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(step, "\x00", ".")
	}
	return steps
}

func find(value any, steps []string) (any, bool) {
	if len(steps) == 0 {
		return value, true
	}
	switch value := value.(type) {
	case Args:
		if member, ok := value[steps[0]]; ok {
			return find(member, steps[1:])
		}
	case []any:
		if steps[0] == "*" {
			return findInEach(value, steps[1:])
		}
		if i, err := strconv.Atoi(steps[0]); err == nil && i >= 0 && i < len(value) {
			return find(value[i], steps[1:])
		}
	}
	return nil, false
}

func findInEach(elements []any, steps []string) (any, bool) {
	all := make([]any, len(elements))
	for i, element := range elements {
		var found bool
		if all[i], found = find(element, steps); !found {
			return nil, false
		}
	}
	return all, true
}
