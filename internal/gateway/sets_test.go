package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

func step(tool string, arguments args) args { return args{"tool": tool, "arguments": arguments} }

func stage(agent gatewaytest.Agent, steps ...args) gatewaytest.Reply {
	return agent.Call("stage_changes", args{"title": "A job", "steps": steps})
}

func setOf(staged gatewaytest.Reply) args { return args{"set_id": staged.OK().Str("set_id")} }

func undoOf(set args) args { return args{"change_id": set["set_id"]} }

func livePosts(g *gw, n int) (ids []int) {
	for range n {
		ids = append(ids, live(g))
	}
	return ids
}

func retitleAll(ids []int, title string) args {
	return step("update_post", args{"ids": ids, "title": title})
}

func wantTitles(t *testing.T, g *gw, ids []int, want string) {
	t.Helper()
	var titles []string
	for _, id := range ids {
		titles = append(titles, g.WP.Post(id).Title)
	}
	equal(t, "the titles in WordPress", strings.Join(titles, " "), want)
}

func TestAnAgentStagesWhatOnlyAPersonCanApply(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.Configure(func(e *site.Endpoint) { e.Allow = policy.Read | policy.Write })
		agent, ids := g.Token(g.WP.Editor, "write"), livePosts(g, 2)
		staged := stage(agent, retitleAll(ids, "New"), step("replace_text", args{"id": ids[0], "old_text": "one", "new_text": "1"}),
			step("replace_text", args{"id": ids[0], "old_text": "1 two", "new_text": "1 2"}))
		set := setOf(staged)
		equal(t, "the changes, the last tier and the saves", []any{staged.Int("changes"), staged.Str("needs.1"), g.WP.Count(savePost)}, []any{2, "publish", 0})
		agent.Call("apply_changes", set).Fails("tier_not_allowed")

		g.Must(admin.Pause(t.Context(), g.Operator(), admin.Pausing{}))
		action := admin.SetAction{ID: staged.Str("set_id"), Version: staged.Str("version")}
		_, err := admin.ApplySet(t.Context(), g.Person(g.WP.Author), action)
		equal(t, "another user's try", fault.ReasonOf(err), fault.SetNotFound)
		g.Must(admin.ApplySet(t.Context(), g.Person(g.WP.Editor), action))
		equal(t, "the post, and its saves", []any{g.WP.Post(ids[0]).Content, g.WP.Count(savePost)}, []any{"<p>1 2</p>", 2})
		wantTitles(t, g, ids, "New New")

		g.Must(admin.UndoSet(t.Context(), g.Person(g.WP.Admin), action))
		equal(t, "the post", g.WP.Post(ids[0]).Content, "<p>one two</p>")
		wantTitles(t, g, ids, "Old Old")
		_, err = admin.ApplySet(t.Context(), g.Person(g.WP.Editor), action)
		equal(t, "applying it again", fault.ReasonOf(err), fault.SetClosed)
	})
}

func TestEachStepIsJudgedWhenStagedAndWhenApplied(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write", "publish"), draft(g)
		private := g.WP.AddPost(wptest.Post{Status: "private", Title: "Secret"})
		refused := stage(agent, step("update_post", retitle(private, "x")), step("update_post", args{"id": id, "title": "<script>x</script>"}),
			step("get_post", args{"id": id}), step("job_start", args{"tool": "get_post"}), step("nonsense", args{}), step("update_post", retitle(id, "Old"))).Fails("nothing_to_stage")
		for i, reason := range []string{"tier_not_granted", "tier_not_granted", "not_stageable", "not_stageable", "unknown_tool"} {
			equal(t, fmt.Sprint("problem ", i), refused.Str(fmt.Sprintf("problems.%d.reason", i)), reason)
		}
		equal(t, "a leak, and the steps that change nothing", []any{strings.Contains(refused.Body, "Secret"), refused.Int("unchanged")}, []any{false, 1})

		set := setOf(stage(agent, step("update_post", retitle(id, "New"))))
		g.Configure(func(e *site.Endpoint) { e.Tools.Except, e.MaxChanges = policy.Patterns{"update_post"}, 1 })
		agent.Call("apply_changes", set).Fails("set_conflicts")
		wantTitle(t, g, id, "Old")
		stage(agent, step("trash_post", args{"ids": livePosts(g, 2)})).Fails("set_too_large")
	})
}

