package integration

import (
	"crypto/sha256"
	"encoding/base64"
	"html"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const (
	oauthVerifier = "a-verifier-of-the-least-length-that-is-allowed"
	oauthWeb      = "https://client.test/callback"
	oauthState    = "s t&a=te+/"
)

// oauthApp is an OAuth client, with the browser of the person who uses it. It is a value, so a copy can differ.
type oauthApp struct {
	t                    *testing.T
	site                 *rig.Site
	client               rig.Client
	jar                  http.CookieJar
	server               rig.JSON // the authorization server's metadata
	id, secret, redirect string
}

var (
	oauthPointer = regexp.MustCompile(`resource_metadata="([^"]+)"`)
	oauthForm    = regexp.MustCompile(`name="consent" value="([^"]+)"`)
	oauthTier    = regexp.MustCompile(`name="tier" value="(\w+)"( checked)?`)
	oauthLink    = regexp.MustCompile(`class="button primary" href="([^"]+)"`)
)

// oauthDiscover finds the authorization server as a client does, from a 401.
func oauthDiscover(t *testing.T, site *rig.Site, client rig.Client) oauthApp {
	t.Helper()
	client = client.For(t)
	pointer := oauthFind(t, oauthPointer, client.RPC("ping", nil).Expect(401).Header.Get("WWW-Authenticate"))
	issuer := client.Get(pointer).Expect(200).JSON().Str("authorization_servers.0")
	server := client.Get(issuer + "/.well-known/openid-configuration").Expect(200).JSON().Want(rig.Args{"issuer": issuer})
	return oauthApp{t: t, site: site.For(t), client: client, server: server, redirect: oauthWeb}.otherBrowser()
}

// oauthRegistered is a client that has registered itself.
func oauthRegistered(t *testing.T, node *rig.Node) oauthApp {
	t.Helper()
	return oauthDiscover(t, node.Site, node.Client()).register("Test client", oauthWeb)
}

func oauthFind(t *testing.T, pattern *regexp.Regexp, text string) string {
	t.Helper()
	found := pattern.FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("%s is missing from: %.3000s", pattern, oauthText(text))
	}
	return html.UnescapeString(found[1])
}

// oauthText is a page without its stylesheet.
func oauthText(page string) string {
	return html.UnescapeString(page[max(0, strings.Index(page, "</style>")):])
}

// oauthQuery is that of the URL to which a 303 leads.
func oauthQuery(t *testing.T, response rig.Response) url.Values {
	t.Helper()
	if response.Status != http.StatusSeeOther {
		t.Fatalf("the status is %d, not 303: %s", response.Status, oauthText(response.Body))
	}
	target, err := url.Parse(response.Header.Get("Location"))
	rig.Equal(t, "parsing Location", err, nil)
	return target.Query()
}

func (a oauthApp) via(node *rig.Node) oauthApp {
	a.client = a.client.Via(node)
	return a
}

func (a oauthApp) as(id, redirect string) oauthApp {
	a.id, a.redirect = id, redirect
	return a
}

func (a oauthApp) otherBrowser() oauthApp {
	a.jar, _ = cookiejar.New(nil)
	return a
}

func (a oauthApp) tryRegister(metadata any) rig.Response {
	a.t.Helper()
	return a.client.Send("POST", a.server.Str("registration_endpoint"), metadata)
}

func (a oauthApp) register(name string, redirects ...string) oauthApp {
	a.t.Helper()
	return a.as(a.tryRegister(rig.Args{"client_name": name, "redirect_uris": redirects}).Expect(201).JSON().Str("client_id"), redirects[0])
}

// oauthWith lays changes over defaults. A nil value takes a parameter away.
func oauthWith(defaults, changes url.Values) url.Values {
	maps.Copy(defaults, changes)
	return defaults
}

