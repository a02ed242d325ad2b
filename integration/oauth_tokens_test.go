package integration

import (
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func TestOAuthTokens(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll, "timeout 10m") // A refresh gives WordPress a sixth of it.
	app, user := oauthRegistered(t, node), site.Editor
	other := app.register("Another client", oauthWeb)

	// No wrong request spends the code.
	code := app.code(user, "read", "write")
	for _, row := range []struct {
		error   string
		changes url.Values
	}{
		{"invalid_grant", url.Values{"code_verifier": {oauthVerifier + "x"}}},
		{"invalid_grant", url.Values{"code_verifier": nil}},
		{"invalid_grant", url.Values{"client_id": {other.id}}},
		{"invalid_grant", url.Values{"redirect_uri": {oauthWeb + "/other"}}},
		{"invalid_grant", url.Values{"code": {code[1:]}}},
		{"invalid_grant", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {code}}},
		{"invalid_target", url.Values{"resource": {"https://other.test/mcp"}}},
		{"invalid_request", url.Values{"code": {code, code}}},
		{"invalid_request", url.Values{"code": nil}},
		{"invalid_request", url.Values{"client_id": nil}},
		{"invalid_request", url.Values{"grant_type": nil}},
		{"unsupported_grant_type", url.Values{"grant_type": {"client_credentials"}}},
	} {
		app.redeem(code, row.changes).Expect(400).JSON().Want(rig.Args{"error": row.error})
	}
	app.client.Send("POST", app.server.Str("token_endpoint"), rig.Args{"code": code}).Expect(400, "x-www-form-urlencoded")
	response := app.redeem(code, url.Values{"resource": nil}).Expect(200)
	rig.Equal(t, "caching", response.Header.Get("Cache-Control"), "no-store")
	tokens := response.JSON().Want(rig.Args{"scope": "wp:read wp:write"})
	app.agent(tokens).Call("create_post", rig.Args{"title": "x"})

	claims := jwt.MapClaims{}
	parsed, parts, err := jwt.NewParser().ParseUnverified(tokens.Str("access_token"), claims)
	rig.Equal(t, "parsing the access token", err, nil)
	rig.Equal(t, "its claims", []any{claims["iss"], claims["aud"], claims["exp"].(float64) - claims["iat"].(float64)}, []any{site.URL, site.URL + "/mcp", 3600.0})
	claims["scope"] = "wp:dangerous"
	widened, _ := parsed.SigningString()
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, claims).SignedString(jwt.UnsafeAllowNoneSignatureType)
	for _, forged := range []string{widened + "." + parts[2], unsigned, parts[0] + "." + parts[1] + ".", tokens.Str("refresh_token"), code, "a.b.c"} {
		rig.Contains(t, app.client.Bearer(forged).RPC("ping", nil).Expect(401, "bad_token").Header.Get("WWW-Authenticate"), `error="invalid_token"`, "resource_metadata")
	}

	// A refresh may narrow its access token, and never widens it.
	other.refresh(tokens).Expect(400, "another client")
	app.client.Do(app.refreshRequest(tokens, url.Values{"scope": {"wp:publish"}})).Expect(400, "invalid_scope")
	narrow := app.client.Do(app.refreshRequest(tokens, url.Values{"scope": {"wp:read wp:publish"}})).Expect(200).JSON().Want(rig.Args{"scope": "wp:read"})
	app.agent(narrow).CallError("create_post", rig.Args{"title": "x"}, "not granted")
	tokens = app.refresh(narrow).Expect(200).JSON().Want(rig.Args{"scope": "wp:read wp:write"})
	listed := node.Wpmcp("connection", "list", "--json").JSON().Want(rig.Args{"*.name": []string{"Test client"}, "0.door": "oauth"})
	if expires, _ := time.Parse(time.RFC3339, listed.Str("0.expires")); time.Until(expires).Round(time.Hour) != 30*24*time.Hour {
		t.Errorf("an unused connection lapses at %s", expires)
	}
	rig.Lacks(t, node.Log()+node.Wpmcp("store", "export").Stdout, tokens.Str("refresh_token"), tokens.Str("access_token"), code)

	for way, end := range map[string]func(tokens rig.JSON, code string){
		"its refresh token": func(tokens rig.JSON, _ string) { app.revoke(tokens.Str("refresh_token")).Expect(200) },
		"its access token":  func(tokens rig.JSON, _ string) { app.revoke(tokens.Str("access_token")).Expect(200) },
		"the operator":      func(rig.JSON, string) { node.Wpmcp("connection", "revoke", "--user", site.Author.Login).OK() },
		"its code again":    func(_ rig.JSON, code string) { app.redeem(code, nil).Expect(400, "invalid_grant", "used before") },
	} {
		t.Log("ended by", way)
		code := app.code(site.Author)
		ended := app.redeem(code, nil).Expect(200).JSON()
		other.revoke(ended.Str("refresh_token")).Expect(400, "another client")
		app.works(ended)
		end(ended, code)
		app.agent(ended).RPC("ping", nil).Expect(401, "revoked")
		app.refresh(ended).Expect(400, "invalid_grant")
		app.revoke(ended.Str("refresh_token")).Expect(200)
		app.wantPasswords(site.Author, 0)
	}
	app.revoke("never issued").Expect(200)
	app.works(tokens)

	// Revoking the password in WordPress stops the calls, and sends the client to the consent page.
	suspended := app.connect(site.Contributor)
	site.PHP(`WP_Application_Passwords::delete_all_application_passwords($args[0]);`, site.Contributor.ID)
	app.agent(suspended).RPC("ping", nil).Expect(401, "suspended", "Sign out in the client")
	app.refresh(suspended).Expect(503, "server_error")

	// A client that refreshes in a loop is slowed down, and no other is.
	looper := app.connect(site.Author)
	looping := rig.AtOnce(rig.Times(61, func(int) *http.Request { return app.refreshRequest(looper, nil) }), app.client)
	slowed := slices.IndexFunc(looping, func(r rig.Response) bool { return r.Status == 429 })
	if slowed < 0 || looping[slowed].Expect(429, "temporarily_unavailable").Header.Get("Retry-After") == "" {
		t.Errorf("61 refreshes at once gave %v, or no Retry-After", rig.Statuses(looping))
	}

	// The users of a hosted client share an address with whoever sends junk.
	for range 101 {
		app.client.Bearer("a.b.c").RPC("ping", nil)
		app.client.Do(app.refreshRequest(tokens, url.Values{"refresh_token": {"junk"}})).Expect(400, "invalid_grant")
	}
	app.client.Bearer("a.b.c").RPC("ping", nil).Expect(429)
	app.client.RPC("ping", nil).Expect(401)
	app.works(app.refresh(tokens).Expect(200).JSON())
	newcomer := app.register("Newcomer", oauthWeb)
	newcomer.works(newcomer.connect(user))
}

