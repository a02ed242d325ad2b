package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// hubOf makes a hub of the connections, and gives a client with its token.
func hubOf(node *rig.Node, connections ...rig.Token) (id string, agent rig.Client) {
	args := []string{"hub", "create", "--json", "--name", "Agency"}
	for _, connection := range connections {
		args = append(args, "--connection", connection.ID)
	}
	made := node.Wpmcp(args...).JSON()
	return made.Str("id"), node.Client().At(made.Str("endpoint")).Bearer(made.Str("token"))
}

// hubReason is the reason for which a call failed, whether as a request or as a tool, or "".
func hubReason(t *testing.T, response rig.Response) string {
	t.Helper()
	if reply := response.JSON(); reply.Has("error") {
		return reply.Str("error.data.reason")
	}
	if text, failed := response.ToolResult(); failed {
		return rig.ParseJSON(t, text).Str("reason")
	}
	return ""
}

// hubReasons gives the reason of each item, or "".
func hubReasons(result rig.JSON) (reasons []string) {
	for _, item := range result.List("items") {
		if reasons = append(reasons, ""); item.Has("error") {
			reasons[len(reasons)-1] = item.Str("reason")
		}
	}
	return reasons
}

var hubAll = []string{"*"}

func TestExampleHub(t *testing.T) {
	t.Parallel()
	port := rig.FreePort(t)
	a, b := rig.NewSite(t, rig.HTTPS, rig.Host("a.hub.localhost"), rig.Port(port)), rig.NewSite(t, rig.HTTPS, rig.Host("b.hub.localhost"), rig.Port(port))
	address := fmt.Sprint("https://agents.hub.localhost:", port)
	node := a.Serve(rig.Config{File: example(t, "hub.caddyfile", a, append(slices.Clone(exampleOffice),
		"\nagents.example.com {", "\n"+address+" {", "\na.example.com {", "\n"+a.URL+" {", "\nb.example.com {", "\n"+b.URL+" {", "/srv/a", a.Root, "/srv/b", b.Root)...)})
	onA, onB := node.Token(a.Admin, "--tiers", "read,write"), node.Token(b.Admin, "--site", b.URL, "--tiers", "read,write")
	id, agent := hubOf(node, onA, onB)
	rig.Equal(t, "the endpoint", agent.URL, address+"/mcp")
	for _, client := range []rig.Client{agent, agent.On(b.URL)} {
		rig.Eventually(t, "the certificate", func() bool { _, err := client.Try(client.Request("ping", nil)); return err == nil })
	}

	// Where is the old phone number, and which site runs the plugin?
	page := b.AddPost(rig.Args{"post_title": "Contact", "post_content": "Call 555 0100.", "post_status": "publish", "post_type": "page"})
	a.PHP(`file_put_contents(WP_PLUGIN_DIR . '/acme.php', '<?php /* Plugin Name: Acme Forms */');`)
	for _, version := range []string{rig.Legacy, rig.Modern} {
		session := agent.Speaking(version).SDK()
		call := func(tool string, arguments rig.Args) rig.JSON {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
			rig.Equal(t, "the error", err, nil)
			return rig.ParseJSON(t, result.Content[0].(*mcp.TextContent).Text)
		}
		call("find_text", rig.Args{"sites": hubAll, "text": "555 0100"}).Want(rig.Args{
			"items.*.site": []string{a.URL, b.URL}, "items.*.result.total": []int{0, 1}, "items.1.result.items.0.target": fmt.Sprint("post:", page),
		})
		call("list_plugins", rig.Args{"sites": hubAll, "search": "acme"}).Want(rig.Args{"items.*.result.total": []int{1, 0}})
		rig.Eventually(t, "both sites", func() bool {
			return call("list_sites", nil).Matches(rig.Args{"items.*.tiers": [][]string{{"read", "write"}, {"read"}}})
		})
		list, err := session.ListTools(t.Context(), nil)
		rig.Equal(t, "the error", err, nil)
		rig.Equal(t, "the first tool", list.Tools[0].Name, "list_sites")
		call("create_post", rig.Args{"site": b.Host + fmt.Sprint(":", port), "title": "No"}).Want(rig.Args{"reason": "unknown_tool"})
		made := call("create_post", rig.Args{"site": a.URL, "title": "Through the hub"}).Int("id")
		a.REST(a.Admin, http.MethodGet, fmt.Sprint("/wp/v2/posts/", made), nil).Expect(http.StatusOK, "Through the hub")
	}
	agent.Call("view_page", rig.Args{"site": b.URL, "id": page}).Want(rig.Args{"status": 200})
	rig.Equal(t, "from elsewhere", hubReason(t, agent.From("127.0.0.2").TryCall("create_post", rig.Args{"site": a.URL, "title": "No"})), "untrusted_address")
	node.Record(rig.Args{"site": a.URL, "tool": "create_post", "connection": onA.ID, "ip": "127.0.0.2", "detail": "through the hub Agency (" + id + ")"})
	node.Client().Get(address + "/").Expect(http.StatusNotFound)

	// The owner of one site sees the hub, learns nothing of the other site, and ends the connection.
	owner := consoleSignIn(t, node, a.Admin)
	pages := owner.get("/connections") + owner.get("/activity")
	rig.Contains(t, pages, "the hub “Agency”", "Added to a hub", "through the hub Agency")
	rig.Lacks(t, pages, b.Host)
	owner.submit("/disconnect/" + onA.ID)
	rig.Equal(t, "reasons", hubReasons(agent.Call("get_post", rig.Args{"sites": hubAll, "id": 1})), []string{"revoked", ""})
	rig.Contains(t, node.Wpmcp("hub", "list").OK().Stdout, id, "Agency", a.URL, "revoked", onB.ID)
}