func TestAConflictStopsTheWholeSetUnlessItIsSkipped(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids := g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 3)
		set := setOf(stage(agent, retitleAll(ids, "New")))
		g.WP.EditPost(ids[1], func(p *wptest.Post) { p.Title = "Theirs" })
		conflict := agent.Call("apply_changes", set).Fails("set_conflicts")
		equal(t, "the conflict", []string{conflict.Str("conflicts.0.target"), conflict.Str("conflicts.0.reason")}, []string{fmt.Sprint("post:", ids[1]), "target_changed"})
		wantTitles(t, g, ids, "Old Theirs Old")
		equal(t, "applied", agent.Call("apply_changes", args{"set_id": set["set_id"], "skip_conflicts": true}).OK().Int("applied"), 2)

		g.WP.EditPost(ids[2], func(p *wptest.Post) { p.Title = "Later" })
		undone := agent.Call("undo_change", undoOf(set)).OK()
		equal(t, "the undo", []any{undone.Int("undone"), undone.Str("conflicts.0.reason")}, []any{1, "edited_since"})
		wantTitles(t, g, ids, "Old Theirs Later")
	})
}

func TestASetThatWasStoppedSaysHowFarItCameAndGoesOn(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids := g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 3)
		set := setOf(stage(agent, retitleAll(ids, "New")))
		g.WP.After(savePost, func() { g.Must(admin.Pause(t.Context(), g.Operator(), admin.Pausing{Writes: true})) })
		stopped := agent.Call("apply_changes", set).Fails("writes_paused")
		equal(t, "applied and remaining", []int{stopped.Int("applied"), stopped.Int("remaining")}, []int{1, 2})
		g.Must(admin.Resume(t.Context(), g.Operator(), struct{}{}))
		equal(t, "applied", agent.Call("apply_changes", set).OK().Int("applied"), 3)
		wantTitles(t, g, ids, "New New New")
		made := 0
		for _, record := range g.Records(audit.Filter{Tool: "update_post", Outcome: audit.OK}) {
			if record.Change != "" && strings.Contains(record.Detail, fmt.Sprint(set["set_id"])) {
				made++
			}
		}
		equal(t, "the steps on the record, and the saves", []int{made, g.WP.Count(savePost)}, []int{3, 3})
	})
}

func TestOneApprovalCoversExactlyTheSetThatWasShown(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.Configure(func(e *site.Endpoint) { e.Approval.Tools = policy.Patterns{"update_post"} })
		agent, ids := g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 3)
		set := setOf(stage(agent, retitleAll(ids[:2], "New")))
		approve := func() {
			id := agent.Call("apply_changes", set).Fails("approval_required").Str("approval_id")
			g.Must(admin.Approve(t.Context(), g.Operator(), admin.Decision{ID: id}))
		}
		approve()
		agent.Call("stage_changes", args{"set_id": set["set_id"], "steps": []args{retitleAll(ids[2:], "Sly")}}).OK()
		approve()
		wantTitles(t, g, ids, "Old Old Old")
		agent.Call("apply_changes", set).OK()
		wantTitles(t, g, ids, "New New Sly")
	})
}

