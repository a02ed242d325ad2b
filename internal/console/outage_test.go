package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
)

func TestAnOwnerCanPauseWhileWordPressIsDown(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		owner, agent := signIn(t, g, g.WP.Admin), g.Token(g.WP.Editor, "write")
		owner.open("", nil, 200)
		g.WP.SetDown(true)
		time.Sleep(time.Minute)

		page := owner.open("/connections", nil, 503, "wordpress_unreachable", `value="paused"`)
		owner.open("/connect", formOn(page, "tiers=read"), 503, "Nothing was changed")
		owner.open("", formOn(page, "state=read-only"), 503, "The endpoint is read-only")
		page = owner.open("", formOn(page, "state=paused"), 503, "Your pause holds")
		for _, looser := range []string{"running", "read-only"} {
			owner.open("", formOn(page, "state="+looser), 503, "Nothing was changed", "The endpoint is paused")
		}
		gatewaytest.Equal(t, "who paused", g.Records(audit.Filter{Tool: "pause"})[0].User, g.WP.Admin.Login)

		g.WP.SetDown(false)
		time.Sleep(time.Second)
		agent.Ping().Refused(503, "paused")
		owner.open("", formOn(owner.open("", nil, 200), "state=running"), 200)
		agent.Ping().OK()
	})
}

func TestAPauseDoesNotWaitOutAWordPressThatHangs(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		owner := signIn(t, g, g.WP.Admin)
		page := owner.open("", nil, 200)
		time.Sleep(time.Minute)
		defer g.WP.Hold("GET /wp/v2/users/me")()
		began := time.Now()
		owner.open("", formOn(page, "state=paused&outage="), 503, "Your pause holds")
		gatewaytest.Equal(t, "the wait", time.Since(began), 3*time.Second)
	})
}

func TestAnOutageLetsNobodyElsePause(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		wp := g.WP
		demoted, revoked, ended := wp.AddUser("demoted", "administrator"), wp.AddUser("revoked", "administrator"), wp.AddUser("ended", "administrator")
		visitors := []visitor{signIn(t, g, wp.Editor), signIn(t, g, demoted), signIn(t, g, revoked), signIn(t, g, ended)}
		var page string
		for _, v := range visitors {
			page = v.open("", nil, 200)
		}
		wp.SetRole(demoted, "editor")
		wp.RevokePasswords(revoked)
		g.Must(admin.Revoke(t.Context(), g.Operator(), admin.Revocation{User: ended.Login}))
		time.Sleep(time.Minute)
		for _, v := range visitors {
			v.open("", nil, 200)
		}
		wp.SetDown(true)
		time.Sleep(time.Minute)
		for i, status := range []int{503, 503, 503, 403} {
			gatewaytest.Equal(t, "a switch on the page", strings.Contains(visitors[i].open("", formOn(page, "state=paused"), status), `value="paused"`), false)
		}
		gatewaytest.Equal(t, "pauses", len(g.Records(audit.Filter{Tool: "pause"})), 0)
	})
}
