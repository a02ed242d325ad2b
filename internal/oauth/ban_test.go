package oauth_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

func TestABannedClientIsKeptOutAtEveryStep(t *testing.T) {
	withClient(t, tokens.Terms{}, func(t *testing.T, c *client) {
		for _, id := range []string{"desk", redirect, "https://client.test"} {
			held, code, callback := c.redeem(c.code(c.WP.Editor), ""), c.code(c.WP.Editor), c.callback(c.WP.Author)
			token := c.Token(c.WP.Editor, "read")
			c.ping(held).OK()
			c.Must(admin.Ban(t.Context(), c.Node, admin.Banning{ID: id, Reason: "for the host alone"}))

			c.ping(held).Refused(http.StatusForbidden, "client_banned")
			c.refresh(held, "unauthorized_client")
			c.redeem(code, "unauthorized_client")
			for _, target := range []string{callback, base + "/authorize?client_id=desk"} {
				page := c.send(target, nil)
				gatewaytest.Equal(t, "the page of a ban", page.Code == http.StatusForbidden && strings.Contains(page.Body.String(), "is banned"), true)
			}
			gatewaytest.Equal(t, "whether a sign-in left its password", len(c.WP.Passwords(c.WP.Author)) > 1, false)
			token.Ping().OK()

			c.Must(admin.Unban(t.Context(), c.Node, admin.Banning{ID: id}))
			c.ping(c.refresh(held, "")).OK()
		}
		records := c.Records(audit.Filter{Tool: "client_ban"})
		gatewaytest.Equal(t, "records on the site's trail", len(records), 3)
		gatewaytest.Equal(t, "their detail", records[0].Detail, "")
	})
}

func TestAClientThatIsNoLongerKnownIsToldSo(t *testing.T) {
	withClient(t, tokens.Terms{}, func(_ *testing.T, c *client) {
		held, clients := c.redeem(c.code(c.WP.Editor), ""), c.server.Clients
		c.server.Clients = nil
		c.refresh(held, "invalid_client")
		c.refresh(grant{Refresh: "junk"}, "invalid_client")
		c.redeem("junk", "invalid_client")
		c.server.Clients = clients
		c.refresh(grant{Refresh: "junk"}, "invalid_grant")
		c.refresh(held, "")
	})
}
