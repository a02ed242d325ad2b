package tools

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// Changed is the result of a change. A tool with more to say embeds it.
type Changed struct {
	ID          jsontext.Value     `json:"id,omitzero"`
	ChangeID    string             `json:"change_id"`
	Undoable    bool               `json:"undoable"`
	Differences []field.Difference `json:"differences,omitempty"` // what WordPress stored otherwise than it was sent
	Warning     string             `json:"warning,omitzero"`
}

// Warn adds a sentence to the warning.
func (r *Changed) Warn(sentence string) { r.Warning = strings.TrimSpace(r.Warning + " " + sentence) }

// Changed reports a step that was made, and compares what WordPress stored with what was sent.
func (c *Call) Changed(o *change.Outcome) Changed {
	return Changed{
		ID: ThingID(o.Thing), ChangeID: o.ChangeID, Undoable: o.Final == "", Warning: o.Warning,
		Differences: field.Compare(o.Sent, o.After, func(f field.Map) field.Map { return field.Mask(f, c.Exposure(), o.Personal) }),
	}
}

// ThingID is an id as results give it: a number, unless it is a name such as a template's.
func ThingID(thing string) jsontext.Value {
	if thing == "" {
		return nil
	}
	if id, err := strconv.Atoi(thing); err == nil && strconv.Itoa(id) == thing {
		return jsontext.Value(thing)
	}
	return schema.Quote(thing)
}
