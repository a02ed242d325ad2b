package oauth_test

import (
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

func TestTheClientLearnsOfASignInThatEndedLate(t *testing.T) {
	withClient(t, tokens.Terms{}, func(t *testing.T, c *client) {
		page := c.send(base+"/authorize?response_type=code&client_id=desk&state=mine&code_challenge_method=S256&code_challenge="+strings.Repeat("A", 43), nil)
		answer := func(decision string) url.Values {
			return url.Values{"consent": {html.UnescapeString(consentField.FindStringSubmatch(page.Body.String())[1])}, "decision": {decision}, "tier": {"read"}}
		}
		told := func(what, target string, form url.Values) {
			t.Helper()
			query := c.redirected(c.send(target, form))
			gatewaytest.Equal(t, what, query.Get("error")+" "+query.Get("state"), "access_denied mine")
		}
		linked := func(what, reason, target string, form url.Values) {
			t.Helper()
			w := c.send(target, form)
			if body := w.Body.String(); w.Code < http.StatusBadRequest || !strings.Contains(body, "<code>"+reason+"</code>") || !strings.Contains(body, `href="`+redirect+"?error=access_denied") {
				t.Errorf("%s: got %d %s", what, w.Code, body)
			}
		}
		rejected := c.redirected(c.send(base+"/authorize", answer("approve"))).Get("success_url") + "&success=false"

		c.Must(admin.Pause(t.Context(), c.Operator(), admin.Pausing{}))
		told("Cancel during a pause", base+"/authorize", answer("deny"))
		linked("Approve during a pause", "paused", base+"/authorize", answer("approve"))
		c.Must(admin.Resume(t.Context(), c.Operator(), struct{}{}))

		time.Sleep(signin.Lifetime + time.Second)
		told("a late Cancel", base+"/authorize", answer("deny"))
		told("a late no in WordPress", rejected, nil)
		linked("a late Approve", "sign_in_expired", base+"/authorize", answer("approve"))

		// Anybody can send a person this address, so in a browser that did not begin the sign-in it takes a click.
		c.cookies = nil
		linked("a no in WordPress without the cookie", "sign_in_expired", rejected, nil)
		told("Cancel without the cookie", base+"/authorize", answer("deny"))
	})
}
