package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const lockdownOptions = allowAll + `
	server /wp-json/acme/v1/keyed {
		header X-Acme-Key {env.ACME_KEY}
		read get-traffic
	}
	route shop_order read GET /acme/v1/orders/{id}
	route shop_page write POST /wp/v2/pages/{id}
	abilities {
		read acme/ping
	}
	lockdown {
		except 127.0.0.9
	}`

// Each request is first sent from the exempt address, to show that WordPress does take it for the endpoint.
func TestLockdownClosesEverySpelling(t *testing.T) {
	t.Parallel()
	const (
		form      = "application/x-www-form-urlencoded"
		multipart = "multipart/form-data; boundary=b"
	)
	part := func(header string) string {
		return "--b\r\nContent-Disposition: form-data; " + header + "\r\n\r\n/acme/v1/keyed\r\n--b--\r\n"
	}
	spellings := []struct{ target, kind, body string }{
		{target: "/wp-json/acme/v1/keyed"},
		{target: "/wp-json/ACME/V1/Keyed///"},
		{target: "//wp-json/acme/v1/keyed"},
		{target: "/%77p-json/acme/v1/keyed"},
		{target: "/index.php/wp-json/acme/v1/%6beyed"},
		{target: "/?rest_route=/acme/v1/keyed"},
		{target: "/hello-world/?rest_route=%2Facme%2Fv1%2Fkeyed%0A"},
		{target: "/?rest_route=/acme/v1/keyed%5C&broken=%zz"},
		{target: "/wp-json/wp/v2/posts?rest_route=/&rest_route=/acme/v1/keyed"},
		{target: "/?rest.route=/acme/v1/keyed"},
		{target: "/?rest+route=/acme/v1/keyed"},
		{target: "/?rest[route=/acme/v1/keyed"},
		{target: "/?%20rest_rout%65=/acme/v1/keyed"},
		{target: "/?rest_route%00x=/acme/v1/keyed"},
		{"/", form, "a=1&rest_route=/acme/v1/keyed"},
		{"/", "Application/X-WWW-Form-Urlencoded; charset=UTF-8", "+rest%2Eroute=/acme/v1/keyed"},
		{"/", multipart, part(`name="rest_route"`)},
		{"/", multipart, part(`NAME=rest.route`)},
	}
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := pluginsSite(t, version)
		node := site.Serve(rig.Config{Options: lockdownOptions, Env: pluginsEnv})
		node.Basic(site.Admin).Call("get_traffic", nil)
		outsider := node.Client().Header("X-Acme-Key", pluginsKey)
		send := func(client rig.Client, target, kind, body string) rig.Response {
			request := rig.NewRequest(t, http.MethodPost, site.URL+target, body)
			request.Header.Set("Content-Type", kind)
			return client.Do(request)
		}
		for _, s := range spellings {
			rig.Equal(t, "from the exempt address, "+s.target+" "+s.body, send(outsider.From("127.0.0.9"), s.target, s.kind, s.body).Status, http.StatusAccepted)
		}
		reached := site.During(func() {
			for _, s := range spellings {
				rig.Equal(t, s.target+" "+s.body, send(outsider, s.target, s.kind, s.body).Status, http.StatusForbidden)
			}
			node.Basic(site.Admin).Get("/wp-json/wp/v2/users/me").Expect(http.StatusForbidden, "wpmcp_lockdown", site.URL+"/mcp")
			outsider.Basic("alice", "-"+site.Admin.AppPassword+"\x00x").Get("/?rest_route=/wp/v2/users/me").Expect(http.StatusForbidden)
			for _, target := range []string{
				"/xmlrpc.php", "//XMLRPC.php/x", "/%78mlrpc.php", "/wp-json/acme/v1/orders/007?_method=GET", "/wp-json/batch/v1",
				"/wp-json/wp-abilities/v1/abilities/acme/ping/run",
			} {
				send(outsider, target, "", "").Expect(http.StatusForbidden, "wpmcp_lockdown")
			}
			pretender := outsider.Header("Cookie", "wordpress_logged_in_x=y").Header("X-WP-Nonce", "1")
			send(pretender, "/wp-json/acme/v1/keyed", "", "").Expect(http.StatusForbidden, "wpmcp_lockdown")
		})
		rig.Equal(t, "requests that reached PHP", len(reached), 0)

		outsider.Header("Cookie", "wordpress_logged_in_x=y").Header("X-WP-Nonce", "1").Get("/wp-json/acme/v1/orders/7").
			Expect(http.StatusForbidden, "rest_cookie_invalid_nonce")
		if late := send(outsider, "/", form, "a="+strings.Repeat("b", 1<<20)+"&rest_route=/acme/v1/keyed"); late.Status == http.StatusAccepted {
			t.Error("a field at the end of a long form reached the endpoint")
		}
		node.Client().Get("/wp-json/wp/v2/posts?search=rest_route").Expect(http.StatusOK)
		// The rest of the server's namespace may serve its tools again.
		node.Client().Get("/wp-json/acme/v1/orders").Expect(http.StatusForbidden, "wpmcp_lockdown")
		node.Client().From("127.0.0.9").Get("/wp-json/acme/v1/orders").Expect(http.StatusOK)
		node.Client().Basic("staging", "a password for basic_auth").Get("/").Expect(http.StatusOK)
		node.Basic(site.Admin).From("127.0.0.9").Get("/wp-json/wp/v2/users/me").Expect(http.StatusOK)
		node.Stop()
		node.Record(rig.Args{"event": "request", "outcome": "refused", "reason": "lockdown"})
	})
}

