package gateway_test

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

type (
	args = gatewaytest.Args
	gw   = gatewaytest.Gateway
)

// Requests to WordPress, as wptest's hooks name them.
const (
	readPost   = "GET /wp/v2/posts/*"
	savePost   = "POST /wp/v2/posts/*"
	createPost = "POST /wp/v2/posts"
	whoAmI     = "GET /wp/v2/users/me"
)

var run = gatewaytest.Run

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	gatewaytest.Equal(t, what, got, want)
}

func draft(g *gw) int {
	return g.WP.AddPost(wptest.Post{Status: "draft", Title: "Old", Content: "<p>one two</p>"})
}

func live(g *gw) int { return g.WP.AddPost(wptest.Post{Title: "Old", Content: "<p>one two</p>"}) }

func retitle(id int, title string) args { return args{"id": id, "title": title} }

func wantTitle(t *testing.T, g *gw, id int, want string) {
	t.Helper()
	equal(t, "the title in WordPress", g.WP.Post(id).Title, want)
}

// outcomes gives the outcome and reason of each record of a tool, the oldest first.
func outcomes(g *gw, tool string) (all []string) {
	for _, record := range g.Records(audit.Filter{Tool: tool}) {
		outcome := record.Outcome
		if record.Reason != "" {
			outcome += " " + record.Reason
		}
		all = append([]string{outcome}, all...)
	}
	return all
}
