package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestConsoleShowsTheCustomFieldsThatASetChanges(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("phone", `add_action('rest_api_init', fn () => register_rest_field('post', 'phone', [
		'get_callback' => fn ($post) => get_post_meta($post['id'], 'phone', true),
		'update_callback' => fn ($value, $post) => update_post_meta($post->ID, 'phone', $value)]));`))
	node := site.Gateway(allowAll, "rest_field phone")
	id := site.AddPost(rig.Args{"meta_input": rig.Args{"phone": "555 0100"}})
	set := "/sets/" + node.As(site.Editor, "read", "write").Call("stage_changes", rig.Args{"title": "Phone", "steps": []rig.Args{
		{"tool": "update_post", "arguments": rig.Args{"id": id, "fields": rig.Args{"phone": "555 0199"}}},
	}}).Str("set_id")
	rig.Contains(t, consoleSignIn(t, node, site.Editor).get(set), "<mark>0100</mark>", "<mark>0199</mark>")

	node.Reload(rig.Config{Options: allowAll + "\nrest_field phone\nprivacy strict"})
	strict := consoleSignIn(t, node, site.Editor).get(set)
	rig.Contains(t, strict, "fields.phone", "but masked")
	rig.Lacks(t, strict, "0100", "0199")
}
