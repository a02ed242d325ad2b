package main

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func oauthToken(b *bench) pair {
	node := b.gateway("")
	return b.againstToken(node, bearer(b.accessToken(node)))
}

// accessToken signs in as a client and a browser would. The REST call is the one that WordPress's page makes.
func (b *bench) accessToken(node *rig.Node) string {
	const redirect, verifier = "http://localhost/callback", "a-verifier-of-the-least-length-that-is-allowed"
	client, user, challenge := node.Client(), b.site.Editor, sha256.Sum256([]byte(verifier))
	id := client.Send(http.MethodPost, "/mcp/oauth/register", rig.Args{"redirect_uris": []string{redirect}}).Expect(http.StatusCreated).JSON().Str("client_id")
	consent := client.Get("/mcp/oauth/authorize?" + url.Values{
		"response_type": {"code"}, "client_id": {id}, "code_challenge_method": {"S256"}, "code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])},
	}.Encode()).Expect(http.StatusOK)
	cookie, _, _ := strings.Cut(consent.Header.Get("Set-Cookie"), ";")
	_, field, _ := strings.Cut(consent.Body, `name="consent" value="`)
	field, _, _ = strings.Cut(field, `"`)

	browser := client.Header("Cookie", cookie).Header("Content-Type", "application/x-www-form-urlencoded")
	next := func(response rig.Response) url.Values {
		_, query, _ := strings.Cut(response.Expect(http.StatusSeeOther).Header.Get("Location"), "?")
		values, _ := url.ParseQuery(query) // A fault shows at the next step.
		return values
	}
	asked := next(browser.Send(http.MethodPost, "/mcp/oauth/authorize", "decision=approve&tier=read&tier=write&consent="+field))
	made := b.site.REST(user, http.MethodPost, "/wp/v2/users/me/application-passwords", rig.Args{"name": asked.Get("app_name"), "app_id": asked.Get("app_id")})
	back := next(browser.Get(asked.Get("success_url") + "&user_login=" + user.Login + "&password=" + url.QueryEscape(made.JSON().Str("password"))))
	return browser.Send(http.MethodPost, "/mcp/oauth/token", "grant_type=authorization_code&code_verifier="+verifier+"&code="+back.Get("code")).
		Expect(http.StatusOK).JSON().Str("access_token")
}
