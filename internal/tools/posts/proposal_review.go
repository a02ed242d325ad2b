package posts

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Proposal is one that waits, as a person judges it.
type Proposal struct {
	change.ProposalRef
	Login, Client string // empty in format 1
	Connections   []string

	Type, Route, Label string
	Before, After      field.Map // the texts that would change
	PostVersion        string
	// PassedOver means that the post was saved without it while the block editor offered it.
	PassedOver bool

	ended     bool
	texts     map[string]proposedText // as stored
	autosave  string
	textNames []string // those that the type has
}

// Version names exactly what is shown.
func (p *Proposal) Version() string { return field.Digest(p.Before) + field.Digest(p.After) }

// ReadProposals returns those of the proposals that still wait, in order, and takes the others off the site's list.
func ReadProposals(ctx context.Context, c *tools.Call, refs []change.ProposalRef) ([]Proposal, error) {
	all, err := readProposals(ctx, c, refs)
	return slices.DeleteFunc(all, func(p Proposal) bool {
		over := p.ended || len(p.After) == 0
		if over {
			_ = c.Site.Unlist(ctx, p.ProposalRef) // The next list tries again.
		}
		return over
	}), err
}

// EndedProposals returns those that would wait, had their connections not ended.
func EndedProposals(ctx context.Context, c *tools.Call, refs []change.ProposalRef) []Proposal {
	all, _ := readProposals(ctx, c, refs)
	return slices.DeleteFunc(all, func(p Proposal) bool { return !p.ended || len(p.After) == 0 })
}

func readProposals(ctx context.Context, c *tools.Call, refs []change.ProposalRef) (all []Proposal, err error) {
	for page := range slices.Chunk(refs, 50) {
		found, err := readProposedPosts(ctx, c, page)
		if err != nil {
			return nil, err
		}
		for _, ref := range page {
			pending, err := loadProposal(ctx, c, ref.Post, ref.User)
			if err != nil {
				return nil, err
			}
			if p := found[ref.Post]; p == nil || !p.rendered {
				all = append(all, pending.review(ref, p))
			}
		}
	}
	return all, nil
}

// readProposedPosts tries each type in turn, since a proposal of format 1 does not name its post's. A post that is not
// found counts as deleted, so a site that refuses every type, as in maintenance, is an error.
func readProposedPosts(ctx context.Context, c *tools.Call, refs []change.ProposalRef) (map[int]*Post, error) {
	kinds, err := tools.ListPostTypes(ctx, c)
	if err != nil {
		return nil, err
	}
	found, ids := map[int]*Post{}, []int{}
	for _, ref := range refs {
		ids = append(ids, ref.Post)
	}
	refusals := 0
	for _, kind := range kinds {
		if ids = slices.DeleteFunc(ids, func(id int) bool { return found[id] != nil }); len(ids) == 0 {
			break
		}
		more, err := readPosts(ctx, c, kind, ids, []string{"excerpt"})
		if err != nil {
			if refusals++; !wordpress.Hidden(err) || refusals == len(kinds) {
				return nil, err
			}
		}
		maps.Copy(found, more)
	}
	return found, nil
}

// review has no After if nothing waits.
func (pr *proposal) review(ref change.ProposalRef, p *Post) Proposal {
	if p == nil {
		return Proposal{ProposalRef: ref}
	}
	shown := Proposal{
		ProposalRef: ref, Login: pr.Login, Client: pr.Client, Connections: pr.Connections, autosave: pr.Autosave, PassedOver: pr.passedOver(p),
		Type: p.kind.Name, Route: p.route(), Label: p.label(), PostVersion: p.version().String(), ended: pr.ended, texts: maps.Clone(pr.Texts),
	}
	proposed := *p // Another user's proposal may need the post too.
	pr.Offered, pr.ended = "", false
	pr.overlay(&proposed)
	shown.Before, shown.After = field.Differing(pr.live, proposed.state(proposalFields))
	shown.textNames = slices.Collect(maps.Keys(pr.live))
	return shown
}

// End drops the proposal. It gives change.ErrConflict if an agent has edited it since it was read.
func (p *Proposal) End(ctx context.Context, c *tools.Call) error {
	locks := change.Locks{History: &c.Site.History, Wait: c.WP.Timeout}
	defer locks.Release()
	if err := locks.Take(ctx, postTarget(p.Post)); err != nil {
		return err
	}
	pending, err := loadProposal(ctx, c, p.Post, p.User)
	if err != nil {
		return err
	} else if !maps.Equal(pending.Texts, p.texts) {
		return change.ErrConflict
	}
	return c.Site.DropProposal(ctx, p.ProposalRef)
}

// WithdrawAutosave puts the live texts in place of the proposal's copy in WordPress, so that the block editor cannot bring
// it back. wp signs in as the proposal's user. It reports whether the copy is gone.
func (p *Proposal) WithdrawAutosave(ctx context.Context, wp wordpress.Client) bool {
	autosaves, err := wordpress.Get[[]Post](ctx, wp, p.Route+"/autosaves", url.Values{"context": {"edit"}, "_fields": {revisionFields}})
	isCopy := func(autosave Post) bool {
		return autosave.Others.Int("author") == p.User && field.Digest(autosave.state(p.textNames)) == p.autosave
	}
	if err != nil || !slices.ContainsFunc(autosaves, isCopy) {
		return err == nil
	}
	live, err := wordpress.Get[Post](ctx, wp, p.Route, postFieldsQuery(proposalReads))
	if err != nil || !IsLive(live.Status) { // On a draft, an autosave would overwrite the post.
		return false
	}
	texts := live.state(proposalFields)
	for _, body := range []field.Map{field.Merge(texts, field.Map{"meta": unequalFootnotes(&live).JSON()}), unequalTexts(texts)} {
		stored, err := wordpress.Fetch[Post](ctx, wp, wordpress.Request{Method: http.MethodPost, Route: p.Route + "/autosaves", Body: body.JSON()})
		if err != nil || !isCopy(stored) {
			return err == nil || wordpress.Refused(err, "rest_autosave_no_changes")
		}
	}
	return false
}

// unequalTexts serves as unequalFootnotes does, for a type that has none. It adds a space of no width, which WordPress
// counts as text and the block editor trims. The console's preview adds the same.
func unequalTexts(texts field.Map) field.Map {
	name := "content"
	if texts[name] == nil {
		name = "title"
	}
	return field.Merge(texts, field.Map{name: schema.Quote(texts.String(name) + "\ufeff")})
}

// unequalFootnotes spells the post's footnotes otherwise. WordPress keeps the old autosave when a new one equals the post.
func unequalFootnotes(p *Post) field.Map {
	footnotes := "[]"
	if held := p.Others.Object("meta").String("footnotes"); held != "" {
		footnotes = held + " "
	}
	return field.Map{"footnotes": schema.Quote(footnotes)}
}
