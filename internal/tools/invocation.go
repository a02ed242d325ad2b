package tools

import "github.com/go-json-experiment/json/jsontext"

// Invocation names a tool and its arguments: one step of a change set, as a caller would send it.
type Invocation struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
}
