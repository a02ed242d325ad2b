package integration

import (
	"encoding/csv"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func TestConnectionsAcrossNodes(t *testing.T) {
	t.Parallel()
	site, redis := rig.NewSite(t, rig.Oldest), redistest.Start(t)
	config := rig.Config{App: "store redis " + redis.URL + "\nsecret " + consoleSecret, Options: "allow write\ntrusted_ips 127.0.0.9\ntimeout 10m"}
	one, two := site.Serve(config), site.Serve(config)
	owner, app := consoleSignIn(t, one, site.Admin), oauthRegistered(t, one)
	connections := func(user rig.User) []string {
		return one.Wpmcp("connection", "list", "--user", user.Login, "--json").JSON().Strs("*.id")
	}

	// One form, sent to both nodes at once, acts once, and each answer leads to its token.
	form := url.Values{"key": {owner.key}, "once": {consoleFind(t, owner.get("/connect"), `name="once" value="(\w+)"`)}, "name": {"Café"}, "tiers": {"read"}}
	for _, response := range rig.AtOnce(rig.Times(6, func(int) *http.Request { return owner.request("POST", "/connect", form) }), one.Client(), two.Client()) {
		owner.jar.SetCookies(owner.request("GET", "", nil).URL, (&http.Response{Header: response.Header}).Cookies())
		rig.Equal(t, "the connections", connections(site.Admin), []string{consoleFind(t, owner.follow(response), `wpmcp_([0-9a-f]{16})`)})
	}

	// So does a consent, though WordPress approves each sending.
	consent := app.ask(nil)
	first, second := app.answer(consent, "approve", "read"), app.via(two).answer(consent, "approve", "read")
	held := app.redeem(oauthQuery(t, app.via(two).visit(app.wordPressApproves(site.Editor, second))).Get("code"), nil).Expect(200).JSON()
	oauthProblem(t, app.visit(app.wordPressApproves(site.Editor, first)), 400, "sign_in_used")
	app.wantPasswords(site.Editor, 1)
	oauthProblem(t, app.via(two).answer(consent, "approve", "read"), 400, "sign_in_used")

	// A web server that drops the header for a while costs the client nothing.
	site.SetPlugin("drop", `unset($_SERVER['PHP_AUTH_USER']);`)
	app.refresh(held).Expect(503, "server_error")
	site.SetPlugin("drop", "")
	held = app.refresh(held).Expect(200).JSON()

	// The person follows the consent page's advice. The row shows it, and the clients ask for a new sign-in at once.
	app.works(held)
	consoleRevokeInWordPress(site, site.Editor, connections(site.Editor)[0])
	rig.Contains(t, owner.get("/connections?user="+site.Editor.Login), ">suspended<")
	for _, which := range []string{"v1", "v2"} {
		rig.Contains(t, rig.NodeJS(t, "oauth-again.mjs", which, app.client.URL, app.redirect, app.id, held.String()).OK().Stdout, "/mcp/oauth/authorize?", "tokens kept")
	}
	app.works(app.connect(site.Editor))

	// A password that is off cannot delete itself, so it stays due.
	muted := one.Token(site.Author)
	site.SetPlugin("off", `add_filter('wp_is_application_passwords_available_for_user', fn ($on, $user) => !in_array('author', $user->roles), 10, 2);`)
	rig.Contains(t, owner.get("/connections?user="+site.Author.Login), ">suspended<")
	rig.Contains(t, owner.submit("/disconnect/"+muted.ID), "Disconnected.", "keeps trying", "off for the user")
	app.wantPasswords(site.Author, 1)
	site.SetPlugin("off", "")
	rig.Lacks(t, one.Wpmcp("connection", "revoke", muted.ID).OK().Stderr, "keeps trying")
	app.wantPasswords(site.Author, 0)

	rig.Eventually(t, "the records", func() bool { return strings.Contains(owner.get("/export/csv"), "Café") })
	export, marked := strings.CutPrefix(owner.get("/export/csv"), "\xef\xbb\xbf")
	rows, err := csv.NewReader(strings.NewReader(export)).ReadAll()
	rig.Equal(t, "the CSV's byte order mark, error and first column", []any{marked, err, rows[0][0]}, []any{true, nil, "id"})

	// The advice for hosted clients works as it is written, for them alone.
	advice := one.Wpmcp("connect", "claude").OK().Stdout + one.Wpmcp("connect", "chatgpt").OK().Stdout
	rig.Lacks(t, advice, "trusted_ips")
	rig.Contains(t, advice, "oauth {")
	lines := strings.Join(regexp.MustCompile("trust redirect_uri .+").FindAllString(advice, -1), "\n")
	config.Options += "\noauth {\n" + strings.NewReplacer("RANGES", "127.0.0.2", "160.79.104.0/21", "127.0.0.2").Replace(lines) + "\n}"
	config.Options += "\nauth oauth"
	one.Reload(config)
	for redirect, writes := range map[string]bool{
		"https://claude.ai/api/mcp/auth_callback": true, "https://chatgpt.com/connector_platform_oauth_redirect": true, "https://chatgpt.com/connector/oauth/a1": true, oauthWeb: false,
	} {
		hosted := app.register("Hosted", redirect)
		tools := hosted.agent(hosted.connect(site.Contributor, "read", "write")).From("127.0.0.2").Tools()
		rig.Equal(t, "whether "+redirect+" writes", strings.Contains(strings.Join(tools, " "), "create_post"), writes)
	}

	// The token door is closed now.
	rig.Lacks(t, owner.get("/connections"), "Rotate")
	rig.Contains(t, owner.submit("/rotate/"+connections(site.Admin)[0]), "does not accept tokens")
}
