package integration

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// siteStates gives `site list` by URL.
func siteStates(node *rig.Node) map[string]rig.JSON {
	states := map[string]rig.JSON{}
	for _, item := range node.Wpmcp("site", "list", "--json").JSON().List("") {
		states[item.Str("id")] = item
	}
	return states
}

func TestCommandsReachASiteThatHasLeftTheConfiguration(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	at := func(name string) string { return fmt.Sprintf("http://%s:%d", name, site.Port) }
	others := fmt.Sprintf(`%s {
			wordpress_mcp
		}
		%s {
			map {host} {site_url} {mcp} {
				on.plans.test %s on
				off.plans.test %s off
			}
			wordpress_mcp {
				url {site_url}
				enabled {mcp}
			}
		}
		`, at("unused.test"), at("*.plans.test"), at("on.plans.test"), at("off.plans.test"))
	both := rig.Config{File: others + fmt.Sprintf("%s {\nwordpress_mcp\n%s\n}", site.Address(), site.Block())}
	node := site.Serve(both)
	first, second := node.Token(site.Editor), node.Token(site.Author)
	node.Client().Bearer(first.Token).Call("list_posts", nil)
	node.Wpmcp("pause", "--writes", "--site", site.URL).OK()

	listed := siteStates(node)
	rig.Equal(t, "sites", len(listed), 4)
	if own := listed[site.URL].Want(rig.Args{"state": "read-only", "connections": 2}); !own.Has("last_call") || own.Int("stored_bytes") == 0 {
		t.Errorf("the site that was called is listed as %s", own)
	}
	listed[at("unused.test")].Want(rig.Args{"state": "running", "connections": 0, "stored_bytes": 0})
	listed[at("on.plans.test")].Want(rig.Args{"state": "running"})
	listed[at("off.plans.test")].Want(rig.Args{"state": "disabled"})
	rig.Contains(t, node.Wpmcp("site", "list").OK().Stdout, "LAST CALL", site.URL, "never")

	node.Reload(rig.Config{File: others})
	siteStates(node)[site.URL].Want(rig.Args{"state": "departed", "connections": 2})
	bare := fmt.Sprintf("LOCALHOST:%d/mcp", site.Port)
	rig.Equal(t, "connections", node.Wpmcp("connection", "list", "--json", "--site", bare).JSON().Strs("*.id"), []string{first.ID, second.ID})
	rig.Contains(t, node.Wpmcp("connection", "revoke", first.ID).OK().Stderr, "Access has ended")
	for _, command := range [][]string{{"resume"}, {"unlock"}, {"approval", "list"}, {"change", "list"}, {"audit", "verify"}} {
		node.Wpmcp(append(command, "--site", site.URL)...).OK()
	}
	node.Wpmcp("connection", "list", "--site", at("never.test")).Fails("no wordpress_mcp directive serves this site")

	node.Reload(both)
	node.Client().Bearer(first.Token).TryCall("list_posts", nil).Expect(http.StatusUnauthorized, "revoked")
	node.Client().Bearer(second.Token).Call("list_posts", nil)
}
