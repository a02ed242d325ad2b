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
	"strings"

	"github.com/go-json-experiment/json/jsontext"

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
	// Offered is when the post had last been saved at the time of that autosave.
	Offered string `json:"offered,omitzero"`
	// Connections are those that made the texts. The proposal ends with any of them.
	Connections []string `json:"connections,omitempty"`
	Login       string   `json:"login,omitzero"`
	Client      string   `json:"client,omitzero"`

	user     int
	live     field.Map         // the post's own texts
	bases    map[string]string // of the texts that were stored, also those that were dropped
	outdated []string          // fields whose proposed text was dropped
	ended    bool              // one of its connections has
	taken    bool              // the user's autosave holds a person's work
}

// proposedText holds for as long as the live text is the one that it was made from.
type proposedText struct {
	Base string `json:"base"` // a digest
	Text string `json:"text"`
}

// proposes reports whether the caller's edits of the post become proposals. Those of synced
// patterns and menus do not, since their editors offer no autosave.
func proposes(c *tools.Call, p *Post) bool {
	return c.Holds(policy.Write) && !c.Holds(policy.Publish) && IsLive(p.Status) && !slices.Contains(tools.SharedTypes, p.kind.Name)
}

func textDigest(text jsontext.Value) string { return shortDigest(text, 16) }

// readProposed reads the post again with all that a proposal needs, and puts the proposed texts in place. Reading twice
// spares every edit of a draft the cost of the excerpt.
func (w *postWrite) readProposed(ctx context.Context, c *tools.Call, user int) (*proposal, error) {
	autosaves, err := wordpress.Get[[]Post](ctx, c.WP, w.post.route()+"/autosaves", url.Values{"context": {"edit"}, "_fields": {revisionFields}})
	if err != nil && !wordpress.Refused(err, "rest_no_route") { // Without the route the copy fails too, and says so.
		return nil, err
	}
	if err := w.read(ctx, c, w.post.kind.Name, w.post.ID, proposalReads...); err != nil {
		return nil, err
	}
	pending, err := loadProposal(ctx, c, w.post.ID, user)
	if err == nil {
		pending.overlay(w.post)
		pending.taken = slices.ContainsFunc(autosaves, func(autosave Post) bool { return pending.isUnsavedWork(c, w.post, &autosave) })
	}
	return pending, err
}

// loadProposal returns an empty proposal where there is none.
func loadProposal(ctx context.Context, c *tools.Call, postID, user int) (*proposal, error) {
	ref := change.ProposalRef{Post: postID, User: user}
	pending, err := change.LoadKept[proposal](ctx, &c.Site.History, ref.Name())
	if pending != nil && err == nil && user == c.User.ID {
		// It may be of an earlier user who had this id.
		if ref.Time, err = c.Site.ProposedAt(ctx, ref); !ref.Time.IsZero() && !c.User.Owns(user, ref.Time) {
			pending = nil
		}
	}
	pending = cmp.Or(pending, &proposal{Texts: map[string]proposedText{}})
	pending.user = user
	if err != nil || !slices.ContainsFunc(pending.Connections, func(id string) bool { return id != c.Caller }) {
		return pending, err
	}
	live, err := c.Gateway.Live(ctx, pending.Connections)
	pending.ended = slices.ContainsFunc(pending.Connections, func(id string) bool { return !live[id] })
	return pending, err
}

// passedOver reports whether the post was saved while the block editor offered the proposal, after which it no longer does.
func (pr *proposal) passedOver(p *Post) bool { return pr.Offered != "" && pr.Offered != p.Modified }

// overlay puts the proposed texts in place of the post's, and reports whether there were any. It drops those whose field
// has been saved since, whether the owner took them or wrote something else, and all of a proposal that no longer waits.
func (pr *proposal) overlay(p *Post) (shown bool) {
	pr.live, pr.bases = p.state(proposalFields), map[string]string{}
	waits := IsLive(p.Status) && !pr.ended && !pr.passedOver(p)
	for name, text := range p.texts() {
		proposed, ok := pr.Texts[name]
		switch pr.bases[name] = proposed.Base; {
		case !ok || text.Raw == nil:
		case waits && proposed.Base == textDigest(text.Raw):
			text.Raw, shown = schema.Quote(proposed.Text), true
		default:
			delete(pr.Texts, name)
			if proposed.Text != text.String() {
				pr.outdated = append(pr.outdated, name)
			}
		}
	}
	if !waits {
		pr.Offered, pr.Connections = "", nil
	}
	return shown
}

// sign notes who edits the proposal. Application passwords have no connection.
func (pr *proposal) sign(c *tools.Call) {
	if len(pr.Texts) == 0 {
		pr.Connections = nil
	}
	if pr.Login, pr.Client = c.User.Login, c.Gateway.Client(); !strings.HasPrefix(c.Caller, "app:") && !slices.Contains(pr.Connections, c.Caller) {
		pr.Connections = append(pr.Connections, c.Caller)
	}
}