// hubFleet serves a network's three sites under their own policies, and a hub. Of two directives, the caller's address picks one.
func hubFleet(main *rig.Site, hubOptions string) string {
	return fmt.Sprintf(`http://hub.localhost:%d {
		wordpress_mcp_hub {
			%s
		}
	}
	%s {
		map {labels.2} {plan} {
			two small
			three large
		}
		route {
			@barred client_ip 127.0.0.4
			respond @barred 403
			@office client_ip 127.0.0.1 127.0.0.3
			wordpress_mcp @office {
				allow pii write publish
				trusted_ips 127.0.0.1
				rate_limit off
				profile small {
					allow write
					tools except list_terms
				}
				profile large {
					require_approval publish
				}
				use_profile {plan}
			}
			wordpress_mcp {
				tools only list_* site_info
				rate_limit off
			}
		}
		%s
	}`, main.Port, hubOptions, main.Address(), main.Block())
}

func TestHubOnTwoNodes(t *testing.T) {
	t.Parallel()
	main := rig.NewSite(t, rig.Subdomains)
	sites := []*rig.Site{main, main.AddBlog("three", main.Editor), main.AddBlog("two", main.Editor)}
	slices.SortFunc(sites, func(a, b *rig.Site) int { return strings.Compare(a.URL, b.URL) })
	config := rig.Config{File: hubFleet(main, "lockout ip 3 1h"), App: "secret a-secret-that-is-long-enough\nstore redis " + redistest.Start(t).URL}
	node, other := main.Serve(config), main.Serve(config)
	var connections []rig.Token
	for _, site := range sites {
		connections = append(connections, node.Token(main.Editor, "--site", site.URL, "--tiers", "read,pii,write,publish"))
	}
	id, agent := hubOf(node, connections...)
	agent = agent.Via(other)
	listAll := func(agent rig.Client) []string {
		return hubReasons(agent.Call("list_posts", rig.Args{"sites": hubAll}))
	}

	t.Run("a call ends as the same call made directly", func(t *testing.T) {
		r, seen := rand.New(rand.NewPCG(17, 1)), map[string]bool{}
		calls := []struct {
			tool      string
			arguments rig.Args
		}{
			{"get_post", rig.Args{"id": 1}}, {"list_terms", rig.Args{"taxonomy": "category"}}, {"list_comments", rig.Args{"reveal": true}},
			{"create_post", rig.Args{"title": "Draft"}}, {"create_post", rig.Args{"title": "Live", "status": "publish"}},
		}
		for range 50 {
			at, call, from := r.IntN(len(sites)), calls[r.IntN(len(calls))], fmt.Sprint("127.0.0.", []int{1, 1, 2, 3}[r.IntN(4)])
			want := hubReason(t, node.Client().For(t).On(sites[at].URL).Bearer(connections[at].Token).From(from).TryCall(call.tool, call.arguments))
			routed := rig.Args{"site": sites[at].URL}
			maps.Copy(routed, call.arguments)
			rig.Equal(t, fmt.Sprint(call.tool, routed, " from ", from), hubReason(t, agent.For(t).From(from).TryCall(call.tool, routed)), want)
			seen[want] = true
		}
		for _, reason := range []string{"", "unknown_tool", "untrusted_address", "tier_not_allowed", "approval_required"} {
			rig.Equal(t, "some call ended with "+reason, seen[reason], true)
		}
		rig.Equal(t, "where the site's block lets nobody in", listAll(agent.For(t).From("127.0.0.4")), slices.Repeat([]string{"site_unavailable"}, 3))
	})

	// What one node is told holds on the other from its next request.
	node.Wpmcp("hub", "remove", id, "--connection", connections[1].ID).OK()
	rig.Equal(t, "a removed site", hubReason(t, agent.TryCall("list_posts", rig.Args{"site": sites[1].URL})), "unknown_site")
	node.Wpmcp("hub", "remove", id, connections[1].ID).Fails("has no connection")
	node.Wpmcp("hub", "add", id, "--connection", connections[1].ID, "--json").JSON().Want(rig.Args{"connections.*.state": []string{"active", "active", "active"}})
	node.Wpmcp("pause", "--site", sites[0].URL).OK()
	rig.Equal(t, "with a paused site", listAll(agent), []string{"paused", "", ""})
	node.Wpmcp("resume", "--site", sites[0].URL).OK()
	node.Wpmcp("pause", "--site", "hub").OK()
	agent.RPC("ping", nil).Expect(http.StatusServiceUnavailable, "paused")
	node.Wpmcp("resume", "--site", "hub").OK()

	old := agent
	agent = agent.Bearer(node.Wpmcp("hub", "rotate", id, "--json").JSON().Str("token"))
	for range 3 {
		old.RPC("ping", nil).Expect(http.StatusUnauthorized, "bad_token")
	}
	old.Via(node).RPC("ping", nil).Expect(http.StatusTooManyRequests, "locked_out")
	rig.Equal(t, "with the new token", listAll(agent), []string{"", "", ""})
	node.Wpmcp("unlock", "--site", "hub", "--json").JSON().Want(rig.Args{"lifted": 1})

	// The hub outlives a backup's round trip, and is no site itself.
	backup := node.Dir + "/backup"
	node.Wpmcp("store", "export", backup).OK()
	restored := main.Serve(rig.Config{File: config.File, App: "secret a-secret-that-is-long-enough"})
	restored.Wpmcp("store", "import", backup).OK()
	rig.Equal(t, "from the backup", listAll(agent.Via(restored)), []string{"", "", ""})
	rig.Lacks(t, node.Wpmcp("site", "list", "--json").OK().Stdout, `"hub"`)

	// The hub follows a site to its new URL, and forgets one that is erased.
	sitesOfHub := func() []string { return node.Wpmcp("hub", "list", "--json").JSON().Strs("0.connections.*.site") }
	const elsewhere = "https://elsewhere.test"
	node.Wpmcp("site", "rename", "--site", sites[1].URL, "--to", elsewhere).OK()
	rig.Equal(t, "with a site that is not served", listAll(agent), []string{"", "", "site_unavailable"})
	node.Wpmcp("site", "rename", "--site", elsewhere, "--to", sites[1].URL).OK()
	rig.Equal(t, "with the site back", listAll(agent), []string{"", "", ""})
	node.Wpmcp("site", "erase", "--site", sites[1].URL, "--yes").OK()
	rig.Equal(t, "the hub's sites", sitesOfHub(), []string{sites[0].URL, sites[2].URL})

	node.Wpmcp("hub", "revoke", id).OK()
	agent.RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
	node.Client().On(sites[0].URL).Bearer(connections[0].Token).Call("list_posts", nil)
	rig.Equal(t, "hubs", len(node.Wpmcp("hub", "list", "--json").JSON().List("")), 0)
	rig.Contains(t, node.Wpmcp("audit", "list", "--site", "hub", "--limit", "0").OK().Stdout, "hub_create", "hub_rotate", "hub_revoke", "bad_token")
	rig.Contains(t, node.Wpmcp("audit", "list", "--all-sites", "--event", "admin").OK().Stdout, "hub_revoke", "site_erase")
	rig.Contains(t, node.Wpmcp("audit", "verify", "--all-sites").OK().Stdout, "hub ", "gateway ")
}

