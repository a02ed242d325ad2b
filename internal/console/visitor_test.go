package console_test

import (
	"context"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/console"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

// visitor is the browser of a person who has signed in.
type visitor struct {
	t   *testing.T
	g   *gatewaytest.Gateway
	jar *cookiejar.Jar
}

func signIn(t *testing.T, g *gatewaytest.Gateway, user wptest.User) visitor {
	t.Helper()
	session, err := keyring.SealText(t.Context(), g.Node.Keys, "wpmcp-console "+gatewaytest.URL, map[string]string{"c": g.Person(user).Caller.ID, "u": user.Login, "f": "key"})
	g.Must(nil, err)
	jar, _ := cookiejar.New(nil)
	home, _ := url.Parse(gatewaytest.URL)
	jar.SetCookies(home, []*http.Cookie{{Name: "__Secure-wpmcp-console", Value: session, Path: "/mcp/console"}})
	return visitor{t: t, g: g, jar: jar}
}

// send is a GET, or with a form a POST. A request that is cancelled leaves no cookie.
func (v visitor) send(ctx context.Context, path string, form url.Values) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(ctx, http.MethodGet, gatewaytest.Endpoint+console.Path+path, strings.NewReader(form.Encode())), httptest.NewRecorder()
	if form != nil {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for _, cookie := range v.jar.Cookies(r.URL) {
		r.AddCookie(cookie)
	}
	if v.g.Serve(console.Console{}.Serve, gatewaytest.Office, w, r); ctx.Err() == nil {
		v.jar.SetCookies(r.URL, (&http.Response{Header: w.Header()}).Cookies())
	}
	return w
}

// open follows any redirect, and requires the page's status and words.
func (v visitor) open(path string, form url.Values, status int, words ...string) string {
	v.t.Helper()
	w := v.send(v.t.Context(), path, form)
	if w.Code == http.StatusSeeOther {
		next, _, _ := strings.Cut(w.Header().Get("Location"), "#")
		w = v.send(v.t.Context(), strings.TrimPrefix(next, "/mcp/console"), nil)
	}
	_, page, _ := strings.Cut(html.UnescapeString(w.Body.String()), "</style>")
	page, _, _ = strings.Cut(page, "<script>")
	for _, word := range append(words, "") {
		if w.Code != status || !strings.Contains(page, word) {
			v.t.Fatalf("%s: want %d and %q, got %d %s", path, status, word, w.Code, page)
		}
	}
	return page
}

var onceField = regexp.MustCompile(`name="once" value="(\w+)"`)

// formOn fills in one of a page's forms.
func formOn(page, fields string) url.Values {
	form, _ := url.ParseQuery(fields + "&key=key&once=" + onceField.FindStringSubmatch(page)[1])
	return form
}
