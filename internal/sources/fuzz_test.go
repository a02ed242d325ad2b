package sources

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

func FuzzRoutePattern(f *testing.F) {
	f.Add(`/shop/v1/orders/(?P<id>[\d]+)/notes/(?P<note>(a|[)b])+)/?`, "/shop/v1/orders/7/notes/{note}")
	f.Add(`/a/(?P<rest>.*)`, "/a/..")
	f.Add(`/a/(?<id>(?!x)\`, "/a/b")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		fixed, _ := parsePattern(pattern).fit(path)
		for name, value := range fixed {
			if !strings.Contains(path, value) || strings.Contains(value, "..") || strings.ContainsAny(value, "/\\\r\n") {
				t.Errorf("%q gives %s of %q the value %q", path, name, pattern, value)
			}
		}
	})
}

func FuzzEventStream(f *testing.F) {
	f.Add("event: message\r\ndata: {\"id\":1,\r\ndata: \"result\":{}}\r\n\r\n")
	f.Add("data: {\"id\":1,\"method\":\"ping\"}\n\ndata: {\"id\":2,\"result\":{}}\n\ndata: {\"error\":{\"message\":\"\xff\"}}")
	f.Fuzz(func(t *testing.T, body string) {
		answer := answerTo("1", &wordpress.Response{Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: []byte(body)})
		if answer != nil && (!answer.JSON().IsValid() || answer.Has("method") || answer.String("id") != "1" && !answer.Has("error")) {
			t.Errorf("%q was taken to answer with %s", body, answer.JSON())
		}
	})
}
