package change

import (
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Change is one change of one thing, as a step describes it and as its undo copy keeps it.
type Change struct {
	Kind    string `json:"kind"`           // such as "post"; it picks the function that undoes it
	Type    string `json:"type,omitzero"`  // a post type or taxonomy
	Thing   string `json:"thing,omitzero"` // its id; for a new thing, the engine sets it
	Summary string `json:"summary"`        // one line, such as `Publish the post "Spring sale"`

	Before field.Map `json:"before,omitzero"` // the whole state; nil for a new thing
	Sent   field.Map `json:"-"`               // the fields that are sent; nil for a deletion
	After  field.Map `json:"after,omitzero"`  // set by the engine; nil when the thing is gone

	Scope []string `json:"scope,omitzero"` // the fields that the state holds
	// Saved changes with each save of the thing, so that an approval also holds for the fields outside Scope.
	Saved string `json:"-"`

	Private  bool   `json:"private,omitzero"`  // only a caller with pii may see the copy; true for any change that needed it
	Personal bool   `json:"personal,omitzero"` // every field is masked, as in a user or a comment
	Final    string `json:"final,omitzero"`    // why it cannot be undone, if it cannot

	// Of an edit of a proposal: whose that is, and the digests of the live texts that it would replace.
	Owner int               `json:"owner,omitzero"`
	Bases map[string]string `json:"bases,omitempty"`

	// Version names the whole state that the change left. In a stored change, Before and After
	// hold only the fields that differ.
	Version string `json:"version"`
	// Deltas stand in a stored change for long texts, which Before and After then lack.
	Deltas map[string]diff.Delta `json:"deltas,omitempty"`
}

// Target names the thing, as in "post:7". For a new one it is the kind alone.
func (ch *Change) Target() string { return strings.TrimSuffix(ch.Kind+":"+ch.Thing, ":") }

// PostID is the thing's id as a number, or 0 if it is a name.
func (ch *Change) PostID() int {
	id, _ := strconv.Atoi(ch.Thing)
	return id
}

func (ch *Change) preview(exposure policy.Exposure) Preview {
	before, after := field.Differing(ch.Before, ch.After)
	return Preview{
		Summary: ch.Summary,
		Before:  field.Text(field.Mask(before, exposure, ch.Personal)),
		After:   field.Text(field.Mask(after, exposure, ch.Personal)),
		Whole:   field.Text(field.Mask(ch.After, exposure, ch.Personal)),
		Version: field.Digest(ch.Before) + ch.Saved,
	}
}

// ErrAlreadyUndone refuses an undo whose target already holds the old values.
var ErrAlreadyUndone = fault.AlreadyUndone.Errorf("This change has been undone: its target has been edited since, and again holds what the change replaced.")
