package gateway_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

const saveComment = "POST /wp/v2/comments/*"

// stageModeration stages the status for so many comments that await moderation.
func stageModeration(g *gw, n int, status string) (agent gatewaytest.Agent, ids []int, set args) {
	agent, post := g.Token(g.WP.Editor, "write", "publish"), live(g)
	for range n {
		ids = append(ids, g.WP.AddComment(wptest.Comment{Post: post, Status: "hold", Content: "Hello"}))
	}
	return agent, ids, setOf(stage(agent, step("moderate_comment", args{"ids": ids, "status": status})))
}

func commentStatuses(g *gw, ids []int) (statuses []string) {
	for _, id := range ids {
		statuses = append(statuses, g.WP.Comment(id).Status)
	}
	return slices.Compact(statuses)
}

func TestCommentsOfASetAreReadTogether(t *testing.T) {
	for _, status := range []string{"spam", "trash"} {
		t.Run(status, func(t *testing.T) {
			run(t, func(t *testing.T, g *gw) {
				agent, ids, set := stageModeration(g, 54, status)
				equal(t, "applied", agent.Call("apply_changes", set).OK().Int("applied"), 54)
				equal(t, "the statuses", commentStatuses(g, ids), []string{status})
				// One for staging, one before anything is sent, and one for each of 4, 25 and 25.
				equal(t, "reads of lists and of one", []int{g.WP.Count("GET /wp/v2/comments"), g.WP.Count("GET /wp/v2/comments/*")}, []int{5, 0})
				equal(t, "undone", agent.Call("undo_change", undoOf(set)).OK().Int("undone"), 54)
				equal(t, "the statuses", commentStatuses(g, ids), []string{"hold"})
			})
		})
	}
}

func TestACommentIsReadAgainAfterASlowSave(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids, set := stageModeration(g, 2, "approved")
		g.WP.Before(saveComment, func() {
			time.Sleep(2 * time.Second)
			g.WP.EditComment(ids[1], func(c *wptest.Comment) { c.Status = "spam" })
		})
		equal(t, "the conflict", agent.Call("apply_changes", set).OK().Str("conflicts.0.reason"), "target_changed")
		equal(t, "the statuses", commentStatuses(g, ids), []string{"approved", "spam"})
	})
}

func TestAFailingSiteStopsTheCommentsThatFollow(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids, set := stageModeration(g, 4, "approved")
		g.WP.After(saveComment, func() { g.WP.Fail(saveComment, http.StatusBadGateway) })
		stopped := agent.Call("apply_changes", set)
		equal(t, "applied, and the saves", []int{stopped.Int("applied"), g.WP.Count(saveComment)}, []int{1, 2})
		ended := agent.Call("apply_changes", set).OK()
		equal(t, "applied in the end, and the one in doubt", []any{ended.Int("applied"), ended.Str("unknown.0.target")}, []any{3, fmt.Sprint("comment:", ids[1])})
		equal(t, "the statuses", commentStatuses(g, ids), []string{"approved", "hold", "approved"})
	})
}

// stageOnPosts stages the approval of two comments on each of six posts.
func stageOnPosts(g *gw) (agent gatewaytest.Agent, ids []int, set args) {
	agent = g.Token(g.WP.Editor, "write", "publish")
	for _, post := range livePosts(g, 6) {
		for range 2 {
			ids = append(ids, g.WP.AddComment(wptest.Comment{Post: post, Status: "hold", Content: "Hello"}))
		}
	}
	return agent, ids, setOf(stage(agent, step("moderate_comment", args{"ids": ids, "status": "approved"})))
}

func TestOnlyCommentsOnDifferentPostsAreSavedSideBySide(t *testing.T) {
	const save = 100 * time.Millisecond
	took := func(g *gw, agent gatewaytest.Agent, ids []int, set args) time.Duration {
		for range ids {
			g.WP.Before(saveComment, func() { time.Sleep(save) })
		}
		began := time.Now()
		equal(t, "applied", agent.Call("apply_changes", set).OK().Int("applied"), len(ids))
		equal(t, "the statuses", commentStatuses(g, ids), []string{"approved"})
		return time.Since(began).Truncate(save)
	}
	run(t, func(t *testing.T, g *gw) {
		agent, ids, set := stageModeration(g, 12, "approved")
		equal(t, "the time on one post", took(g, agent, ids, set), 12*save)
		// The first four are on two posts, and the other eight on four, of which three go at once.
		agent, ids, set = stageOnPosts(g)
		equal(t, "the time on six posts", took(g, agent, ids, set), 6*save)
	})
}

func TestAPauseStopsEveryLane(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids, set := stageOnPosts(g)
		g.WP.Before(saveComment, func() {
			time.Sleep(time.Millisecond)
			g.Must(admin.Pause(t.Context(), g.Operator(), admin.Pausing{Writes: true}))
		})
		g.WP.Before(saveComment, func() { time.Sleep(time.Second) })
		stopped := agent.Call("apply_changes", set).Fails("writes_paused")
		equal(t, "applied, remaining and the saves", []int{stopped.Int("applied"), stopped.Int("remaining"), g.WP.Count(saveComment)}, []int{2, 10, 2})
		g.Must(admin.Resume(t.Context(), g.Operator(), struct{}{}))
		equal(t, "applied in the end", agent.Call("apply_changes", set).OK().Int("applied"), 12)
		equal(t, "the statuses", commentStatuses(g, ids), []string{"approved"})
	})
}

func TestARefusedBatchIsNoFailureOnTheRecord(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor, "write", "publish")
		agent.Call("apply_changes", setOf(stage(agent, retitleAll(livePosts(g, 3), "New")))).OK()
		equal(t, "the batches", g.WP.Count("POST /batch/v1"), 1)
		equal(t, "the records", outcomes(g, "update_post"), []string{"ok", "ok", "ok"})
	})
}