func TestLockdownLeavesPeopleAlone(t *testing.T) {
	t.Parallel()
	site := pluginsSite(t, rig.HTTPS)
	node := site.Serve(rig.Config{Options: lockdownOptions, Env: pluginsEnv})
	browser := rig.NewBrowser(t)

	browser.Open(site.URL + "/?p=1")
	browser.Fill("#comment", "Is rest_route=/a a thing?")
	browser.Fill("#author", "Vera")
	browser.Fill("#email", "vera@example.org")
	browser.Follow("#submit")
	rig.Contains(t, browser.Text("body"), "Is rest_route=/a a thing?")

	browser.Open(site.URL + "/wp-admin/post.php?action=edit&post=2")
	browser.LogIn(site.Editor)
	holds := func(what, script string) {
		t.Helper()
		rig.Eventually(t, what, func() bool { return rig.Ask(browser, chromedp.Evaluate[bool]("Boolean("+script+")")) })
	}
	holds("the block editor loads", `window.wp?.data?.select('core/editor')?.getCurrentPostId()`)
	rig.Ask(browser, chromedp.Evaluate[bool](`(() => {
		const editor = wp.data.dispatch('core/editor'), form = new FormData();
		editor.editPost({title: 'Saved under lockdown'});
		editor.savePost();
		form.append('file', new File(['notes\n'.repeat(100000)], 'notes.txt', {type: 'text/plain'}));
		wp.apiFetch({path: '/wp/v2/media', method: 'POST', body: form}).then(media => window.uploaded = media.media_details.filesize);
		return true;
	})()`))
	holds("the upload arrives whole", `window.uploaded === 600000`)
	rig.Eventually(t, "the page is saved", func() bool { return site.PHP(`return get_post(2)->post_title;`).Str("") == "Saved under lockdown" })

	// The console signs a person in as OAuth does: through WordPress's page for application passwords.
	browser.Open(site.URL + "/mcp/console")
	browser.Follow("#sign-in")
	browser.Follow("#approve")
	browser.Text("nav")
	rig.Equal(t, "where the sign-in ends", browser.URL(), site.URL+"/mcp/console")
	node.As(site.Editor).Call("get_post", rig.Args{"id": 2})
}