func TestALongSetGoesOnAsAJobAndPaysForEvery25(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids := g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 60)
		set := setOf(stage(agent, retitleAll(ids, "New")))
		g.Configure(func(e *site.Endpoint) {
			e.Quotas = []site.Quota{{Scope: site.PerCredential, Limit: ratelimit.Limit{Count: 2, Window: time.Minute}}}
		})
		begun := agent.Call("apply_changes", set).OK()
		equal(t, "applied within the quota", begun.Int("applied"), 50)
		agent.Call("job_status", args{"id": begun.Str("job_id")}).Refused(http.StatusTooManyRequests, "rate_limited")
		time.Sleep(3 * time.Minute)
		equal(t, "applied in the end", agent.Call("job_status", args{"id": begun.Str("job_id")}).OK().Int("result.applied"), 60)
		equal(t, "saves", g.WP.Count(savePost), 60)
	})
}

func TestAPersonLeavesChangesOutOrDiscards(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids, ctx := g.Token(g.WP.Editor, "write"), livePosts(g, 2), t.Context()
		staged := stage(agent, retitleAll(ids, "New")).OK()
		action := admin.SetAction{ID: staged.Str("set_id"), Version: staged.Str("version")}
		review, err := admin.ReviewSet(ctx, g.Person(g.WP.Editor), action.ID, 1, 50)
		g.Must(nil, err)
		equal(t, "the page", []any{len(review.Page), review.Page[0].Before.String("title"), review.Page[0].After.String("title")}, []any{1, "Old", "New"})
		set, err := admin.LeaveOut(ctx, g.Person(g.WP.Editor), action.ID, []int{0}, true)
		g.Must(nil, err)
		_, err = admin.ApplySet(ctx, g.Person(g.WP.Editor), action)
		equal(t, "applying what was shown before", fault.ReasonOf(err), fault.StaleVersion)
		g.Must(admin.ApplySet(ctx, g.Person(g.WP.Editor), admin.SetAction{ID: set.ID, Version: set.Version}))
		wantTitles(t, g, ids, "Old New")

		other := setOf(stage(agent, retitleAll(ids, "Never")))
		equal(t, "discarded", agent.Call("undo_change", undoOf(other)).OK().Get("discarded"), any(true))
		agent.Call("apply_changes", other).Fails("set_closed")
		g.Token(g.WP.Author, "write").Call("apply_changes", other).Fails("set_not_found")
		sets, err := admin.ListSets(ctx, g.Operator(), admin.SetFilter{All: true})
		g.Must(nil, err)
		equal(t, "one is discarded", sets[0].State == change.SetDiscarded != (sets[1].State == change.SetDiscarded), true)
	})
}

func TestARollbackUndoesOneConnectionAndKeepsWhatPeopleEdited(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, other, ids, ctx := g.Token(g.WP.Editor, "write", "publish"), g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 5), t.Context()
		agent.Call("update_post", retitle(ids[4], "Before")).OK()
		time.Sleep(time.Hour)
		request := admin.RollbackRequest{Connection: agent.Connection, Since: time.Now(), DryRun: true}
		for _, title := range []string{"One", "Two", "Three"} {
			time.Sleep(time.Second)
			agent.Call("apply_changes", setOf(stage(agent, retitleAll(ids[:2], title)))).OK()
		}
		agent.Call("undo_change", args{"change_id": agent.Call("update_post", retitle(ids[2], "Undone")).OK().Str("change_id")}).OK()
		other.Call("update_post", retitle(ids[3], "Other")).OK()
		g.WP.EditPost(ids[1], func(p *wptest.Post) { p.Title = "Theirs" })
		g.Must(admin.Revoke(ctx, g.Operator(), admin.Revocation{ID: agent.Connection}))
		g.Must(admin.Pause(ctx, g.Operator(), admin.Pausing{}))

		_, err := admin.Rollback(ctx, g.Person(g.WP.Author), admin.RollbackRequest{Connection: agent.Connection})
		equal(t, "another user's try", fault.ReasonOf(err), fault.BadRequest)
		for _, titles := range []string{"Three Theirs Old Other Before", "Old Theirs Old Other Before"} {
			report, err := admin.Rollback(ctx, g.Person(g.WP.Admin), request)
			g.Must(nil, err)
			equal(t, "undone, kept and undone before", []int{len(report.Undone), len(report.Kept), report.AlreadyUndone}, []int{3, 3, 1})
			wantTitles(t, g, ids, titles)
			request.DryRun = false
		}
	})
}

