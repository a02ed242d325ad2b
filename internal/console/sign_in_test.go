package console_test

import (
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
)

func TestASignInLeadsBackToThePage(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		jar, _ := cookiejar.New(nil)
		stranger := visitor{t: t, g: g, jar: jar}
		for _, path := range []string{"/approvals/apr_x", "/sets/set_x", "/proposals/7-2"} {
			stranger.open(path, nil, 200, "Sign in to review", `?next=`+url.QueryEscape(path)+`"`)
		}
		for _, path := range []string{"/connect", "/connections", "/link", "/tools", "/activity", "/approvals", "/changes/chg_x", "/rollback/0123abcd"} {
			stranger.open(path, nil, 200, `?next=`+url.QueryEscape(path)+`"`)
		}
		for _, path := range []string{"/export/trail.csv", "/preview/sets/set_x/0", "/sets/a/b"} {
			gatewaytest.Equal(t, "whether a sign-in leads to "+path, strings.Contains(stranger.open(path, nil, 200), "?next="), false)
		}
	})
}
