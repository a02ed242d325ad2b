package lockdown

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
)

var lock = New(Endpoints{
	Routes: []string{"/acme/v1.0/mcp"}, Paths: []string{"/agent/"},
	Admin: []string{"/shop/v1/orders/{id}", "/shop/v1/reports/7", "/shop/v1/cart"}, Open: []string{"/shop/v1/cart"},
})

func TestTargets(t *testing.T) {
	for target, want := range map[string]Door{
		"/blog/two/wp-json/acme/v1.0/mcp/sse":       Endpoint,
		"/wp-json/acme/v1x0/mcp":                    Endpoint,
		"/index.php/wp-json/acme/v1.0/%256dcp%3Fx":  Endpoint,
		"/wp-json/a/../acme/v1.0/mcp":               Endpoint,
		"/wp-json/shop/v1/reports/007":              Endpoint,
		"/?a=1;rest_route=/SHOP/v1/orders/a/b":      Endpoint,
		"/blog/index.php/Agent":                     Endpoint,
		"/blog/a/../agent/x":                        Endpoint,
		"/blog/xmlrpc.php.":                         XMLRPC,
		"/wp-json/acme/v1.0/mcp-docs":               "",
		"/wp-json/shop/v1/reports/70":               "",
		"/wp-json/shop/v1/cart":                     "",
		"/blog/tag/agent/":                          "",
		"/acme/v1.0/mcp?REST_ROUTE=/acme/v1.0/mcp":  "",
		"/?s=rest_route&rest_routes=/acme/v1.0/mcp": "",
	} {
		if got := lock.Check(httptest.NewRequest(http.MethodGet, target, nil), "/blog"); got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}

func TestPasswords(t *testing.T) {
	basic := func(text string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(text)) }
	const password = "abcd EFGH 1234 abcd EFGH 1234"
	for _, c := range []struct {
		values []string
		want   bool
	}{
		{[]string{basic("a:" + password)}, true},
		{[]string{strings.Replace(basic("a:é:"+password), "Basic", "bASIC", 1)}, true},
		{[]string{basic("a:" + password + "\x00more")}, true},
		{[]string{basic("a:"+password) + "*"}, true},
		{[]string{basic("a:b"), "AAAA"}, true},
		{[]string{basic("staging:a passphrase")}, false},
		{[]string{"Bearer basic"}, false},
		{nil, false},
	} {
		if got := sendsApplicationPassword(c.values); got != c.want {
			t.Errorf("%q: got %v", c.values, got)
		}
	}
}

// passes sends a form a byte at a time, and reports whether the next handler would get all of it.
func passes(kind, body string) bool {
	r := httptest.NewRequest(http.MethodPost, "/", iotest.OneByteReader(strings.NewReader(body)))
	r.Header.Set("Content-Type", kind)
	door := lock.Check(r, "")
	passed, err := io.ReadAll(r.Body)
	return door == "" && err == nil && string(passed) == body
}

const encoded, multipart = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"

func TestForms(t *testing.T) {
	padding := strings.Repeat("x", readAhead)
	for _, c := range []struct {
		kind, body string
		want       bool
	}{
		{encoded, "a=rest_route%3D/&rest_routes[]=1&my_rest_route=1&b=" + padding, true},
		{encoded, "a=" + padding + "&%20r%65st.route%00x=/", false},
		{encoded, "a%&rest_route=/", false},
		{multipart, `name="text"` + "\r\n\r\nUse ?rest_route=/ here" + padding, true},
		{multipart, padding + "name='rest_\r\n route'", false},
		{"application/json", `{"a":"&rest_route=/"}`, true},
	} {
		if got := passes(c.kind, c.body); got != c.want {
			t.Errorf("%s %.60q: got %v", c.kind, strings.ReplaceAll(c.body, padding, "…"), got)
		}
	}
}

func FuzzForm(f *testing.F) {
	f.Add("a=1&rest%5Froute=/a")
	f.Fuzz(func(t *testing.T, body string) {
		if form, _ := url.ParseQuery(body); form.Get("rest_route") != "" && passes(encoded, body) {
			t.Errorf("%q passed", body)
		}
	})
}

func BenchmarkVisitor(b *testing.B) {
	r := httptest.NewRequest(http.MethodGet, "/2026/03/a-post/?utm_source=newsletter", nil)
	for b.Loop() {
		lock.Check(r, "")
	}
}