func TestOAuthAcrossNodes(t *testing.T) {
	t.Parallel()
	site, redis := rig.NewSite(t), redistest.Start(t)
	config := rig.Config{App: "store redis " + redis.URL + "\nsecret the-secret-of-all-nodes"}
	one, two := site.Serve(config), site.Serve(config)
	app := oauthRegistered(t, one)
	elsewhere := app.via(two)

	// Anonymous callers store nothing.
	for range 20 {
		anonymous := app.register("Anonymous", oauthWeb).otherBrowser()
		anonymous.visit(oauthQuery(t, anonymous.answer(anonymous.ask(nil), "approve", "read")).Get("success_url") + "&success=false")
	}
	rig.Lacks(t, redis.Do("KEYS", "*"), "oauth", "sign-in", "connection")

	// Each step may meet another node.
	back := app.visit(app.wordPressApproves(site.Editor, elsewhere.answer(app.ask(nil), "approve", "read")))
	tokens := elsewhere.redeem(oauthQuery(t, back).Get("code"), nil).Expect(200).JSON()

	rig.Contains(t, redis.Do("KEYS", "*"), "connection")

	responses := rig.AtOnce(rig.Times(5, func(int) *http.Request { return app.refreshRequest(tokens, nil) }), app.client, elsewhere.client)
	next := responses[0].Expect(200).JSON()
	for _, response := range append(responses, app.refresh(tokens)) {
		elsewhere.works(response.Expect(200).JSON().Want(rig.Args{"refresh_token": next.Str("refresh_token")}))
	}
	if next.Str("refresh_token") == tokens.Str("refresh_token") {
		t.Error("the refresh token was not rotated")
	}
	app.revoke(next.Str("refresh_token")).Expect(200)
	elsewhere.agent(next).RPC("ping", nil).Expect(401, "revoked")

	code := app.code(site.Editor)
	responses = rig.AtOnce(rig.Times(6, func(int) *http.Request { return app.redeemRequest(code, nil) }), app.client, elsewhere.client)
	rig.Equal(t, "redemptions of one code", rig.Statuses(responses), map[int]int{200: 1, 400: 5})

	oauthSignInAtOnce(t, site.Author, []oauthApp{app, elsewhere, app, elsewhere})
	app.wantPasswords(site.Author, 4)

	// A node with another secret says so, and an outage of the store is no reason for a client to drop its tokens.
	tokens = app.connect(site.Editor)
	stranger := app.via(site.Serve(rig.Config{App: "store redis " + redis.URL + "\nsecret some-other-secret-than-theirs"}))
	stranger.agent(tokens).RPC("ping", nil).Expect(503, "wrong_secret")
	stranger.refresh(tokens).Expect(503, "temporarily_unavailable", "secret does not fit")
	oauthProblem(t, stranger.ask(nil), 503, "wrong_secret", "secret does not fit")
	callback := app.callbackURL(site.Contributor)
	redis.Kill()
	oauthProblem(t, app.visit(callback), 503, "store is down")
	app.wantPasswords(site.Contributor, 0)
	app.refresh(tokens).Expect(503, "temporarily_unavailable")
	oauthProblem(t, app.ask(nil), 503, "store is down")
}