func (a oauthApp) formRequest(target string, form url.Values) *http.Request {
	request := rig.NewRequest(a.t, "POST", target, form.Encode())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

// withCookies makes a request the browser's.
func (a oauthApp) withCookies(request *http.Request) *http.Request {
	for _, cookie := range a.jar.Cookies(request.URL) {
		request.AddCookie(cookie)
	}
	request.Header.Set("Accept", "text/html")
	return request
}

func (a oauthApp) browse(request *http.Request) rig.Response {
	a.t.Helper()
	response := a.client.Do(a.withCookies(request))
	a.jar.SetCookies(request.URL, (&http.Response{Header: response.Header}).Cookies())
	return response
}

func (a oauthApp) visit(target string) rig.Response {
	a.t.Helper()
	return a.browse(rig.NewRequest(a.t, "GET", target, nil))
}

func (a oauthApp) authorizeURL(changes url.Values) string {
	challenge := sha256.Sum256([]byte(oauthVerifier))
	return a.server.Str("authorization_endpoint") + "?" + oauthWith(url.Values{
		"response_type": {"code"}, "client_id": {a.id}, "redirect_uri": {a.redirect}, "state": {oauthState}, "resource": {a.client.URL},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"},
	}, changes).Encode()
}

func (a oauthApp) ask(changes url.Values) rig.Response {
	a.t.Helper()
	return a.visit(a.authorizeURL(changes))
}

// answer submits a consent page.
func (a oauthApp) answer(consent rig.Response, decision string, tiers ...string) rig.Response {
	a.t.Helper()
	return a.browse(a.answerRequest(consent, decision, tiers...))
}

func (a oauthApp) answerRequest(consent rig.Response, decision string, tiers ...string) *http.Request {
	a.t.Helper()
	form := url.Values{"consent": {oauthFind(a.t, oauthForm, consent.Body)}, "decision": {decision}, "tier": tiers}
	return a.formRequest(a.server.Str("authorization_endpoint"), form)
}

// wordPressApproves does what the script of WordPress's page does, and returns the URL to which it sends the browser.
func (a oauthApp) wordPressApproves(user rig.User, toWordPress rig.Response) string {
	a.t.Helper()
	query := oauthQuery(a.t, toWordPress)
	made := a.site.REST(user, "POST", "/wp/v2/users/me/application-passwords", rig.Args{"name": query.Get("app_name"), "app_id": query.Get("app_id")})
	return query.Get("success_url") + "&" + url.Values{"user_login": {user.Login}, "password": {made.Expect(201).JSON().Str("password")}}.Encode()
}

// callbackURL goes as far as WordPress's approval. With no tiers, it grants read.
func (a oauthApp) callbackURL(user rig.User, tiers ...string) string {
	a.t.Helper()
	if tiers == nil {
		tiers = []string{"read"}
	}
	return a.wordPressApproves(user, a.answer(a.ask(nil), "approve", tiers...))
}

func (a oauthApp) code(user rig.User, tiers ...string) string {
	a.t.Helper()
	query := oauthQuery(a.t, a.visit(a.callbackURL(user, tiers...)))
	rig.Equal(a.t, "state and iss", []string{query.Get("state"), query.Get("iss")}, []string{oauthState, a.server.Str("issuer")})
	return query.Get("code")
}

func (a oauthApp) tokenRequest(defaults, changes url.Values) *http.Request {
	defaults.Set("client_id", a.id)
	if a.secret != "" {
		defaults.Set("client_secret", a.secret)
	}
	return a.formRequest(a.server.Str("token_endpoint"), oauthWith(defaults, changes))
}

func (a oauthApp) redeemRequest(code string, changes url.Values) *http.Request {
	return a.tokenRequest(url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {oauthVerifier}, "redirect_uri": {a.redirect}, "resource": {a.client.URL},
	}, changes)
}

func (a oauthApp) redeem(code string, changes url.Values) rig.Response {
	a.t.Helper()
	return a.client.Do(a.redeemRequest(code, changes))
}

// connect goes through the whole flow, and returns the tokens.
func (a oauthApp) connect(user rig.User, tiers ...string) rig.JSON {
	a.t.Helper()
	return a.redeem(a.code(user, tiers...), nil).Expect(200).JSON()
}

func (a oauthApp) refreshRequest(tokens rig.JSON, changes url.Values) *http.Request {
	return a.tokenRequest(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {tokens.Str("refresh_token")}}, changes)
}

func (a oauthApp) refresh(tokens rig.JSON) rig.Response {
	a.t.Helper()
	return a.client.Do(a.refreshRequest(tokens, nil))
}

func (a oauthApp) revoke(token string) rig.Response {
	a.t.Helper()
	return a.client.Do(a.formRequest(a.server.Str("revocation_endpoint"), url.Values{"token": {token}, "client_id": {a.id}}))
}

func (a oauthApp) agent(tokens rig.JSON) rig.Client {
	return a.client.Bearer(tokens.Str("access_token"))
}

// works requires that the access token reads a post.
func (a oauthApp) works(tokens rig.JSON) {
	a.t.Helper()
	a.agent(tokens).Call("get_post", rig.Args{"id": 1}).Want(rig.Args{"id": 1})
}

// wantPasswords requires the number of the user's application passwords beside the rig's own.
func (a oauthApp) wantPasswords(user rig.User, want int) {
	a.t.Helper()
	if names := a.site.AppPasswords(user); len(names) != want+1 {
		a.t.Fatalf("%s should have %d passwords of the gateway's, and has %q", user.Login, want, names)
	}
}

// oauthProblem requires a page that holds the words.
func oauthProblem(t *testing.T, response rig.Response, status int, words ...string) {
	t.Helper()
	if response.Status != status || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		t.Fatalf("want a page with status %d, got %d (Location %q): %s", status, response.Status, response.Header.Get("Location"), oauthText(response.Body))
	}
	rig.Contains(t, oauthText(response.Body), words...)
}
