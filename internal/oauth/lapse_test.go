package oauth_test

import (
	"crypto/sha256"
	"encoding/base64"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/oauth"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const (
	verifier = "a-verifier-of-the-least-length-that-is-allowed"
	redirect = "https://client.test/callback"
	base     = gatewaytest.Endpoint + "/oauth"
)

// client is a pre-registered one, with the browser of the person who uses it.
type client struct {
	*gatewaytest.Gateway
	t       *testing.T
	id      string
	server  *oauth.Server
	cookies []*http.Cookie
}

func withClient(t *testing.T, terms tokens.Terms, test func(*testing.T, *client)) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		server := &oauth.Server{Terms: terms, Clients: []oauth.Client{{ID: "desk", Name: "Desk", RedirectURIs: []string{redirect}}}}
		test(t, &client{Gateway: g, t: t, id: "desk", server: server})
	})
}

// send is a GET, or with a form a POST.
func (c *client) send(target string, form url.Values) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, target, strings.NewReader(form.Encode())), httptest.NewRecorder()
	if form != nil {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for _, cookie := range c.cookies {
		r.AddCookie(cookie)
	}
	c.Serve(c.server.Route(oauth.Paths{Endpoint: "/mcp", Bare: "/mcp"}, r.URL.Path), gatewaytest.Office, w, r)
	if cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie")); err == nil {
		c.cookies = []*http.Cookie{cookie}
	}
	return w
}

func (c *client) redirected(w *httptest.ResponseRecorder) url.Values {
	c.t.Helper()
	gatewaytest.Equal(c.t, "the status", w.Code, http.StatusSeeOther)
	target, err := url.Parse(w.Header().Get("Location"))
	c.Must(nil, err)
	return target.Query()
}

var consentField = regexp.MustCompile(`name="consent" value="([^"]+)"`)

// callback goes as far as WordPress's approval, and returns the URL to which that sends the browser.
func (c *client) callback(user wptest.User) string {
	c.t.Helper()
	challenge := sha256.Sum256([]byte(verifier))
	page := c.send(base+"/authorize?"+url.Values{
		"response_type": {"code"}, "client_id": {c.id},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"},
	}.Encode(), nil)
	consent := html.UnescapeString(consentField.FindStringSubmatch(page.Body.String())[1])
	asked := c.redirected(c.send(base+"/authorize", url.Values{"consent": {consent}, "decision": {"approve"}, "tier": {"read"}}))
	password := c.WP.AddPassword(user, asked.Get("app_name"), asked.Get("app_id"))
	return asked.Get("success_url") + "&" + url.Values{"user_login": {user.Login}, "password": {password}}.Encode()
}

func (c *client) code(user wptest.User) string {
	c.t.Helper()
	return c.redirected(c.send(c.callback(user), nil)).Get("code")
}

type grant struct {
	Access    string `json:"access_token"`
	Refresh   string `json:"refresh_token"`
	ExpiresIn int    `json:"expires_in"`
	Error     string `json:"error"`
}

func (c *client) token(form url.Values, wantError string) (g grant) {
	c.t.Helper()
	form.Set("client_id", c.id)
	c.Must(nil, json.Unmarshal(c.send(base+"/token", form).Body.Bytes(), &g))
	gatewaytest.Equal(c.t, "the error", g.Error, wantError)
	return g
}

func (c *client) redeem(code, wantError string) grant {
	c.t.Helper()
	return c.token(url.Values{"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {redirect}}, wantError)
}

func (c *client) refresh(old grant, wantError string) grant {
	c.t.Helper()
	return c.token(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {old.Refresh}}, wantError)
}

func (c *client) ping(g grant) gatewaytest.Reply { return c.Client("Bearer " + g.Access).Ping() }

// wantNoPassword requires that the background work leaves the user none of the gateway's.
func (c *client) wantNoPassword(user wptest.User) {
	c.t.Helper()
	c.Must(nil, admin.DeleteDuePasswords(c.t.Context(), c.Node, c.Locate))
	gatewaytest.Equal(c.t, "the passwords", c.WP.Passwords(user), []string{"Tests"})
}

func TestACodeLapses(t *testing.T) {
	withClient(t, tokens.Terms{}, func(t *testing.T, c *client) {
		prompt, late := c.code(c.WP.Editor), c.code(c.WP.Author)
		time.Sleep(tokens.CodeLife - time.Second)
		c.ping(c.redeem(prompt, "")).OK()
		time.Sleep(2 * time.Second)
		c.redeem(late, "invalid_grant")
		c.wantNoPassword(c.WP.Author)
		listed, _ := admin.ListConnections(t.Context(), c.Operator(), admin.Filter{})
		gatewaytest.Equal(t, "connections", len(listed), 1)
	})
}

func TestASignInLapses(t *testing.T) {
	withClient(t, tokens.Terms{}, func(t *testing.T, c *client) {
		callback := c.callback(c.WP.Editor)
		time.Sleep(signin.Lifetime + time.Second)
		gatewaytest.Equal(t, "the status", c.send(callback, nil).Code, http.StatusBadRequest)
		c.wantNoPassword(c.WP.Editor)
	})
}

func TestASpentRefreshTokenEndsTheConnectionAfterItsGrace(t *testing.T) {
	withClient(t, tokens.Terms{Grace: 15 * time.Minute}, func(t *testing.T, c *client) {
		spent := c.redeem(c.code(c.WP.Editor), "")
		next := c.refresh(spent, "")
		time.Sleep(15*time.Minute - time.Second)
		gatewaytest.Equal(t, "the repeat's refresh token", c.refresh(spent, "").Refresh, next.Refresh)
		time.Sleep(time.Second)
		c.refresh(spent, "invalid_grant")
		reused := func(r audit.Record) bool { return r.Reason == "refresh_token_reused" }
		gatewaytest.Equal(t, "the reuse is on record", slices.ContainsFunc(c.Records(audit.Filter{User: "erika"}), reused), true)
		c.refresh(next, "invalid_grant")
		c.ping(next).Refused(401, "revoked")
		c.wantNoPassword(c.WP.Editor)
	})
}

func TestMaxAgeEndsAConnection(t *testing.T) {
	withClient(t, tokens.Terms{MaxAge: 45 * time.Second}, func(t *testing.T, c *client) {
		c.Configure(func(config *site.Endpoint) { config.Doors.IPLockout = ratelimit.Limit{Count: 2, Window: time.Hour} })
		aging := c.redeem(c.code(c.WP.Editor), "")
		gatewaytest.Equal(t, "the access token's life", aging.ExpiresIn, 45)
		time.Sleep(time.Minute)
		for range 5 { // An expired token is no guess.
			c.ping(aging).Refused(401, "expired")
		}
		c.refresh(aging, "invalid_grant")
		c.wantNoPassword(c.WP.Editor)
		listed, _ := admin.ListConnections(t.Context(), c.Operator(), admin.Filter{})
		gatewaytest.Equal(t, "the state", listed[0].State, "expired")
	})
}
