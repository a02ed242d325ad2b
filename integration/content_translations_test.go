package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// translationsPlugin stands in for Polylang: its settings route, its language switcher, and the copying of a date.
// The meta key "original" links a French post to its English one.
const translationsPlugin = `
add_action('rest_api_init', fn () => register_rest_route('pll/v1', 'settings', [
	'callback' => fn () => ['sync' => get_option('sync', [])], 'permission_callback' => fn () => current_user_can('manage_options')]));
add_action('init', fn () => get_option('no_switcher') || register_block_type('polylang/language-switcher', ['render_callback' => function () {
	$original = get_post_meta(get_the_ID(), 'original', true);
	return '<li class="lang-item lang-item-en' . ($original && get_post_status($original) === 'publish' ? '' : ' no-translation') . '"></li>';
}]));
add_filter('post_link', fn ($link, $post) => $post->original ? add_query_arg('lang', 'fr', $link) : $link, 10, 2);
add_action('save_post_post', function ($id, $post) {
	global $wpdb;
	if ($post->original && get_option('sync')) $wpdb->update($wpdb->posts, ['post_date' => $post->post_date], ['ID' => $post->original]);
}, 10, 2);`

func TestADraftChangesNoLiveTranslation(t *testing.T) {
	t.Parallel()
	s := newContentSite(t, rig.Plugin("translations", translationsPlugin))
	admin, editor := s.node.As(s.Admin, "read", "write"), s.node.As(s.Editor, "read", "write")
	translate := func(original int) int {
		return s.AddPost(rig.Args{"post_status": "draft", "post_date": "2001-01-01 00:00:00", "post_date_gmt": "2001-01-01 00:00:00", "meta_input": rig.Args{"original": original}})
	}
	draft := translate(1)
	admin.Call("update_post", rig.Args{"id": draft, "title": "Bonjour"})
	contentRefused(t, editor, needsPublish, "update_post", rig.Args{"id": draft, "title": "Salut"}, "administrator")

	alone := editor.Call("create_post", rig.Args{"title": "Alone"}).Int("id")
	soon := s.AddPost(rig.Args{"post_status": "future", "post_date": "2090-01-01 00:00:00"})
	early := translate(soon)
	s.PHP(`update_option('sync', ['post_date']);`)
	original := s.stored(1).String()
	for _, client := range []rig.Client{admin, editor} {
		contentRefused(t, client, needsPublish, "update_post", rig.Args{"id": draft, "title": "Salut"}, "Polylang")
		contentRefused(t, client, needsPublish, "trash_post", rig.Args{"id": draft})
		contentRefused(t, client, needsPublish, "update_post", rig.Args{"id": early, "title": "Salut"}, "scheduled")
		client.Call("edit_block", rig.Args{"id": alone, "action": "append", "content": contentParagraphs("More")})
	}
	rig.Equal(t, "the original", s.stored(1).String(), original)

	s.node.Basic(s.Editor).Call("update_post", rig.Args{"id": draft, "title": "Salut"})
	s.stored(1).Want(rig.Args{"post_date": "2001-01-01 00:00:00"})
	s.PHP(`update_option('no_switcher', true);`)
	contentRefused(t, editor, needsPublish, "update_post", rig.Args{"id": alone, "title": "Unknown"})
}

func TestADraftChangesOnlyItsOwnTextsUnderWPML(t *testing.T) {
	t.Parallel()
	s := newContentSite(t, rig.Plugin("wpml", `add_action('rest_api_init', fn () =>
		register_rest_route('wpml/v1', 'any', ['callback' => '__return_true', 'permission_callback' => '__return_true']));`))
	editor := s.node.As(s.Editor, "read", "write")
	id := editor.Call("create_post", rig.Args{"title": "Draft", "tags": "a"}).Int("id")
	editor.Call("update_post", rig.Args{"id": id, "title": "Brouillon", "status": "pending"})
	contentRefused(t, editor, needsPublish, "update_post", rig.Args{"id": id, "tags": "b"}, "WPML")
	contentRefused(t, editor, needsPublish, "trash_post", rig.Args{"id": id})
}
