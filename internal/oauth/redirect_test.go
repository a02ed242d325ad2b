package oauth

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

var goodRedirects = map[string]string{ // to what a person is shown
	"https://claude.ai/api/mcp/auth_callback":    "claude.ai",
	"https://App.Example.com:8443/cb?a=1":        "app.example.com:8443",
	"https://203.0.113.7/cb":                     "203.0.113.7",
	"https://xn--bcher-kva.example/cb":           "xn--bcher-kva.example",
	"http://localhost/callback":                  "localhost",
	"http://127.0.0.1:33418":                     "127.0.0.1:33418",
	"http://[::1]:5/cb":                          "[::1]:5",
	"cursor://anysphere.cursor-mcp/oauth/return": "cursor://anysphere.cursor-mcp",
	"com.example.app:/oauth":                     "com.example.app://",
}

var badRedirects = []string{
	"", "/cb", "//example.com/cb", "example.com/cb", "https:example.com", "https:/example.com", "https:///example.com",
	"javascript:alert(1)", "JavaScript://%0aalert(1)", "data:text/html,x", "file:///etc/passwd", "blob:https://example.com/x", "x-safari-https://evil.test/",
	"https://example.com/cb#", "https://example.com/cb#x", "https://claude.ai@evil.test/", `https://claude.ai\@evil.test/`, "https://evil.test\t.claude.ai/",
	"https://clаude.ai/cb", "https://claude%2eai/cb", "https://example.com/a/../cb", "https://example.com/a/%2E%2e/cb", " https://example.com/cb",
	"https://example.com/cb\r\nSet-Cookie: a=b", "https://2130706433/cb", "https://0x7f.1/cb", "https://127.1/cb", "https://[fe80::1%25eth0]/cb",
	"http://example.com/cb", "http://localhost.evil.test/cb", "http://127.0.0.1.evil.test/cb", "http://localhost:80@evil.test/cb", "http://localhost:x/cb",
	"https://example.com/" + strings.Repeat("a", maxURL),
}

func TestRedirectURIs(t *testing.T) {
	for uri, want := range goodRedirects {
		if u, err := parseRedirect(uri); err != nil || destination(u) != want {
			t.Errorf("%s: got %v, %v; want %s", uri, u, err, want)
		}
	}
	for _, uri := range badRedirects {
		if CheckRedirect(uri) == nil {
			t.Errorf("%q was taken", uri)
		}
	}
}

func TestOnlyARemoteServerVouches(t *testing.T) {
	for uri, want := range map[string]bool{
		"https://claude.ai/cb": true, "http://localhost/cb": false, "https://localhost/cb": false, "https://App.LocalHost./cb": false,
		"https://127.8.8.8/cb": false, "https://[::ffff:127.0.0.1]/cb": false, "cursor://claude.ai/cb": false, "": false,
	} {
		if Vouches(uri) != want {
			t.Errorf("%q: want %t", uri, want)
		}
	}
}

func TestPatterns(t *testing.T) {
	hosts, err := ParseHostPatterns([]string{"Claude.ai", "*.example.com", "localhost", "cursor://"})
	if err != nil {
		t.Fatal(err)
	}
	for uri, want := range map[string]bool{
		"https://CLAUDE.ai/x": true, "https://a.b.example.com:8/x": true, "http://[::1]:9/x": true, "cursor://x/y": true,
		"https://example.com/x": false, "https://notexample.com/x": false, "https://claude.ai.evil.test/x": false, "https://a.claude.ai/x": false,
		"vscode://claude.ai/x": false, "https://cursor/x": false,
	} {
		if hosts.allow(uri) != want {
			t.Errorf("%s: want %t", uri, want)
		}
	}
	urls := URLPatterns{"https://claude.ai/cb", "https://chatgpt.com/oauth/*"}
	for address, want := range map[string]bool{
		"https://claude.ai/cb": true, "https://chatgpt.com/oauth/a/b": true, "https://claude.ai/cb2": false, "https://chatgpt.com/oauth2/a": false,
	} {
		if urls.Match(address) != want {
			t.Errorf("%s: want %t", address, want)
		}
	}
	for _, pattern := range []string{"https://chatgpt.com*", "https://*.example.com/x", "https://example.com/a*", "https://example.com", "http://example.com/x", "claude.ai"} {
		if _, err := ParseURLPatterns(pattern); err == nil {
			t.Errorf("%s was taken", pattern)
		}
	}
}

func TestDocumentsFollowCacheControl(t *testing.T) {
	for control, want := range map[string]time.Duration{
		"": defaultFresh, "public, Max-Age=60": time.Minute, "max-age=0": 0, "max-age=60, no-cache": 0, "no-store": 0,
		"s-maxage=1": defaultFresh, "max-age=99999999999999999999": maxFresh,
	} {
		if got := freshFor(http.Header{"Cache-Control": {control}}); got != want {
			t.Errorf("%q: got %s, want %s", control, got, want)
		}
	}
}

func TestCleanName(t *testing.T) {
	for name, want := range map[string]string{
		"\tClaude\r\n  Code\x00\u202e\u200b\n": "Claude Code", "\u200b": "Unnamed application", strings.Repeat("é", 200): strings.Repeat("é", 80), "<b>R&D</b>": "<b>R&D</b>",
	} {
		if got := cleanName(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

// FuzzRedirect holds that a URI which matches a registered one leads to the same place, but for a port on loopback.
func FuzzRedirect(f *testing.F) {
	for uri := range goodRedirects {
		f.Add(uri, uri)
		f.Add(uri, strings.Replace(uri, "/c", ":81/c", 1))
	}
	for _, uri := range badRedirects {
		f.Add("http://localhost/cb", uri)
	}
	f.Fuzz(func(t *testing.T, registered, asked string) {
		own, err := parseRedirect(registered)
		if err != nil || !sameRedirect(registered, asked) {
			return
		}
		got, err := parseRedirect(asked)
		if err != nil {
			t.Fatalf("%q matches %q, but: %v", asked, registered, err)
		}
		if asked != registered && !anyPort(own) || got.Scheme != own.Scheme || got.Hostname() != own.Hostname() || got.RequestURI() != own.RequestURI() {
			t.Fatalf("%q matches %q", asked, registered)
		}
		answer, err := url.Parse(withQuery(asked, url.Values{"code": {"c"}}))
		if err != nil || answer.Host != got.Host || answer.Path != got.Path || answer.Fragment != "" || !strings.HasSuffix(answer.RawQuery, "code=c") {
			t.Fatalf("a code for %q goes to %v (%v)", asked, answer, err)
		}
	})
}
