package gateway_test

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func TestEditBlockIsNoWayAroundSaveTemplate(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		const read = "GET /wp/v2/templates/theme//home"
		agent := g.Token(g.WP.Admin, "write", "publish")
		edit := args{"template": "theme//home", "action": "append", "content": "Hi"}
		agent.Call("edit_block", edit)
		equal(t, "reads of the template", g.WP.Count(read), 1)
		g.Configure(func(c *site.Endpoint) { c.Tools.Except = policy.Patterns{"save_*"} })
		agent.Call("edit_block", edit).Fails("bad_arguments")
		equal(t, "reads of the template", g.WP.Count(read), 1)
	})
}
