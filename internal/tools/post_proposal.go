package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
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

	live     Fields   // the post's own texts
	outdated []string // fields whose proposed text was dropped
}

// proposedText holds for as long as the live text is the one that it was made from.
type proposedText struct {
	Base string `json:"base"` // a digest
	Text string `json:"text"`
}

// proposes reports whether the caller's edits of the post become proposals. Those of synced
// patterns and menus do not, since their editors offer no autosave.
func proposes(c *Call, p *post) bool {
	return c.Holds(policy.Write) && !c.Holds(policy.Publish) && isLive(p.Status) && !slices.Contains(sharedTypes, p.kind.Name)
}

func proposalName(c *Call, p *post) string { return fmt.Sprintf("proposal %d %d", p.ID, c.User.ID) }

// readProposed reads a post with all that a proposal needs, and with the proposed texts in place.
func readProposed(ctx context.Context, c *Call, typeName string, id int, more []string) (*post, *proposal, error) {
	p, err := readPost(ctx, c, typeName, id, slices.Concat(more, proposalReads)...)
	if err != nil {
		return nil, nil, err
	}
	pending, err := loadProposal(ctx, c, p)
	if err == nil {
		pending.overlay(p)
	}
	return p, pending, err
}

// loadProposal returns an empty proposal where there is none.
func loadProposal(ctx context.Context, c *Call, p *post) (*proposal, error) {
	pending, err := loadKept[proposal](ctx, c, proposalName(c, p))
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
		case proposed.Base == shortDigest(text.Raw, 16) && isLive(p.Status):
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

// propose keeps the write as a proposal, and copies it to the user's autosave.
func (pr *proposal) propose(ctx context.Context, c *Call, w *postWrite) (Result, error) {
	if err := w.checkTexts(c); err != nil {
		return Result{}, err
	}
	p := w.post
	free, err := pr.autosaveIsFree(ctx, c, p)
	if err != nil {
		return Result{}, err
	}
	result := postChanged{Type: p.kind.Name, Status: p.Status, Proposal: true, Autosave: new(false)}
	change := &Change{
		Kind: "proposal", Type: p.kind.Name, Thing: strconv.Itoa(p.ID), Summary: "Propose an edit of " + p.label(),
		Before: p.state(proposalFields), Sent: w.sent,
	}
	var differences []Difference
	result.Changed, err = c.apply(ctx, change, func() (Fields, error) {
		pr.take(p, w.sent)
		if err := keep(ctx, c, proposalName(c, p), pr); err != nil {
			return nil, err
		}
		result.Note = "Not copied to WordPress, because this user has unsaved work on the post in the block editor. It will be with your next edit once they have saved."
		if free {
			differences, result.Note, *result.Autosave = pr.copyToAutosave(ctx, c, p)
		}
		return p.state(proposalFields), nil
	})
	if err != nil {
		return Result{}, err
	}
	result.Differences, result.Version = differences, p.version().String()
	result.Note = "The live post is unchanged: without the publish tier this is a proposal, which further edits build on. " + result.Note
	if pr.outdated != nil {
		result.warn(fmt.Sprintf("Somebody saved the post since your last proposal, so that one's %v was set aside. list_changes still shows it.", pr.outdated))
	}
	result.warn(w.markdownWarning())
	return Reply(result)
}

// take adds texts to the proposal and to the post that shows it.
func (pr *proposal) take(p *post, sent Fields) {
	for name, value := range sent {
		if text := p.texts()[name]; sameValue(value, pr.live[name]) {
			text.Raw = pr.live[name]
			delete(pr.Texts, name)
		} else {
			text.Raw = schema.Quote(sent.String(name))
			pr.Texts[name] = proposedText{Base: shortDigest(pr.live[name], 16), Text: sent.String(name)}
		}
	}
}

// autosaveIsFree reports whether the user's one autosave of the post can be written without losing a person's work.
func (pr *proposal) autosaveIsFree(ctx context.Context, c *Call, p *post) (bool, error) {
	autosaves, err := wordpress.Get[[]post](ctx, c.WP, p.route()+"/autosaves", url.Values{"context": {"edit"}, "_fields": {revisionFields}})
	if wordpress.Refused(err, "rest_no_route") {
		return true, nil // The copy fails in the same way, and says so.
	}
	return !slices.ContainsFunc(autosaves, func(autosave post) bool {
		texts := autosave.state(slices.Collect(maps.Keys(pr.live)))
		// The block editor itself throws away an autosave that is older than the post.
		older := Fields(autosave.Others).String("modified_gmt") < Fields(p.Others).String("modified_gmt") && !p.ahead("modified_gmt")
		spent := older || digestFields(texts) == digestFields(pr.live)
		return Fields(autosave.Others).Int("author") == c.User.ID && digestFields(texts) != pr.Autosave && !spent
	}), err
}

// copyToAutosave cannot fail the call, since the gateway already keeps the proposal.
func (pr *proposal) copyToAutosave(ctx context.Context, c *Call, p *post) (differences []Difference, note string, copied bool) {
	texts := p.state(proposalFields)
	// No status is ever sent: on a post that has just become a draft, this route would publish it.
	body := mergeFields(texts, p.state([]string{"meta"}))
	if body["meta"].Kind() != '{' {
		delete(body, "meta")
	}
	autosave, err := wordpress.Fetch[post](ctx, c.WP, wordpress.Request{
		Method: http.MethodPost, Route: p.route() + "/autosaves", Query: url.Values{"_fields": {revisionFields}}, Body: body.JSON(),
	})
	if len(pr.Texts) == 0 && (err != nil || digestFields(autosave.state(proposalFields)) != pr.Autosave) {
		// WordPress 6.1 drops an autosave that equals the post, and says so with an error.
		return nil, "It is now the same as the live post.", false
	}
	if err != nil {
		return nil, "It could not be copied to an autosave: " + c.exposure().Addresses(err.Error()), false
	}
	stored := autosave.state(slices.Collect(maps.Keys(texts)))
	pr.Autosave = digestFields(stored)
	// If this fails, the next edit takes the autosave for a person's, and leaves it alone.
	_ = keep(context.WithoutCancel(ctx), c, proposalName(c, p), pr)
	return compareStored(texts, stored, maps.Clone), "The block editor offers it to the post's owner as an autosave.", true
}

func undoProposal(ctx context.Context, c *Call, change *Change) (Result, error) {
	id := change.postID()
	unlock, err := lockPost(ctx, c, id)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	p, pending, err := readProposed(ctx, c, change.Type, id, nil)
	if err != nil {
		return Result{}, err
	}
	before := p.state(proposalFields)
	if !isLive(p.Status) {
		before = nil // On a draft, an autosave would overwrite the post.
	}
	if err := change.untouched(before); err != nil {
		return Result{}, err
	}
	return pending.propose(ctx, c, &postWrite{post: p, before: before, sent: change.Before, exact: true})
}
