package oauth_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

func TestReasonsOfSignIns(t *testing.T) {
	withClient(t, tokens.Terms{}, func(t *testing.T, c *client) {
		code := c.code(c.WP.Editor)
		c.redeem(code, "")
		c.redeem(code, "invalid_grant")

		unapproved, _, _ := strings.Cut(c.callback(c.WP.Editor), "&"+url.Values{"password": {""}}.Encode())
		gatewaytest.Equal(t, "what the client hears", c.redirected(c.send(unapproved+"&success=false", nil)).Get("error"), "access_denied")

		late := c.callback(c.WP.Editor)
		time.Sleep(signin.Lifetime + time.Minute)
		gatewaytest.Equal(t, "the status of a late return", c.send(late, nil).Code, 400)

		time.Sleep(2 * time.Minute) // for the sums
		records := c.Records(audit.Filter{})
		for _, reason := range []string{"code_reused", "declined", "sign_in_expired"} {
			if !slices.ContainsFunc(records, func(r audit.Record) bool { return r.Reason == reason }) {
				t.Errorf("no record has the reason %s", reason)
			}
		}
	})
}
