// Package field holds the fields of a thing in WordPress, and compares, digests and masks them.
package field

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Map is the state of a thing, flat and in the form in which WordPress takes it: "title" is
// the stored text, not an object with raw and rendered.
type Map = schema.Args

// ByteOrderMark begins a text that was read from a file that Windows saved.
const ByteOrderMark = "\ufeff"

// DropByteOrderMark takes the mark off new content, where the block editor would show it as a Classic block.
func DropByteOrderMark(fields Map) Map {
	for _, opening := range []string{`"` + ByteOrderMark, `"\ufeff`, `"\uFEFF`} {
		if rest, found := bytes.CutPrefix(fields["content"], []byte(opening)); found {
			fields["content"] = append(jsontext.Value(`"`), rest...)
		}
	}
	return fields
}

// Digest is a short hash of a state, which serves as its version.
func Digest(state Map) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(state)) {
		fmt.Fprintf(sum, "%q%x", name, digestValue(state[name]))
	}
	return base64.RawURLEncoding.EncodeToString(sum.Sum(nil)[:12])
}

// digestValue hashes JSON whatever its escapes, which PHP and Go choose differently. A text may
// have megabytes, so it is decoded a piece at a time. Pieces end at a space, which no escape holds.
func digestValue(value jsontext.Value) []byte {
	const pieceBytes = 16 << 10
	sum := sha256.New()
	if value.Kind() != '"' {
		sum.Write(Map{"": value}.Canonical())
		return sum.Sum(nil)
	}
	sum.Write(value[:1])
	var quoted, text []byte
	for rest := value[1 : len(value)-1]; len(rest) > 0; {
		end := len(rest)
		if space := bytes.IndexByte(rest[min(pieceBytes, end):], ' '); space >= 0 {
			end = pieceBytes + space
		}
		quoted = append(append(append(quoted[:0], '"'), rest[:end]...), '"')
		text, _ = jsontext.AppendUnquote(text[:0], quoted) // It replaces what is not UTF-8, and goes on.
		sum.Write(text)
		rest = rest[end:]
	}
	return sum.Sum(nil)
}

// Merge returns state with the fields of over in place of its own.
func Merge(state, over Map) Map {
	merged := make(Map, len(state)+len(over))
	maps.Copy(merged, state)
	maps.Copy(merged, over)
	return merged
}

// Same reports whether two values are equal, whatever their escapes and the order of their members.
func Same(a, b jsontext.Value) bool {
	return bytes.Equal(a, b) || len(a) > 0 && len(b) > 0 && bytes.Equal(digestValue(a), digestValue(b))
}

// IsFiller reports the values with which models fill arguments that they have no use for.
func IsFiller(value jsontext.Value) bool {
	return len(value) <= len("false") && slices.Contains([]string{`""`, "0", "false", "[]", "{}"}, string(value))
}

