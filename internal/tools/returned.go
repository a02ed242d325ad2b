package tools

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
)

// listed is what a result is that is a List, or embeds one.
type listed interface{ listed() }

func (List[T]) listed() {}

// returnedItem is how an item of any list names itself.
type returnedItem struct {
	Target string         `json:"target"`
	ID     jsontext.Value `json:"id"`
	Name   jsontext.Value `json:"name"` // of a pattern or a menu's location, which have no id
}

// trusted spares the checks that a result has passed when it was encoded.
var trusted = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Returned names the things in the result of a built-in read, and counts its items. It goes by the result itself, so
// what a tool read and then withheld is not among them. The result of one thing is not parsed.
func (c *Call) Returned(result Result) (_ audit.Targets, count int) {
	switch {
	case !c.Tool.Hints.ReadOnly || c.Tool.Source != "":
		return "", 0
	case !result.isList && c.Target != "":
		return audit.OneTarget(c.Target), 1
	}
	var list struct {
		Items []returnedItem `json:"items"`
	}
	_ = json.Unmarshal(result.JSON, &list, trusted) // What is no list has no items.
	var set audit.TargetSet
	for _, item := range list.Items {
		if kind, id, named := strings.Cut(item.Target, ":"); named {
			set.Add(kind, id)
		} else if kind := cmp.Or(c.Lists, c.Tool.Lists); kind != "" {
			set.Add(kind, cmp.Or(plain(item.ID), plain(item.Name)))
		}
	}
	return set.Targets(), len(list.Items)
}

// plain gives a string's text, and a number as it is written.
func plain(value jsontext.Value) string {
	if value.Kind() == '"' {
		value, _ = jsontext.AppendUnquote(nil, value) // It has been parsed.
	}
	return string(value)
}
