package caddymcp

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func adapt(text string) (string, error) {
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(text), nil)
	value := jsontext.Value(adapted)
	if err == nil {
		err = value.Indent(jsontext.WithIndent("\t"))
	}
	return string(value) + "\n", err
}

func read(tb testing.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func TestCaddyfileGivesItsJSONTwin(t *testing.T) {
	source := read(t, "core.caddyfile")
	for _, text := range []string{source, "\ufeff" + strings.ReplaceAll(source, "\n", " \r\n")} {
		got, err := adapt(text)
		if err != nil {
			t.Fatal(err)
		}
		if *update {
			if err := os.WriteFile("testdata/core.json", []byte(got), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got != read(t, "core.json") {
			t.Errorf("the JSON differs from testdata/core.json:\n%s", got)
		}
	}
}

// Each mistake is on the first line of its block.
var (
	directiveMistakes = map[string]string{
		"alow write":                               "the options here are",
		"allow wrtie":                              "the tiers are",
		"allow write\npath /x":                     "`trusted_ips any`",
		"allow {tiers}":                            "`trusted_ips <range>…`",
		"trusted_ips 10.0.0.0/33":                  "203.0.113.0/24",
		"path /mcp/*":                              "like /mcp",
		"url example.com":                          "like https://example.com",
		"upstream 127.0.0.1:8080":                  "like http://127.0.0.1:8080",
		"url https://example.com/mcp/":             "take /mcp off its end",
		"url https://{host}/mcp":                   "take /mcp off its end",
		"enabled maybe":                            "true or false",
		"auth password":                            "app_password",
		"tools get_post list_posts":                "`tools only get_post list_posts`",
		"rate_limit 120":                           "a count and a window",
		"rate_limit 0 1m":                          "above zero",
		"rate_limit 10 fortnight":                  "such as 30s",
		"rate_limit host 10 1m":                    "credential, user or site",
		"lockout address 5 1m":                     "`lockout ip 100 5m`",
		"privacy loud":                             "strict",
		"origins https://a.example/page":           "like https://app.example.com",
		"max_body large":                           "such as 10MB",
		"prompt style /no/such/file":               "that Caddy can read",
		"privacy off {\n}":                         "takes no block",
		"max_body 10":                              "such as 10MB",
		`enabled ""`:                               "is empty",
		"pin_tools maybe":                          "on or off",
		"tools except trash_posts":                 `no tool named "trash_posts"`,
		"capability {env.CAPABILITY}":              "no placeholder",
		"upstream origin:80 {\nhost site\n}":       "like http://127.0.0.1:8080",
		"upstream http://origin {\nhost {host}\n}": "`host site`",
		"lockdown {\nclose https://example.com/wp-json/a/v1\n}": "a path on this site",
		"lockdown {\nclose /wp-json/a/*/sse\n}":                 "would match no request",
		"guard wp_cli a b {\nrefuse --user=admin\n}":            "a flag alone",
	}
	globalMistakes = map[string]string{
		"secret short":              "openssl rand",
		"store bolt x":              "`store file <path>`",
		"store redis localhost:123": "redis://",
		"memory 1MB":                "at least 16MiB",
		"memory 512":                "such as 10MB",
		"audit_retention 6M":        "not months",
		"audit_retention 30":        "such as 30s",
	}
)

func TestAMistakeGivesItsLineAndTheFix(t *testing.T) {
	check := func(mistake, text, fix string) {
		if _, err := adapt(text); err == nil || !strings.Contains(err.Error(), fix) || !strings.Contains(err.Error(), "Caddyfile:3") {
			t.Errorf("%q gave %v, want line 3 and %q", mistake, err, fix)
		}
	}
	for mistake, fix := range directiveMistakes {
		check(mistake, ":80 {\nwordpress_mcp {\n"+mistake+"\n}\n}", fix)
	}
	for mistake, fix := range globalMistakes {
		check(mistake, "{\nwordpress_mcp {\n"+mistake+"\n}\n}", fix)
	}
	if _, err := adapt("{\nwordpress_mcp {\nstore redis redis://localhost\n}\n}"); err == nil || !strings.Contains(err.Error(), "needs a `secret`") {
		t.Errorf("Redis without a secret gave %v", err)
	}
}

func TestAURLMayEndLikeAnotherPath(t *testing.T) {
	for _, lines := range []string{"url http://mcp", "url https://example.com/my-mcp", "url https://example.com/mcp\npath /agents"} {
		if _, err := adapt(":80 {\nwordpress_mcp {\n" + lines + "\n}\n}"); err != nil {
			t.Errorf("%q gave %v", lines, err)
		}
	}
}

func TestASecretsNameIsNotTakenForTheSecret(t *testing.T) {
	for secret, refused := range map[string]bool{
		"testdata/core.caddyfile": true, "$WPMCP_SECRET_VALUE": true, "${WPMCP_SECRET_VALUE}": true, "{WPMCP_SECRET_VALUE}": true,
		"{file:/etc/caddy/secret}": true, "{env.NEW} {ENV.THE_OLD_SECRET}": true,
		"{env.WPMCP_SECRET}": false, "{file./etc/caddy/secret}": false, "/9vYmFyYmF6cXV4+/0123456789abcdefABCDEF012=": false, "$x7{Kq}9w!ZpL2#vTb": false,
	} {
		_, err := adapt("{\nwordpress_mcp {\nsecret " + secret + "\n}\n}")
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "write {file./path} or {env.NAME}") {
			t.Errorf("%s gave %v", secret, err)
		}
	}
}

func TestAPromptIsReadWholeOrRefused(t *testing.T) {
	for saved, readable := range map[string]bool{"café": true, "\xff\xfec\x00a\x00f\x00\xe9\x00": true, "caf\xe9": false} {
		file := filepath.Join(t.TempDir(), "style.md")
		if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		prompt, err := Prompt{Name: "style", File: file}.load()
		if readable && prompt.Text != "café" || !readable && !strings.Contains(fmt.Sprint(err), "save it as UTF-8") {
			t.Errorf("%q gave %q, %v", saved, prompt.Text, err)
		}
	}
}

func TestOptionsAreReadInAnyLetterCase(t *testing.T) {
	h := new(Handler)
	if err := h.UnmarshalCaddyfile(caddyfile.NewTestDispenser("wordpress_mcp {\nAllow Write, PUBLISH\ntrusted_ips Any\nURL HTTPS://Example.com:443/Blog/\nrate_limit User 5 1H\n}")); err != nil {
		t.Fatal(err)
	}
	settings, err := h.resolve(withoutPlaceholders)
	if err != nil || settings.url != "https://example.com/Blog" || settings.config.Allow.String() != "read, write, publish" || settings.config.Quotas[0].Limit.Window.Hours() != 1 {
		t.Fatalf("got %+v, %v", settings, err)
	}
}

func TestADirectiveTakesNoPathMatcher(t *testing.T) {
	if _, err := adapt(":80 {\nwordpress_mcp /agents/*\n}"); err == nil || !strings.Contains(err.Error(), "`path /agents`") || !strings.Contains(err.Error(), "Caddyfile:2") {
		t.Errorf("got %v", err)
	}
	if got, err := adapt(":80 {\n@ours host a.example\nwordpress_mcp @ours {\npath /agents\n}\n}"); err != nil || !strings.Contains(got, "a.example") || !strings.Contains(got, "/agents") {
		t.Errorf("a named matcher gave %s, %v", got, err)
	}
}

// loaded is what a directive comes to, in a form that can be compared.
func loaded(t *testing.T, lines string) string {
	t.Helper()
	h, err := readDirective(lines)
	if err != nil {
		t.Fatalf("%q: %v", lines, err)
	}
	config := h.base.Plugins.Sources
	text := fmt.Sprint(config.Abilities, config.Routes, config.Pin, policy.Capabilities{"edit_pages": true}.Any(h.base.Capabilities...))
	for _, server := range config.Servers {
		text += fmt.Sprint(server, server.Header)
	}
	for _, g := range config.Guards {
		text += fmt.Sprint(g.Guard, g.ReportOnly)
	}
	for _, target := range []string{"/wp-json/a/v1/sse/x", "/?rest_route=/a/v1/sse", "/other"} {
		if h.Lockdown != nil {
			text += "|" + string(h.Lockdown.lock.Check(httptest.NewRequest(http.MethodGet, target, http.NoBody), ""))
		}
	}
	return text
}

func TestOptionsAsPeopleTypeThemMeanTheSame(t *testing.T) {
	for clean, typed := range map[string][]string{
		"path /mcp":                                            {"lockdown off", "pin_tools false"},
		"pin_tools\nlockdown":                                  {"pin_tools Yes\nlockdown ON"},
		"capability edit_pages":                                {"capability Edit_Pages,"},
		"abilities {\nwrite publish pii a/b a/c\n}":            {"abilities {\nWrite Publish, PII A/b, a/c\n}"},
		"route a read GET /a/v1/b {\ndescription \"A b\"\n}":   {"route A Read get /blog/WP-JSON/a/v1/b/ {\ndescription A b\n}"},
		"server /wp-json/a/mcp {\nheader X-Key {env.K}\n}":     {"server /blog/index.php?rest_route=/a/mcp {\nheader x-key: {env.K}\n}"},
		"guard path a b {\nunder x y\nphp x y\nreport_only\n}": {"guard path a b {\nunder x, y\nphp x,y\nreport_only true\n}"},
		"guard wp_cli a b {\nrefuse cron event run\nrefuse user --network\n}": {
			"guard WP-CLI a b {\nrefuse cron event run, user, --network\n}", "guard wp_cli a b {\nrefuse \"cron event run, user\" --network\n}",
		},
		"lockdown {\nclose /wp-json/a/v1/sse /other\n}": {
			"lockdown {\nclose /wp-json/a/v1/sse, /other\n}", "lockdown {\nclose /WP-JSON/a/v1/*,/other/\n}",
			"lockdown {\nclose /blog/wp-json/a/v1/sse other\n}", "lockdown {\nclose /a/v1/sse /other/*\n}",
		},
	} {
		for _, lines := range typed {
			if got, want := loaded(t, lines), loaded(t, clean); got != want {
				t.Errorf("%q:\n got %s\nwant %s", lines, got, want)
			}
		}
	}
}

// FuzzCaddyfile holds that no text makes a parser panic, and that whatever the parser takes also loads.
func FuzzCaddyfile(f *testing.F) {
	for mistake := range directiveMistakes {
		f.Add(mistake)
	}
	for line := range strings.Lines(read(f, "core.caddyfile")) {
		f.Add(line)
	}
	for _, block := range []string{
		"store redis {\nsentinel main a:1\n}", "upstream http://a {\nhost site\n}", "jwt {\nissuer https://a\nalgorithms rs256\n}",
		"abilities {\nread core/*\n}", "server /a {\nread get_*\n}", "deny `tool == 'a'` no", "require_approval publish\nlockdown",
	} {
		f.Add(block)
	}
	f.Fuzz(func(t *testing.T, options string) {
		tokens, err := caddyfile.Tokenize([]byte("wordpress_mcp {\n"+options+"\n}"), "Caddyfile")
		if err != nil {
			return
		}
		_ = new(App).UnmarshalCaddyfile(caddyfile.NewDispenser(tokens))
		if h := new(Handler); h.UnmarshalCaddyfile(caddyfile.NewDispenser(tokens)) == nil {
			if err := h.compile(unexpanded); err != nil {
				t.Fatalf("%q was taken, and then: %v", options, err)
			}
		}
	})
}
