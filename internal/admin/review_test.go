package admin_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

func TestADecidedRequestKeepsWhatWasApproved(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		w, editor := ask(g), g.Person(g.WP.Editor)
		time.Sleep(time.Second)
		g.WP.EditPost(w.post, func(p *wptest.Post) { p.Content = "zero one two" })
		shown, err := admin.ReviewApproval(t.Context(), editor, w.decision.ID)
		g.Must(nil, err)
		w.decision.Seen = shown.Review.Seen
		g.Must(admin.Approve(t.Context(), editor, w.decision))
		g.Must(admin.Approve(t.Context(), editor, w.decision))
		g.Must(admin.Revoke(t.Context(), g.Operator(), admin.Revocation{ID: w.agent.Connection}))
		shown, err = admin.ReviewApproval(t.Context(), editor, w.decision.ID)
		g.Must(nil, err)
		equal(t, "it has ended, and shows the approved text", shown.Ended && strings.Contains(shown.Review.Diff.String(), "+ content: zero one three"), true)
	})
}

func TestAProposalOfFormat1IsListedAndDiscarded(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		ctx, agent, owner := t.Context(), g.Token(g.WP.Editor, "write"), g.Person(g.WP.Admin)
		id := g.WP.AddPost(wptest.Post{Title: "Old", Content: "one two"})
		agent.Call("update_post", args{"id": id, "title": "New"}).OK()
		// Format 1 has an entry among the changes, and none in the list of proposals.
		history, name := owner.History(), change.ProposalRef{Post: id, User: g.WP.Editor.ID}.Name()
		g.Must(nil, history.Store.Delete(ctx, history.Key("proposal", name)))
		g.Must(nil, store.Save(ctx, history.Store, history.Key("change", name), change.Entry{ID: name, Time: time.Now().UTC(), User: g.WP.Editor.ID}, time.Hour))

		others, err := admin.ListProposals(ctx, g.Person(g.WP.Author))
		g.Must(nil, err)
		equal(t, "proposals that another user sees", len(others), 0)
		listed, err := admin.ListProposals(ctx, owner)
		g.Must(nil, err)
		equal(t, "the proposed title", listed[0].After.String("title"), "New")

		action := admin.ProposalAction{ID: admin.ProposalID(listed[0].ProposalRef), Version: listed[0].Version()}
		agent.Call("update_post", args{"id": id, "title": "Newer"}).OK()
		refused(t)(admin.DiscardProposal(ctx, owner, action))
		shown, err := admin.ReviewProposal(ctx, owner, action.ID)
		g.Must(nil, err)
		action.Version = shown.Version()
		g.Must(admin.DiscardProposal(ctx, owner, action))
		equal(t, "the title that the agent reads", agent.Call("get_post", args{"id": id}).OK().Str("title"), "Old")
		equal(t, "the autosave holds the proposal", g.WP.Autosave(id, g.WP.Editor).Title == "Newer", false)
	})
}
