package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// findSetUp stores a phone number in every kind of place, spelled in several ways, and returns the targets.
const findSetUp = `wp_set_current_user($args[0]);
	$p = fn (string $text): string => "<!-- wp:paragraph -->\n<p>$text</p>\n<!-- /wp:paragraph -->";
	$post = fn (array $fields): int => wp_insert_post(wp_slash($fields + ['post_status' => 'publish', 'post_title' => 'Untitled']));
	$rest = function (string $route, array $body): array {
		$request = new WP_REST_Request('POST', $route);
		$request->set_body_params($body);
		return rest_do_request($request)->get_data();
	};
	$at = [
		'body' => $post(['post_content' => $p('Q&amp;A on <a href="/call/555 0100">555&nbsp;0100</a> or 555 <b>0100</b>.')]),
		'excerpt' => $post(['post_excerpt' => "555\u{a0}0100", 'post_status' => 'draft']),
		'page' => $post(['post_type' => 'page', 'post_title' => 'Call 555 0100']),
		'book' => $post(['post_type' => 'book', 'post_content' => "Classic.\r\n\r\n555 0100"]),
		'pattern' => $post(['post_type' => 'wp_block', 'post_content' => $p('555 0100')]),
		'navigation' => $post(['post_type' => 'wp_navigation', 'post_content' => '<!-- wp:navigation-link {"label":"555\u0026nbsp;0100","url":"/a"} /-->']),
		'private' => $post(['post_status' => 'private', 'post_content' => $p('Hidden 555 0100')]),
		'password' => $post(['post_password' => 'x', 'post_content' => $p('Hidden 555 0100')]),
		'enquiry' => $post(['post_type' => 'enquiry', 'post_content' => 'Hidden 555 0100']),
	];
	$post(['post_status' => 'trash', 'post_content' => '555 0100']);
	$file = fn (int $parent): int => wp_insert_attachment(['post_title' => 'Sign', 'post_mime_type' => 'image/png', 'meta_input' => ['_wp_attachment_image_alt' => '555 0100']], false, $parent);
	$menu = wp_create_nav_menu('Main');
	$item = fn (array $fields): int => wp_update_nav_menu_item($menu, 0, $fields + ['menu-item-status' => 'publish']);
	$link = fn (int $id, string $type): array => ['menu-item-type' => 'post_type', 'menu-item-object' => $type, 'menu-item-object-id' => $id];
	$item($link($at['page'], 'page'));
	update_option('blogdescription', 'Ring 555 0100');
	return array_map(fn (int $id): string => "post:$id", $at) + [
		'term' => 'term:' . wp_insert_term('Help', 'category', ['description' => 'Ring 555 0100'])['term_id'],
		'media' => 'media:' . $file($at['body']),
		'private media' => 'media:' . $file($at['private']),
		'menu' => 'menu_item:' . $item(['menu-item-title' => '555 0100', 'menu-item-url' => 'https://example.com/']),
		'private menu' => 'menu_item:' . $item($link($post(['post_status' => 'private']), 'post') + ['menu-item-title' => 'Hidden 555 0100']),
		'template' => 'template:' . $rest('/wp/v2/template-parts/' . get_stylesheet() . '//footer', ['content' => $p('555 0100')])['id'],
		'settings' => 'settings:site',
	];`

var (
	findOpen    = []string{"body", "excerpt", "page", "book", "pattern", "navigation", "term", "media", "menu", "template", "settings"}
	findPrivate = []string{"private", "password", "enquiry", "private media", "private menu"}
)

func foundTargets(client rig.Client, args rig.Args) []string {
	args["per_page"] = 100
	return slices.Sorted(slices.Values(client.Call("find_text", args).Strs("items.*.target")))
}

func targetsOf(at rig.JSON, names ...string) []string {
	targets := []string{}
	for _, name := range names {
		targets = append(targets, at.Str(name))
	}
	slices.Sort(targets)
	return targets
}

func TestFindText(t *testing.T) {
	t.Parallel()
	for _, version := range []rig.Version{rig.Oldest, rig.Newest} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := newContentSite(t, version)
			at := s.PHP(findSetUp, s.Admin.ID)
			findEverywhere(t, s, at)
			addAndRemoveTerms(t, s)
			if version == rig.Newest {
				findAmongMany(t, s, at)
			}
		})
	}
}

