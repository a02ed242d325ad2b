package integration

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestSiteHeadersDoNotWeakenTheGateway(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	const headers = `
		header {
			Content-Security-Policy "default-src *"
			Cache-Control "public, max-age=600"
			CDN-Cache-Control max-age=600
			Referrer-Policy unsafe-url
			Strict-Transport-Security max-age=600
			-X-Frame-Options
			-Server
		}
		header >Cross-Origin-Opener-Policy unsafe-none
		encode gzip
		`
	node := site.Serve(rig.Config{Block: "log\n" + headers + site.Block()})
	want := func(response rig.Response, fields ...string) {
		t.Helper()
		fields = append(fields, "Cache-Control", "no-store", "CDN-Cache-Control", "", "Strict-Transport-Security", "max-age=600", "Server", "")
		for i := 0; i < len(fields); i += 2 {
			rig.Equal(t, fields[i], response.Header.Get(fields[i]), fields[i+1])
		}
	}
	wantPage := func(response rig.Response, fields ...string) {
		t.Helper()
		want(response, append(fields, "X-Frame-Options", "DENY")...)
		rig.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
	}

	v := consoleSignIn(t, node, site.Admin)
	shown := v.send("GET", site.Origin+v.post("/connect", "tiers", "read").Header.Get("Location"), nil).Expect(http.StatusOK, "wpmcp_")
	wantPage(shown, "Referrer-Policy", "same-origin", "Cross-Origin-Opener-Policy", "same-origin")
	want(v.send("GET", "/export/csv", nil).Expect(http.StatusOK))

	app := oauthRegistered(t, node)
	consent := app.ask(nil)
	wantPage(consent)
	rig.Contains(t, oauthText(consent.Body), "from any network address", "every draft and scheduled post", "other people")
	wantPage(app.visit(site.URL+"/mcp/oauth/signed-in?password=p"), "Referrer-Policy", "no-referrer")
	want(app.redeem(app.code(site.Editor, "read"), url.Values{}).Expect(http.StatusOK))
	want(node.Basic(site.Editor).TryCall("get_post", rig.Args{"id": 1}))

	rig.Equal(t, "an ordinary page's policy", node.Client().Get("/").Header.Get("Content-Security-Policy"), "default-src *")

	// With no log, the directive's writer is the lowest. One that deletes nothing has no writer.
	node.Stop()
	node.Configure(rig.Config{Block: headers + site.Block()})
	node.Start()
	wantPage(app.ask(nil))
	node.Stop()
	node.Configure(rig.Config{Block: "header CDN-Cache-Control max-age=600\nheader Cache-Control public\n" + site.Block()})
	node.Start()
	header := app.ask(nil).Header
	rig.Equal(t, "caching", header.Get("Cache-Control")+header.Get("CDN-Cache-Control"), "no-store")
}
