package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func TestOperationsActOnEveryNode(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	config := rig.Config{App: "store redis " + redistest.Start(t).URL + "\nsecret shared-by-three-nodes", Options: allowAll + "\nlockout ip 3 1h\nlockout user 1 1h"}
	nodes := []*rig.Node{site.Serve(config), site.Serve(config), site.Serve(config)}
	editor, author, draft := nodes[0].As(site.Editor, "read", "write"), nodes[1].As(site.Author), rig.Args{"title": "Draft"}
	everywhere := func(client rig.Client, check func(rig.Client)) {
		t.Helper()
		for _, node := range nodes {
			check(client.Via(node))
		}
	}
	refused := func(status int, reason string) func(rig.Client) {
		return func(c rig.Client) {
			t.Helper()
			c.TryCall("create_post", draft).Expect(status).JSON().Want(rig.Args{"error.data.reason": reason})
		}
	}
	reads := func(c rig.Client) { c.Call("list_posts", nil) }
	writes := func(c rig.Client) { c.Call("create_post", draft) }
	everywhere(editor, writes)

	nodes[0].Wpmcp("pause", "--writes").OK()
	everywhere(editor, refused(http.StatusServiceUnavailable, "writes_paused"))
	everywhere(editor, reads)
	nodes[1].Wpmcp("pause").OK()
	everywhere(editor, refused(http.StatusServiceUnavailable, "paused"))
	everywhere(nodes[0].Client(), func(c rig.Client) { c.Get("/").Expect(http.StatusOK) })
	nodes[2].Wpmcp("resume").OK()
	everywhere(editor, writes)

	// The doctor of one node is answered by another.
	visitDoctor(t, nodes[2], site.Editor).faults().says("client_address", "ok")

	guesser, typist := nodes[0].Client().From("127.0.0.7").Bearer("wpmcp_guess"), nodes[0].Client().From("127.0.0.8")
	everywhere(guesser, refused(http.StatusUnauthorized, "bad_token"))
	refused(http.StatusUnauthorized, "bad_password")(typist.Basic("erika", "wrong"))
	typist = typist.Basic("erika", site.Editor.AppPassword)
	everywhere(typist, refused(http.StatusTooManyRequests, "locked_out"))
	nodes[1].Wpmcp("unlock", "--user", "Erika").OK()
	everywhere(typist, reads)
	everywhere(guesser, refused(http.StatusTooManyRequests, "locked_out"))
	nodes[2].Wpmcp("unlock").OK()
	everywhere(guesser, refused(http.StatusUnauthorized, "bad_token"))

	everywhere(author, reads)
	nodes[2].Wpmcp("connection", "revoke", "--user", site.Editor.Login).OK()
	everywhere(editor, refused(http.StatusUnauthorized, "revoked"))
	everywhere(author, reads)
	nodes[0].Wpmcp("connection", "revoke", "--all").OK()
	everywhere(author, refused(http.StatusUnauthorized, "revoked"))
}

func TestOperationsPauseStopsAJobOnAnotherNode(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	config := rig.Config{App: "store redis " + redistest.Start(t).URL + "\nsecret shared-by-two-nodes", Options: allowAll}
	one, two := site.Serve(config), site.Serve(config)
	agent := one.As(site.Editor, "read", "write")
	id := agent.Call("create_post", rig.Args{"title": "Before"}).Int("id")

	// The job reads its post, which takes until the pause has been set.
	release, before := fleetHold(t, site), len(site.Requests())
	job := agent.Call("job_start", rig.Args{"tool": "update_post", "arguments": rig.Args{"id": id, "title": "After"}}).Str("id")
	rig.Eventually(t, "the job to reach PHP", func() bool { return len(site.Requests()) > before })
	two.Wpmcp("pause", "--writes").OK()
	release()
	var status rig.JSON
	rig.Eventually(t, "the job to end", func() bool {
		status = agent.Via(two).Call("job_status", rig.Args{"id": job})
		return status.Has("finished")
	})
	rig.Contains(t, status.Want(rig.Args{"status": "failed"}).String(), "paused")
	agent.Call("get_post", rig.Args{"id": id}).Want(rig.Args{"title": "Before"})
}

