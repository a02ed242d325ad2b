package tools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Change is one change of one thing, as a tool describes it to Call.apply.
type Change struct {
	Kind    string `json:"kind"`           // such as "post"; it picks the function that undoes it
	Type    string `json:"type,omitzero"`  // a post type or taxonomy
	Thing   string `json:"thing,omitzero"` // its id; for a new thing, send sets it
	Summary string `json:"summary"`        // one line, such as `Publish the post "Spring sale"`

	Before Fields `json:"before,omitzero"` // the whole state; nil for a new thing
	Sent   Fields `json:"-"`               // the fields that are sent; nil for a deletion
	After  Fields `json:"after,omitzero"`  // set by apply; nil when the thing is gone

	Scope []string `json:"scope,omitzero"` // the fields that the state holds, where they vary
	// Saved changes with each save of the thing, so that an approval also holds for the fields outside Scope.
	Saved string `json:"-"`

	Private  bool   `json:"private,omitzero"`  // only a caller with pii may see the copy; true for any change that needed it
	Personal bool   `json:"personal,omitzero"` // every field is masked, as in a user or a comment
	Final    string `json:"final,omitzero"`    // why it cannot be undone, if it cannot

	// Version names the whole state that the change left. In a stored change, Before and After
	// hold only the fields that differ.
	Version string `json:"version"`
}

// Changed is the result of a change. A tool with more to say embeds it.
type Changed struct {
	ID          jsontext.Value `json:"id,omitzero"`
	ChangeID    string         `json:"change_id"`
	Undoable    bool           `json:"undoable"`
	Differences []Difference   `json:"differences,omitempty"` // what WordPress stored otherwise than it was sent
	Warning     string         `json:"warning,omitzero"`
}

func (r *Changed) warn(sentence string) { r.Warning = strings.TrimSpace(r.Warning + " " + sentence) }

// apply makes a change: it sets the call's Target and Preview, commits, stores what the change
// replaces, runs send, and compares what WordPress stored with what was sent. send returns the
// thing's whole new state, with the same fields as Before, or nil if the thing is gone.
//
// The copy is stored first, so it survives a crash or a timeout in the middle of the write.
func (c *Call) apply(ctx context.Context, change *Change, send func() (Fields, error)) (Changed, error) {
	if change.Sent != nil {
		change.After = mergeFields(change.Before, change.Sent)
	}
	change.Private = change.Private || c.Tiers().Has(policy.PII)
	c.Target = change.target()
	if c.Preview == nil {
		c.Preview = func() Preview { return change.preview(c.Site.Privacy.Exposure(true, true)) }
	}
	if err := c.Gate.Commit(ctx); err != nil {
		return Changed{}, err
	}
	entry := newChangeEntry(c)
	if change.Before != nil {
		if err := c.Site.saveChange(ctx, entry, change); err != nil {
			return Changed{}, err
		}
	}
	stored, err := send()
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		return Changed{}, c.abandonChange(ctx, entry, change, err)
	}
	c.Target = change.target()
	result := Changed{ID: thingID(change.Thing), ChangeID: entry.ID, Undoable: change.Final == ""}
	result.Differences = compareStored(change.Sent, stored, func(f Fields) Fields { return maskFields(f, c.exposure(), change.Personal) })
	if change.After = stored; change.Before == nil || digestFields(stored) != change.Version {
		if err := c.Site.saveChange(ctx, entry, change); err != nil {
			result.Undoable, result.Warning = false, "The change was made, but the gateway's store failed, so it cannot be undone."
		}
	}
	if result.Undoable {
		c.Change = entry.ID
	}
	return result, nil
}

// abandonChange drops the copy of a change that surely was not made, and points to it otherwise.
func (c *Call) abandonChange(ctx context.Context, entry *changeEntry, change *Change, cause error) error {
	if change.Before == nil {
		return cause
	}
	fault, faulted := errors.AsType[*wordpress.Fault](cause)
	refusal, refused := errors.AsType[*wordpress.Error](cause)
	if faulted && fault.Unknown || refused && refusal.Status == http.StatusInternalServerError {
		if c.Change = entry.ID; faulted {
			c.late = fault.Ended
		}
		return fmt.Errorf("%w What it would have replaced is kept as change %s", cause, entry.ID)
	}
	_ = c.Site.dropChange(ctx, entry.ID) // A copy that stays is harmless: undoing it is refused as stale.
	return cause
}

func (ch *Change) target() string { return strings.TrimSuffix(ch.Kind+":"+ch.Thing, ":") }

func (ch *Change) postID() int {
	id, _ := strconv.Atoi(ch.Thing)
	return id
}

func (ch *Change) preview(exposure policy.Exposure) Preview {
	before, after := changedFields(ch.Before, ch.After)
	return Preview{
		Summary: ch.Summary,
		Before:  fieldsText(maskFields(before, exposure, ch.Personal)),
		After:   fieldsText(maskFields(after, exposure, ch.Personal)),
		Whole:   fieldsText(maskFields(ch.After, exposure, ch.Personal)),
		Version: digestFields(ch.Before) + ch.Saved,
	}
}

// untouched refuses to undo a change unless current, the thing's whole state, is as the change left it.
func (ch *Change) untouched(current Fields) error {
	if digestFields(current) == ch.Version {
		return nil
	}
	return Refuse("edited_since", "%s has been edited since this change, and undoing it would lose that edit. "+
		"Undo the later changes first, or look at the old values with list_changes and set them by hand.", ch.target())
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
