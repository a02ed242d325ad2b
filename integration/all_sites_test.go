package integration

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func TestCommandsForAllSites(t *testing.T) {
	t.Parallel()
	sites, redis := fleetOf(t, "a", "b", "c"), redistest.Start(t)
	a, b, c := sites[0], sites[1], sites[2]
	urls := []string{a.URL, b.URL, c.URL}
	serving := func(sites ...*rig.Site) rig.Config {
		config := rig.Config{App: "secret a-secret-that-is-long-enough\nstore redis " + redis.URL}
		for _, site := range sites {
			config.File += fmt.Sprintf("%s {\nwordpress_mcp {\nrate_limit off\n}\n%s\n}\n", site.URL, site.Block())
		}
		return config
	}
	node := a.Serve(serving(sites...))
	var kept, leaked []rig.Client
	for _, site := range sites {
		for name, agents := range map[string]*[]rig.Client{"Kept": &kept, "Leaky": &leaked} {
			*agents = append(*agents, node.Client().On(site.URL).Bearer(node.Token(site.Editor, "--site", site.URL, "--name", name).Token))
		}
	}
	statuses := func(agents []rig.Client) (all []int) {
		for _, agent := range agents {
			all = append(all, agent.RPC("ping", nil).Status)
		}
		return all
	}

	listed := node.Wpmcp("connection", "list", "--all-sites", "--client", "leaky", "--json")
	listed.JSON().Want(rig.Args{"*.site": urls, "*.name": []string{"Leaky", "Leaky", "Leaky"}})
	rig.Contains(t, listed.Stderr, "Sites: 3 of 3, 0 failed")
	rig.Contains(t, node.Wpmcp("connection", "list", "--all-sites").OK().Stdout, "SITE", c.URL, "Kept")
	rig.Equal(t, "the list of nobody", node.Wpmcp("connection", "list", "--all-sites", "--user", "nobody", "--json").JSON().String(), "[]")
	for words, args := range map[string]string{
		"none of the others": "pause --all-sites --site " + a.URL, "say what to revoke": "connection revoke --all-sites",
		"--client is empty": "connection revoke --all-sites --all --client=", "names its site": "connection revoke --all-sites 0123456789abcdef",
		"takes no credential": "doctor --all-sites --user erika", "outcome": "audit list --all-sites --outcome fine",
	} {
		node.Wpmcp(strings.Fields(args)...).Fails(words)
	}

	// A pause of changes leaves a site that was stopped stopped.
	node.Wpmcp("pause", "--site", b.URL).OK()
	paused := node.Wpmcp("pause", "--writes", "--all-sites", "--json")
	paused.JSON().Want(rig.Args{"*.site": urls, "*.result.operator": []string{"writes", "all", "writes"}})
	rig.Contains(t, node.Wpmcp("pause", "--all-sites").OK().String(), a.URL+" is paused")
	rig.Equal(t, "statuses in the pause", statuses(kept), []int{503, 503, 503})
	node.Wpmcp("resume", "--site", c.URL).OK()
	rig.Equal(t, "statuses with one let out", statuses(kept), []int{503, 503, 200})
	rig.Contains(t, node.Wpmcp("resume", "--all-sites").OK().String(), b.URL+" has a pause of its own")
	rig.Equal(t, "statuses with one's own pause", statuses(kept), []int{200, 503, 200})
	node.Wpmcp("resume", "--site", b.URL).OK()
	rig.Equal(t, "statuses after it", statuses(kept), []int{200, 200, 200})

	t.Run("the trail", func(t *testing.T) { allSitesTrail(t, node, kept, urls) })

	// One site's WordPress is dead, and another has left the configuration.
	passwords := len(b.AppPasswords(b.Editor))
	a.SetPlugin("dead", "http_response_code(500); exit;")
	node.Reload(serving(a, b))
	examined := node.Wpmcp("doctor", "--all-sites", "--json").Fails("Failed: "+a.URL, "1 of 2 sites failed")
	rig.ParseJSON(t, examined.Stdout).Want(rig.Args{"*.site": urls[:2]})
	rig.Lacks(t, rig.ParseJSON(t, examined.Stdout).Get("1").String(), `"fault"`)
	rig.Contains(t, node.Wpmcp("doctor", "--all-sites").Stdout, "FAULT", "rest_root", b.URL)
	revoked := node.Wpmcp("connection", "revoke", "--all-sites", "--client", "Leaky", "--json").JSON()
	rig.Equal(t, "connections revoked", len(revoked.Strs("revoked")), 3)
	rig.Contains(t, revoked.Get("warnings").String(), a.URL, c.URL)
	rig.Equal(t, "passwords on the site that works", len(b.AppPasswords(b.Editor)), passwords-1)
	a.SetPlugin("dead", "")
	node.Reload(serving(sites...))
	rig.Equal(t, "statuses of the leaked", statuses(leaked), []int{401, 401, 401})
	rig.Eventually(t, "the others to work", func() bool { return slices.Equal(statuses(kept), []int{200, 200, 200}) })

	// Without the store, a pause still reaches every site that the configuration names, and says what it could not do.
	redis.Kill()
	held := node.Wpmcp("pause", "--all-sites", "--json").Fails("could not be listed")
	rig.ParseJSON(t, held.Stdout).Want(rig.Args{"1.result.pending": true, "3.result.operator": "all"})
	node.Wpmcp("connection", "list", "--all-sites").Fails("Failed: "+c.URL, "4 of 4 sites failed")
}

