package admin_test

import (
	"net/http"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

func TestAProposalOutlastsMaintenance(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		ctx, agent, owner := t.Context(), g.Token(g.WP.Editor, "write"), g.Person(g.WP.Admin)
		agent.Call("update_post", args{"id": g.WP.AddPost(wptest.Post{Title: "Old"}), "title": "New"}).OK()
		for code, status := range map[string]int{"wp_die": http.StatusServiceUnavailable, "rest_cannot_access": http.StatusForbidden} {
			g.Must(admin.ListProposals(ctx, owner))
			g.WP.Refuse("GET /wp/v2/posts", status, code)
			if code != "wp_die" {
				g.WP.Refuse("GET /wp/v2/pages", status, code)
			}
			_, during := admin.ListProposals(ctx, owner)
			listed, err := admin.ListProposals(ctx, owner)
			g.Must(nil, err)
			equal(t, "proposals after "+code, len(listed), 1)
			equal(t, "whether the list failed meanwhile", during != nil, true)
		}
	})
}