func findEverywhere(t *testing.T, s contentSite, at rig.JSON) {
	reader, trusted := s.node.As(s.Admin, "read"), s.node.As(s.Admin, "read", "write", "publish", "pii")
	rig.Equal(t, "without pii", foundTargets(reader, rig.Args{"text": "555 0100"}), targetsOf(at, findOpen...))
	rig.Equal(t, "with pii", foundTargets(trusted, rig.Args{"text": `\d{3} 0100`, "regex": true}), targetsOf(at, slices.Concat(findOpen, findPrivate)...))
	rig.Equal(t, "some kinds", foundTargets(reader, rig.Args{"text": "555 0100", "kinds": []string{"Pages", "menu"}}), targetsOf(at, "page", "menu"))
	rig.Equal(t, "a private word", reader.Call("find_text", rig.Args{"text": "Hidden 555"}).String(), reader.Call("find_text", rig.Args{"text": "Absent 555"}).String())
	reader.TryCall("find_text", rig.Args{"text": "a", "kinds": "enquiry"}).Expect(200, "pii")
	reader.CallError("find_text", rig.Args{"text": "a", "kinds": "comments"}, "bad_arguments", "templates")
	reader.CallError("find_text", rig.Args{"text": "(", "regex": true}, "bad_arguments")

	found := reader.Call("find_text", rig.Args{"text": "q&a"})
	found.Want(rig.Args{"total": 1, "items.0.target": at.Str("body"), "items.0.field": "content", "items.0.snippet": "Q&A on 555\u00a00100 or 555 0100."})
	rig.Contains(t, found.Get("not_searched").String(), "enquiry", "private", "comments")
	own := s.node.As(s.Author, "read").Call("find_text", rig.Args{"text": "555 0100"})
	rig.Contains(t, own.Get("not_searched").String(), "other people's posts", "classic menus")
	rig.Lacks(t, own.Get("items").String(), "post:")

	id := strings.TrimPrefix(at.Str("body"), "post:")
	replace := rig.Args{"id": id, "old_text": "555 0100", "new_text": "A&B 1", "as_text": true}
	trusted.CallError("replace_text", replace, "many_matches")
	replace["all"] = true
	trusted.Call("replace_text", replace)
	rig.Equal(t, "the body", s.PHP(`return get_post($args[0]);`, id).Str("post_content"), contentParagraphs(`Q&amp;A on <a href="/call/555 0100">A&amp;B 1</a> or A&amp;<b>B 1</b>.`))
	trusted.CallError("replace_text", replace, "no_match", "in_markup")
}

func findAmongMany(t *testing.T, s contentSite, at rig.JSON) {
	s.PHP(`foreach (array_chunk(range(1, 50000), 5000) as $numbers) $wpdb->query("INSERT INTO $wpdb->posts
		(post_date, post_status, post_title, post_content, post_excerpt, to_ping, pinged, post_content_filtered) VALUES " .
		implode(',', array_map(fn (int $n): string => "('2020-01-01', 'publish', 'Post $n', 'Filler', 'Short', '', '', '')", $numbers)));`)
	reader := s.node.As(s.Admin, "read")
	reader.Call("site_info", nil)
	for text, want := range map[string][]string{"555 0100": targetsOf(at, "excerpt"), "the a": nil} {
		within(t, s.Site, 5, func() {
			rig.Equal(t, fmt.Sprint(text, " among 50,000 posts"), foundTargets(reader, rig.Args{"text": text, "kinds": "post"}), want)
		})
	}
	common := reader.Call("find_text", rig.Args{"text": "filler", "kinds": "post"})
	// The search says at which of its limits it stopped. On a busy machine that of time comes first.
	if common.Int("total") < 5000 {
		rig.Contains(t, common.Get("not_searched").String(), "ran out of time")
	} else {
		rig.Contains(t, common.Want(rig.Args{"total": 5000}).Get("not_searched").String(), "more than 5000")
	}
}