// propose plans to keep the write as a proposal, and to copy it to the user's autosave.
func (pr *proposal) propose(ctx context.Context, c *tools.Call, w *postWrite) (tools.Plan, error) {
	if err := w.checkTexts(ctx, c); err != nil {
		return tools.Plan{}, err
	}
	if err := w.refuseLoss(ctx, c); err != nil {
		return tools.Plan{}, err
	}
	p := w.post
	keep := &change.Step{Source: w.source, Keep: change.ProposalRef{Post: p.ID, User: pr.user}.Name(), Change: change.Change{
		Kind: "proposal", Type: p.kind.Name, Thing: strconv.Itoa(p.ID), Summary: "Propose an edit of " + p.label(),
		Before: p.state(proposalFields), Sent: w.sent, Owner: pr.user, Bases: map[string]string{},
	}}
	for name := range w.sent {
		keep.Bases[name] = textDigest(pr.live[name])
	}
	if !w.exact { // An undo may be a person's, whose sign-in soon ends.
		pr.sign(c)
	}
	if pr.take(p, w.sent); pr.taken && pr.user == c.User.ID {
		pr.Offered = "" // The autosave no longer holds it.
	}
	keep.Body = field.From(pr)
	steps := change.Steps{keep}
	var autosave *change.Step
	copies := !pr.taken && pr.user == c.User.ID
	if copies {
		pr.Offered = p.Modified
		steps = append(steps, autosaveSteps(w, len(pr.Texts) == 0)...)
		last := len(steps) - 1
		autosave = steps[last]
		// If the last step fails, the next edit takes the autosave for a person's, and leaves it alone.
		steps = append(steps, &change.Step{
			Change: change.Change{Summary: "Note the autosave as the gateway's own"},
			Keep:   keep.Keep, Body: field.From(pr), Uses: []change.Use{{Step: last, From: change.FromVersion, Into: "autosave"}}, Auxiliary: true, Optional: true,
		})
	}
	return tools.Planned(func(outcomes change.Outcomes) (tools.Plan, error) {
		result := postChanged{
			Changed: c.Changed(outcomes.Of(keep)), Type: p.kind.Name, Status: p.Status, Version: p.version().String(), Proposal: true, Autosave: new(false),
			Note: "Not copied to WordPress, because this user has unsaved work on the post in the block editor. It will be with your next edit once they have saved.",
		}
		if copies {
			result.Differences, result.Note, *result.Autosave = pr.describeCopy(c, outcomes.Of(autosave))
		} else if pr.user != c.User.ID {
			result.Note = ""
			result.Warn("The proposal is another user's, so the block editor may offer its earlier text as an autosave until the post is next saved.")
		}
		result.Note = "The live post is unchanged: without the publish tier this is a proposal, which further edits build on. " + result.Note
		if pr.outdated != nil {
			result.Warn(fmt.Sprintf("Since the last proposal somebody saved the post, or the connection that made it ended, so that one's %v was set aside. list_changes still shows it.", pr.outdated))
		}
		result.Warn(w.markdownWarning())
		return tools.Reply(result)
	}, steps...)
}

// take adds texts to the proposal and to the post that shows it.
func (pr *proposal) take(p *Post, sent field.Map) {
	for name, value := range sent {
		if text := p.texts()[name]; field.Same(value, pr.live[name]) {
			text.Raw = pr.live[name]
			delete(pr.Texts, name)
		} else {
			text.Raw = schema.Quote(sent.String(name))
			pr.Texts[name] = proposedText{Base: textDigest(pr.live[name]), Text: sent.String(name)}
		}
	}
}

// isUnsavedWork reports whether writing the user's one autosave of the post would lose what a person has in this one.
func (pr *proposal) isUnsavedWork(c *tools.Call, p, autosave *Post) bool {
	texts := field.Digest(autosave.state(slices.Collect(maps.Keys(pr.live))))
	// The block editor itself throws away an autosave that is older than the post.
	older := autosave.Others.String("modified_gmt") < p.Others.String("modified_gmt") && !p.ahead("modified_gmt")
	return autosave.Others.Int("author") == c.User.ID && !older &&
		!slices.Contains([]string{pr.Autosave, field.Digest(pr.live), field.Digest(unequalTexts(pr.live))}, texts)
}

// autosaveSteps are optional, since the gateway already keeps the proposal.
func autosaveSteps(w *postWrite, withdrawn bool) change.Steps {
	// No status is ever sent: on a post that has just become a draft, this route would publish it.
	texts, meta := w.post.state(proposalFields), w.post.state([]string{"meta"})
	save := func(body field.Map) *change.Step {
		return &change.Step{
			Change: change.Change{Kind: "post", Summary: "Copy the proposal to an autosave", Sent: texts, Scope: slices.Collect(maps.Keys(texts))}, Source: w.source, Body: body, Auxiliary: true, Optional: true,
			Request: wordpress.Request{Method: http.MethodPost, Route: w.post.route() + "/autosaves", Query: url.Values{"_fields": {revisionFields}}},
		}
	}
	switch hasFootnotes := meta["meta"].Kind() == '{'; {
	case hasFootnotes && withdrawn:
		return change.Steps{save(field.Merge(texts, field.Map{"meta": unequalFootnotes(w.post).JSON()}))}
	case hasFootnotes:
		return change.Steps{save(field.Merge(texts, meta))}
	case withdrawn: // With the second, WordPress 6.1 drops the autosave. Later versions keep the first.
		return change.Steps{save(unequalTexts(texts)), save(texts)}
	}
	return change.Steps{save(texts)}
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
