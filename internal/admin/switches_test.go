package admin_test

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

func TestNobodyLiftsAnothersPause(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		ctx, agent, owner := t.Context(), g.Token(g.WP.Editor, "write"), g.Person(g.WP.Admin)
		refused(t)(admin.Pause(ctx, g.Person(g.WP.Editor), admin.Pausing{}))
		agent.Ping().OK()
		record := g.Records(audit.Filter{Tool: "pause"})[0]
		equal(t, "the record", []string{record.User, record.Outcome, record.Reason}, []string{"erika", "refused", "bad_request"})

		g.Must(admin.Pause(ctx, g.Operator(), admin.Pausing{}))
		g.Must(admin.Resume(ctx, owner, struct{}{}))
		agent.Ping().Refused(503, "paused")

		g.Must(admin.Pause(ctx, owner, admin.Pausing{Writes: true}))
		g.Must(admin.Resume(ctx, g.Operator(), struct{}{}))
		agent.Call("create_post", args{"title": "New"}).Refused(503, "writes_paused")
	})
}

func TestTheOwnerSwitchesATool(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		ctx, agent, owner := t.Context(), g.Token(g.WP.Editor), g.Person(g.WP.Admin)
		refused(t)(admin.SwitchTool(ctx, g.Person(g.WP.Editor), "list_posts", false))
		refused(t)(admin.SwitchTool(ctx, owner, "nothing", false))
		agent.Call("list_posts", nil).OK()
		g.Must(admin.SwitchTool(ctx, owner, "list_posts", false))
		agent.Call("list_posts", nil).Fails("unknown_tool")
		g.Must(admin.SwitchTool(ctx, owner, "list_posts", true))
		agent.Call("list_posts", nil).OK()
	})
}

func TestUnlockLiftsOnlyWhatItNames(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		for range 5 {
			g.Client(wordpress.Basic("erika", "wrong")).Ping()
			g.Client(wordpress.Basic("arthur", "wrong")).Ping()
		}
		refused(t)(admin.Unlock(t.Context(), g.Operator(), admin.Unlocking{IP: "192.0.2.0/24"}))
		g.Must(admin.Unlock(t.Context(), g.Operator(), admin.Unlocking{IP: gatewaytest.Cafe}))
		g.Basic(g.WP.Editor).Ping().Refused(429, "locked_out")
		g.Must(admin.Unlock(t.Context(), g.Operator(), admin.Unlocking{User: "ERIKA"}))
		g.Basic(g.WP.Editor).Ping().OK()
		g.Basic(g.WP.Author).Ping().Refused(429, "locked_out")
	})
}