func TestAStepOnTopOfOneThatIsNotMadeKeepsThePersonsEdit(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids := g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 3)
		set := setOf(stage(agent, retitleAll(ids, "New"), step("trash_post", args{"ids": ids})))
		g.WP.EditPost(ids[0], func(p *wptest.Post) { p.Title = "Theirs" })
		g.WP.After(savePost, func() { g.Must(admin.Pause(t.Context(), g.Operator(), admin.Pausing{Writes: true})) })
		set["skip_conflicts"] = true
		agent.Call("apply_changes", set).Fails("writes_paused")
		g.Must(admin.Resume(t.Context(), g.Operator(), struct{}{}))
		g.WP.EditPost(ids[1], func(p *wptest.Post) { p.Title = "Later" })
		agent.Call("apply_changes", set).OK()
		wantTitles(t, g, ids, "Theirs Later New")
		equal(t, "the statuses", []string{g.WP.Post(ids[0]).Status, g.WP.Post(ids[1]).Status, g.WP.Post(ids[2]).Status}, []string{"publish", "publish", "trash"})
	})
}

func TestAStepThatWasInConflictStillNeedsItsApproval(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.Configure(func(e *site.Endpoint) { e.Approval.Tools = policy.Patterns{"replace_text"} })
		agent, ids := g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 2)
		set := setOf(stage(agent, retitleAll(ids[:1], "New"), step("replace_text", args{"id": ids[1], "old_text": "one", "new_text": "1"})))
		g.Configure(func(e *site.Endpoint) { e.Tools.Except = policy.Patterns{"replace_text"} })
		equal(t, "applied", agent.Call("apply_changes", args{"set_id": set["set_id"], "skip_conflicts": true}).OK().Int("applied"), 1)
		g.Configure(func(e *site.Endpoint) { e.Tools.Except = nil })
		agent.Call("apply_changes", set).Fails("approval_required")
	})
}

func TestStepsAddUpAsCallsWould(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id, ctx := g.Token(g.WP.Editor, "write", "publish"), live(g), t.Context()
		tag := func(name string) args {
			return step("update_post", args{"id": id, "add_terms": args{"tags": []string{name}}})
		}
		agent.Call("create_term", args{"taxonomy": "post_tag", "name": "Known"}).OK()
		applied := agent.Call("apply_changes", setOf(stage(agent, tag("Fresh"), tag("Known")))).OK()
		equal(t, "the changes and the tags", []int{applied.Int("applied"), len(g.WP.Post(id).Tags)}, []int{2, 2})

		set := setOf(stage(agent, step("update_post", retitle(id, "Left out"))))
		g.Must(admin.LeaveOut(ctx, g.Person(g.WP.Editor), fmt.Sprint(set["set_id"]), []int{0}, true))
		agent.Call("stage_changes", args{"set_id": set["set_id"], "steps": []args{step("update_post", retitle(id, "Added"))}}).OK()
		agent.Call("apply_changes", set).OK()
		wantTitle(t, g, id, "Added")
	})
}

func TestAJobWaitsForTheQuotaThatItsChecksTake(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids := g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 1000)
		set := setOf(stage(agent, retitleAll(ids, "New")))
		g.Configure(func(e *site.Endpoint) {
			e.Quotas = []site.Quota{{Scope: site.PerCredential, Limit: ratelimit.Limit{Count: 3, Window: time.Second}}}
		})
		job := agent.Call("apply_changes", set).OK().Str("job_id")
		time.Sleep(time.Minute)
		equal(t, "applied in the end", agent.Call("job_status", args{"id": job}).OK().Int("result.applied"), 1000)
	})
}
