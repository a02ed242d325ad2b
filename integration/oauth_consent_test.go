package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestOAuthRegistration(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	app := oauthRegistered(t, node)

	cursor := []string{"cursor://anysphere.cursor-mcp/oauth/callback", "https://www.cursor.com/agents/mcp/oauth/callback", "http://localhost:8787/callback"}
	app.tryRegister(rig.Args{
		"redirect_uris": cursor, "token_endpoint_auth_method": "private_key_jwt", "scope": "everything", "logo_uri": nil,
		"grant_types": []string{"authorization_code", "client_credentials"}, "response_types": []string{"code", "token"},
	}).Expect(201).JSON().Want(rig.Args{
		"redirect_uris": cursor, "token_endpoint_auth_method": "none", "grant_types": []string{"authorization_code", "refresh_token"}, "response_types": []string{"code"},
	})
	for _, uri := range []string{"javascript:alert(1)", "data:text/html,x", "file:///etc/passwd", oauthWeb + "#x", "http://client.test/callback", "/callback"} {
		app.tryRegister(rig.Args{"redirect_uris": []string{oauthWeb, uri}}).Expect(400, uri).JSON().Want(rig.Args{"error": "invalid_redirect_uri"})
	}
	for body, code := range map[string]string{
		``: "invalid_client_metadata", `[]`: "invalid_client_metadata", `{"redirect_uris":"https://client.test/"}`: "invalid_client_metadata",
		`{}`: "invalid_redirect_uri", `{"redirect_uris":[` + strings.Repeat(`"`+oauthWeb+`",`, 200) + `"` + oauthWeb + `"]}`: "invalid_redirect_uri",
	} {
		app.tryRegister(body).Expect(400).JSON().Want(rig.Args{"error": code})
	}
	app.tryRegister(rig.Args{"client_name": strings.Repeat("x", 40000)}).Expect(413)

	native := app.register("Cursor", cursor...)
	rig.Contains(t, native.ask(nil).Body, "cursor://anysphere.cursor-mcp", `id="local"`)
	native.works(native.connect(site.Author))

	desktop := app.register("Desktop", "http://localhost/callback", "http://127.0.0.1:1/callback", "http://[::1]/callback", oauthWeb)
	for uri, status := range map[string]int{
		"http://localhost:49152/callback": 200, "http://127.0.0.1/callback": 200, "http://[::1]:3/callback": 200, oauthWeb: 200,
		"http://localhost:49152/other": 400, "http://localhost:49152/callback?x": 400, "https://localhost/callback": 400, "http://127.0.0.2/callback": 400,
		"https://client.test:8443/callback": 400, oauthWeb + "/": 400, "https://CLIENT.test/callback": 400, "https://client.test.evil.test/callback": 400, "": 400,
	} {
		response := desktop.as(desktop.id, uri).ask(nil)
		oauthProblem(t, response, status)
		rig.Lacks(t, response.Body, "Return to")
	}
	moved := desktop.as(desktop.id, "http://localhost:49152/callback")
	moved.works(moved.connect(site.Author))
	app.ask(url.Values{"redirect_uri": nil}).Expect(200, oauthWeb)

	// A client that asks for a secret gets one, and then needs it.
	answer := app.tryRegister(rig.Args{"redirect_uris": []string{oauthWeb}, "token_endpoint_auth_method": "client_secret_basic"}).Expect(201).JSON()
	confidential := app.as(answer.Want(rig.Args{"client_secret_expires_at": 0}).Str("client_id"), oauthWeb)
	code := confidential.code(site.Author)
	confidential.redeem(code, nil).Expect(401, "invalid_client")
	confidential.redeem(code, url.Values{"client_secret": {"wrong"}}).Expect(401, "invalid_client")
	request := confidential.redeemRequest(code, url.Values{"client_id": nil})
	request.SetBasicAuth(confidential.id, answer.Str("client_secret"))
	tokens := app.client.Do(request).Expect(200).JSON()
	confidential.refresh(tokens).Expect(401, "invalid_client")
	confidential.revoke(tokens.Str("refresh_token")).Expect(401, "invalid_client")
	confidential.secret = answer.Str("client_secret")
	confidential.works(confidential.refresh(tokens).Expect(200).JSON())
}

