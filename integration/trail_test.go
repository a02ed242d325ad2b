package integration

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func TestTrailListsAndExports(t *testing.T) {
	t.Parallel()
	const hostile = "=HYPERLINK(\"x\")\x1b[2J\n"
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	rig.Equal(t, "an empty list", node.Wpmcp("audit", "list", "--json").OK().Stdout, "[]\n")
	token := node.Token(site.Editor, "--tiers", "read,write")
	agent := node.Client().Bearer(token.Token)
	agent.Call("create_post", rig.Args{"title": "Private words"})
	agent.CallError("get_post", rig.Args{"id": 999}, "not_found")
	node.Basic(site.Author).From("127.0.0.2").Call("get_post", rig.Args{"id": 1})
	agent.TryCall(hostile, nil)

	today := time.Now().UTC()
	for flags, want := range map[string][]string{
		"":                                       {hostile, "get_post", "get_post", "create_post", "token_create"},
		"--limit|2":                              {hostile, "get_post"},
		"--user|ERIKA|--outcome|OK|--event|call": {"create_post"},
		"--connection|" + token.ID + "|--tool|get_post":                                      {"get_post"},
		"--ip|::ffff:127.0.0.2":                                                              {"get_post"},
		"--event|admin|--since|1h|--until|" + today.Format("2 January 2006"):                 {"token_create"},
		"--since|" + today.Add(time.Hour).In(time.FixedZone("", -7200)).Format(time.RFC3339): nil,
		"--until|2d": nil,
	} {
		args := slices.DeleteFunc(strings.Split("audit|list|--json|"+flags, "|"), func(arg string) bool { return arg == "" })
		if got := node.Wpmcp(args...).JSON().Strs("*.tool"); !slices.Equal(got, want) {
			t.Errorf("%q lists %q, want %q", flags, got, want)
		}
	}
	node.Wpmcp("audit", "list", "--since", "03/04/2030").Fails("--since", "ambiguous")
	node.Wpmcp("audit", "list", "--outcome", "denied").Fails("use ok, error or refused")
	node.Wpmcp("audit", "list", "--site", "https://elsewhere.example").Fails("serves this site")

	table := node.Wpmcp("audit", "list").OK().Stdout
	rig.Equal(t, "lines", strings.Count(table, "\n"), 6)
	rig.Lacks(t, table, "\x1b")
	rows, err := csv.NewReader(strings.NewReader(node.Wpmcp("audit", "list", "--format", "CSV").OK().Stdout)).ReadAll()
	rig.Equal(t, "the error", err, nil)
	rig.Equal(t, "the cell", rows[1][slices.Index(rows[0], "tool")], "'"+hostile)
	lines := node.Wpmcp("audit", "list", "--format", "jsonl").OK().Stdout
	rig.Lacks(t, lines, "Private words", token.Token)
	rig.ParseJSON(t, strings.Split(lines, "\n")[3]).Want(rig.Args{
		"site": site.URL, "event": "call", "user": "erika", "door": "token", "connection": token.ID, "ip": "127.0.0.1", "tool": "create_post", "outcome": "ok",
	})

	// The trail is needed most when WordPress is down.
	node.Configure(rig.Config{Options: allowAll, Block: "respond 502"})
	node.Restart()
	node.Wpmcp("audit", "verify", "--json").JSON().Want(rig.Args{"records": 5})
	node.Wpmcp("audit", "verify", "--json", "--site", site.URL+"/").JSON().Want(rig.Args{"records": 5})

	node.Stop()
	trailEdit(t, filepath.Join(node.Dir, "data", "caddy", "wordpress_mcp", "store.db"), site.URL, "arthur", "carlos")
	node.Start()
	node.Wpmcp("audit", "verify").Fails("was edited", "the trail has been altered")
}

// trailEdit replaces a word in a site's stored records.
func trailEdit(t *testing.T, path, site, old, replacement string) {
	t.Helper()
	file := store.NewFile(path)
	defer file.Close()
	logs, err := file.Logs(t.Context(), site)
	rig.Equal(t, "the error", err, nil)
	for _, log := range logs {
		entries, err := file.Read(t.Context(), site, log, store.Span{To: store.MaxSeq, Limit: 100})
		rig.Equal(t, "the error", err, nil)
		for i := range entries {
			entries[i].Value = bytes.ReplaceAll(entries[i].Value, []byte(old), []byte(replacement))
		}
		rig.Equal(t, "the error", file.Apply(t.Context(), []store.Change{{Key: store.Key{Site: site}, Add: entries}})[0], nil)
	}
}

