package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// fleetOf makes separate installs on one port, as <name>.fleet.localhost.
func fleetOf(t *testing.T, names ...string) (sites []*rig.Site) {
	t.Helper()
	port := rig.FreePort(t)
	for _, name := range names {
		sites = append(sites, rig.NewSite(t, rig.Host(name+".fleet.localhost"), rig.Port(port)))
	}
	return sites
}

// fleetFile serves the sites from one wildcard block. lines come before the directive.
func fleetFile(sites []*rig.Site, lines, options string) string {
	roots := ""
	for _, site := range sites {
		roots += site.Host + " " + site.Root + "\n"
	}
	return fmt.Sprintf("http://*.fleet.localhost:%d {\nmap {host} {site_root} {\n%sdefault /nonexistent\n}\n%s\nwordpress_mcp {\n%s\n}\nroot * {site_root}\nphp_fastcgi %s\nfile_server\n}",
		sites[0].Port, roots, lines, options, sites[0].FastCGI)
}

func fleetAgent(node *rig.Node, site *rig.Site, user rig.User, tiers string) rig.Client {
	return node.Client().On(site.URL).Bearer(node.Token(user, "--site", site.URL, "--tiers", tiers).Token)
}

func TestFleetHasSettingsForEachSite(t *testing.T) {
	t.Parallel()
	sites := fleetOf(t, "a", "b", "off", "typo")
	a, b, off, typo := sites[0], sites[1], sites[2], sites[3]
	table := fmt.Sprintf(`map {host} {on} {tiers} {office} {calls} {guesses} {
		%s true write,publish "127.0.0.2 127.0.0.3" off 100
		%s ON write 127.0.0.4 2 1
		%s false - - - -
		%s true wrte 127.0.0.1 off 100
		default true write any off 100
	}`, a.Host, b.Host, off.Host, typo.Host)
	node := a.Serve(rig.Config{File: fleetFile(sites, table, "enabled {on}\nallow {tiers}\ntrusted_ips {office}\nrate_limit {calls} 1h\nlockout ip {guesses} 1h")})
	onA, onB := fleetAgent(node, a, a.Editor, "read,write,publish"), fleetAgent(node, b, b.Editor, "read,write,publish")

	live := rig.Args{"title": "Hello", "status": "publish"}
	onA.From("127.0.0.3").Call("create_post", live)
	onA.From("127.0.0.4").CallError("create_post", live, "untrusted_address")
	onB.From("127.0.0.4").CallError("create_post", live, "tier_not_allowed")
	// Host in capitals is still b, with b's row and b's counters.
	shouting := onB.Header("Host", strings.ToUpper(strings.TrimPrefix(b.Origin, "http://")))
	shouting.From("127.0.0.2").CallError("create_post", rig.Args{"title": "Draft"}, "untrusted_address")
	shouting.TryCall("site_info", nil).Expect(http.StatusTooManyRequests)
	onA.Call("site_info", nil)

	for _, status := range []int{http.StatusUnauthorized, http.StatusTooManyRequests} {
		onB.Bearer("wpmcp_guess").RPC("ping", nil).Expect(status)
		onA.Bearer("wpmcp_guess").RPC("ping", nil).Expect(http.StatusUnauthorized)
	}

	// Where it is off, the path is WordPress's. A bad value stops that site's endpoint, and nothing else.
	rig.Equal(t, "requests that reached the site that is off", len(off.During(func() { node.Client().On(off.URL).RPC("ping", nil) })), 1)
	node.Client().On(typo.URL).RPC("ping", nil).Expect(http.StatusServiceUnavailable, "misconfigured")
	node.Client().On(typo.URL).Get("/").Expect(http.StatusOK)
	node.Logged(`unknown tier \"wrte\"`)

	node.Wpmcp("tools").Fails("several", "--site")
	list := node.Wpmcp("tools", "--json", "--site", strings.TrimPrefix(b.URL, "http://")).JSON()
	for _, tool := range list.List("") {
		tiers := tool.Strs("tiers")
		offered := !slices.ContainsFunc(tiers, func(tier string) bool { return tier != "read" && tier != "write" })
		rig.Equal(t, tool.Str("id")+" is offered on b", tool.Str("state") == "offered", offered)
	}
}

