package tools

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// Changed is the result of a change. A tool with more to say embeds it.
type Changed struct {
	Warning     string             `json:"warning,omitzero"` // first, where a model reads first
	ID          jsontext.Value     `json:"id,omitzero"`
	ChangeID    string             `json:"change_id"`
	Undoable    bool               `json:"undoable"`
	Differences []field.Difference `json:"differences,omitempty"` // what WordPress stored otherwise than it was sent
	Unchanged   bool               `json:"unchanged,omitzero"`    // it held these values already
}

// Warn adds a sentence to the warning.
func (r *Changed) Warn(sentence string) { r.Warning = strings.TrimSpace(r.Warning + " " + sentence) }

// Changed reports a step that was made, and compares what WordPress stored with what was sent.
func (c *Call) Changed(o *change.Outcome) Changed {
	result := Changed{
		ID: ThingID(o.Thing), ChangeID: o.ChangeID, Undoable: o.Final == "", Warning: strings.TrimSpace(o.Warning + " " + strings.Join(c.Warnings, " ")),
		Differences: field.Compare(o.Sent, o.After, func(f field.Map) field.Map { return c.MaskState(&o.Change, f) }),
	}
	if ignored := o.Ignored(); ignored != nil && o.Step.Keep == "" {
		result.WarnFirst("WordPress ignored " + blocks.Clip(strings.Join(ignored, ", "), 300) +
			". It drops meta that is not registered for REST and fields that the type lacks, and a plugin may hold a field.")
	}
	result.Unchanged = o.Step.Keep == "" && o.Unchanged()
	return result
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
