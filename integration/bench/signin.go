package main

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// visitor plays a person's browser.
type visitor struct {
	b      *bench
	client rig.Client
	jar    *cookiejar.Jar
}

func (b *bench) visitor(node *rig.Node) visitor {
	jar, err := cookiejar.New(nil)
	must(b.t, err)
	return visitor{b, node.Client(), jar}
}

func (v visitor) send(method, target string, form url.Values) rig.Response {
	request := rig.NewRequest(v.b.t, method, target, form.Encode())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range v.jar.Cookies(request.URL) {
		request.AddCookie(cookie)
	}
	response := v.client.Do(request)
	v.jar.SetCookies(request.URL, (&http.Response{Header: response.Header}).Cookies())
	return response
}

func (v visitor) get(target string) rig.Response { return v.send(http.MethodGet, target, nil) }

// onward is the query of the address that a redirect leads to.
func (v visitor) onward(redirect rig.Response) url.Values {
	target, err := url.Parse(redirect.Expect(http.StatusSeeOther).Header.Get("Location"))
	must(v.b.t, err)
	return target.Query()
}

// approve does what WordPress's page does, when the redirect has led there and the user agrees.
func (v visitor) approve(user rig.User, redirect rig.Response) url.Values {
	asked := v.onward(redirect)
	password := v.b.site.REST(user, http.MethodPost, "/wp/v2/users/me/application-passwords",
		rig.Args{"name": asked.Get("app_name"), "app_id": asked.Get("app_id")}).JSON().Str("password")
	return v.onward(v.get(asked.Get("success_url") + "&" + url.Values{"user_login": {user.Login}, "password": {password}}.Encode()))
}

// console signs the administrator in, and returns a step for each of the pages.
func (b *bench) console(node *rig.Node, pages ...string) (steps []step) {
	v := b.visitor(node)
	home := v.client.URL + "/console"
	v.approve(b.site.Admin, v.get(home+"/sign-in"))
	for _, page := range pages {
		steps = append(steps, step{"/console" + page, func() { v.get(home+page).Expect(http.StatusOK, "Sign out") }})
	}
	return steps
}

// oauthClient is a client that has registered itself.
type oauthClient struct {
	visitor
	server rig.JSON
	id     string
}

const (
	redirectURI = "https://client.test/callback"
	verifier    = "a-verifier-of-at-least-forty-three-characters"
)

var consentField = regexp.MustCompile(`name="consent" value="([^"]+)"`)

func (b *bench) register(node *rig.Node) oauthClient {
	c := oauthClient{visitor: b.visitor(node)}
	c.server = c.client.Get("/.well-known/oauth-authorization-server").Expect(http.StatusOK).JSON()
	c.id = c.client.Send(http.MethodPost, c.server.Str("registration_endpoint"), rig.Args{"redirect_uris": []string{redirectURI}}).JSON().Str("client_id")
	return c
}

func (c oauthClient) consentPage() rig.Response {
	challenge := sha256.Sum256([]byte(verifier))
	return c.get(c.server.Str("authorization_endpoint")+"?"+url.Values{
		"response_type": {"code"}, "client_id": {c.id}, "redirect_uri": {redirectURI},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"},
	}.Encode()).Expect(http.StatusOK, `name="consent"`)
}

// signIn takes the editor through the whole flow, and returns the tokens.
func (c oauthClient) signIn() rig.JSON {
	granted := c.approve(c.b.site.Editor, c.send(http.MethodPost, c.server.Str("authorization_endpoint"), url.Values{
		"consent": {consentField.FindStringSubmatch(c.consentPage().Body)[1]}, "decision": {"approve"}, "tier": {"read", "write"},
	}))
	return c.redeem(url.Values{"grant_type": {"authorization_code"}, "code": {granted.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {redirectURI}})
}

func (c oauthClient) redeem(grant url.Values) rig.JSON {
	grant.Set("client_id", c.id)
	return c.send(http.MethodPost, c.server.Str("token_endpoint"), grant).Expect(http.StatusOK).JSON()
}
