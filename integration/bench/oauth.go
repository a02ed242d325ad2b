package main

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

var consentField = regexp.MustCompile(`name="consent" value="([^"]+)"`)

// accessToken signs the editor in through OAuth, playing both the client and the browser.
func (b *bench) accessToken(node *rig.Node) string {
	const redirect, verifier = "https://client.test/callback", "a-verifier-of-at-least-forty-three-characters"
	client := node.Client()
	form := func(target string, values url.Values) rig.Response {
		return client.Header("Content-Type", "application/x-www-form-urlencoded").Send(http.MethodPost, target, values.Encode())
	}
	keepCookies := func(response rig.Response) rig.Response {
		for _, cookie := range (&http.Response{Header: response.Header}).Cookies() {
			client = client.Header("Cookie", cookie.Name+"="+cookie.Value)
		}
		return response
	}
	onward := func(response rig.Response) url.Values {
		target, err := url.Parse(response.Expect(http.StatusSeeOther).Header.Get("Location"))
		must(b.t, err)
		return target.Query()
	}

	server := client.Get("/.well-known/oauth-authorization-server").Expect(http.StatusOK).JSON()
	id := client.Send(http.MethodPost, server.Str("registration_endpoint"), rig.Args{"redirect_uris": []string{redirect}}).JSON().Str("client_id")
	challenge := sha256.Sum256([]byte(verifier))
	page := keepCookies(client.Get(server.Str("authorization_endpoint")+"?"+url.Values{
		"response_type": {"code"}, "client_id": {id}, "redirect_uri": {redirect},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"},
	}.Encode())).Expect(http.StatusOK, `name="consent"`)
	asked := onward(keepCookies(form(server.Str("authorization_endpoint"), url.Values{
		"consent": {consentField.FindStringSubmatch(page.Body)[1]}, "decision": {"approve"}, "tier": {"read", "write"},
	})))

	// This is what WordPress's approval page does.
	password := b.site.REST(b.site.Editor, http.MethodPost, "/wp/v2/users/me/application-passwords",
		rig.Args{"name": asked.Get("app_name"), "app_id": asked.Get("app_id")}).JSON().Str("password")
	granted := onward(client.Get(asked.Get("success_url") + "&" + url.Values{"user_login": {b.site.Editor.Login}, "password": {password}}.Encode()))

	return form(server.Str("token_endpoint"), url.Values{
		"grant_type": {"authorization_code"}, "code": {granted.Get("code")}, "code_verifier": {verifier}, "client_id": {id}, "redirect_uri": {redirect},
	}).JSON().Str("access_token")
}
