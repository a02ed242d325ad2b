package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestExampleProfiles(t *testing.T) {
	t.Parallel()
	main := rig.NewSite(t, rig.Subdomains, rig.Plugin("hold", jobsHold))
	a, b, c := main.AddBlog("a"), main.AddBlog("b"), main.AddBlog("c")
	config := func(more ...string) rig.Config {
		pairs := append(slices.Clone(exampleOffice), "300 1h", "off", "600 1m", "off", "*.example.com {", fmt.Sprintf("http://*.%s:%d {", main.Host, main.Port))
		for name, site := range map[string]*rig.Site{"a": a, "b": b, "c": c} {
			pairs = append(pairs, fmt.Sprintf("%s.example.com https://%[1]s.example.com /srv/%[1]s", name), strings.Join([]string{site.Host, site.URL, site.Root}, " "))
		}
		return rig.Config{File: example(t, "profiles.caddyfile", main, append(pairs, more...)...) + fmt.Sprintf("http://hub.localhost:%d {\nwordpress_mcp_hub\n}\n", main.Port)}
	}
	node := main.Serve(config())
	on := func(site *rig.Site) rig.Client { return node.Client().On(site.URL) }
	live := rig.Args{"title": "Live", "status": "publish"}

	// Tools and doors, at the endpoint, in OAuth and for commands.
	basic, pro := fleetAgent(node, a, main.Admin, "read,write"), fleetAgent(node, b, main.Admin, "read,write,publish,pii")
	rig.Equal(t, "whether basic has find_text", slices.Contains(basic.Tools(), "find_text"), false)
	basic.Header("Host", strings.ToUpper(strings.TrimPrefix(a.Origin, "http://"))).TryCall("find_text", nil).Expect(http.StatusOK, "unknown_tool")
	pro.Call("create_post", live)
	pro.CallError("upload_media", rig.Args{"url": "http://127.0.0.1/a.png"}, "denied_by_rule")
	node.Basic(main.Admin).On(a.URL).RPC("ping", nil).Expect(http.StatusUnauthorized, "door_closed")
	node.Basic(main.Admin).On(b.URL).RPC("ping", nil).Expect(http.StatusOK)
	on(a).Get("/.well-known/oauth-authorization-server").Expect(http.StatusNotFound)
	node.WpmcpInput(main.Admin.AppPassword, "token", "create", "--site", c.URL, "--user", main.Admin.Login, "--name", "x").Fails("does not accept tokens")

	// Through a hub, too, each site has its own.
	_, hub := hubOf(node, node.Token(main.Admin, "--site", a.URL), node.Token(main.Admin, "--site", b.URL))
	everywhere := rig.Args{"sites": hubAll, "text": "Live"}
	rig.Equal(t, "the hub's refusals", hubReasons(hub.Call("find_text", everywhere)), []string{"unknown_tool", ""})

	// Approval, privacy and lockdown.
	app := oauthDiscover(t, c, on(c)).register("Test client", oauthWeb)
	for _, site := range []*rig.Site{b, c} {
		node.Basic(main.Admin).Get(site.URL + "/wp-json/wp/v2/users/me").Expect(map[bool]int{true: http.StatusForbidden, false: http.StatusOK}[site == c])
		on(site).Get("/").Expect(http.StatusOK)
	}
	regulated := app.agent(app.connect(main.Admin, "read", "write", "publish", "pii"))
	regulated.CallError("create_post", live, "approval_required", c.URL+"/mcp/console/approvals/")
	for agent, reveals := range map[*rig.Client]bool{&pro: true, &regulated: false} {
		comments := agent.TryCall("list_comments", rig.Args{"reveal": true}).Body
		rig.Equal(t, "whether an address is revealed in "+comments, strings.Contains(comments, "wapuu@"), reveals)
	}
	visitDoctor(t, node, main.Admin, "--site", b.URL).faults().says("call", "ok")

	// A job goes by its site's profile, and after a reload by the new one, which may also move the endpoint and close the console.
	jobsAwait(t, regulated, jobsStart(regulated, "create_post", live), "failed").Want(rig.Args{"result.reason": "approval_required"})
	jobsAwait(t, pro, jobsStart(pro, "create_post", live), "completed")
	b.PHP(`add_option('hold', 1);`)
	reading := jobsStart(pro, "get_post", rig.Args{"id": 1})
	jobsAwait(t, pro, reading, "running")
	jobsAwait(t, pro, jobsStart(pro, "get_post", rig.Args{"id": 1}), "running")
	queued := jobsStart(pro, "create_post", live)
	on(a).Get("/mcp/console").Expect(http.StatusOK, "Sign in")
	node.Reload(config(" pro\n", " Basic\n", " regulated\n", " platinum\n", "auth token\n", "auth token\npath /agents\nconsole off\n", "tools only", "tools only job_status"))
	moved := pro.At(b.URL + "/agents")
	b.PHP(`delete_option('hold');`)
	jobsAwait(t, moved, reading, "completed")
	jobsAwait(t, moved, queued, "failed").Want(rig.Args{"result.reason": "tool_not_offered"})
	moved.TryCall("create_post", live).Expect(http.StatusOK, "unknown_tool")
	rig.Lacks(t, pro.RPC("ping", nil).Body, "jsonrpc")
	rig.Lacks(t, on(b).Get("/agents/console").Body, "Sign in with WordPress")
	node.Token(main.Admin, "--site", b.URL+"/agents")
	rig.Equal(t, "the hub's refusals", hubReasons(hub.Call("find_text", everywhere)), []string{"unknown_tool", "unknown_tool"})
	rig.Equal(t, "the hub's refusals", hubReasons(hub.Call("site_info", rig.Args{"sites": hubAll})), []string{"", ""})

	// An unknown profile closes that site's endpoint, and nothing else. The operator can still revoke.
	regulated.RPC("ping", nil).Expect(http.StatusServiceUnavailable, "misconfigured")
	for _, path := range []string{"/mcp/console", "/.well-known/oauth-authorization-server"} {
		on(c).Get(path).Expect(http.StatusServiceUnavailable)
	}
	on(c).Get("/").Expect(http.StatusOK)
	node.Logged(`there is no profile \"platinum\"`)
	node.Wpmcp("doctor", "--site", c.URL).Fails("platinum")
	node.Wpmcp("pause", "--site", c.URL, "--writes").OK()
	node.Wpmcp("connection", "revoke", "--all", "--site", c.URL).OK()

	// With no profile, a site has the block's own options. A name that is written out is every site's.
	node.Reload(config(" pro\n", " -\n", " basic\n", " gone\n"))
	rig.Equal(t, "the hub's refusals", hubReasons(hub.Call("find_text", everywhere)), []string{"misconfigured", ""})
	regulated.RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
	rig.Equal(t, "whether a site with no plan writes", slices.Contains(pro.Tools(), "create_post"), false)
	pro.Call("find_text", rig.Args{"text": "Live"})
	node.Reload(config("use_profile {site_plan}", "use_profile pro"))
	basic.Call("create_post", exampleDraft)
}