func TestOAuthConsent(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS)
	node := site.Gateway("allow write publish", "trusted_ips 127.0.0.1")
	app := oauthRegistered(t, node)

	page := app.ask(nil).Expect(200, "client.test", `id="new"`, "only from trusted addresses", "No public page changes")
	rig.Lacks(t, page.Body, `id="local"`, "<script")
	rig.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	rig.Contains(t, page.Header.Get("Set-Cookie"), "__Host-", "Secure", "HttpOnly", "SameSite=Lax")
	rig.Equal(t, "framing and caching", page.Header.Get("X-Frame-Options")+" "+page.Header.Get("Cache-Control"), "DENY no-store")

	for scope, want := range map[string]string{
		"": "read checked,write,publish", "openid mcp:tools wp:root": "read checked,write,publish", "wp:read": "read checked",
		"wp:write offline_access": "read checked,write", "wp:read,WP:Publish": "read checked,publish", "wp:dangerous wp:pii": "read checked",
	} {
		var offered []string
		for _, box := range oauthTier.FindAllStringSubmatch(app.ask(url.Values{"scope": {scope}}).Body, -1) {
			offered = append(offered, box[1]+box[2])
		}
		rig.Equal(t, "offered for the scope "+scope, strings.Join(offered, ","), want)
	}

	// The form can grant less than was offered, and never more.
	consent := app.ask(url.Values{"scope": {"wp:read wp:write invented"}})
	app.answer(consent, "approve").Expect(200, "Choose at least one")
	otherTab := app.answer(consent, "approve", "write")
	back := app.visit(app.wordPressApproves(site.Editor, app.answer(consent, "approve", "read", "publish", "dangerous")))
	tokens := app.redeem(oauthQuery(t, back).Get("code"), nil).Expect(200).JSON().Want(rig.Args{"scope": "wp:read", "token_type": "Bearer", "expires_in": 3600})
	app.agent(tokens).CallError("create_post", rig.Args{"title": "x"}, "not granted")
	oauthProblem(t, app.visit(app.wordPressApproves(site.Editor, otherTab)), 400, "sign_in_used")
	oauthProblem(t, app.answer(consent, "approve", "write"), 400, "sign_in_used")
	oauthProblem(t, app.answer(consent, "deny"), 400, "sign_in_used")
	app.wantPasswords(site.Editor, 1)

	consent = app.ask(nil)
	denied := oauthQuery(t, app.answer(consent, "deny"))
	rig.Equal(t, "a denial", []string{denied.Get("error"), denied.Get("state"), denied.Get("iss"), denied.Get("code")}, []string{"access_denied", oauthState, site.URL, ""})
	oauthProblem(t, app.otherBrowser().answer(consent, "approve", "read"), 403, "other_browser")
	foreign := app
	foreign.client = app.client.Header("Origin", "https://evil.test")
	oauthProblem(t, foreign.answer(consent, "approve", "read"), 403, "forged_consent")
	consent.Body = strings.Replace(consent.Body, `name="consent" value="`, `name="consent" value="AAAA`, 1)
	oauthProblem(t, app.answer(consent, "approve", "read"), 403, "forged_consent")

	for _, resource := range [][]string{nil, {site.URL + "/mcp/"}, {site.URL}, {site.URL + "/"}, {strings.ToUpper(site.URL) + "/mcp"}, {site.URL, site.URL + "/mcp"}} {
		app.ask(url.Values{"resource": resource}).Expect(200)
	}
	local := app.register("Desktop", "http://127.0.0.1/callback?keep=1")
	for _, row := range []struct {
		code    string
		changes url.Values
	}{
		{"invalid_target", url.Values{"resource": {"https://other.test/mcp"}}},
		{"invalid_target", url.Values{"resource": {site.URL + "/other/mcp"}}},
		{"invalid_request", url.Values{"code_challenge_method": {"plain"}}},
		{"invalid_request", url.Values{"code_challenge_method": nil}},
		{"invalid_request", url.Values{"code_challenge": nil}},
		{"invalid_request", url.Values{"code_challenge": {"short"}}},
		{"invalid_request", url.Values{"scope": {"wp:read", "wp:write"}}},
		{"unsupported_response_type", url.Values{"response_type": {"token"}}},
	} {
		got := oauthQuery(t, local.ask(row.changes))
		rig.Equal(t, fmt.Sprint(row.changes), []string{got.Get("error"), got.Get("state"), got.Get("iss"), got.Get("keep")}, []string{row.code, oauthState, site.URL, "1"})
		// Anybody can register a web address, so nothing leads there without a click.
		response := app.ask(row.changes)
		oauthProblem(t, response, 400, "request is not valid")
		rig.Contains(t, oauthFind(t, oauthLink, response.Body), oauthWeb+"?error="+row.code, "iss=")
	}
	oauthProblem(t, app.ask(url.Values{"state": {strings.Repeat("s", 3000)}}), 400, "state must be")
	oauthProblem(t, app.visit(app.authorizeURL(nil)+"&scope=wp:read;wp:write"), 400, "percent-encoded")
	for _, id := range []string{"", "unknown", app.id[:len(app.id)-2], "http://client.test/metadata.json"} {
		oauthProblem(t, app.as(id, oauthWeb).ask(nil), 400, "does not know the application")
	}

	node.Wpmcp("pause").OK()
	paused := app.ask(nil)
	oauthProblem(t, paused, 503, "paused")
	oauthFind(t, regexp.MustCompile(`Reference: <code>paused</code> <code>(\w{16})</code>`), paused.Body)
	app.refresh(tokens).Expect(200)
	node.Wpmcp("resume").OK()
	node.Reload(rig.Config{Options: "allow write\ntrusted_ips any"})
	rig.Lacks(t, app.ask(nil).Expect(200, `value="write"`).Body, "only from trusted addresses")
}

