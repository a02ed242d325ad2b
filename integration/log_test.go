package integration

import (
	"bufio"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/logqueue"
)

func TestAStalledCollectorHoldsNothingUp(t *testing.T) {
	t.Parallel()
	// A Unix socket buffers a few hundred lines, where TCP takes thousands.
	socket := filepath.Join(rig.TempDir(t, "siem"), "s")
	collector, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer collector.Close()
	site := rig.NewSite(t, rig.HTTPS)
	config := rig.Config{Env: []string{"WPMCP_SECRET=a secret for one test"}, File: example(t, "locked-down.caddyfile", site,
		append(exampleOffice, "127.0.0.1:5170", "unix/"+socket, "rate_limit 60 1m", "rate_limit off", "rate_limit site 2000 1h", "")...)}
	node := site.Serve(config)
	token := node.Token(site.Editor, "--tiers", "read,write")
	agent := node.Client().Bearer(token.Token)

	// A tool that does not exist makes a record without PHP.
	const batchSize = 50
	batch := slices.Repeat([]rig.Args{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": rig.Args{"name": "none"}}}, batchSize)
	flood := func() {
		const lines = logqueue.Capacity + 3000
		for range lines / batchSize {
			agent.Header("Mcp-Protocol-Version", "2025-03-26").Post(batch).Expect(http.StatusOK)
		}
	}
	flood()
	agent.Call("create_post", exampleDraft)
	node.Wpmcp("pause").OK()
	node.Wpmcp("resume").OK()
	dropped := metricsOf(node)[`log_lines_dropped_total{logger="audit"}`]
	rig.Equal(t, "that lines were dropped", dropped > 0, true)

	conn, err := collector.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	for lines.Scan() && !strings.Contains(lines.Text(), `"dropped"`) {
		rig.Contains(t, lines.Text(), `"logger":"wordpress_mcp.audit"`)
	}
	rig.ParseJSON(t, lines.Text()).Want(rig.Args{"dropped": dropped})

	flood()
	node.Reload(config)
	node.Wpmcp("connection", "revoke", token.ID).OK()
	agent.RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
	node.Stop()
}

func TestCaddyStartsWhileTheDocumentedCollectorIsDown(t *testing.T) {
	t.Parallel()
	snippet := regexp.MustCompile(`(?s)\tlog audit \{.*?\n\t\}`).FindString(examplesRead(t, "docs", "guides", "alerts-and-siem.md"))
	rig.Contains(t, snippet, "siem.example.com:5170")
	site := rig.NewSite(t)
	node := site.Serve(rig.Config{Global: strings.Replace(snippet, "siem.example.com:5170", "unix/"+filepath.Join(rig.TempDir(t, "siem"), "none"), 1)})
	agent := node.As(site.Editor)

	// The documented way that loses nothing.
	cursor := filepath.Join(rig.TempDir(t, "siem"), "cursor")
	ship := func() (tools []string) {
		for line := range strings.Lines(node.Wpmcp("audit", "list", "--format", "jsonl", "--cursor-file", cursor).OK().Stdout) {
			tools = append(tools, rig.ParseJSON(t, line).Str("tool"))
		}
		return tools
	}
	agent.Call("get_post", firstPost)
	unkept := node.Wpmcp("audit", "list", "--cursor-file", filepath.Join(cursor, "no such folder", "cursor"))
	unkept.Fails("--cursor-file cannot be written")
	rig.Equal(t, "what is printed with no place for the cursor", unkept.Stdout, "")
	rig.Equal(t, "the first records", ship(), []string{"token_create", "get_post"})
	rig.Equal(t, "records that came again", ship(), nil)
	agent.Call("list_posts", nil)
	node.Restart()
	agent.Call("site_info", nil)
	rig.Equal(t, "the later records", ship(), []string{"list_posts", "site_info"})
}
