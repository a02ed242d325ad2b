package integration

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const pingMessage = `{"jsonrpc":"2.0","id":7,"method":"ping"}`

func initializeParams(version string) rig.Args {
	return rig.Args{"protocolVersion": version, "capabilities": rig.Args{}, "clientInfo": rig.Args{"name": "test", "version": "1"}}
}

func TestTransportServesTheGoSDKInEveryRevision(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS)
	guide := filepath.Join(t.TempDir(), "style.md")
	if err := os.WriteFile(guide, []byte("# House style\r\nWrite plainly.\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	agent := site.Gateway(allowAll, `instructions "Ask before you draft."`, "prompt style "+guide).As(site.Editor, "read", "write")

	for _, version := range []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"} {
		t.Run(version, func(t *testing.T) {
			session := agent.For(t).Speaking(version).SDK()
			// The SDK's own decoding is what is tested, so its results are read as JSON again.
			got := func(result any, err error) rig.JSON {
				t.Helper()
				encoded, encodeErr := json.Marshal(result)
				if err := errors.Join(err, encodeErr); err != nil {
					t.Fatal(err)
				}
				return rig.ParseJSON(t, string(encoded))
			}
			rig.Equal(t, "the revision", session.InitializeResult().ProtocolVersion, version)
			rig.Contains(t, session.InitializeResult().Instructions, "Ask before you draft.")
			rig.Equal(t, "tools", got(session.ListTools(t.Context(), nil)).Strs("tools.*.name"), agent.For(t).Tools())

			made := got(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "create_post", Arguments: rig.Args{"title": version}}))
			id := rig.ParseJSON(t, made.Str("content.0.text")).Int("id")
			read := got(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_post", Arguments: rig.Args{"id": id}}))
			rig.ParseJSON(t, read.Str("content.0.text")).Want(rig.Args{"title": version, "status": "draft"})

			got(session.ListPrompts(t.Context(), nil)).Want(rig.Args{"prompts.*.name": []string{"style"}})
			got(session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "style"})).Want(rig.Args{"messages.0.content.text": "# House style\nWrite plainly.\n"})
		})
	}
}

