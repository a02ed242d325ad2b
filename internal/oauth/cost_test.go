package oauth

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzRedirectCost(f *testing.F) {
	costtest.Fuzz(f, 100, func(uri string) {
		_, _ = parseRedirect(uri)
		sameRedirect(uri, uri+"a")
	}, "https://a.example/«a/»", "http://localhost/«%41»", "https://«a.»example/", "https://a.example/?«a=№&»", "«a»://b", "http://localhost/«../»")
}
