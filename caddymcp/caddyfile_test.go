package caddymcp

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/go-json-experiment/json/jsontext"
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
	for _, text := range []string{source, strings.ReplaceAll(source, "\n", "\r\n")} {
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
		"alow write":                     "the options here are",
		"allow wrtie":                    "the tiers are",
		"allow write\npath /x":           "`trusted_ips any`",
		"allow {tiers}":                  "`trusted_ips <range>…`",
		"trusted_ips 10.0.0.0/33":        "203.0.113.0/24",
		"trusted_ips":                    "trusted_ips <range>…",
		"path /mcp/*":                    "like /mcp",
		"url example.com":                "like https://example.com",
		"upstream 127.0.0.1:8080":        "like http://127.0.0.1:8080",
		"enabled maybe":                  "true or false",
		"auth password":                  "app_password",
		"tools get_post list_posts":      "`tools only get_post list_posts`",
		"rate_limit 120":                 "a count and a window",
		"rate_limit 0 1m":                "above zero",
		"rate_limit 10 fortnight":        "such as 30s",
		"rate_limit host 10 1m":          "credential, user or site",
		"lockout address 5 1m":           "`lockout ip 100 5m`",
		"privacy loud":                   "strict",
		"origins https://a.example/page": "like https://app.example.com",
		"max_body large":                 "such as 10MB",
		"prompt style /no/such/file":     "that Caddy can read",
		"privacy off {\n}":               "takes no block",
	}
	globalMistakes = map[string]string{
		"store bolt x":              "`store file <path>`",
		"store redis localhost:123": "redis://",
		"secret short":              "openssl rand",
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

func TestOptionsAreReadInAnyLetterCase(t *testing.T) {
	h := new(Handler)
	if err := h.UnmarshalCaddyfile(caddyfile.NewTestDispenser("wordpress_mcp {\nAllow Write, PUBLISH\ntrusted_ips Any\nURL HTTPS://Example.com:443/Blog/\nrate_limit User 5 1H\n}")); err != nil {
		t.Fatal(err)
	}
	place, err := h.resolve(withoutPlaceholders)
	if err != nil || place.url != "https://example.com/Blog" || place.config.Allow.String() != "read, write, publish" || place.config.Quotas[0].Limit.Window.Hours() != 1 {
		t.Fatalf("got %+v, %v", place, err)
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
	f.Fuzz(func(t *testing.T, options string) {
		tokens, err := caddyfile.Tokenize([]byte("wordpress_mcp {\n"+options+"\n}"), "Caddyfile")
		if err != nil {
			return
		}
		_ = new(App).UnmarshalCaddyfile(caddyfile.NewDispenser(tokens))
		if h := new(Handler); h.UnmarshalCaddyfile(caddyfile.NewDispenser(tokens)) == nil {
			if err := h.compile(); err != nil {
				t.Fatalf("%q was taken, and then: %v", options, err)
			}
		}
	})
}