// Differing keeps of two states only the fields in which they differ. A nil state stays nil.
func Differing(before, after Map) (was, is Map) {
	was, is = maps.Clone(before), maps.Clone(after)
	for name, value := range before {
		if Same(value, after[name]) {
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

// Compare reports each field of sent that stored does not hold. Objects such as meta are
// compared member by member, and lists of ids in any order. Values pass through show first.
func Compare(sent, stored Map, show func(Map) Map) []Difference {
	var differences []Difference
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		a, b := sent[name], stored[name]
		switch {
		case Same(a, b), SameIDs(a, b), b == nil && (a.Kind() == 'n' || IsFiller(a)):
		case a.Kind() == '{':
			members := sent.Object(name)
			// A null deletes a member, and WordPress then gives its default.
			maps.DeleteFunc(members, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
			for _, inner := range Compare(members, stored.Object(name), func(f Map) Map {
				return show(Map{name: f.JSON()}).Object(name)
			}) {
				inner.Field = name + "." + inner.Field
				differences = append(differences, inner)
			}
		default:
			held := Map{name: b}
			if b == nil {
				held = nil
			}
			differences = append(differences, textDifferences(name, show(Map{name: a}).String(name), show(held).String(name))...)
		}
	}
	return differences
}

// textDifferences shows where a long text lost the most, and up to two more losses. Its first difference is often
// only a tag or an entity that WordPress has respelled.
func textDifferences(field, sent, stored string) []Difference {
	const excerptBytes, most = 200, 3
	var differences []Difference
	if len(sent) > excerptBytes || len(stored) > excerptBytes {
		for _, loss := range diff.Losses(sent, stored, most) {
			a, b := excerptAt(sent, loss.Before, excerptBytes), excerptAt(stored, loss.After, excerptBytes)
			differences = append(differences, Difference{field, a, b})
		}
	}
	if differences == nil {
		a, b := Excerpts(sent, stored, excerptBytes)
		differences = []Difference{{field, a, b}}
	}
	return differences
}

// SameIDs reports whether b lists the ids of a, each once, in any order.
func SameIDs(a, b jsontext.Value) bool {
	var x, y []int
	if a.Kind() != '[' || json.Unmarshal(a, &x) != nil || json.Unmarshal(b, &y) != nil {
		return false
	}
	slices.Sort(x)
	slices.Sort(y)
	return slices.Equal(slices.Compact(x), y)
}

// Excerpts cuts two texts to about limit bytes each, starting just before their first difference.
// An ellipsis marks each cut.
func Excerpts(a, b string, limit int) (string, string) {
	if len(a) <= limit && len(b) <= limit {
		return a, b
	}
	start := blocks.CommonPrefix(a, b)
	return excerptAt(a, start, limit), excerptAt(b, start, limit)
}

func excerptAt(text string, at, limit int) string {
	start := max(0, at-limit/5)
	for start > 0 && !utf8.RuneStart(text[start]) {
		start--
	}
	if start == 0 {
		return blocks.Clip(text, limit)
	}
	return "…" + blocks.Clip(text[start:], limit)
}

// Text lays a state out for a person, to be compared line by line.
func Text(state Map) string {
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

// Pick keeps the named fields.
func Pick(from Map, names []string) Map {
	picked := make(Map, len(names))
	for _, name := range names {
		if from.Has(name) {
			picked[name] = from[name]
		}
	}
	return picked
}

// Flatten puts the stored text in place of each {raw, rendered} object, or else the rendered
// text without its markup.
func Flatten(item Map) Map {
	for name := range item {
		if forms := item.Object(name); forms.Has("raw") {
			item[name] = forms["raw"]
		} else if forms.Has("rendered") {
			item[name] = schema.Quote(wordpress.PlainText(forms.String("rendered")))
		}
	}
	return item
}

// Rewrite passes a text field through rewrite, if the item has it.
func Rewrite(item Map, name string, rewrite func(string) string) {
	if item.Has(name) {
		item[name] = schema.Quote(rewrite(item.String(name)))
	}
}

// Rename gives a field the name that the tools' arguments use for it.
func Rename(item Map, from, to string) {
	if item.Has(from) {
		item[to] = item[from]
		delete(item, from)
	}
}

// Parse reads an answer of WordPress's. It gives nil for one that is no object.
func Parse(answer jsontext.Value) Map {
	fields, _ := wordpress.Decode[Map](&wordpress.Response{Body: answer})
	return fields
}

// Encode gives plain data as JSON.
func Encode[T any](value T) jsontext.Value {
	encoded, _ := json.Marshal(value, JSONOptions) // Plain data always encodes.
	return encoded
}

// From gives the members of a struct of plain data, for a step that keeps it.
func From[T any](value T) Map { return Parse(Encode(value)) }

// JSONOptions encode alike each time, and pass on what WordPress stored even if it is not valid.
var JSONOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Texts yields every string in a JSON value, the names of members too.
func Texts(value jsontext.Value) iter.Seq[string] {
	return func(yield func(string) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(value), JSONOptions)
		for {
			token, err := decoder.ReadToken()
			if err != nil || token.Kind() == '"' && !yield(token.String()) {
				return
			}
		}
	}
}
