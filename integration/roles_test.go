package integration

import (
	"net/http"
	"slices"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestRolesCapTiers(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll, "role Editor write, publish", "role author write")
	app := oauthRegistered(t, node)

	consent := app.ask(nil).Expect(http.StatusOK, "Only if your role is author or editor.", "Only if your role is editor.")
	rig.Lacks(t, consent.Body, `value="dangerous"`)
	tokens := app.connect(site.Author, "read", "write", "publish").Want(rig.Args{"scope": "wp:read wp:write"})
	author := app.agent(tokens)
	author.Call("site_info", nil).Want(rig.Args{"tiers": []string{"read", "write"}})
	author.CallError("create_post", rig.Args{"title": "Live", "status": "publish"}, "tier_capped")
	live := site.AddPost(rig.Args{"post_title": "Old", "post_status": "publish", "post_author": site.Author.ID})
	author.Call("update_post", rig.Args{"id": live, "title": "New"}).Want(rig.Args{"proposal": true})
	rig.Equal(t, "the live title", site.PHP("return get_the_title($args[0]);", live).Str(""), "Old")

	oauthProblem(t, app.visit(app.callbackURL(site.Contributor, "write")), http.StatusForbidden, "Your role does not allow this")
	app.wantPasswords(site.Contributor, 0)
	rig.Equal(t, "an administrator's agent writes", slices.Contains(node.Basic(site.Admin).Tools(), "create_post"), false)

	// A token keeps what it was granted, so it follows a promotion.
	made := node.WpmcpInput(site.Contributor.AppPassword, "token", "create", "--user", site.Contributor.Login, "--name", "Early", "--tiers", "read,write,publish", "--json").JSON()
	rig.Contains(t, made.Str("warnings.0"), "write, publish", "`role`")
	early := node.Client().Bearer(made.Str("token"))
	early.CallError("create_post", rig.Args{"title": "Live", "status": "publish"}, "tier_capped")
	site.PHP("(new WP_User($args[0]))->add_role('editor');", site.Contributor.ID)
	node.Restart() // It would ask WordPress again within a minute.
	early.Call("create_post", rig.Args{"title": "Live", "status": "publish"}).Want(rig.Args{"status": "publish"})

	node.Reload(rig.Config{Options: "oauth {\nonly_clients https://client.test/metadata.json\n}"})
	for _, agent := range []rig.Client{early, node.Basic(site.Editor)} {
		agent.RPC("ping", nil).Expect(http.StatusUnauthorized, "door_closed")
	}
}
