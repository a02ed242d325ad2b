package admin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// Client is a program that Connect knows.
type Client struct {
	ID         string `json:"id"`
	Title      string `json:"title"`
	TakesToken bool   `json:"takes_token"` // else it has OAuth alone

	alias string
	write func(target, *Setup)
}

// Clients are the programs that Connect knows.
var Clients = []Client{
	{ID: "claude-code", Title: "Claude Code", TakesToken: true, write: claudeCode},
	{ID: "claude", Title: "Claude", alias: "claudeweb", write: claudeWeb},
	{ID: "claude-desktop", Title: "Claude Desktop", TakesToken: true, write: claudeDesktop},
	{ID: "chatgpt", Title: "ChatGPT", write: chatGPT},
	{ID: "codex", Title: "Codex", TakesToken: true, write: codex},
	{ID: "cursor", Title: "Cursor", TakesToken: true, write: func(t target, s *Setup) {
		t.file(s, ".cursor/mcp.json", entry{URL: t.endpoint}, "${env:%s}", "mcpServers")
	}},
	{ID: "vscode", Title: "VS Code", TakesToken: true, write: func(t target, s *Setup) {
		t.file(s, ".vscode/mcp.json", entry{Type: "http", URL: t.endpoint}, "${env:%s}", "servers")
	}},
	{ID: "windsurf", Title: "Windsurf", TakesToken: true, write: func(t target, s *Setup) {
		t.file(s, "~/.codeium/windsurf/mcp_config.json", entry{ServerURL: t.endpoint}, "${env:%s}", "mcpServers")
		s.Steps = append(s.Steps, "Windsurf is now Devin Desktop, which reads another file. If yours has that name, pick it in place of Windsurf.")
	}},
	{ID: "devin-desktop", Title: "Devin Desktop", TakesToken: true, alias: "devin", write: func(t target, s *Setup) {
		t.file(s, "~/.config/devin/mcp_config.json", entry{URL: t.endpoint}, "", "mcpServers")
		s.Steps = append(s.Steps, `On Windows the file is %APPDATA%\devin\mcp_config.json.`)
	}},
	{ID: "cline", Title: "Cline", TakesToken: true, write: func(t target, s *Setup) {
		t.file(s, "cline_mcp_settings.json", entry{Type: "streamableHttp", URL: t.endpoint}, "", "mcpServers")
		s.Steps = append(s.Steps, "To open the file in Cline's panel, choose MCP Servers, Configure, Configure MCP Servers.")
	}},
	{ID: "opencode", Title: "OpenCode", TakesToken: true, alias: "opencodev2", write: openCode("mcp", "servers")},
	{ID: "opencode-v1", Title: "OpenCode 1", TakesToken: true, write: openCode("mcp")},
	{ID: "antigravity", Title: "Antigravity", TakesToken: true, write: func(t target, s *Setup) {
		t.file(s, "~/.gemini/config/mcp_config.json", entry{ServerURL: t.endpoint}, "", "mcpServers")
	}},
	{ID: "gemini-cli", Title: "Gemini CLI", TakesToken: true, alias: "gemini", write: func(t target, s *Setup) {
		t.file(s, "~/.gemini/settings.json", entry{HTTPURL: t.endpoint}, "", "mcpServers")
	}},
}

// target is what a client is to reach, and how it signs in.
type target struct {
	name, endpoint string
	oauth          bool
	token          string // may be empty
}

// entry holds the keys of a server's entry in all clients' JSON files.
type entry struct {
	Type      string            `json:"type,omitzero"`
	URL       string            `json:"url,omitzero"`
	ServerURL string            `json:"serverUrl,omitzero"`
	HTTPURL   string            `json:"httpUrl,omitzero"`
	OAuth     *bool             `json:"oauth,omitzero"`
	Headers   map[string]string `json:"headers,omitzero"`
	Command   string            `json:"command,omitzero"`
	Args      []string          `json:"args,omitzero"`
	Env       map[string]string `json:"env,omitzero"`
}

const (
	stepSignIn  = "When the client asks, sign in to WordPress in your browser and choose what the agent may do."
	stepKeepOut = "The file holds the token, so keep it out of version control."
	stepExport  = "Set " + TokenVariable + " to a token in the environment that starts the client."
	stepFillGap = "Replace " + tokenGap + " with a token. " + stepKeepOut
)

// bearer is the Authorization header's value, and what is left to do. variable is how the client spells one, if it can.
func (t target) bearer(variable string) (header, step string) {
	switch {
	case t.token != "":
		return "Bearer " + t.token, stepKeepOut
	case variable != "":
		return "Bearer " + fmt.Sprintf(variable, TokenVariable), stepExport
	}
	return "Bearer " + tokenGap, stepFillGap
}

