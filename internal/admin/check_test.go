package admin_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

func TestATokenThatCouldNotWorkIsNotRotated(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		rotate := func(agent gatewaytest.Agent) error {
			_, err := admin.RotateToken(t.Context(), g.Operator(), admin.Rotation{ID: agent.Connection})
			return err
		}
		revoked, off, closed, leaked := g.Token(g.WP.Author), g.Token(g.WP.Contributor), g.Token(g.WP.Editor), g.Token(g.WP.Editor)
		revoked.Ping().OK()
		g.WP.RevokePasswords(g.WP.Author)
		g.WP.SetPasswordsOff(g.WP.Contributor, true)
		equal(t, "with a revoked password", fault.ReasonOf(rotate(revoked)), fault.BadRequest)
		revoked.Ping().Refused(401, "suspended")
		equal(t, "with passwords off", fault.ReasonOf(rotate(off)), fault.BadRequest)
		g.WP.SetPasswordsOff(g.WP.Contributor, false)
		g.Must(nil, rotate(off))

		g.Configure(func(config *site.Endpoint) { config.Doors.Token = false })
		equal(t, "with the door closed", fault.ReasonOf(rotate(closed)), fault.BadRequest)
		g.Configure(func(config *site.Endpoint) { config.Doors.Token = true })
		closed.Ping().OK()

		g.WP.SetDown(true)
		g.Must(nil, rotate(leaked))
		leaked.Ping().Refused(401, "bad_token")
	})
}

func TestAPasswordThatIsOffIsDeletedOnceItIsOn(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.Token(g.WP.Author)
		time.Sleep(time.Second)
		g.Token(g.WP.Editor)
		g.WP.SetPasswordsOff(g.WP.Author, true)
		revoked, err := admin.Revoke(t.Context(), g.Operator(), admin.Revocation{All: true})
		g.Must(nil, err)
		equal(t, "a warning", strings.Contains(strings.Join(revoked.Warnings, ""), "off for the user"), true)
		equal(t, "another user's passwords", g.WP.Passwords(g.WP.Editor), ownPassword)

		before := g.WP.Count("DELETE /wp/v2/users/me/application-passwords/*")
		for range 30 {
			time.Sleep(time.Minute)
			g.Must(nil, admin.DeleteDuePasswords(t.Context(), g.Node, g.Locate))
		}
		equal(t, "the passwords", len(g.WP.Passwords(g.WP.Author)), 2)
		equal(t, "tries in half an hour", g.WP.Count("DELETE /wp/v2/users/me/application-passwords/*")-before, 8)
		g.WP.SetPasswordsOff(g.WP.Author, false)
		time.Sleep(10 * time.Minute)
		g.Must(nil, admin.DeleteDuePasswords(t.Context(), g.Node, g.Locate))
		equal(t, "the passwords", g.WP.Passwords(g.WP.Author), ownPassword)
	})
}

func TestAPageOfConnectionsShowsWhatWordPressHasEnded(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		wp, gone := g.WP, g.WP.AddUser("gone", "editor")
		author := g.Token(wp.Author)
		author.Ping().OK()
		g.Token(wp.Editor)
		g.Token(wp.Contributor)
		g.Token(gone)
		owner := g.Person(wp.Admin)
		states := func() map[string]string {
			page, err := admin.PageConnections(t.Context(), owner, admin.Filter{Check: true}, "")
			g.Must(nil, err)
			found := map[string]string{}
			for _, c := range page.Connections {
				found[c.User] = c.State
			}
			return found
		}
		wp.RevokePasswords(wp.Author)
		wp.SetPasswordsOff(wp.Contributor, true)
		wp.DeleteUser(gone)
		want := map[string]string{wp.Author.Login: "suspended", wp.Contributor.Login: "suspended", gone.Login: "suspended", wp.Editor.Login: "active"}
		equal(t, "the states", states(), want)
		author.Ping().Refused(401, "suspended")

		wp.SetPasswordsOff(wp.Contributor, false)
		wp.SetDown(true)
		equal(t, "the states while WordPress is down", states(), want)
		wp.SetDown(false)
		want[wp.Contributor.Login] = "active"
		equal(t, "the states", states(), want)
	})
}
