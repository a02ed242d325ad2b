package field

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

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
