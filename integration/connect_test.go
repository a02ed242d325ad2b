package integration

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestConnectGivesEachClientItsShape(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Host("www.my-blog.localhost"))
	node := site.Gateway()
	token, endpoint := node.Token(site.Editor).Token, site.URL+"/mcp"
	connect := func(request rig.Args) rig.JSON {
		return node.AdminAPI(http.MethodPost, "/wordpress_mcp/connect", request).Expect(http.StatusOK).JSON()
	}
	name := connect(rig.Args{}).Str("name")
	rig.Equal(t, "the server's name", name[:len("my-blog-localhost")], "my-blog-localhost")

	for _, row := range []struct{ client, file, under, kind, urlKey, variable string }{
		{"Claude Code", ".mcp.json", "mcpServers", "http", "url", "${WPMCP_TOKEN}"},
		{"cursor", ".cursor/mcp.json", "mcpServers", "", "url", "${env:WPMCP_TOKEN}"},
		{"VS Code", ".vscode/mcp.json", "servers", "http", "url", "${env:WPMCP_TOKEN}"},
		{"windsurf", "~/.codeium/windsurf/mcp_config.json", "mcpServers", "", "serverUrl", "${env:WPMCP_TOKEN}"},
		{"Devin Desktop", "~/.config/devin/mcp_config.json", "mcpServers", "", "url", "YOUR_TOKEN"},
		{"cline", "cline_mcp_settings.json", "mcpServers", "streamableHttp", "url", "YOUR_TOKEN"},
		{"opencode", "opencode.json", "mcp.servers", "remote", "url", "{env:WPMCP_TOKEN}"},
		{"opencode-v1", "opencode.json", "mcp", "remote", "url", "{env:WPMCP_TOKEN}"},
		{"antigravity", "~/.gemini/config/mcp_config.json", "mcpServers", "", "serverUrl", "YOUR_TOKEN"},
		{"gemini", "~/.gemini/settings.json", "mcpServers", "", "httpUrl", "YOUR_TOKEN"},
	} {
		for _, way := range []struct{ door, token, bearer string }{{"", "", ""}, {"token", "", row.variable}, {"", token, token}} {
			want := rig.Args{row.urlKey: endpoint}
			if row.kind != "" {
				want["type"] = row.kind
			}
			if way.bearer != "" {
				if want["headers"] = (rig.Args{"Authorization": "Bearer " + way.bearer}); row.kind == "remote" {
					want["oauth"] = false
				}
			}
			setup := connect(rig.Args{"client": row.client, "door": way.door, "token": way.token}).Want(rig.Args{"file": row.file})
			rig.ParseJSON(t, setup.Str("config")).Want(rig.Args{row.under + "." + name: want})
			rig.Contains(t, setup.Str("prompt"), endpoint, "site_info")
			rig.Lacks(t, setup.Str("prompt"), token)
		}
	}

	bridge := rig.ParseJSON(t, connect(rig.Args{"client": "claude-desktop", "token": token}).Str("config")).Get("mcpServers." + name)
	bridge.Want(rig.Args{"env.AUTH_HEADER": "Bearer " + token, "args": []string{"-y", "mcp-remote", endpoint, "--header", "Authorization:${AUTH_HEADER}", "--allow-http"}})
	table := "[mcp_servers." + name + "]\nurl = \"" + endpoint + "\"\n"
	connect(rig.Args{"client": "codex", "token": token}).Want(rig.Args{"config": table + `http_headers = { Authorization = "Bearer ` + token + `" }`})
	rig.Contains(t, node.Wpmcp("connect", "Codex", "--auth", "Token").OK().Stdout, "~/.codex/config.toml", table+`bearer_token_env_var = "WPMCP_TOKEN"`)
	rig.Contains(t, node.Wpmcp("connect", "chatgpt").OK().Stdout, endpoint, "OAuth")
	rig.Contains(t, node.Wpmcp("connect").OK().Stdout, "claude-code, claude,", "your own MCP configuration")

	node.Wpmcp("connect", "claude", "--auth", "token").Fails("cannot send a token")
	node.Wpmcp("connect", "emacs").Fails(`"emacs"`, "claude-code")
	node.AdminAPI(http.MethodPost, "/wordpress_mcp/connect", rig.Args{"client": "cursor", "token": "${env:HOME}"}).Expect(http.StatusBadRequest, "not a token")
	node.Reload(rig.Config{Options: "auth token"})
	connect(rig.Args{"client": "cursor"}).Want(rig.Args{"door": "token"})
	node.Wpmcp("connect", "cursor", "--auth", "oauth").Fails("closed", "`auth`")
}

func TestConnectKeepsAnOddURLText(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("path /it's;$HOME&(x)", "auth token")
	setup := node.Wpmcp("connect", "claude-code", "--json").JSON()
	endpoint := setup.Str("endpoint")
	node.As(site.Editor).At(endpoint).Call("site_info", nil)
	rig.Lacks(t, endpoint, "$")
	rig.ParseJSON(t, setup.Str("config")).Want(rig.Args{"mcpServers." + setup.Str("name") + ".url": endpoint})

	shell := exec.Command("sh", "-c", `claude() { printf '%s\n' "$@"; }; WPMCP_TOKEN='a b'; `+setup.Str("command"))
	rig.Equal(t, "the command's words", strings.Split(strings.TrimSpace(rig.Run(t, shell).OK().Stdout), "\n"),
		[]string{"mcp", "add", "--transport", "http", setup.Str("name"), endpoint, "--header", "Authorization: Bearer a b"})
}

func TestToolsCommandSaysWhatIsOfferedAndWhy(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Oldest)
	node := site.Gateway("allow write", "trusted_ips 127.0.0.1", "tools except list_terms", "abilities {\nread core/*\n}")
	agent := node.As(site.Admin, "read", "write")
	var offered []string
	why := map[string]string{}
	for _, tool := range node.Wpmcp("tools", "--json").JSON().List("") {
		if why[tool.Str("id")] = tool.Str("state") + ": " + tool.Str("why"); tool.Str("state") == "offered" {
			offered = append(offered, tool.Str("id"))
		}
	}
	rig.Equal(t, "offered tools", offered, agent.Tools())
	rig.Contains(t, why["create_post"], "offered", "trusted address")
	rig.Contains(t, why["list_terms"], "not_offered", "`tools`")
	rig.Contains(t, why["list_users"], "not_offered", "pii", "`allow`")
	rig.Contains(t, why[""], "problem", "6.9")
	rig.Contains(t, node.Wpmcp("tools").OK().Stdout, "TOOL", "built-in", "problem")
	visitDoctor(t, node, rig.User{}).faults().says("plugin_tools", "warning", "6.9")

	rig.Contains(t, node.Caddy("wpmcp", "version").OK().Stdout, "caddy-wpmcp ", "Caddy v2.")
}