// fleetApart checks that nothing of one site's works or shows on the other.
func fleetApart(t *testing.T, node *rig.Node, a, b *rig.Site) {
	t.Helper()
	onA, onB := fleetAgent(node, a, a.Admin, "read,write"), fleetAgent(node, b, b.Admin, "read,write")
	onA.On(b.URL).RPC("tools/list", nil).Expect(http.StatusUnauthorized, "bad_token")
	onB.On(a.URL).RPC("tools/list", nil).Expect(http.StatusUnauthorized, "bad_token")

	// One idempotency key and one post id mean different things on the two.
	madeA := onA.Call("create_post", rig.Args{"title": "On A", "idempotency_key": "first"})
	madeB := onB.Call("create_post", rig.Args{"title": "On B", "idempotency_key": "first"})
	onA.Call("get_post", rig.Args{"id": madeA.Int("id")}).Want(rig.Args{"title": "On A"})
	onB.Call("get_post", rig.Args{"id": madeB.Int("id")}).Want(rig.Args{"title": "On B"})
	rig.Equal(t, "b's post", b.PHP("return get_post($args[0])->post_title;", madeB.Int("id")).Str(""), "On B")
	onB.CallError("undo_change", rig.Args{"change_id": madeA.Str("change_id")}, "change_not_found")

	job := onA.Call("job_start", rig.Args{"tool": "list_posts", "arguments": rig.Args{}}).Str("id")
	onA.Call("job_status", rig.Args{"id": job})
	onB.CallError("job_status", rig.Args{"id": job}, "no_job")

	for _, site := range []*rig.Site{a, b} {
		rig.Equal(t, "connections", len(node.Wpmcp("connection", "list", "--json", "--site", site.URL).JSON().List("")), 1)
		records := node.Wpmcp("audit", "list", "--json", "--site", site.URL, "--tool", "create_post").JSON()
		rig.Equal(t, "sites of records", records.Strs("*.site"), []string{site.URL})
		document := node.Client().Get(site.Origin + "/.well-known/oauth-protected-resource" + site.Path + "/mcp").Expect(http.StatusOK).JSON()
		document.Want(rig.Args{"resource": site.URL + "/mcp"})
	}

	node.Wpmcp("pause", "--site", a.URL).OK()
	onA.RPC("ping", nil).Expect(http.StatusServiceUnavailable, "paused")
	node.Wpmcp("connection", "revoke", "--all", "--site", a.URL).OK()
	onB.Call("list_posts", nil)
	node.Wpmcp("resume", "--site", a.URL).OK()
	onA.RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
}

const fleetWrites = "allow write\ntrusted_ips 127.0.0.1"

func TestFleetKeepsWildcardSitesApart(t *testing.T) {
	t.Parallel()
	sites := fleetOf(t, "a", "b")
	node := sites[0].Serve(rig.Config{File: fleetFile(sites, "", fleetWrites)})
	fleetApart(t, node, sites[0], sites[1])

	// The cache of checked passwords is a site's own, too.
	node.Basic(sites[0].Editor).Call("site_info", nil)
	node.Basic(sites[0].Editor).On(sites[1].URL).RPC("ping", nil).Expect(http.StatusUnauthorized, "bad_password")
}

func TestFleetKeepsMappedSitesApart(t *testing.T) {
	t.Parallel()
	sites := fleetOf(t, "a", "b")
	a, b := sites[0], sites[1]
	table := fmt.Sprintf("map {host} {site_url} {\n%s %s\n%s %s\n}", a.Host, a.URL, b.Host, b.URL)
	node := a.Serve(rig.Config{File: fleetFile(sites, table, "url {site_url}\n"+fleetWrites)})

	// The operator's word needs no confirming, and a host with no row has no endpoint.
	rig.Equal(t, "requests to PHP", len(a.During(func() { node.Client().RPC("ping", nil).Expect(http.StatusUnauthorized) })), 0)
	rig.Lacks(t, node.Client().On(fmt.Sprint("http://c.fleet.localhost:", a.Port)).RPC("ping", nil).Body, "jsonrpc")
	fleetApart(t, node, a, b)
}

func TestFleetOnSubdomainMultisite(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		main := rig.NewSite(t, version, rig.Subdomains)
		two := main.AddBlog("two", main.Author)
		node := main.Gateway(fleetWrites)
		fleetApart(t, node, main, two)

		node.Basic(main.Author).On(two.URL).Call("list_posts", nil)
		node.Basic(main.Editor).On(two.URL).RPC("ping", nil).Expect(http.StatusForbidden)
		node.Client().On(strings.Replace(two.URL, "two", "nine", 1)).RPC("ping", nil).Expect(http.StatusNotFound, "wrong_host")
	})
}

func TestFleetSurvivesADeadAndASlowSite(t *testing.T) {
	t.Parallel()
	sites := fleetOf(t, "slow", "dead", "well")
	slow, dead, well := sites[0], sites[1], sites[2]
	node := slow.Serve(rig.Config{File: fleetFile(sites, "", "concurrency 2\ntimeout 2m")})
	onSlow, onDead := fleetAgent(node, slow, slow.Editor, "read"), fleetAgent(node, dead, dead.Editor, "read")
	onSlow.Call("list_posts", nil)
	onDead.Call("list_posts", nil)

	dead.SetPlugin("dead", "http_response_code(503); die();")
	release := fleetHold(t, slow)
	const callers = 6
	results := make(chan string, callers)
	before := len(slow.Requests())
	for range callers {
		request := onSlow.CallRequest("list_posts", nil)
		go func() {
			response, err := onSlow.Try(request)
			results <- fmt.Sprint(response.Body, err)
		}()
	}
	// Two calls are in PHP. The others wait in the queue, and are then turned away unsent.
	for range callers - 2 {
		rig.Contains(t, <-results, "wordpress_busy")
	}
	rig.Equal(t, "calls in PHP", len(slow.Requests())-before, 2)

	onDead.CallError("list_posts", nil, "wordpress_unreachable")
	node.Basic(well.Editor).On(well.URL).Call("list_posts", nil)
	onSlow.Tools()

	release()
	for range 2 {
		rig.Contains(t, <-results, "Hello world")
	}
	dead.SetPlugin("dead", "")
	onDead.Call("list_posts", nil)
}

// fleetHold makes each request to the site wait in PHP until it is released.
func fleetHold(t *testing.T, site *rig.Site) (release func()) {
	t.Helper()
	site.SetPlugin("hold", `while (str_contains(file_get_contents(__FILE__), 'usleep')) usleep(50000);`)
	release = func() { site.SetPlugin("hold", "") }
	t.Cleanup(release)
	return release
}
