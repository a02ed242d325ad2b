package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

func TestAProposalThatWasPassedOverStaysOutOfTheNext(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), live(g)
		agent.Call("update_post", retitle(id, "Unwanted")).OK()
		time.Sleep(time.Minute)
		g.WP.EditPost(id, func(p *wptest.Post) { p.Content = "<p>one two four</p>" })
		equal(t, "the title that the agent reads", agent.Call("get_post", args{"id": id}).OK().Str("title"), "Old")
		next := agent.Call("replace_text", args{"id": id, "old_text": "two", "new_text": "three"}).OK()
		equal(t, "the agent is told", strings.Contains(next.Str("warning"), "[title]"), true)
		equal(t, "the autosave's title", g.WP.Autosave(id, g.WP.Editor).Title, "Old")
	})
}

func TestAProposalEndsWithItsConnection(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		first, second, id := g.Token(g.WP.Editor, "write"), g.Token(g.WP.Editor, "write"), live(g)
		first.Call("update_post", retitle(id, "Unwanted")).OK()
		equal(t, "the title", second.Call("get_post", args{"id": id}).OK().Str("title"), "Unwanted")
		g.Must(admin.Revoke(t.Context(), g.Operator(), admin.Revocation{ID: first.Connection}))
		second.Call("replace_text", args{"id": id, "old_text": "two", "new_text": "three"}).OK()
		now := second.Call("get_post", args{"id": id}).OK()
		equal(t, "the proposal", now.Str("title")+now.Str("content"), "Old<p>one three</p>")
	})
}

func TestAnAdministratorUndoesAnotherUsersProposal(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), live(g)
		undo(g.Token(g.WP.Admin, "write"), agent.Call("update_post", retitle(id, "New")).OK()).OK()
		equal(t, "the title", agent.Call("get_post", args{"id": id}).OK().Str("title"), "Old")
	})
}

func TestUndoingAProposalThatWentLiveChangesThePost(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, owner, id := g.Token(g.WP.Editor, "write"), g.Token(g.WP.Admin, "write", "publish"), live(g)
		proposed := agent.Call("update_post", retitle(id, "New")).OK()
		// Taking a withdrawal back proposes again, and publishes nothing.
		undo(owner, undo(agent, proposed).OK()).OK()
		equal(t, "the live title", g.WP.Post(id).Title, "Old")

		time.Sleep(time.Minute)
		g.WP.EditPost(id, func(p *wptest.Post) { p.Title = "New" })
		undo(agent, proposed).Fails("tier_not_granted")
		undo(owner, proposed).OK()
		equal(t, "the live title", g.WP.Post(id).Title, "Old")
	})
}
