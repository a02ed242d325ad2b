package tools

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Fields are the state of a thing, flat and in the form in which WordPress takes it: "title" is
// the stored text, not an object with raw and rendered.
type Fields = schema.Args

// digestFields names a state.
func digestFields(state Fields) string {
	sum := sha256.Sum256(state.Canonical())
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// mergeFields returns state with the fields of over in place of its own.
func mergeFields(state, over Fields) Fields {
	merged := make(Fields, len(state)+len(over))
	maps.Copy(merged, state)
	maps.Copy(merged, over)
	return merged
}

// sameValue compares JSON whatever its escapes, which PHP and Go choose differently.
func sameValue(a, b jsontext.Value) bool {
	return bytes.Equal(a, b) || len(a) > 0 && len(b) > 0 && bytes.Equal(Fields{"": a}.Canonical(), Fields{"": b}.Canonical())
}

// changedFields keeps of two states only the fields in which they differ. A nil state stays nil.
func changedFields(before, after Fields) (was, is Fields) {
	was, is = maps.Clone(before), maps.Clone(after)
	for name, value := range before {
		if sameValue(value, after[name]) {
			delete(was, name)
			delete(is, name)
		}
	}
	return was, is
}

// Difference is a field that WordPress did not store as it was sent.
type Difference struct {
	Field  string `json:"field"`
	Sent   string `json:"sent"`
	Stored string `json:"stored"`
}

// compareStored reports each field of sent that stored does not hold. Objects such as meta are
// compared member by member, and lists of ids in any order. Values pass through show first.
func compareStored(sent, stored Fields, show func(Fields) Fields) []Difference {
	const excerptBytes = 200
	var differences []Difference
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		a, b := sent[name], stored[name]
		switch {
		case sameValue(a, b), sameIDs(a, b), a.Kind() == 'n' && b == nil:
		case a.Kind() == '{':
			for _, inner := range compareStored(sent.Object(name), stored.Object(name), func(f Fields) Fields {
				return show(Fields{name: f.JSON()}).Object(name)
			}) {
				inner.Field = name + "." + inner.Field
				differences = append(differences, inner)
			}
		default:
			difference := Difference{Field: name}
			held := Fields{name: b}
			if b == nil {
				held = nil
			}
			difference.Sent, difference.Stored = excerptDifference(show(Fields{name: a}).String(name), show(held).String(name), excerptBytes)
			differences = append(differences, difference)
		}
	}
	return differences
}

func sameIDs(a, b jsontext.Value) bool {
	var x, y []int
	if a.Kind() != '[' || json.Unmarshal(a, &x) != nil || json.Unmarshal(b, &y) != nil {
		return false
	}
	slices.Sort(x)
	slices.Sort(y)
	return slices.Equal(slices.Compact(x), y)
}

// excerptDifference cuts two texts to about limit bytes each, from just before they part. An
// ellipsis marks each cut.
func excerptDifference(a, b string, limit int) (string, string) {
	if len(a) <= limit && len(b) <= limit {
		return a, b
	}
	start := 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	start = max(0, start-limit/5)
	for start > 0 && !utf8.RuneStart(a[start]) {
		start--
	}
	mark := ""
	if start > 0 {
		mark = "…"
	}
	return mark + blocks.Clip(a[start:], limit), mark + blocks.Clip(b[start:], limit)
}

// maskFields masks a state as results are masked. Authors' texts stay as they are, unless personal
// says that the thing is a record of a person. Secrets never stay.
func maskFields(state Fields, exposure policy.Exposure, personal bool) Fields {
	shown, suspect := Fields{}, Fields{}
	for name, value := range state {
		switch {
		case personal && (name == "name" || name == "author_name"):
			// Until a user picks another, the display name is the login name.
			shown[name] = schema.Quote(exposure.Login(state.String(name)))
		case personal || name == "password" || value.Kind() == '{':
			suspect[name] = value
		default:
			shown[name] = value
		}
	}
	if masked, err := exposure.JSON(suspect.JSON()); err == nil {
		maps.Copy(shown, Fields{"": masked}.Object(""))
	}
	return shown
}

// fieldsText lays a state out for a person, to be compared line by line.
func fieldsText(state Fields) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(state)) {
		value, separator := state.String(name), " "
		if strings.Contains(value, "\n") {
			separator = "\n"
		}
		text.WriteString(name + ":" + separator + value + "\n")
	}
	return text.String()
}
