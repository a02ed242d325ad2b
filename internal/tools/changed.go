package tools

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// Changed is the result of a change. A tool with more to say embeds it.
type Changed struct {
	ID          jsontext.Value `json:"id,omitzero"`
	ChangeID    string         `json:"change_id"`
	Undoable    bool           `json:"undoable"`
	Differences []Difference   `json:"differences,omitempty"` // what WordPress stored otherwise than it was sent
	Warning     string         `json:"warning,omitzero"`
}

func (r *Changed) warn(sentence string) { r.Warning = strings.TrimSpace(r.Warning + " " + sentence) }

// changed reports a step that was made, and compares what WordPress stored with what was sent.
func (c *Call) changed(o *Outcome) Changed {
	return Changed{
		ID: thingID(o.Thing), ChangeID: o.ChangeID, Undoable: o.Final == "", Warning: o.Warning,
		Differences: compareStored(o.Sent, o.After, func(f Fields) Fields { return maskFields(f, c.exposure(), o.Personal) }),
	}
}

// thingID is an id as results give it: a number, unless it is a name such as a template's.
func thingID(thing string) jsontext.Value {
	if thing == "" {
		return nil
	}
	if id, err := strconv.Atoi(thing); err == nil && strconv.Itoa(id) == thing {
		return jsontext.Value(thing)
	}
	return schema.Quote(thing)
}
