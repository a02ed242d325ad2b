package gateway_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

func undo(agent gatewaytest.Agent, change gatewaytest.Reply) gatewaytest.Reply {
	return agent.Call("undo_change", args{"change_id": change.Str("change_id")})
}

func TestAChangeIsOnRecordBeforeItIsSent(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id, release := g.Token(g.WP.Editor, "write"), draft(g), g.WP.Hold(savePost)
		defer release()
		leaving, hangUp := agent.Leaving()
		wait := leaving.Start("update_post", retitle(id, "New"))
		equal(t, "the record meanwhile", outcomes(g, "update_post"), []string{"error outcome_unknown"})
		hangUp()
		release()
		change := wait().OK().Str("change_id")
		records := g.Records(audit.Filter{Tool: "update_post"})
		equal(t, "records", len(records), 1)
		equal(t, "the record", []string{records[0].Outcome, records[0].User, records[0].Connection, records[0].Target, records[0].Change},
			[]string{"ok", "erika", agent.Connection, fmt.Sprint("post:", id), change})
	})
}

func TestAnEditCostsOneReadAndOneSave(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		agent.Call("update_post", retitle(id, "First")).OK() // It also asks what the gateway then remembers of the site.
		cost := func(tool string, arguments args) int {
			before := len(g.WP.Requests())
			agent.Call(tool, arguments).OK()
			return len(g.WP.Requests()) - before
		}
		equal(t, "requests of a read", cost("get_post", args{"id": id}), 1)
		equal(t, "requests of an edit", cost("update_post", retitle(id, "New")), 2)
		equal(t, "requests of an edit that changes nothing", cost("update_post", retitle(id, "New")), 1)
	})
}

func TestUndoAndRedo(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		change := agent.Call("update_post", retitle(id, "New")).OK()
		undo(g.Token(g.WP.Author, "write"), change).Fails("change_not_found")
		undone := undo(agent, change).OK()
		wantTitle(t, g, id, "Old")
		undo(agent, change).Fails("already_undone")
		undo(g.Token(g.WP.Admin, "write"), undone).OK()
		wantTitle(t, g, id, "New")
	})
}

func TestUndoKeepsALaterEdit(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		change := agent.Call("update_post", retitle(id, "New")).OK()
		g.WP.EditPost(id, func(p *wptest.Post) { p.Title = "A person's" })
		undo(agent, change).Fails("edited_since")
		wantTitle(t, g, id, "A person's")
	})
}

func TestUndoNeedsTheTiersOfTheReverseChange(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		publisher, id := g.Token(g.WP.Editor, "write", "publish"), draft(g)
		change := publisher.Call("update_post", args{"id": id, "status": "publish"}).OK()
		undo(g.Token(g.WP.Editor, "write"), change).Fails("tier_not_granted")
		equal(t, "the status", g.WP.Post(id).Status, "publish")
		undo(publisher, change).OK()
		equal(t, "the status", g.WP.Post(id).Status, "draft")
	})
}

func TestUndoOfMakingTrashingAndDeleting(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor, "write", "publish", "dangerous")
		made := agent.Call("create_post", args{"title": "New"}).OK()
		undo(agent, made).OK()
		equal(t, "the new post's status", g.WP.Post(made.Int("id")).Status, "trash")

		id := live(g)
		agent.Call("restore_post", args{"id": id}).Fails("not_in_trash")
		trashed := agent.Call("trash_post", args{"id": id}).OK()
		agent.Call("update_post", retitle(id, "New")).Fails("in_trash")
		undo(agent, trashed).OK()
		equal(t, "the status and slug", []string{g.WP.Post(id).Status, g.WP.Post(id).Slug}, []string{"publish", "old"})

		undo(agent, agent.Call("delete_post", args{"id": id, "confirm": true}).OK()).Fails("not_undoable")
		equal(t, "the deleted post", g.WP.Post(id).ID, 0)
	})
}

func TestUndoOfWhatIsNoPost(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor, "write", "publish", "pii")
		id := g.WP.AddComment(wptest.Comment{Post: live(g), Content: "Hello"})
		change := agent.Call("moderate_comment", args{"id": id, "status": "spam"}).OK()
		equal(t, "the status", g.WP.Comment(id).Status, "spam")
		undo(agent, change).OK()
		equal(t, "the status", g.WP.Comment(id).Status, "approved")
	})
}

func TestAnEditWhoseAnswerIsLostCanBeUndone(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		g.WP.LoseAnswer(savePost)
		agent.Call("update_post", retitle(id, "New")).Fails("wordpress_unreachable")
		equal(t, "saves", g.WP.Count(savePost), 1)
		time.Sleep(10 * time.Minute) // The post stays locked while PHP may be at work.
		agent.Call("undo_change", args{"change_id": agent.Call("list_changes", nil).OK().Str("items.0.change_id")}).OK()
		wantTitle(t, g, id, "Old")
	})
}

func TestARefusedEditLeavesNoChange(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor, "write")
		g.WP.Refuse(savePost, 403, "rest_cannot_edit")
		agent.Call("update_post", retitle(draft(g), "New")).Fails("wordpress_refused")
		equal(t, "changes", agent.Call("list_changes", nil).OK().Get("items.0"), nil)
	})
}

