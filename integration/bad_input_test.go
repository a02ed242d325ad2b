package integration

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestBadInputIsRefusedBeforePHP(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll, "max_body 2MiB")
	reader, writer := node.As(site.Editor), node.Basic(site.Editor)
	reader.Tools()
	writer.Tools()
	call := func(params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
	}
	create := func(arguments string) string { return call(`{"name":"create_post","arguments":` + arguments + `}`) }

	reached := site.During(func() {
		for name, c := range map[string]struct {
			body   string
			status int
			word   string
		}{
			"empty":               {"", 400, "-32700"},
			"cut short":           {`{"jsonrpc":"2.0","id":1,`, 400, "not valid JSON"},
			"two messages":        {pingMessage + pingMessage, 400, "not valid JSON"},
			"not UTF-8":           {create("{\"title\":\"\xff\"}"), 400, "UTF-8"},
			"no object":           {`42`, 400, "object"},
			"null id":             {`{"jsonrpc":"2.0","id":null,"method":"ping"}`, 400, "id"},
			"call without an id":  {strings.Replace(create(`{"title":"x"}`), `"id":1,`, "", 1), 400, "Nothing was done"},
			"duplicate name":      {call(`{"name":"get_post","name":"create_post"}`), 400, "duplicate"},
			"escaped duplicate":   {create(`{"status":"draft","st\u0061tus":"publish"}`), 400, "duplicate"},
			"folded method":       {`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}`, 400, "Method"},
			"folded name":         {call(`{"name":"get_post","Name":"create_post"}`), 400, "Name"},
			"folded argument":     {create(`{"title":"x","status":"draft","Status":"publish"}`), 200, "Status"},
			"undeclared argument": {create(`{"title":"x","_method":"DELETE"}`), 200, "_method"},
			"a path for an id":    {call(`{"name":"get_post","arguments":{"id":"1/../../users"}}`), 200, "bad_argument"},
			"arguments as a list": {create(`["x"]`), 200, "object"},
			"deep":                {create(strings.Repeat("[", 100000)), 400, "64 levels"},
			"long batch":          {"[" + strings.Repeat(pingMessage+",", 50) + pingMessage + "]", 400, "50"},
		} {
			t.Run(name, func(t *testing.T) { writer.For(t).Post(c.body).Expect(c.status, c.word) })
		}
		writer.Header("Content-Type", "text/plain").Post(pingMessage).Expect(http.StatusUnsupportedMediaType, "application/json")

		// No byte of these bodies is sent.
		rig.Contains(t, badInputSend(t, node, writer, "Content-Length: 3000000\r\n\r\n"), " 413 ", "2097152 bytes")
		rig.Contains(t, badInputSend(t, node, reader, "Content-Length: 1500000\r\n\r\n"), " 413 ", "1048576 bytes")
		rig.Contains(t, badInputSend(t, node, reader, "Transfer-Encoding: chunked\r\n\r\n100001\r\n"+strings.Repeat(" ", 0x100001)+"\r\n"), " 413 ")
	})
	// The credentials' checks of each minute may fall in here.
	for _, request := range reached {
		rig.Contains(t, request.Route, "/wp/v2/users/me")
	}
}

// badInputSend posts by hand, from the last headers on, and returns the response as text.
func badInputSend(t *testing.T, node *rig.Node, client rig.Client, rest string) string {
	t.Helper()
	conn, err := net.Dial("tcp", node.Address())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, writeErr := fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: %s:%d\r\nContent-Type: application/json\r\nAuthorization: %s\r\n%s",
		node.Site.Host, node.Site.Port, client.Authorization(), rest)
	if err := errors.Join(writeErr, conn.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := httputil.DumpResponse(response, true)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestBadInputFromASlowSender(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	const stalled = "Content-Length: 100\r\n\r\n{"
	rig.Contains(t, badInputSend(t, node, node.Client().Bearer("junk"), stalled), " 401 ")
	rig.Contains(t, badInputSend(t, node, node.Basic(site.Editor), stalled), " 408 ", "10s")
}

func TestBadInputNeverReachesWordPress(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS)
	node := site.Gateway(allowAll)
	token := node.Token(site.Editor, "--tiers", "read,write").Token
	agent := node.Client().Bearer(token).At("/mcp?rest_route=/wp/v2/users&_method=DELETE&status=publish&smuggled=1")
	for _, name := range []string{"Cookie", "X-HTTP-Method-Override", "X-WP-Nonce", "X-Original-URL", "Referer", "User-Agent", "X-Forwarded-Host"} {
		agent = agent.Header(name, "smuggled")
	}
	const text = "a&status=publish&_fields=author_email#?"

	reached := site.During(func() {
		agent.Call("list_posts", rig.Args{"search": text}).Want(rig.Args{"total": 0})
		id := agent.Call("create_post", rig.Args{"title": text}).Int("id")
		agent.Call("get_post", rig.Args{"id": id}).Want(rig.Args{"status": "draft"})
	})
	rig.Lacks(t, fmt.Sprintf("%+v", reached), "smuggled", "DELETE", token)
	search := slices.IndexFunc(reached, func(r rig.Request) bool { return r.Query.Get("search") == text })
	create := slices.IndexFunc(reached, func(r rig.Request) bool { return r.Method == http.MethodPost })
	if search < 0 || create < 0 {
		t.Fatalf("the search or the change is missing from %+v", reached)
	}
	rig.ParseJSON(t, reached[create].Body).Want(rig.Args{"": rig.Args{"title": text, "status": "draft"}})
}
