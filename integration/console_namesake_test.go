package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestConsoleHidesADeletedUsersRecordsFromANamesake(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	node.Basic(site.Author).Call("list_terms", nil)
	// WordPress keeps the time of registration in whole seconds.
	site.PHP(`require_once ABSPATH . 'wp-admin/includes/user.php'; wp_delete_user($args[0]); time_sleep_until(time() + 1.01);`, site.Author.ID)
	namesake := site.AddUser(site.Author.Login, "author")
	v := consoleSignIn(t, node, namesake)
	node.Basic(namesake).Call("list_posts", nil)
	node.Record(rig.Args{"tool": "list_posts"})
	node.Wpmcp("audit", "verify").OK()
	for _, path := range []string{"/activity", "/export/jsonl"} {
		rig.Contains(t, v.get(path), "list_posts")
		rig.Lacks(t, v.get(path), "list_terms")
	}
	rig.Contains(t, consoleSignIn(t, node, site.Admin).get("/export/jsonl"), "list_terms")
}