func TestOAuthSurvivesANewSecret(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Serve(rig.Config{App: "secret the-first-of-two-secrets"})
	app := oauthRegistered(t, node)
	spent := app.connect(site.Editor)
	tokens := app.refresh(spent).Expect(200).JSON()
	consent, callback := app.ask(nil), app.callbackURL(site.Author)

	node.Reload(rig.Config{App: "secret the-second-of-two-secrets the-first-of-two-secrets"})
	app.works(tokens)
	node.Configure(rig.Config{App: "secret the-second-of-two-secrets"})
	node.Restart()

	app.works(tokens)
	app.refresh(spent).Expect(200).JSON().Want(rig.Args{"refresh_token": tokens.Str("refresh_token")})
	app.works(app.refresh(app.refresh(tokens).Expect(200).JSON()).Expect(200).JSON())
	app.answer(consent, "approve", "read").Expect(303)
	app.works(app.redeem(oauthQuery(t, app.visit(callback)).Get("code"), nil).Expect(200).JSON())
	app.works(app.connect(site.Editor))
}

func TestOAuthTermsComeFromTheCaddyfile(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("oauth {\nrefresh_grace off\nmax_age 10m\n}")
	app := oauthRegistered(t, node)
	spent := app.connect(site.Editor)
	if life := spent.Int("expires_in"); life > 600 {
		t.Errorf("an access token of %d seconds outlives max_age", life)
	}
	app.refresh(spent).Expect(200)
	app.refresh(spent).Expect(400, "invalid_grant")
	app.wantPasswords(site.Editor, 0)
}
