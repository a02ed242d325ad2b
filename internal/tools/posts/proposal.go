package posts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var (
	// proposalFields are those that an autosave holds.
	proposalFields = []string{"title", "content", "excerpt"}
	// proposalReads are what an autosave must hold too, or restoring it would empty them, and what tells its age.
	proposalReads = []string{"excerpt", "meta.footnotes", "modified_gmt"}
)

// proposal is one user's edits to a live post, which wait for a person.
type proposal struct {
	Texts map[string]proposedText `json:"texts"`
	// Autosave is the digest of the autosave that the gateway last wrote. Any other is a person's.
	Autosave string `json:"autosave"`

	live     field.Map // the post's own texts
	outdated []string  // fields whose proposed text was dropped
	taken    bool      // the user's autosave holds a person's work
}

// proposedText holds for as long as the live text is the one that it was made from.
type proposedText struct {
	Base string `json:"base"` // a digest
	Text string `json:"text"`
}

// proposes reports whether the caller's edits of the post become proposals. Those of synced
// patterns and menus do not, since their editors offer no autosave.
func proposes(c *tools.Call, p *post) bool {
	return c.Holds(policy.Write) && !c.Holds(policy.Publish) && IsLive(p.Status) && !slices.Contains(tools.SharedTypes, p.kind.Name)
}

func proposalName(c *tools.Call, p *post) string {
	return fmt.Sprintf("proposal %d %d", p.ID, c.User.ID)
}

// readProposed reads the post again with all that a proposal needs, and puts the proposed texts in place. Reading twice
// spares every edit of a draft the cost of the excerpt.
func (w *postWrite) readProposed(ctx context.Context, c *tools.Call) (*proposal, error) {
	autosaves, err := wordpress.Get[[]post](ctx, c.WP, w.post.route()+"/autosaves", url.Values{"context": {"edit"}, "_fields": {revisionFields}})
	if err != nil && !wordpress.Refused(err, "rest_no_route") { // Without the route the copy fails too, and says so.
		return nil, err
	}
	if err := w.read(ctx, c, w.post.kind.Name, w.post.ID, proposalReads...); err != nil {
		return nil, err
	}
	pending, err := loadProposal(ctx, c, w.post)
	if err == nil {
		pending.overlay(w.post)
		pending.taken = slices.ContainsFunc(autosaves, func(autosave post) bool { return pending.isUnsavedWork(c, w.post, &autosave) })
	}
	return pending, err
}

// loadProposal returns an empty proposal where there is none.
func loadProposal(ctx context.Context, c *tools.Call, p *post) (*proposal, error) {
	pending, err := change.LoadKept[proposal](ctx, &c.Site.History, proposalName(c, p))
	return cmp.Or(pending, &proposal{Texts: map[string]proposedText{}}), err
}

// overlay puts the proposed texts in place of the post's, and reports whether there were any. It
// drops those whose field has been saved since, whether the owner took them or wrote something else.
func (pr *proposal) overlay(p *post) (shown bool) {
	pr.live = p.state(proposalFields)
	for name, text := range p.texts() {
		proposed, ok := pr.Texts[name]
		switch {
		case !ok || text.Raw == nil:
		case proposed.Base == shortDigest(text.Raw, 16) && IsLive(p.Status):
			text.Raw, shown = schema.Quote(proposed.Text), true
		default:
			delete(pr.Texts, name)
			if proposed.Text != text.String() {
				pr.outdated = append(pr.outdated, name)
			}
		}
	}
	return shown
}

