package integration

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// oauthHandOver clicks, and returns the query with which the browser then turns to the application's own scheme.
func oauthHandOver(t *testing.T, b *rig.Browser, selector, redirect string) url.Values {
	t.Helper()
	sent := rig.Ask(b, chromedp.WaitEvent(network.RequestWillBeSent,
		func(e network.EventRequestWillBeSent) bool { return strings.HasPrefix(e.Request.URL, redirect+"?") }, chromedp.Click(chromedp.CSS(selector))))
	target, err := url.Parse(sent.Request.URL)
	rig.Equal(t, "parsing the application's URL", err, nil)
	return target.Query()
}

func TestOAuthWithADocumentAndAnOwnSchemeInABrowser(t *testing.T) {
	t.Parallel()
	site, host := rig.NewSite(t, rig.HTTPS), newOAuthHost(t)
	node := site.Serve(rig.Config{Env: host.env, Options: "fetch_allow 127.0.0.1"})
	const scheme = "test.example.agent://desk/oauth/callback" // No program has it, so the browser starts none.
	listener := oauthListener(t)
	id := host.describe(t, "/client.json", rig.Args{"client_name": `Tom's "Desk"`, "redirect_uris": []string{listener, scheme}})
	app, b := oauthDiscover(t, site, node.Client()).as(id, listener), rig.NewBrowser(t)

	b.Open(app.authorizeURL(nil))
	rig.Contains(t, b.Text("main"), `Tom's "Desk"`, "Described by "+host.Listener.Addr().String())
	oauthScreenshots(b, "document")
	b.Follow("button[value=approve]")
	b.LogIn(site.Editor)
	rig.Contains(t, b.Text(".auth-app-card"), "Tom’s “Desk”")
	b.Follow("#approve")
	b.Text("#back")
	back, _ := url.Parse(b.URL())
	app.works(app.redeem(back.Query().Get("code"), nil).Expect(200).JSON())
	node.Wpmcp("connection", "list", "--json").JSON().Want(rig.Args{"0.client_id": id, "0.name": `Tom's "Desk"`})
	rig.Contains(t, site.AppPasswords(site.Editor)[1], `MCP: Tom's "Desk"`)

	// A tab that has turned to another program takes no more clicks, so each case has its own.
	native := app.as(id, scheme)
	consent := func(scripts bool) *rig.Browser {
		b := rig.NewBrowser(t)
		consoleScripts(b, scripts)
		b.Open(native.authorizeURL(nil))
		rig.Equal(t, "the destination", b.Text("#destination"), "test.example.agent://desk")
		return b
	}
	for _, scripts := range []bool{true, false} {
		b := consent(scripts)
		b.Follow("button[value=approve]")
		b.LogIn(site.Author)
		query := oauthHandOver(t, b, "#approve", scheme)
		rig.Equal(t, "the state", query.Get("state"), oauthState)
		native.works(native.redeem(query.Get("code"), nil).Expect(200).JSON())
	}
	rig.Equal(t, "after Cancel", oauthHandOver(t, consent(true), "button[value=deny]", scheme).Get("error"), "access_denied")
	b = consent(true)
	b.Follow("button[value=approve]")
	b.LogIn(site.Subscriber)
	b.Follow("#approve")
	rig.Equal(t, "after a refusal", oauthHandOver(t, b, "#onward", scheme).Get("error"), "access_denied")
}