func TestOAuthReturnFromWordPress(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Oldest)
	node := site.Serve(rig.Config{Block: "log\n" + site.Block()})
	app, user := oauthRegistered(t, node), site.Editor

	// Somebody consents, and has another person approve in WordPress.
	stolen := app.callbackURL(user)
	response := app.otherBrowser().visit(stolen)
	oauthProblem(t, response, 403, "other_browser")
	rig.Equal(t, "the referrer policy", response.Header.Get("Referrer-Policy"), "no-referrer")
	app.wantPasswords(user, 0)
	oauthProblem(t, app.visit(stolen), 400, "used up")

	// A password that was not made for this sign-in proves nothing, and is not touched.
	toWordPress := app.answer(app.ask(nil), "approve", "read")
	callback := oauthQuery(t, toWordPress).Get("success_url")
	for _, password := range []string{user.AppPassword, user.Password, "wrong"} {
		oauthProblem(t, app.visit(callback+"&"+url.Values{"user_login": {user.Login}, "password": {password}}.Encode()), 400, "not valid")
	}
	app.wantPasswords(user, 0)
	oauthProblem(t, app.visit(strings.Replace(callback, "state=", "state=x", 1)+"&password=p"), 400, "bad_state")
	oauthProblem(t, app.visit(callback+"&success=false&error=disabled"), 403, "Application passwords are off", "Return to client.test")
	oauthProblem(t, app.visit(strings.Replace(callback, "?", "/?", 1)+"&password=p"), 400, "not valid")
	if other := oauthQuery(t, app.answer(app.ask(nil), "approve", "read")); other.Get("app_id") == oauthQuery(t, toWordPress).Get("app_id") {
		t.Error("two sign-ins have one app_id")
	}

	// While WordPress is down the page says so, and a reload then works.
	once := app.wordPressApproves(user, toWordPress)
	site.SetPlugin("down", `http_response_code(500); exit('down');`)
	oauthProblem(t, app.visit(once), 503, "WordPress did not answer", "Reload this page")
	site.SetPlugin("down", "")
	code := oauthQuery(t, app.visit(once)).Get("code")
	oauthProblem(t, app.visit(once), 400, "sign_in_used")
	oauthProblem(t, app.visit(app.wordPressApproves(user, toWordPress)), 400, "sign_in_used")
	app.works(app.redeem(code, nil).Expect(200).JSON())
	app.wantPasswords(user, 1)

	oauthProblem(t, app.visit(app.callbackURL(site.Subscriber)), 403, "the role Contributor")
	app.wantPasswords(site.Subscriber, 0)
	node.Record(rig.Args{"event": "sign_in", "user": site.Subscriber.Login, "outcome": "refused", "reason": "missing_capability"})

	// A node remembers where WordPress's page is, or why it has none.
	site.SetPlugin("off", `http_response_code(500); exit('down');`)
	node.Restart()
	oauthProblem(t, app.answer(app.ask(nil), "approve", "read"), 503, "WordPress did not answer")
	node.Restart()
	site.SetPlugin("off", `add_filter('wp_is_application_passwords_available', '__return_false');`)
	oauthProblem(t, app.answer(app.ask(nil), "approve", "read"), 503, "Application passwords are off")
	site.SetPlugin("off", "")
	node.Restart()

	// A site that hides its REST API from visitors still has its page in the usual place.
	site.SetPlugin("members", `add_filter('rest_authentication_errors', fn ($error) => $error ?: (is_user_logged_in() ? null : new WP_Error('members_only', 'Log in.', ['status' => 401])));`)
	rig.Contains(t, app.answer(app.ask(nil), "approve", "read").Expect(303).Header.Get("Location"), site.URL+"/wp-admin/authorize-application.php?")
	site.SetPlugin("members", "")

	late := app.callbackURL(site.Author)
	node.Reload(rig.Config{Options: "auth token", Block: "log\n" + site.Block()})
	oauthProblem(t, app.visit(late), 404, "OAuth is turned off", "<code>auth</code>")
	app.wantPasswords(site.Author, 0)
	alias := app
	alias.client = app.client.Header("Host", "localhost:1")
	oauthProblem(t, alias.visit(late), 404, "not this site's address")
	rig.Lacks(t, node.Log(), "password=")
}