func TestAStaleVersionSavesNothing(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		version := agent.Call("get_post", args{"id": id}).OK().Str("version")
		g.WP.EditPost(id, func(p *wptest.Post) { p.Content = "<p>A person's</p>" })
		refusal := agent.Call("update_post", args{"id": id, "content": "<p>An agent's</p>", "version": version}).Fails("stale_version")
		equal(t, "the diff shows the person's text", strings.Contains(refusal.Str("diff"), "A person's"), true)
		equal(t, "saves", g.WP.Count(savePost), 0)
	})
}

func TestEditsAtOnceAreAllKept(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		id := g.WP.AddPost(wptest.Post{Status: "draft", Title: "Old", Content: "a b c d e f"})
		agents := []gatewaytest.Agent{g.Token(g.WP.Editor, "write"), g.Token(g.WP.Admin, "write")}
		var edits sync.WaitGroup
		for i, word := range strings.Fields("a b c d e f") {
			edits.Go(func() {
				agents[i%2].Call("replace_text", args{"id": id, "old_text": word, "new_text": strings.ToUpper(word)})
			})
		}
		edits.Wait()
		equal(t, "the content", g.WP.Post(id).Content, "A B C D E F")
	})
}

func TestOfTwoEditsOfOneVersionOneWins(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id, release := g.Token(g.WP.Editor, "write"), draft(g), g.WP.Hold(savePost)
		defer release()
		version := agent.Call("get_post", args{"id": id}).OK().Str("version")
		first := agent.Start("update_post", args{"id": id, "content": "First", "version": version})
		second := agent.Start("update_post", args{"id": id, "content": "Second", "version": version})
		release()
		first().OK()
		second().Fails("stale_version")
		equal(t, "the content", g.WP.Post(id).Content, "First")
	})
}

func TestASaveThatTimedOutCannotLandOnTheNextEdit(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id, release := g.Token(g.WP.Editor, "write"), draft(g), g.WP.Hold(savePost)
		defer release()
		agent.Call("update_post", retitle(id, "Slow")).Fails("wordpress_timeout")
		agent.Call("update_post", retitle(id, "Next")).Fails("busy")
		release()
		synctest.Wait()
		wantTitle(t, g, id, "Slow")
		agent.Call("update_post", retitle(id, "Next")).OK()
		wantTitle(t, g, id, "Next")
	})
}

func TestWithoutPublishAnEditOfALivePostIsAProposal(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), live(g)
		agent.Call("update_post", retitle(id, "New")).OK()
		second := agent.Call("replace_text", args{"id": id, "old_text": "two", "new_text": "three"}).OK()
		equal(t, "it is a proposal", second.Get("proposal"), true)
		texts := func(p wptest.Post) string { return p.Title + p.Content }
		equal(t, "the autosave", texts(g.WP.Autosave(id, g.WP.Editor)), "New<p>one three</p>")
		undo(agent, second).OK()
		equal(t, "the autosave", texts(g.WP.Autosave(id, g.WP.Editor)), "New<p>one two</p>")
		equal(t, "the live post", texts(g.WP.Post(id)), "Old<p>one two</p>")
	})
}

func TestAnEditSendsOnlyItsOwnFields(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		g.WP.Before(savePost, func() { g.WP.EditPost(id, func(p *wptest.Post) { p.Content = "A person's" }) })
		change := agent.Call("update_post", retitle(id, "New")).OK()
		equal(t, "the post", []string{g.WP.Post(id).Title, g.WP.Post(id).Content}, []string{"New", "A person's"})
		equal(t, "the field that differs", change.Str("differences.0.field"), "content")
		agent.Call("undo_change", args{"change_id": change.Str("change_id")}).OK()
		equal(t, "the post after the undo", g.WP.Post(id).Content, "A person's")
	})
}

// A call may wait long for its post, and what it was let in under may have ended by then.
func TestAWaitingEditMeetsAPauseOrRevocation(t *testing.T) {
	for reason, stop := range map[string]func(*testing.T, *gw, gatewaytest.Agent){
		"paused": func(t *testing.T, g *gw, _ gatewaytest.Agent) {
			g.Must(admin.Pause(t.Context(), g.Operator(), admin.Pausing{}))
		},
		"revoked": func(t *testing.T, g *gw, agent gatewaytest.Agent) {
			g.WP.Fail("DELETE /wp/v2/users/me/application-passwords/*", 502) // So that WordPress would still take the edit.
			g.Must(admin.Revoke(t.Context(), g.Operator(), admin.Revocation{ID: agent.Connection}))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			run(t, func(t *testing.T, g *gw) {
				agent, id, release := g.Token(g.WP.Editor, "write"), draft(g), g.WP.Hold(readPost)
				defer release()
				wait := agent.Start("update_post", retitle(id, "New"))
				stop(t, g, agent)
				release()
				equal(t, "the reason", wait().Reason, reason)
				wantTitle(t, g, id, "Old")
			})
		})
	}
}
