package integration

import (
	"crypto/rand"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// consoleVisitor is a person in the console, without the cost of a browser.
type consoleVisitor struct {
	t      testing.TB
	client rig.Client
	jar    *cookiejar.Jar
	key    string
}

// consoleKnock begins a sign-in, and does what WordPress's page does when the user approves it.
func consoleKnock(t testing.TB, node *rig.Node, user rig.User, next string) (*consoleVisitor, rig.Response) {
	t.Helper()
	v := &consoleVisitor{t: t, client: node.Client().For(t)}
	v.jar, _ = cookiejar.New(nil)
	authorize, err := url.Parse(v.send("GET", "/sign-in?next="+url.QueryEscape(next), nil).Expect(303).Header.Get("Location"))
	rig.Equal(t, "the error", err, nil)
	query := authorize.Query()
	password := node.Site.For(t).REST(user, "POST", "/wp/v2/users/me/application-passwords",
		rig.Args{"name": query.Get("app_name"), "app_id": query.Get("app_id")}).JSON().Str("password")
	_, callback, _ := strings.Cut(query.Get("success_url"), "/console") // The site's URL may not name the node's port.
	return v, v.send("GET", callback+"&"+url.Values{"user_login": {user.Login}, "password": {password}}.Encode(), nil)
}

func consoleSignIn(t testing.TB, node *rig.Node, user rig.User) *consoleVisitor {
	t.Helper()
	v, response := consoleKnock(t, node, user, "")
	v.key = consoleFind(t, v.follow(response), `name="key" value="(\w+)"`)
	return v
}

func consoleFind(t testing.TB, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in %s", pattern, text)
	}
	return match[1]
}

// request takes a path under the console's, or a whole URL.
func (v *consoleVisitor) request(method, target string, form url.Values) *http.Request {
	v.t.Helper()
	if !strings.HasPrefix(target, "http") {
		target = v.client.URL + "/console" + target
	}
	request := rig.NewRequest(v.t, method, target, form.Encode())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range v.jar.Cookies(request.URL) {
		request.AddCookie(cookie)
	}
	return request
}

// send leaves the stylesheet and the script out of the reply.
func (v *consoleVisitor) send(method, target string, form url.Values) rig.Response {
	v.t.Helper()
	request := v.request(method, target, form)
	response := v.client.Do(request)
	v.jar.SetCookies(request.URL, (&http.Response{Header: response.Header}).Cookies())
	response.Body = consoleAssets.ReplaceAllString(response.Body, "")
	return response
}

var consoleAssets = regexp.MustCompile(`(?s)<style>:root.*?</style>|<script>// @ts-check.*?</script>`)

func (v *consoleVisitor) follow(response rig.Response) string {
	v.t.Helper()
	location, _ := url.Parse(v.client.URL)
	location, _ = location.Parse(response.Expect(303).Header.Get("Location"))
	return v.get(location.String())
}

// get returns a page with its entities decoded.
func (v *consoleVisitor) get(target string) string {
	v.t.Helper()
	return html.UnescapeString(v.send("GET", target, nil).Expect(200).Body)
}

// post sends a form of names and values in turn.
func (v *consoleVisitor) post(target string, fields ...string) rig.Response {
	v.t.Helper()
	form := url.Values{"key": {v.key}, "once": {rand.Text()}}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return v.send("POST", target, form)
}

// submit posts a form, and returns the page that it leads to.
func (v *consoleVisitor) submit(target string, fields ...string) string {
	v.t.Helper()
	return v.follow(v.post(target, fields...))
}

// with is the same browser, on another network or with other headers.
func (v *consoleVisitor) with(client rig.Client) *consoleVisitor {
	other := *v
	other.client = client
	return &other
}