func TestTrailIsFollowedAcrossARestart(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	agent := node.Basic(site.Editor)
	agent.Call("get_post", rig.Args{"id": 1})

	follow := node.Command("wpmcp", "audit", "list", "--follow", "--json", "--event", "call", "--address", node.Admin)
	output, err := follow.StdoutPipe()
	rig.Equal(t, "the error", err, nil)
	rig.Equal(t, "the error", follow.Start(), nil)
	end := func() { _ = follow.Process.Kill() }
	defer time.AfterFunc(2*time.Minute, end).Stop()
	defer func() { end(); _ = follow.Wait() }()
	lines := bufio.NewScanner(output)
	next := func(tool string) {
		t.Helper()
		rig.Equal(t, "a further line", lines.Scan(), true)
		rig.ParseJSON(t, lines.Text()).Want(rig.Args{"tool": tool, "outcome": "ok"})
	}
	next("get_post")
	agent.Call("create_post", rig.Args{"title": "Once"})
	next("create_post")
	node.Restart()
	agent.Call("list_posts", nil)
	next("list_posts")
}

func TestTrailIsPagedAndBounded(t *testing.T) {
	t.Parallel()
	const calls, bound = 7000, 5200
	site := rig.NewSite(t)
	node := site.Serve(rig.Config{App: fmt.Sprint("audit_max_records ", bound), Options: allowAll})
	agent := node.Basic(site.Editor).Speaking("2025-03-26")
	agent.Call("create_post", rig.Args{"title": "Stays"})
	// Bad arguments make a record each, and cost no PHP.
	batch := slices.Repeat([]rig.Args{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": rig.Args{"name": "get_post", "arguments": rig.Args{"id": "x"}}}}, 10)
	for range calls / len(batch) {
		agent.Post(batch).Expect(200)
	}
	var tools []string
	rig.Eventually(t, "the trail to be pruned", func() bool {
		tools = node.Wpmcp("audit", "list", "--json").JSON().Strs("*.tool")
		return len(tools) < bound*12/10
	})
	rig.Equal(t, "that the budget is kept", len(tools) > bound, true)
	rig.Equal(t, "the oldest record", tools[len(tools)-1], "create_post")
	rig.Contains(t, node.Wpmcp("audit", "list").OK().Stderr, "older records")
	node.Wpmcp("audit", "verify").OK()
}

func TestTrailHasEveryChangeAfterKill(t *testing.T) {
	t.Parallel()
	for name, app := range map[string]func(*testing.T) string{
		"file":  func(*testing.T) string { return "" },
		"redis": func(t *testing.T) string { return "store redis " + redistest.Start(t).URL + "\nsecret " + redisSecret },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.NewSite(t)
			node := site.Serve(rig.Config{App: app(t), Options: allowAll})
			var answered atomic.Int64
			create := func(c rig.Client) *http.Request { return c.CallRequest("create_post", rig.Args{"title": "Under load"}) }
			stop := redisLoad(slices.Repeat([]rig.Client{node.Basic(site.Editor)}, 6), create, func(_ time.Time, answer rig.Response, _ error) {
				if answer.Status == http.StatusOK {
					answered.Add(1)
				}
			})
			defer stop()
			rig.Eventually(t, "some changes", func() bool { return answered.Load() >= 20 })
			node.Kill()
			stop()
			node.Start()

			sent := slices.DeleteFunc(site.Requests(), func(r rig.Request) bool { return r.Method != http.MethodPost })
			records := node.Wpmcp("audit", "list", "--json", "--tool", "create_post").JSON()
			if got := len(records.List("")); len(sent) < 20 || got < len(sent) || got > len(sent)+6 {
				t.Errorf("%d changes reached WordPress, and %d have a record", len(sent), got)
			}
			rig.Contains(t, records.String(), "outcome_unknown")
			node.Wpmcp("audit", "verify").OK()
		})
	}
}
