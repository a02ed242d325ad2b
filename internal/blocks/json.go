package blocks

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// A JSONString is a string in a block's attributes, or in other JSON that WordPress stores.
type JSONString struct {
	// Path has the name that was given for the whole value, and then the last name at each depth. A list takes its own.
	Path       []string
	Text       string
	IsName     bool // of a member
	Start, End int  // with its quotes
}

// JSONStrings visits the names and strings of JSON in order, and returns the text that it could not read.
// Like PHP's json_decode, it accepts repeated names.
func JSONStrings(name, text string, visit func(JSONString)) (unread string) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
	for path := []string{name}; ; {
		depth := decoder.StackDepth()
		if decoder.PeekKind() != '"' {
			if _, err := decoder.ReadToken(); err != nil {
				break
			}
			path = append(path, path[depth])[:decoder.StackDepth()+1]
			continue
		}
		quoted, err := decoder.ReadValue()
		if err != nil {
			break
		}
		kind, read := decoder.StackIndex(depth)
		end := int(decoder.InputOffset())
		found := JSONString{path, schema.Text(quoted), kind == '{' && read%2 == 1, end - len(quoted), end}
		if found.IsName {
			path[depth] = Clip(found.Text, 200)
		}
		visit(found)
	}
	return text[decoder.InputOffset():]
}

// validJSON accepts what PHP's json_decode does, which includes repeated names.
func validJSON(text string) bool {
	return jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true))
}