// propose plans to keep the write as a proposal, and to copy it to the user's autosave.
func (pr *proposal) propose(ctx context.Context, c *tools.Call, w *postWrite) (tools.Plan, error) {
	if err := w.checkTexts(c); err != nil {
		return tools.Plan{}, err
	}
	if err := w.refuseLoss(ctx, c); err != nil {
		return tools.Plan{}, err
	}
	p := w.post
	keep := &change.Step{Source: w.source, Keep: proposalName(c, p), Change: change.Change{
		Kind: "proposal", Type: p.kind.Name, Thing: strconv.Itoa(p.ID), Summary: "Propose an edit of " + p.label(),
		Before: p.state(proposalFields), Sent: w.sent,
	}}
	pr.take(p, w.sent)
	keep.Body = field.From(pr)
	steps, autosave := change.Steps{keep}, autosaveStep(w)
	if !pr.taken {
		// If the last step fails, the next edit takes the autosave for a person's, and leaves it alone.
		steps = append(steps, autosave, &change.Step{
			Change: change.Change{Summary: "Note the autosave as the gateway's own"},
			Keep:   keep.Keep, Body: keep.Body, Uses: []change.Use{{Step: 1, From: change.FromVersion, Into: "autosave"}}, Auxiliary: true, Optional: true,
		})
	}
	return tools.Planned(func(outcomes change.Outcomes) (tools.Plan, error) {
		result := postChanged{
			Changed: c.Changed(outcomes.Of(keep)), Type: p.kind.Name, Status: p.Status, Version: p.version().String(), Proposal: true, Autosave: new(false),
			Note: "Not copied to WordPress, because this user has unsaved work on the post in the block editor. It will be with your next edit once they have saved.",
		}
		if !pr.taken {
			result.Differences, result.Note, *result.Autosave = pr.describeCopy(c, outcomes.Of(autosave))
		}
		result.Note = "The live post is unchanged: without the publish tier this is a proposal, which further edits build on. " + result.Note
		if pr.outdated != nil {
			result.Warn(fmt.Sprintf("Somebody saved the post since your last proposal, so that one's %v was set aside. list_changes still shows it.", pr.outdated))
		}
		result.Warn(w.markdownWarning())
		return tools.Reply(result)
	}, steps...)
}

// take adds texts to the proposal and to the post that shows it.
func (pr *proposal) take(p *post, sent field.Map) {
	for name, value := range sent {
		if text := p.texts()[name]; field.Same(value, pr.live[name]) {
			text.Raw = pr.live[name]
			delete(pr.Texts, name)
		} else {
			text.Raw = schema.Quote(sent.String(name))
			pr.Texts[name] = proposedText{Base: shortDigest(pr.live[name], 16), Text: sent.String(name)}
		}
	}
}

// isUnsavedWork reports whether writing the user's one autosave of the post would lose what a person has in this one.
func (pr *proposal) isUnsavedWork(c *tools.Call, p, autosave *post) bool {
	texts := field.Digest(autosave.state(slices.Collect(maps.Keys(pr.live))))
	// The block editor itself throws away an autosave that is older than the post.
	older := field.Map(autosave.Others).String("modified_gmt") < field.Map(p.Others).String("modified_gmt") && !p.ahead("modified_gmt")
	return field.Map(autosave.Others).Int("author") == c.User.ID && texts != pr.Autosave && texts != field.Digest(pr.live) && !older
}

// autosaveStep is optional, since the gateway already keeps the proposal.
func autosaveStep(w *postWrite) *change.Step {
	texts := w.post.state(proposalFields)
	// No status is ever sent: on a post that has just become a draft, this route would publish it.
	body := field.Merge(texts, w.post.state([]string{"meta"}))
	if body["meta"].Kind() != '{' {
		delete(body, "meta")
	}
	return &change.Step{
		Change: change.Change{Kind: "post", Summary: "Copy the proposal to an autosave", Sent: texts, Scope: slices.Collect(maps.Keys(texts))}, Source: w.source, Body: body, Auxiliary: true, Optional: true,
		Request: wordpress.Request{Method: http.MethodPost, Route: w.post.route() + "/autosaves", Query: url.Values{"_fields": {revisionFields}}},
	}
}

func (pr *proposal) describeCopy(c *tools.Call, o *change.Outcome) (differences []field.Difference, note string, copied bool) {
	switch {
	case len(pr.Texts) == 0 && (o.Err != nil || o.Version != pr.Autosave):
		// WordPress 6.1 drops an autosave that equals the post, and says so with an error.
		return nil, "It is now the same as the live post.", false
	case o.Err != nil:
		return nil, "It could not be copied to an autosave: " + c.Exposure().Addresses(o.Err.Error()), false
	}
	return field.Compare(o.Sent, o.After, maps.Clone), "The block editor offers it to the post's owner as an autosave.", true
}

func undoProposal(ctx context.Context, c *tools.Call, ch *change.Change) (tools.Plan, error) {
	w := &postWrite{scope: postScope(nil), sent: ch.Before, exact: true}
	if err := w.read(ctx, c, ch.Type, ch.PostID()); err != nil {
		return tools.Plan{}, err
	}
	pending, err := w.readProposed(ctx, c)
	if err != nil {
		return tools.Plan{}, err
	}
	if w.before = w.post.state(proposalFields); !IsLive(w.post.Status) {
		w.before = nil // On a draft, an autosave would overwrite the post.
	}
	if err := ch.Rewind(w.before); err != nil {
		return tools.Plan{}, err
	}
	return pending.propose(ctx, c, w)
}
