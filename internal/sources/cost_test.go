package sources

import (
	"net/http"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

func FuzzEventStreamCost(f *testing.F) {
	costtest.Fuzz(f, 100, func(body string) {
		answerTo("1", &wordpress.Response{Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: []byte(body)})
	}, "data:{}\n\n", "data:[\n", "data:{\n\n", "\n", "data:{«\"k№\":1,»\"id\":1}")
}

func FuzzRoutePatternCost(f *testing.F) {
	costtest.Fuzz(f, 500, func(pattern string) { parsePattern(pattern).fit("/a") }, "/(?P<a>«(»«)»)", "(?P<a>", "(?P<", "/a")
}