func TestOperationsCanBeWatched(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	// Standard Caddy has no subscriber, but its debug log shows each event.
	config := rig.Config{Global: "debug", Options: "lockout ip 1 1h\nlockdown", Block: "log\n" + site.Block()}
	node := site.Serve(config)
	token := node.Token(site.Editor, "--name", "Watcher")
	agent := node.Client().Bearer(token.Token)
	logged := func(match rig.Args) {
		t.Helper()
		rig.Eventually(t, "a log line with "+rig.Encode(t, match), func() bool {
			for line := range strings.Lines(node.Log()) {
				if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") && rig.ParseJSON(t, line).Matches(match) {
					return true
				}
			}
			return false
		})
	}
	logged(rig.Args{"name": "wpmcp_connected", "origin": "wordpress_mcp", "data.site": site.URL, "data.connection": token.ID, "data.user": "erika", "data.client": "Watcher"})

	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	requests := site.During(func() {
		agent.Header("Traceparent", parent).Header("Tracestate", "vendor=1").Call("get_post", rig.Args{"id": 1})
	})
	last := requests[len(requests)-1].Header
	rig.Equal(t, "trace context", []string{last.Get("Traceparent"), last.Get("Tracestate")}, []string{parent, "vendor=1"})
	logged(rig.Args{"msg": "handled request", "request.uri": "/mcp", "user_id": "erika"})

	node.Reload(config)
	agent.Call("get_post", rig.Args{"id": 1})
	agent.CallError("get_post", rig.Args{"id": 999}, "not_found")
	for i := range 5 {
		id := agent.TryCall(fmt.Sprint("made_up_", i), nil).JSON().Str("error.data.request_id")
		node.Record(rig.Args{"request_id": id, "reason": "unknown_tool"})
	}
	id := node.Client().From("127.0.0.7").Bearer("wpmcp_guess").RPC("ping", nil).Expect(http.StatusUnauthorized).JSON().Str("error.data.request_id")
	logged(rig.Args{"name": "wpmcp_lockout", "data.kind": "ip", "data.ip": "127.0.0.7", "data.request_id": id})

	// Refusals that are not in JSON-RPC carry their id too.
	id = node.Basic(site.Editor).Get("/wp-json/wp/v2/users/me").Expect(http.StatusForbidden).JSON().Str("data.request_id")
	oauthID := node.Client().Get("/mcp/oauth/token").Expect(http.StatusMethodNotAllowed).JSON().Str("request_id")
	for id, reason := range map[string]string{id: "lockdown", oauthID: "invalid_request"} {
		node.Wpmcp("audit", "list", "--json", "--request-id", id).JSON().Want(rig.Args{"*.reason": []string{reason}})
	}

	var own strings.Builder
	for line := range strings.Lines(node.AdminAPI(http.MethodGet, "/metrics", nil).Expect(http.StatusOK).Body) {
		if name, ours := strings.CutPrefix(line, "caddy_wpmcp_"); ours {
			own.WriteString(name)
		}
	}
	rig.Contains(t, own.String(),
		`calls_total{outcome="ok",tool="get_post"} 2`, `calls_total{outcome="error",tool="get_post"} 1`, `calls_total{outcome="refused",tool="unknown"} 5`,
		`call_duration_seconds_count{tool="get_post"} 3`, `records_total{door="token",event="sign_in",outcome="refused",reason="bad_token"} 1`,
		`records_total{door="admin_api",event="admin",outcome="ok",reason=""} 1`, `events_total{event="lockout"} 1`)
	rig.Lacks(t, own.String(), "made_up", "erika", "127.0.0", site.Host)
}
