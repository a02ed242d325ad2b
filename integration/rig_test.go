package integration

import (
	"net/http"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// These tests use no gateway. When they fail, the fault is in the machine or the rig.

func TestRigServesEveryLayout(t *testing.T) {
	t.Parallel()
	layouts := map[string][]rig.Option{
		"plain permalinks in a subdirectory": {rig.PlainPermalinks, rig.Subdirectory("/blog")},
		"network in subdirectories":          {rig.Multisite},
		"network on subdomains with HTTPS":   {rig.Subdomains, rig.HTTPS},
	}
	eachVersion(t, func(t *testing.T, version rig.Version) {
		for name, options := range layouts {
			t.Run(name, func(t *testing.T) {
				site := rig.NewSite(t, append([]rig.Option{version}, options...)...)
				node := site.Serve(rig.Config{Plain: true})
				if site.PHP(`return is_multisite();`).Bool("") {
					site = site.AddBlog("two", site.Editor)
				}
				rig.Lacks(t, site.PHP(`return (string) @file_get_contents(ini_get('error_log'));`).Str(""), "database error")
				id := site.AddPost(rig.Args{"post_title": "From the rig"})
				link := site.PHP(`return get_permalink($args[0]);`, id).Str("")
				rig.Contains(t, link, site.URL)
				site.Get(link).Expect(http.StatusOK, "From the rig")
				site.REST(site.Editor, "GET", "/wp/v2/users/me?context=edit", nil).JSON().Want(rig.Args{"id": site.Editor.ID, "roles.0": "editor"})

				client := node.Basic(site.Editor).On(site.URL).From("127.0.0.2")
				client.Get("/?rest_route=/wp/v2/users/me").Expect(http.StatusOK, site.Editor.Name)
				client.Get("/wp-includes/css/buttons.css").Expect(http.StatusOK, ".button")
				client.Get(link).Expect(http.StatusOK, "From the rig")
				requests := site.Requests()
				rig.Equal(t, "requests", len(requests), 2)
				rig.Equal(t, "the first", []string{requests[0].Route, requests[0].User, requests[0].Remote}, []string{"/wp/v2/users/me", "erika", "127.0.0.2"})
			})
		}
	})
}

func TestRigControlsNodes(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("greet", `header('X-Greeting: hello');`))
	first := site.Serve(rig.Config{Plain: true})
	second := site.Serve(rig.Config{Plain: true, Block: "respond second"})
	rig.Equal(t, "the plugin's header", first.Client().Get("/wp-json/wp/v2/posts/1").Expect(http.StatusOK, "Hello world").Header.Get("X-Greeting"), "hello")
	second.Client().Get("/").Expect(http.StatusOK, "second")

	second.Reload(rig.Config{Plain: true, Block: "respond reloaded"})
	second.Kill()
	second.Start()
	second.Client().Get("/").Expect(http.StatusOK, "reloaded")
	second.AdminAPI("GET", "/config/", nil).Expect(http.StatusOK, "reloaded")
}

func TestRigBrowserLogsIn(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS)
	site.Serve(rig.Config{Plain: true})
	browser := rig.NewBrowser(t)
	browser.Emulate(1280, 900, "dark")
	browser.Open(site.URL + "/wp-admin/profile.php")
	browser.LogIn(site.Author)
	rig.Contains(t, browser.Text("#wp-admin-bar-my-account"), site.Author.Name)
	browser.Screenshot("wordpress-profile")
}