func allSitesTrail(t *testing.T, node *rig.Node, agents []rig.Client, urls []string) {
	// The first site has more records than the page that comes with the others'.
	const many = 510
	for range many {
		agents[0].For(t).TryCall("no_such_tool", nil).Expect(http.StatusOK)
	}
	agents[2].For(t).Call("list_terms", rig.Args{"taxonomy": "category"})
	agents[1].For(t).Call("list_terms", rig.Args{"taxonomy": "category"})
	list := func(flags ...string) rig.Output {
		return node.Wpmcp(append([]string{"audit", "list", "--all-sites", "--event", "call"}, flags...)...).OK()
	}
	list("--limit", "3", "--json").JSON().Want(rig.Args{"*.site": []string{urls[1], urls[2], urls[0]}})
	rig.Equal(t, "all records", len(list("--json").JSON().List("")), many+2)
	rig.Equal(t, "no records", list("--json", "--user", "nobody").JSON().String(), "[]")
	rig.Equal(t, "lines of CSV", strings.Count(list("--format", "csv").Stdout, "\n"), 1+many+2)
	rig.Contains(t, list().Stdout, "SITE", urls[1])

	cursors := filepath.Join(node.Dir, "cursors")
	fresh := func() int { return strings.Count(list("--cursor-file", cursors, "--format", "jsonl").Stdout, "\n") }
	rig.Equal(t, "records at first", fresh(), many+2)
	agents[2].For(t).Call("list_terms", rig.Args{"taxonomy": "category"})
	rig.Equal(t, "records since", []int{fresh(), fresh()}, []int{1, 0})
	rig.Equal(t, "the error", os.WriteFile(cursors, []byte("0123-4\n"), 0o600), nil)
	node.Wpmcp("audit", "list", "--all-sites", "--cursor-file", cursors).Fails("not a cursor file of --all-sites")

	follow := node.Command("wpmcp", "audit", "list", "--all-sites", "--follow", "--limit", "1", "--json", "--event", "call", "--address", node.Admin)
	output, err := follow.StdoutPipe()
	rig.Equal(t, "the error", cmp.Or(err, follow.Start()), nil)
	end := func() { _ = follow.Process.Kill() }
	defer time.AfterFunc(2*time.Minute, end).Stop()
	defer func() { end(); _ = follow.Wait() }()
	lines := bufio.NewScanner(output)
	for _, at := range []int{2, 0} {
		rig.Equal(t, "a further line", lines.Scan(), true)
		rig.ParseJSON(t, lines.Text()).Want(rig.Args{"site": urls[at], "tool": "list_terms"})
		agents[0].For(t).Call("list_terms", rig.Args{"taxonomy": "category"})
	}

	node.Wpmcp("audit", "verify", "--all-sites", "--json").JSON().Want(rig.Args{"*.site": append([]string{"gateway"}, urls...)})
}

func TestAPauseOfAllSitesHoldsForOneThatWasNeverUsed(t *testing.T) {
	onEachStore(t, func(t *testing.T, app string, start func(*rig.Site, rig.Config) (*rig.Node, *rig.Node)) {
		site := rig.NewSite(t, rig.Host("a.open.localhost"))
		first, second := start(site, rig.Config{App: app, File: fmt.Sprintf("http://*.open.localhost:%d {\nwordpress_mcp\n%s\n}", site.Port, site.Block())})
		agent := second.Basic(site.Editor)
		first.Wpmcp("pause", "--all-sites").OK()
		agent.RPC("ping", nil).Expect(http.StatusServiceUnavailable, "paused")
		siteStates(second)[site.URL].Want(rig.Args{"state": "paused"})
		first.Wpmcp("resume", "--all-sites").OK()
		agent.Call("list_posts", nil)

		// A site that was let out of one pause is in the next, on every node at once.
		for range 2 {
			first.Wpmcp("pause", "--all-sites").OK()
			agent.RPC("ping", nil).Expect(http.StatusServiceUnavailable, "paused")
			second.Wpmcp("resume", "--site", site.URL).OK()
			first.Basic(site.Editor).Call("list_posts", nil)
		}
	})
}