// file writes the setup of a client that keeps its servers in a JSON file, under the keys.
func (t target) file(s *Setup, file string, server entry, variable string, keys ...string) {
	step := stepSignIn
	if !t.oauth {
		var header string
		header, step = t.bearer(variable)
		server.Headers = map[string]string{"Authorization": header}
	}
	s.File, s.Config, s.Steps = file, nest(server, slices.Concat(keys, []string{t.name})), []string{step}
}

func nest(server entry, keys []string) string {
	text, _ := json.Marshal(server) // It holds ASCII strings alone.
	for _, key := range slices.Backward(keys) {
		text = fmt.Appendf(nil, "{%s:%s}", schema.Quote(key), text)
	}
	value := jsontext.Value(text)
	_ = value.Indent(jsontext.WithIndent("  ")) // It is valid.
	return string(value)
}

var plainWord = regexp.MustCompile(`^[\w./:%-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func claudeCode(t target, s *Setup) {
	t.file(s, ".mcp.json", entry{Type: "http", URL: t.endpoint}, "${%s}", "mcpServers")
	s.Command = "claude mcp add --transport http " + t.name + " " + shellWord(t.endpoint)
	if t.oauth {
		s.Steps = []string{"In Claude Code, run /mcp and choose " + t.name + ".", stepSignIn}
	} else {
		s.Command += ` --header "Authorization: Bearer ` + cmp.Or(t.token, "$"+TokenVariable) + `"`
	}
}

func claudeWeb(t target, s *Setup) {
	s.Steps = []string{"In Claude's settings, open Connectors and add a custom connector with the URL " + t.endpoint, stepSignIn}
	s.hosted("Anthropic", "160.79.104.0/21", "https://claude.ai/api/mcp/auth_callback")
}

func chatGPT(t target, s *Setup) {
	s.Steps = []string{"In ChatGPT's settings, turn on developer mode, and create an app with OAuth and the URL " + t.endpoint, stepSignIn}
	s.hosted("OpenAI", "RANGES", "https://chatgpt.com/connector_platform_oauth_redirect", "https://chatgpt.com/connector/oauth/*")
	s.Caddyfile = "# For RANGES, put those in https://openai.com/chatgpt-connectors.json. The list changes.\n" + s.Caddyfile
}

// hosted finishes the setup of a client that calls from its vendor's ranges, and gets its codes at the redirect URIs.
func (s *Setup) hosted(vendor, ranges string, redirects ...string) {
	s.Steps = append(s.Steps, "Calls come from "+vendor+"'s servers, so the site must be public and on HTTPS.",
		"All of "+vendor+"'s customers share those addresses. For tiers beyond read, the operator trusts them for this client alone, inside `wordpress_mcp`:")
	s.Caddyfile = "oauth {\n"
	for _, redirect := range redirects {
		s.Caddyfile += "\ttrust redirect_uri " + redirect + " " + ranges + "\n"
	}
	s.Caddyfile += "}"
}

// claudeDesktop sends a header only through mcp-remote. On Windows it splits arguments at spaces, hence the variable.
func claudeDesktop(t target, s *Setup) {
	if t.oauth {
		claudeWeb(t, s)
		return
	}
	header, step := t.bearer("")
	bridge := entry{
		Command: "npx", Args: []string{"-y", "mcp-remote", t.endpoint, "--header", "Authorization:${AUTH_HEADER}"},
		Env: map[string]string{"AUTH_HEADER": header},
	}
	if strings.HasPrefix(t.endpoint, "http:") {
		bridge.Args = append(bridge.Args, "--allow-http")
	}
	s.File, s.Config = "claude_desktop_config.json", nest(bridge, []string{"mcpServers", t.name})
	s.Steps = []string{step, "To open the file, choose Settings, Developer, Edit Config. The bridge, mcp-remote, needs Node.js."}
}

// codex writes TOML, in which a JSON string is a string too.
func codex(t target, s *Setup) {
	s.File, s.Config = "~/.codex/config.toml", fmt.Sprintf("[mcp_servers.%s]\nurl = %s", t.name, schema.Quote(t.endpoint))
	switch {
	case t.oauth:
		s.Steps = []string{"Run: codex mcp login " + t.name, stepSignIn}
	case t.token == "":
		s.Config, s.Steps = fmt.Sprintf("%s\nbearer_token_env_var = %s", s.Config, schema.Quote(TokenVariable)), []string{stepExport}
	default:
		s.Config, s.Steps = fmt.Sprintf("%s\nhttp_headers = { Authorization = %s }", s.Config, schema.Quote("Bearer "+t.token)), []string{stepKeepOut}
	}
}

func openCode(keys ...string) func(target, *Setup) {
	return func(t target, s *Setup) {
		server := entry{Type: "remote", URL: t.endpoint}
		if !t.oauth {
			server.OAuth = new(false)
		}
		t.file(s, "opencode.json", server, "{env:%s}", keys...)
	}
}
