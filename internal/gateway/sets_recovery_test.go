package gateway_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
)

func TestAnUndoWaitsForAWriteThatTimedOut(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids := g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 1)
		set, release := setOf(stage(agent, retitleAll(ids, "New"))), g.WP.Hold(savePost)
		defer release()
		equal(t, "the change in doubt", agent.Call("apply_changes", set).Fails("wordpress_timeout").Str("unknown.0.target"), fmt.Sprint("post:", ids[0]))
		time.AfterFunc(gatewaytest.Timeout/2, release)
		equal(t, "undone", agent.Call("undo_change", undoOf(set)).OK().Int("undone"), 1)
		equal(t, "the saves", g.WP.Count(savePost), 2)
		wantTitles(t, g, ids, "Old")
	})
}

func TestDiscardingACrashedSetKeepsWhatWasMadeUndoable(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, ids, ctx := g.Token(g.WP.Editor, "write", "publish"), livePosts(g, 3), t.Context()
		set := setOf(stage(agent, retitleAll(ids, "New")))
		action, history := admin.SetAction{ID: fmt.Sprint(set["set_id"])}, g.Operator().History()
		// The store is put back to what it held when the first change was on its way, as if the node had died then.
		var crashed *change.Set
		g.WP.After(savePost, func() {
			var err error
			crashed, err = history.LoadSet(ctx, nil, action.ID)
			g.Must(nil, err)
			g.Must(admin.Pause(ctx, g.Operator(), admin.Pausing{Writes: true}))
		})
		agent.Call("apply_changes", set).Fails("writes_paused")
		g.Must(nil, history.SaveSet(ctx, crashed))

		discarded, err := admin.DiscardSet(ctx, g.Person(g.WP.Editor), action)
		g.Must(nil, err)
		equal(t, "the changes", discarded.Counts, map[change.ItemState]int{change.ItemApplied: 1, change.ItemLeftOut: 2})
		wantTitles(t, g, ids, "New Old Old")
		g.Must(admin.UndoSet(ctx, g.Person(g.WP.Editor), action))
		wantTitles(t, g, ids, "Old Old Old")
	})
}
