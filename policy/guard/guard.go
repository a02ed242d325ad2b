// Package guard judges the SQL, file paths and WP-CLI commands that a call hands
// to a plugin. A guard refuses whatever it cannot parse. It does no I/O, and it
// never rewrites a value: what it passed is what goes upstream.
//
// [Config] is the operator's line, and its [Binding] finds the tools and arguments.
package guard

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Guard is [SQL], [Path] or [CLI].
type Guard interface {
	// Check returns why the values of the guarded arguments may not pass. An
	// absent one is nil. The error is for the caller and may quote a value.
	Check(values []jsontext.Value, confirmed bool) error
}

// maxValue bounds a guarded argument, in bytes of JSON.
const maxValue = 1 << 20

var errTooLong = errors.New("the value is longer than 1 MB; send it in parts")

// texts reads a string, or a list of strings.
func texts(value jsontext.Value) ([]string, error) {
	if len(value) > maxValue {
		return nil, errTooLong
	}
	var list []string
	var err error
	switch value.Kind() {
	case 0, 'n':
	case '"':
		list = make([]string, 1)
		err = json.Unmarshal(value, &list[0])
	default:
		err = json.Unmarshal(value, &list)
	}
	if err != nil {
		return nil, errors.New("the value must be a string or a list of strings")
	}
	return list, nil
}

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}
