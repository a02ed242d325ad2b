package integration

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// onPosts is a plugin that runs the code when a route for posts is asked for, and so leaves sign-in alone.
func onPosts(code string) string {
	return `if (str_starts_with($_GET['rest_route'] ?? '', '/wp/v2/posts')) { ` + code + ` }`
}

func TestFaultsOfWordPressAreNamed(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	agent := node.As(site.Editor, "read", "write")

	for name, c := range map[string]struct{ code, word string }{
		"maintenance page": {`http_response_code(503); exit('<h1>Back soon</h1>');`, "down"},
		"cached home page": {`exit('<html><script>var a = {"id": 1}</script></html>');`, "HTML"},
		"blank page":       {`exit;`, "empty"},
		"fatal error":      {`no_such_function();`, "PHP error"},
		"firewall":         {`http_response_code(403); exit('<h1>Blocked</h1>');`, "firewall"},
		"redirect":         {`header('Location: https://www.site.test/?secret=1', true, 301); exit;`, "https://www.site.test/"},
		"cut answer":       {`header('Content-Type: application/json'); exit('{"id":1,"title":{"raw":"Hel');`, "JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			site.SetPlugin("fault", onPosts(c.code))
			rig.Lacks(t, agent.For(t).CallError("get_post", firstPost, c.word), "outcome is unknown", "secret")
			sent := site.During(func() { agent.For(t).CallError("create_post", rig.Args{"title": "x"}, c.word, "outcome is unknown") })
			rig.Equal(t, "changes sent", len(slices.DeleteFunc(sent, func(r rig.Request) bool { return r.Method != http.MethodPost })), 1)
		})
	}
	site.SetPlugin("fault", "")
	readsFirstPost(t, agent)
}

func TestFaultsStrayOutputIsSkipped(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	for name, code := range map[string]string{
		"byte order mark":             `echo "\xEF\xBB\xBF";`,
		"warning before":              `echo "<br />\n<b>Warning</b>: Undefined array key [0] in {closure}() on line 3<br />\n";`,
		"comment after":               `add_action('shutdown', fn () => print('<!-- cached in 0.1s {"hits": 1} -->'));`,
		"so much that headers go out": `echo str_repeat("<b>Deprecated</b>: old code<br />\n", 400);`,
	} {
		t.Run(name, func(t *testing.T) {
			site.SetPlugin("noise", code)
			agent := node.As(site.Editor, "read", "write").For(t)
			id := agent.Call("create_post", rig.Args{"title": name}).Int("id")
			agent.Call("get_post", rig.Args{"id": id}).Want(rig.Args{"title": name})
			agent.Call("list_posts", rig.Args{"status": "publish"}).Want(rig.Args{"items.*.id": []int{1}, "total": 1})
			agent.CallError("get_post", rig.Args{"id": 999}, "999")
		})
	}
}

func TestFaultsSlowWordPress(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	agent := node.As(site.Editor, "read", "write")
	agent.Tools()
	node.Reload(rig.Config{Options: allowAll + "\ntimeout 1s"})

	// PHP waits for the test, so the answers can only be the gateway's own.
	site.SetPlugin("slow", onPosts(`for ($i = 0; $i < 1200 && !file_exists(WP_CONTENT_DIR . '/go'); $i++) usleep(100000);`))
	agent.CallError("get_post", firstPost, "did not answer within 1s")
	agent.CallError("create_post", rig.Args{"title": "Late"}, "did not answer within 1s", "outcome is unknown")
	site.PHP(`touch(WP_CONTENT_DIR . '/go');`)

	late := func() int {
		return site.PHP(`return (int) $wpdb->get_var("SELECT COUNT(*) FROM $wpdb->posts WHERE post_title = 'Late'");`).Int("")
	}
	rig.Eventually(t, "PHP to finish the change", func() bool { return late() > 0 })
	rig.Equal(t, "posts made", late(), 1)
}

func TestFaultsWordPressDownSignsNobodyOut(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	checked, unchecked := node.As(site.Editor), node.As(site.Author)
	checked.Tools()

	gone := fmt.Sprintf("root * %s\nphp_fastcgi unix/%s/gone.sock", site.Root, node.Dir)
	for _, config := range []rig.Config{
		{Block: gone},
		{Block: gone + "\nhandle_errors {\nrespond \"<h1>Sorry</h1>\" 200\n}"},
		{Options: fmt.Sprint("upstream http://127.0.0.1:", rig.FreePort(t))},
	} {
		node.Reload(config)
		for _, agent := range []rig.Client{checked, unchecked} {
			rig.Lacks(t, agent.CallError("get_post", firstPost, "WordPress"), "gone.sock", "127.0.0.1")
		}
		for range 6 {
			node.Basic(site.Admin).RPC("ping", nil).Expect(http.StatusServiceUnavailable, "WordPress")
		}
	}

	node.Reload(rig.Config{})
	for _, agent := range []rig.Client{checked, unchecked, node.Basic(site.Admin)} {
		faultsAwaitRecovery(t, agent)
	}
}

// faultsAwaitRecovery allows for the moment for which a fault is remembered, but for no refusal of the credential.
func faultsAwaitRecovery(t *testing.T, agent rig.Client) {
	t.Helper()
	rig.Eventually(t, "service to resume", func() bool { return agent.RPC("ping", nil).Status != http.StatusServiceUnavailable })
	readsFirstPost(t, agent)
}

func TestFaultsOfSignInAreNoWrongPassword(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		for name, c := range map[string]struct {
			option rig.Option
			block  string
			word   string
		}{
			"passwords off":    {rig.Plugin("fault", `add_filter('wp_is_application_passwords_available', '__return_false');`), "", "passwords are off"},
			"unaware of HTTPS": {rig.Plugin("fault", `$_SERVER['HTTPS'] = 'off';`), "", "plain HTTP"},
			"header stripped":  {version, "\nrequest_header -Authorization", "Authorization header"},
		} {
			t.Run(name, func(t *testing.T) {
				site := rig.NewSite(t, version, rig.HTTPS, c.option)
				node := site.Serve(rig.Config{Block: site.Block() + c.block})
				node.WpmcpInput(site.Editor.AppPassword, "token", "create", "--user", "erika", "--name", "x").Fails(c.word)
				agent := node.Basic(site.Editor)
				rig.Contains(t, agent.RPC("ping", nil).Body, c.word)
				if c.block != "" {
					return // To WordPress a stripped header is a wrong password.
				}
				for range 6 {
					agent.RPC("ping", nil).Expect(http.StatusServiceUnavailable, c.word)
				}
				site.SetPlugin("fault", "")
				faultsAwaitRecovery(t, agent)
			})
		}
	})
}
