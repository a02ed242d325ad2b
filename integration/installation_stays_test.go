package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// An editor who could have a site taken for a new one would end its connections, hide its trail and lift its owner's switches.
func TestPostsThatAreDatedAnewMakeNoNewSite(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Multisite)
	node := site.Gateway(allowAll)
	agent := node.As(site.Editor, "read", "write")
	agent.Call("create_post", rig.Args{"title": "Early"})
	// The clock may tick between the two dates.
	site.PHP(`time_sleep_until(time() + 1.01);
		foreach ([1, 2] as $id) do {
			wp_update_post(['ID' => $id, 'post_date' => current_time('mysql'), 'post_date_gmt' => current_time('mysql', true)]);
		} while (get_post($id)->post_date_gmt !== get_post($id)->post_modified_gmt);
		return true;`)
	rig.Contains(t, agent.Call("list_changes", nil).String(), "Early")
	rig.Equal(t, "sites", len(siteStates(node)), 1)
}