// Anybody can have WordPress asked whether a password is good.
func TestOAuthStrangersHoldOneSlot(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	app := oauthRegistered(t, site.Gateway("timeout 2m"))
	flooder := app.otherBrowser()
	flooder.client = app.client.From("127.0.0.2")
	consent := flooder.ask(nil)
	callback := oauthQuery(t, flooder.answer(consent, "approve", "read")).Get("success_url") + "&user_login=nobody&password=p"

	// The flooder's requests wait in PHP until the gate goes.
	gate, arrivals := filepath.Join(site.Content(), "gate"), filepath.Join(site.Content(), "arrivals")
	rig.Equal(t, "closing the gate", os.WriteFile(gate, nil, 0o600), nil)
	site.SetPlugin("gate", fmt.Sprintf(`if (($_SERVER['REMOTE_ADDR'] ?? '') === '127.0.0.2') {
		file_put_contents(%q, 'x', FILE_APPEND);
		for ($i = 0; $i < 1200 && file_exists(%q); $i++) { usleep(100000); clearstatcache(); }
	}`, arrivals, gate))
	arrived := func() int {
		marks, _ := os.ReadFile(arrivals)
		return len(marks)
	}
	var flood sync.WaitGroup
	defer flood.Wait()
	defer os.Remove(gate)
	for range 6 {
		for _, request := range []*http.Request{flooder.answerRequest(consent, "approve", "read"), rig.NewRequest(t, "GET", callback, nil)} {
			flood.Go(func() { _, _ = flooder.client.Try(flooder.withCookies(request)) })
		}
	}
	rig.Eventually(t, "the flood", func() bool { return arrived() > 0 })
	app.works(app.connect(site.Editor))
	rig.Equal(t, "the flooder's requests in PHP", arrived(), 1)
}