// The hub has a server of its own behind a proxy, and the sites are rows of a table, one of them in a folder.
func TestHubBehindAProxyWithSitesThatFail(t *testing.T) {
	t.Parallel()
	port, hubPort, redis := rig.FreePort(t), rig.FreePort(t), redistest.Start(t)
	a, b := rig.NewSite(t, rig.Host("a.fleet.localhost"), rig.Port(port)), rig.NewSite(t, rig.Host("b.fleet.localhost"), rig.Port(port), rig.Subdirectory("/blog"))
	config := func(timeout, enabled string) rig.Config {
		return rig.Config{
			App:    "secret a-secret-that-is-long-enough\nstore redis " + redis.URL,
			Global: fmt.Sprintf("servers 127.0.0.1:%d {\ntrusted_proxies static 127.0.0.1\n}", hubPort),
			File: fmt.Sprintf(`http://hub.localhost:%d {
				wordpress_mcp_hub {
					path /agents
					timeout %s
				}
			}
			http://*.fleet.localhost:%d {
				map {host} {site_url} {site_root} {site_on} {
					%s %s %s true
					%s %s %s %s
				}
				map {client_ip} {tiers} {
					127.0.0.1 write
					203.0.113.9 write
				}
				wordpress_mcp {
					url {site_url}
					enabled {site_on}
					allow {tiers}
					trusted_ips any
					timeout 10m
					rate_limit off
				}
				root * {site_root}
				php_fastcgi %s
			}`, hubPort, timeout, port, a.Host, a.URL, a.Root, b.Host, b.URL, b.Root, enabled, a.FastCGI),
		}
	}
	node := a.Serve(config("10m", "true"))
	id, proxy := hubOf(node, node.Token(a.Editor, "--tiers", "read,write"), node.Token(b.Editor, "--site", b.URL, "--tiers", "read,write"))
	agent, draft := proxy.Header("X-Forwarded-For", "203.0.113.9"), rig.Args{"site": b.URL, "title": "Draft"}
	made := agent.Call("create_post", draft).Int("id")
	b.REST(b.Editor, http.MethodGet, fmt.Sprint("/wp/v2/posts/", made), nil).Expect(http.StatusOK, "Draft")
	// The proxy's own address would get the tier.
	for _, forwarded := range []string{"198.51.100.1", "203.0.113.9, 198.51.100.1"} {
		rig.Equal(t, "for "+forwarded, hubReason(t, proxy.Header("X-Forwarded-For", forwarded).TryCall("create_post", draft)), "unknown_tool")
	}

	read := func() []string { return hubReasons(agent.Call("get_post", rig.Args{"sites": hubAll, "id": 1})) }
	b.SetPlugin("dead", "http_response_code(502); exit;")
	rig.Equal(t, "with a dead site", read(), []string{"", "wordpress_unreachable"})
	b.SetPlugin("dead", "")
	node.Reload(config("10m", "false"))
	rig.Equal(t, "with a site that is off", read(), []string{"", "site_unavailable"})

	node.Reload(config("1s", "true"))
	release := fleetHold(t, b)
	rig.Equal(t, "with a site that hangs", read()[1], "wordpress_timeout") // On a busy machine the other may be late too.
	release()

	// A hub can be revoked while the store is down, and stays so.
	redis.Freeze()
	node.Wpmcp("hub", "revoke", id, "--json").JSON().Want(rig.Args{"pending": true})
	redis.Thaw()
	node.Logged("the store has taken a pause or revocation")
	node.Restart()
	agent.RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
}

func TestHubRefusesABadCaddyfile(t *testing.T) {
	t.Parallel()
	for line, words := range map[string]string{
		"allow write": "unknown option", "lockout user 5 1m": "takes no passwords", "path /": "cannot be the endpoint's", "timeout soon": "not a duration",
	} {
		rig.Validate(t, rig.Config{File: "http://hub.localhost {\nwordpress_mcp_hub {\n" + line + "\n}\n}"}).Fails(words, "Caddyfile:3")
	}
	rig.Validate(t, rig.Config{File: "http://hub.localhost {\nwordpress_mcp_hub /agents\n}"}).Fails("path /agents")
	rig.Validate(t, rig.Config{File: "http://hub.localhost {\n@office client_ip 127.0.0.1\nwordpress_mcp_hub @office {\npath /agents\n}\n}"}).OK()
}
