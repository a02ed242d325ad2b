package console_test

import (
	"context"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
)

var tokenText = regexp.MustCompile(`wpmcp_[0-9a-f]{64}`)

const makePassword = "POST /wp/v2/users/me/application-passwords"

func countConnections(t *testing.T, g *gatewaytest.Gateway) int {
	t.Helper()
	all, err := admin.ListConnections(t.Context(), g.Operator(), admin.Filter{})
	g.Must(nil, err)
	return len(all)
}

func TestADoubleClickMakesOneTokenAndShowsIt(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		v := signIn(t, g, g.WP.Editor)
		form := formOn(v.open("/connect", nil, 200), "tiers=read")
		release := g.WP.Hold(makePassword)
		first, secondClick := context.WithCancel(t.Context())
		go v.send(first, "/connect", form)
		synctest.Wait()
		secondClick()
		time.AfterFunc(time.Second, release)
		token := tokenText.FindString(v.open("/connect", form, 200, "is ready"))
		g.Client("Bearer " + token).Ping().OK()

		time.Sleep(2 * time.Minute)
		gatewaytest.Equal(t, "the token of a late repeat", tokenText.FindString(v.open("/connect", form, 409, "repeated_form")), "")
		gatewaytest.Equal(t, "connections", countConnections(t, g), 1)
		v.open("/connect", formOn(v.open("/connect", nil, 200), "tiers=read"), 200, "is ready")
		gatewaytest.Equal(t, "connections after the same fields on a new page", countConnections(t, g), 2)
	})
}

func TestAFormThatFailedCanBeSentAgain(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		v := signIn(t, g, g.WP.Editor)
		form := formOn(v.open("/connect", nil, 200), "tiers=read")
		g.WP.Fail(makePassword, 502)
		v.open("/connect", form, 503)
		v.open("/connect", form, 200, "is ready")
		gatewaytest.Equal(t, "connections", countConnections(t, g), 1)
	})
}

func TestNoFormActsTwice(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		v, agent := signIn(t, g, g.WP.Admin), g.Token(g.WP.Admin, "write")
		post := g.Token(g.WP.Admin, "write").Call("create_post", gatewaytest.Args{"title": "Undone"}).OK()
		agent.Call("create_post", gatewaytest.Args{"title": "Rolled back"}).OK()
		for _, c := range []struct{ path, fields, act, words string }{
			{"/changes/" + post.Str("change_id"), "", "undo_change", "The change is undone"},
			{"/rollback/" + agent.Connection, "since=1999-01-01T00:00:00Z", "rollback", "Rolled back"},
			{"/rotate/" + agent.Connection, "", "token_rotate", "has a new token"},
			{"/disconnect/" + agent.Connection, "", "connection_revoke", "Disconnected."},
			{"/tools", "off=get_post", "tool_off", ""},
			{"", "state=paused", "pause", "is paused"},
			{"/sign-out", "", "sign_out", "Sign in with WordPress"},
		} {
			form := formOn(v.open("", nil, 200), c.fields)
			first := v.open(c.path, form, 200, c.words)
			records := len(g.Records(audit.Filter{Tool: c.act}))
			second := v.open(c.path, form, 200, c.words)
			gatewaytest.Equal(t, c.act+": on record, and further records", []any{records > 0, len(g.Records(audit.Filter{Tool: c.act})) - records}, []any{true, 0})
			gatewaytest.Equal(t, c.act+": the token", tokenText.FindString(second), tokenText.FindString(first))
		}
	})
}
