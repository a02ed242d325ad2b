package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func capRoles(g *gw, tiers map[string]policy.Tiers) {
	g.Configure(func(e *site.Endpoint) { e.Roles = policy.Ceiling{Option: "role", Tiers: tiers} })
}

var newsroom = map[string]policy.Tiers{"administrator": policy.All, "editor": policy.Write}

func offers(agent gatewaytest.Agent, tool string) bool {
	return strings.Contains(agent.RPC("tools/list", nil).OK().Body, `"name":"`+tool+`"`)
}

func TestARoleCapsEveryDoor(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		capRoles(g, newsroom)
		for _, agent := range []gatewaytest.Agent{g.Token(g.WP.Editor, "pii", "write", "publish", "dangerous"), g.Basic(g.WP.Editor)} {
			equal(t, "listed", []bool{offers(agent, "update_post"), offers(agent, "delete_post")}, []bool{true, false})
			info := agent.Call("site_info", nil).OK()
			equal(t, "tiers", info.Get("tiers"), any([]any{"read", "write"}))
			equal(t, "the remedy in "+info.Body, strings.Contains(info.Str("withheld.0.why"), "`role`"), true)
			agent.Call("update_post", retitle(draft(g), "New")).OK()
			agent.Call("update_post", args{"id": draft(g), "status": "publish"}).Fails("tier_capped")
			agent.Call("delete_post", args{"id": draft(g), "confirm": true}).Fails("tier_capped")
		}
		unnamed := g.Token(g.WP.AddUser("writer", "author"), "write")
		unnamed.Call("list_posts", nil).OK()
		unnamed.Call("create_post", args{"title": "New"}).Fails("tier_capped")
	})
}

func TestARoleGrantsNothing(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		capRoles(g, newsroom)
		g.Token(g.WP.Editor).Call("create_post", args{"title": "New"}).Fails("tier_not_granted")
		agent := g.Token(g.WP.Editor, "write")
		agent.From(gatewaytest.Cafe).Call("create_post", args{"title": "New"}).Fails("untrusted_address")
		g.Configure(func(e *site.Endpoint) { e.Allow = policy.Read | policy.Write })
		agent.Call("update_post", args{"id": draft(g), "status": "publish"}).Fails("tier_not_allowed")
	})
}

func TestACappedAgentProposesAndStagesForItsPerson(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		capRoles(g, newsroom)
		agent, proposed, staged := g.Token(g.WP.Editor, "write", "publish"), live(g), live(g)
		agent.Call("update_post", retitle(proposed, "New")).OK()
		wantTitle(t, g, proposed, "Old")
		equal(t, "the proposal", g.WP.Autosave(proposed, g.WP.Editor).Title, "New")

		set := agent.Call("stage_changes", args{"title": "Rename", "steps": []args{{"tool": "update_post", "arguments": retitle(staged, "New")}}}).OK().Str("set_id")
		agent.Call("apply_changes", args{"set_id": set}).Fails("tier_capped")
		wantTitle(t, g, staged, "Old")
		g.Must(g.Person(g.WP.Editor).Call(t.Context(), "apply_changes", []byte(`{"set_id":"`+set+`"}`)))
		wantTitle(t, g, staged, "New")
	})
}

func TestTiersFollowAChangeOfRole(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		capRoles(g, newsroom)
		user := g.WP.AddUser("chief", "administrator")
		agent := g.Token(user, "write", "publish")
		publish := func() args { return args{"id": draft(g), "status": "publish"} }
		job := startJob(t, agent, "update_post", publish())
		wantJob(t, agent, job, "completed", "")

		g.WP.SetRole(user, "editor")
		time.Sleep(2 * time.Minute)
		agent.Call("update_post", publish()).Fails("tier_capped")
		agent.Call("job_status", job).Fails("tier_capped")
		wantJob(t, agent, startJob(t, agent, "update_post", publish()), "failed", "tier_capped")

		g.WP.SetRole(user, "administrator")
		time.Sleep(2 * time.Minute)
		agent.Call("update_post", publish()).OK()
	})
}

func TestARunningJobFollowsAChangeOfRole(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		capRoles(g, newsroom)
		user := g.WP.AddUser("chief", "administrator")
		agent, id, release := g.Token(user, "write", "publish"), draft(g), g.WP.Hold(readPost)
		defer release()
		job := startJob(t, agent, "update_post", args{"id": id, "status": "publish"})
		g.WP.SetRole(user, "editor")
		time.Sleep(2 * time.Minute)
		release()
		wantJob(t, agent, job, "failed", "tier_capped")
		equal(t, "the status", g.WP.Post(id).Status, "draft")
	})
}

func TestAPersonGivesATokenNoMoreThanTheirRoleHas(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		capRoles(g, newsroom)
		person := g.Person(g.WP.Editor)
		equal(t, "what the console offers", admin.Grantable(person), policy.Read|policy.Write)
		_, err := admin.CreateToken(t.Context(), person, admin.NewConnection{Name: "Agent", Tiers: []string{"publish"}})
		equal(t, "the reason", fault.ReasonOf(err), fault.BadRequest)
		g.Must(admin.CreateToken(t.Context(), person, admin.NewConnection{Name: "Agent", Tiers: []string{"write"}}))
	})
}

func TestASetInAJobStopsAtAChangeOfRole(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		capRoles(g, newsroom)
		user := g.WP.AddUser("chief", "administrator")
		agent, id := g.Token(user, "write", "publish"), live(g)
		set := agent.Call("stage_changes", args{"title": "Rename", "steps": []args{{"tool": "update_post", "arguments": retitle(id, "New")}}}).OK().Str("set_id")
		release := g.WP.Hold("GET /wp/v2/posts")
		defer release()
		releaseOne := g.WP.Hold(readPost)
		defer releaseOne()
		job := startJob(t, agent, "apply_changes", args{"set_id": set})
		g.WP.SetRole(user, "editor")
		time.Sleep(2 * time.Minute)
		release()
		releaseOne()
		wantJob(t, agent, job, "failed", "tier_capped")
		wantTitle(t, g, id, "Old")
	})
}