func TestTransportAsClientsUseIt(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	admin := node.As(site.Admin, "read", "pii", "write", "publish", "dangerous")
	admin.Post(pingMessage).Expect(http.StatusOK)
	run := func(name string, test func(t *testing.T, agent rig.Client)) {
		t.Run(name, func(t *testing.T) { test(t, admin.For(t)) })
	}

	run("no redirect", func(_ *testing.T, agent rig.Client) {
		for _, path := range []string{"/mcp", "/mcp/", "/mcp?client=cursor"} {
			agent.At(path).Post(pingMessage).Expect(http.StatusOK).JSON().Want(rig.Args{"id": 7, "result": rig.Args{}})
		}
	})
	run("any Accept", func(t *testing.T, agent rig.Client) {
		for _, accept := range [][]string{nil, {"application/json"}, {"*/*"}, {"text/html"}, {"text/event-stream, application/json"}} {
			response := agent.Header("Accept", accept...).Post(pingMessage).Expect(http.StatusOK)
			rig.Equal(t, "the type", response.Header.Get("Content-Type"), "application/json")
			response.JSON().Want(rig.Args{"id": 7})
		}
		events := agent.Header("Accept", "text/event-stream").Post(pingMessage).Expect(http.StatusOK)
		rig.Equal(t, "the type", events.Header.Get("Content-Type"), "text/event-stream")
		rig.Equal(t, "the stream", events.Body, "event: message\ndata: "+`{"jsonrpc":"2.0","id":7,"result":{}}`+"\n\n")
	})
	run("probes", func(t *testing.T, agent rig.Client) {
		for _, method := range []string{"GET", "HEAD", "DELETE", "PUT", "OPTIONS", "POST"} {
			response := node.Client().For(t).Send(method, "/mcp", nil).Expect(http.StatusUnauthorized)
			rig.Contains(t, response.Header.Get("WWW-Authenticate"), "Bearer")
			if method != "POST" {
				rig.Equal(t, "Allow", agent.Send(method, "/mcp", nil).Expect(http.StatusMethodNotAllowed).Header.Get("Allow"), "POST")
			}
		}
		node.Client().For(t).Post("{not JSON").Expect(http.StatusUnauthorized)
	})
	run("notification", func(t *testing.T, agent rig.Client) {
		rig.Equal(t, "the body", agent.Post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).Expect(http.StatusAccepted).Body, "")
	})
	run("no sessions", func(t *testing.T, agent rig.Client) {
		rig.Equal(t, "the session", agent.RPC("initialize", initializeParams(rig.Legacy)).Expect(http.StatusOK).Header.Get("Mcp-Session-Id"), "")
		readsFirstPost(t, agent.Header("Mcp-Session-Id", "from-another-server").Header("Last-Event-ID", "4"))
	})
	run("unknown version", func(_ *testing.T, agent rig.Client) {
		agent.Post(rig.Args{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": initializeParams("2099-01-01")}).JSON().
			Want(rig.Args{"result.protocolVersion": rig.Legacy})
		agent.Speaking("2099-01-01").RPC("tools/list", nil).Expect(http.StatusBadRequest).JSON().
			Want(rig.Args{"error.code": -32022, "error.data.supported.0": rig.Modern})
	})
	run("modern", func(t *testing.T, agent rig.Client) {
		modern := agent.Speaking(rig.Modern)
		for _, method := range []string{"tools/list", "server/discover"} {
			result := modern.RPC(method, nil).Expect(http.StatusOK).JSON().Want(rig.Args{"result.resultType": "complete", "result.cacheScope": "private"})
			rig.Equal(t, "a positive ttlMs", result.Int("result.ttlMs") > 0, true)
		}
		modern.TryCall("get_post", firstPost).JSON().Want(rig.Args{"result.resultType": "complete"})
		modern.Header("Mcp-Name", "site_info").TryCall("get_post", firstPost).Expect(http.StatusBadRequest, "-32020")
		readsFirstPost(t, modern.Header("Mcp-Name", "=?base64?Z2V0X3Bvc3Q=?="))
	})
	run("one page, with all four annotations", func(t *testing.T, agent rig.Client) {
		list := agent.RPC("tools/list", nil).JSON().Get("result")
		rig.Equal(t, "has nextCursor", list.Has("nextCursor"), false)
		hints := map[string][]bool{}
		for _, tool := range list.List("tools") {
			for _, hint := range []string{"readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"} {
				hints[tool.Str("name")] = append(hints[tool.Str("name")], tool.Bool("annotations."+hint))
			}
		}
		rig.Equal(t, "get_post's hints", hints["get_post"], []bool{true, false, true, false})
		rig.Equal(t, "create_post's hints", hints["create_post"], []bool{false, false, false, false})
	})
	run("unset variable", func(_ *testing.T, agent rig.Client) {
		for _, text := range []string{"${WP_TOKEN}", "$WP_TOKEN", "%WP_TOKEN%", "{env:WP_TOKEN}", ""} {
			agent.Bearer(text).Post(pingMessage).Expect(http.StatusUnauthorized, "variable")
		}
	})
	run("no PHP", func(t *testing.T, agent rig.Client) {
		reached := site.During(func() {
			for range 10 {
				agent.RPC("initialize", initializeParams(rig.Legacy)).Expect(http.StatusOK)
				agent.Speaking(rig.Modern).RPC("server/discover", nil).Expect(http.StatusOK)
				agent.Tools()
				agent.Bearer("wpmcp_unknown").Post(pingMessage).Expect(http.StatusUnauthorized)
			}
		})
		// The credential's check of each minute may fall in here.
		if len(reached) > 1 || len(reached) == 1 && reached[0].Route != "/wp/v2/users/me" {
			t.Fatalf("these reached PHP: %+v", reached)
		}
	})
}

func TestTransportJudgesEachElementOfABatch(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("allow write", "trusted_ips 127.0.0.1", "rate_limit 3 1h")
	agent := node.As(site.Editor)
	call := func(id int, tool string, arguments rig.Args) rig.Args {
		return rig.Args{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": rig.Args{"name": tool, "arguments": arguments}}
	}
	notification := rig.Args{"jsonrpc": "2.0", "method": "notifications/initialized"}
	batch := []any{
		call(1, "get_post", firstPost), call(2, "create_post", rig.Args{"title": "Refused"}), notification, "no message",
		call(3, "get_post", firstPost), call(4, "get_post", firstPost), rig.Args{"jsonrpc": "2.0", "id": 5, "method": "ping"},
	}

	agent.Header("Mcp-Protocol-Version", "2025-06-18").Post(batch).Expect(http.StatusBadRequest, "2025-03-26")
	answers := agent.Header("Mcp-Protocol-Version", "2025-03-26").Post(batch).Expect(http.StatusOK).JSON().Want(rig.Args{
		"*.id": []any{1, 2, nil, 3, 4, 5}, "1.result.isError": true, "2.error.code": -32600, "4.error.data.reason": "rate_limited", "5.result": rig.Args{},
	})
	rig.Contains(t, answers.Str("0.result.content.0.text"), "Hello world!")
	rig.Contains(t, answers.Str("3.result.content.0.text"), "Hello world!")
	node.Record(rig.Args{"tool": "create_post", "outcome": "refused"})
	rig.Eventually(t, "a record of each read", func() bool { return len(node.Audit(rig.Args{"tool": "get_post", "outcome": "ok"})) == 2 })
	agent.Post([]any{notification, notification}).Expect(http.StatusAccepted)
}

func TestTransportChecksOrigin(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>A client") }))
	t.Cleanup(page.Close)
	node := site.Gateway("origins " + page.URL)
	token := node.Token(site.Editor).Token
	agent := node.Client().Bearer(token)

	readsFirstPost(t, agent.Header("Origin", site.Origin))
	for _, origin := range []string{"http://elsewhere.test", "null", site.Origin + ".elsewhere.test", "https" + strings.TrimPrefix(page.URL, "http")} {
		refused := agent.Header("Origin", origin).Post(pingMessage).Expect(http.StatusForbidden, "origins")
		rig.Equal(t, "CORS for "+origin, refused.Header.Get("Access-Control-Allow-Origin"), "")
	}

	browser := rig.NewBrowser(t)
	fetch := func(authorization string) string {
		return rig.Ask(browser, chromedp.Evaluate[string](fmt.Sprintf(`fetch(%q, {method: "POST", body: %q,
			headers: {"Content-Type": "application/json", "MCP-Protocol-Version": %q, Authorization: %q}})
			.then(async r => r.status + " " + r.headers.get("WWW-Authenticate") + " " + await r.text(), () => "blocked")`,
			agent.URL, pingMessage, rig.Legacy, authorization), chromedp.EvalAwaitPromise))
	}
	browser.Open(page.URL)
	rig.Contains(t, fetch("Bearer "+token), `200 null {"jsonrpc":"2.0","id":7,"result":{}}`)
	rig.Contains(t, fetch("Bearer wrong"), "401 Bearer")
	browser.Open(strings.Replace(page.URL, "127.0.0.1", "elsewhere.test", 1))
	rig.Equal(t, "a page from elsewhere", fetch("Bearer "+token), "blocked")
}
