package posts

import (
	"cmp"
	"context"
	"maps"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// undoProposal takes an edit out of the proposal that holds it or, once that has gone live, out of the post.
func undoProposal(ctx context.Context, c *tools.Call, ch *change.Change) (tools.Plan, error) {
	w := &postWrite{scope: postScope(proposalFields), exact: true}
	if err := w.read(ctx, c, ch.Type, ch.PostID()); err != nil {
		return tools.Plan{}, err
	}
	pending, err := w.readProposed(ctx, c, ch.Owner)
	if err != nil {
		return tools.Plan{}, err
	}
	texts := w.post.state(proposalFields)
	if !IsLive(w.post.Status) {
		texts = nil // On a draft, an autosave would overwrite the post.
	}
	if err := ch.Rewind(texts); err != nil {
		return tools.Plan{}, err
	}
	w.sent = maps.Clone(ch.Before)
	wentLive := 0
	for name := range w.sent {
		_, waits := pending.Texts[name]
		switch base := cmp.Or(ch.Bases[name], pending.bases[name]); {
		case waits:
		case base == "": // A copy of format 1 does not say.
			return tools.Plan{}, fault.EditedSince.Errorf("The proposal that this edit was a part of has ended. Edit the post by hand.")
		case base != textDigest(pending.live[name]):
			wentLive++
		}
	}
	switch wentLive {
	case 0:
		w.before = texts
		return pending.propose(ctx, c, w)
	case len(w.sent):
		if err := w.read(ctx, c, ch.Type, ch.PostID()); err != nil { // without the texts that still wait
			return tools.Plan{}, err
		}
		return w.plan(ctx, c)
	}
	return tools.Plan{}, fault.EditedSince.Errorf("A part of this proposed edit has gone live and a part still waits, so it cannot be undone in one step. Edit the post by hand.")
}
