package integration

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const byteOrderMark = `echo "\xEF\xBB\xBF";`

// listsImport stores rows as an importer leaves them: many share a date, a title and a menu_order.
const listsImport = `[$type, $count, $run] = $args;
	for ($i = 0; $i < $count; $i++) {
		$n = intdiv(($i * 37) % $count, $run);
		$date = gmdate('Y-m-d H:i:s', 1700000000 + $n);
		$wpdb->insert($wpdb->posts, [
			'post_type' => $type, 'post_status' => $type === 'attachment' ? 'inherit' : 'publish', 'post_author' => 1, 'post_name' => "$type-$i",
			'post_title' => ($i % 2 ? 'Imported ' : 'IMPORTED ') . $n, 'menu_order' => $n,
			'post_date' => $date, 'post_date_gmt' => $date, 'post_modified' => $date, 'post_modified_gmt' => $date,
		]);
		$wpdb->insert($wpdb->term_relationships, ['object_id' => $wpdb->insert_id, 'term_taxonomy_id' => 1]);
	}`

// pageThrough requires that a list's pages hold each of total items once, and that the page after them is empty.
func pageThrough(t *testing.T, agent rig.Client, tool string, args rig.Args, perPage, total int) (items []rig.JSON) {
	t.Helper()
	seen := map[int]bool{}
	for page := 1; (page-2)*perPage < total; page++ {
		paged := rig.Args{"page": page, "per_page": perPage}
		maps.Copy(paged, args)
		list := agent.Call(tool, paged)
		what := fmt.Sprint(tool, paged)
		rig.Equal(t, what+": items", len(list.List("items")), max(min(perPage, total-(page-1)*perPage), 0))
		if !strings.Contains(list.String(), "estimate") {
			rig.Equal(t, what+": total", list.Int("total"), total)
		}
		for _, item := range list.List("items") {
			seen[item.Int("id")], items = true, append(items, item)
		}
	}
	rig.Equal(t, fmt.Sprint(tool, args, ": different items"), len(seen), total)
	return items
}

func TestListsPageThroughTies(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		// The mark costs every answer its headers, and so X-WP-Total.
		s := newContentSite(t, version, rig.Plugin("mark", byteOrderMark))
		plain, trusted := s.node.As(s.Admin, "read"), s.node.Basic(s.Admin)
		s.PHP(`wp_delete_post(1, true); wp_delete_post(2, true);`)
		s.PHP(listsImport, "page", 60, 60)
		s.PHP(listsImport, "post", 250, 130)
		s.PHP(listsImport, "book", 45, 4)
		s.PHP(listsImport, "attachment", 20, 20)
		s.PHP(`$menu = wp_create_nav_menu('Main');
			for ($i = 0; $i < 20; $i++) {
				$wpdb->insert($wpdb->users, ['user_login' => "u$i", 'display_name' => 'Customer', 'user_registered' => '2024-01-01']);
				$wpdb->insert($wpdb->comments, ['comment_post_ID' => 10, 'comment_date' => '2024-01-01', 'comment_date_gmt' => '2024-01-01']);
				foreach (['post_tag', 'category'] as $taxonomy) wp_insert_term('Same', $taxonomy, ['slug' => "same-$i"]);
				wp_update_nav_menu_item($menu, 0, ['menu-item-title' => "Link $i", 'menu-item-url' => '/', 'menu-item-position' => 1, 'menu-item-status' => 'publish']);
			}
			// Otherwise the database takes stock at a time of its own, and may then plan a query anew between two pages.
			$wpdb->query('ANALYZE TABLE ' . implode(',', $wpdb->tables()));`)

		pageThrough(t, plain, "list_posts", rig.Args{"type": "page", "orderby": "menu_order", "order": "asc"}, 10, 60)
		pageThrough(t, plain, "list_posts", rig.Args{"orderby": "modified", "status": "any", "categories": 1}, 100, 250)
		pageThrough(t, plain, "list_posts", rig.Args{"orderby": "title"}, 90, 250)
		dates := pageThrough(t, plain, "list_posts", rig.Args{"type": "book", "status": "any", "order": "asc"}, 7, 45)
		rig.Equal(t, "in order", slices.IsSortedFunc(dates, func(a, b rig.JSON) int { return strings.Compare(a.Str("date"), b.Str("date")) }), true)
		pageThrough(t, plain, "list_posts", rig.Args{"search": "imported"}, 90, 250)
		pageThrough(t, trusted, "list_posts", rig.Args{"search": "imported", "orderby": "relevance"}, 90, 250)
		pageThrough(t, plain, "search", rig.Args{"search": "imported"}, 90, 355)
		pageThrough(t, plain, "list_media", nil, 7, 20)
		pageThrough(t, plain, "list_comments", nil, 7, 20)
		pageThrough(t, plain, "list_terms", rig.Args{"taxonomy": "tags"}, 7, 20)
		pageThrough(t, plain, "list_terms", nil, 7, 21)
		pageThrough(t, trusted, "list_users", nil, 7, 25)
		pageThrough(t, plain, "list_menus", rig.Args{"menu": plain.Call("list_menus", nil).Int("items.0.id")}, 7, 20)
		plain.Call("search", rig.Args{"search": "imported", "page": 900}).Want(rig.Args{"items": []int{}, "total": 355})
		plain.Call("list_posts", rig.Args{"search": "imported", "page": 900}).Want(rig.Args{"items": []int{}, "total": 250})
		plain.Call("list_posts", rig.Args{"page": 900}).Want(rig.Args{"items": []int{}, "total": 250})
		s.budget(1, plain, "list_posts", rig.Args{"type": "book", "per_page": 7})
		s.budget(1, plain, "list_posts", rig.Args{"type": "book", "order": "asc", "per_page": 8, "page": 2})

		s.PHP(listsImport, "page", 1000, 1000)
		plain.CallError("list_posts", rig.Args{"type": "page", "per_page": 100, "page": 11}, "Order by id")
		plain.CallError("search", rig.Args{"search": "imported", "per_page": 100, "page": 11}, "first 1000")
		s.budget(1, plain, "list_posts", rig.Args{"type": "page", "per_page": 100, "page": 11, "orderby": "id"}).Want(rig.Args{"total": 1060})
	})
}

const listsStatuses = `add_action('init', function () {
	register_post_status('pitch', ['protected' => true, 'exclude_from_search' => true]);
	register_post_status('archived', ['public' => true]);
	register_post_status('sealed', ['private' => true]);
	foreach (['type', 'version', 'order', 'template'] as $name) register_taxonomy($name, 'book', ['public' => true, 'query_var' => false, 'show_in_rest' => true]);
}, 11);`

func TestListsOfPluginsAndOtherScripts(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version, rig.Plugin("statuses", listsStatuses))
		plain, trusted := s.node.As(s.Editor, "read", "write", "publish"), s.node.Basic(s.Editor)
		pitch, archived := s.AddPost(rig.Args{"post_status": "pitch"}), s.AddPost(rig.Args{"post_status": "archived"})
		sealed := s.AddPost(rig.Args{"post_status": "sealed"})

		all := rig.Args{"status": "Any", "orderby": "id", "order": "asc"}
		plain.Call("list_posts", all).Want(rig.Args{"items.*.id": []int{1, pitch, archived}, "total": 3})
		trusted.Call("list_posts", all).Want(rig.Args{"items.*.id": []int{1, pitch, archived, sealed}})
		plain.Call("list_posts", rig.Args{"status": "pitch"}).Want(rig.Args{"items.*.id": []int{pitch}})
		s.node.Basic(s.Author).Call("list_posts", rig.Args{"status": "archived"}).Want(rig.Args{"items.*.id": []int{archived}})
		plain.CallError("list_posts", rig.Args{"status": "sealed"}, "pii")
		plain.CallError("list_posts", rig.Args{"status": "auto-draft"}, "status", "pitch")
		plain.Call("get_post", rig.Args{"ids": []int{pitch, sealed}}).Want(rig.Args{"items.*.id": []int{pitch}, "withheld": []int{sealed}})
		plain.CallError("get_post", rig.Args{"id": sealed}, "pii")
		plain.Call("update_post", rig.Args{"id": pitch, "meta": rig.Args{"stars": 4}})
		rig.Lacks(t, plain.Call("update_post", rig.Args{"id": pitch, "meta": rig.Args{"stars": nil}}).String(), "differences")

		made := plain.Call("create_post", rig.Args{"title": "Idea", "status": "pitch"}).Int("id")
		s.stored(made).Want(rig.Args{"post_status": "pitch"})
		s.node.As(s.Editor, "read", "write").CallError("create_post", rig.Args{"title": "Idea", "status": "archived"}, "publish")
		for _, status := range []string{"trash", "inherit", "Archive"} {
			plain.CallError("update_post", rig.Args{"id": made, "status": status}, "bad_arguments", "archived")
		}
		plain.Call("update_post", rig.Args{"id": made, "status": "archived"})
		s.stored(made).Want(rig.Args{"post_status": "archived"})

		book := plain.Call("create_post", rig.Args{"type": "book", "title": "Dune", "terms": rig.Args{"type": "Novel", "version": "First", "order": "Sand"}}).Int("id")
		held := s.PHP(`return wp_get_object_terms($args[0], ['type', 'version', 'order'], ['fields' => 'ids']);`, book).Ints("")
		plain.Call("get_post", rig.Args{"id": book, "type": "book", "details": true}).
			Want(rig.Args{"type": "book", "terms.version": held[:1], "terms.type": held[1:2], "order": held[2:]})
		plain.Call("get_post", rig.Args{"id": 1, "details": true}).Want(rig.Args{"type": "post", "categories": []int{1}})
		plain.Call("list_posts", rig.Args{"type": "book", "status": "draft", "terms": rig.Args{"type": "novel"}}).Want(rig.Args{"items.*.id": []int{book}})
		plain.CallError("list_posts", rig.Args{"type": "book", "terms": rig.Args{"order": "Sand"}}, "rest_base")
		plain.CallError("update_post", rig.Args{"id": book, "type": "book", "terms": rig.Args{"template": "Plain"}}, "rest_base")

		russian := s.AddPost(rig.Args{"post_title": "Как выбрать зимнее пальто для всей семьи", "post_content": "zebra"})
		long := s.AddPost(rig.Args{"post_name": strings.Repeat("a", 190), "post_content": "zebra"})
		for _, tool := range []string{"list_posts", "search"} {
			items := plain.Call(tool, rig.Args{"search": "zebra"}).List("items")
			rig.Equal(t, "matches", len(items), 2)
			for _, item := range items {
				link, err := url.Parse(item.Str("link"))
				rig.Equal(t, "the link's fault", err, nil)
				rig.Equal(t, "the post at "+link.String(), s.PHP(`return url_to_postid($args[0]);`, link.String()).Int(""), item.Int("id"))
				rig.Contains(t, item.Str("link"), map[int]string{russian: "как-выбрать", long: "?p="}[item.Int("id")])
			}
		}
	})
}

func TestListsOfCommentsByType(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		plain, trusted := s.node.As(s.Editor, "read", "publish"), s.node.Basic(s.Editor)
		add := func(post int, kind string) int {
			return s.PHP(`return wp_insert_comment(['comment_post_ID' => $args[0], 'comment_type' => $args[1], 'comment_content' => "A $args[1]"]);`, post, kind).Int("")
		}
		private, locked := s.AddPost(rig.Args{"post_status": "private"}), s.AddPost(rig.Args{"post_password": "x"})
		review, pingback := add(2, "review"), add(1, "pingback")
		hidden := []int{add(private, "review"), add(locked, "pingback"), add(private, "comment"), add(1, "order_note")}
		note := add(1, "note")
		listed := func(agent rig.Client, args rig.Args) []int {
			return slices.Sorted(slices.Values(agent.Call("list_comments", args).Ints("items.*.id")))
		}

		rig.Equal(t, "without pii", listed(plain, nil), []int{1, review, pingback})
		plain.Call("list_comments", rig.Args{"type": "Review"}).Want(rig.Args{"items.*.id": []int{review}, "items.0.type": "review"})
		rig.Equal(t, "with pii", listed(trusted, nil)[:7], append([]int{1, review, pingback}, hidden...))
		rig.Equal(t, "notes", listed(trusted, rig.Args{"type": "note"}), []int{note})
		plain.CallError("list_comments", rig.Args{"type": "note"}, "pii")
		plain.CallError("list_comments", rig.Args{"post": locked}, "pii")

		plain.CallError("reply_to_comment", rig.Args{"id": hidden[3], "content": "Between us"}, "not_a_comment")
		if version == rig.Oldest {
			plain.CallError("reply_to_comment", rig.Args{"id": note, "content": "Between us"}, "rest_invalid_comment_type")
		} else {
			reply := plain.Call("reply_to_comment", rig.Args{"id": note, "content": "Between us"}).Want(rig.Args{"type": "note"})
			rig.Lacks(t, reply.String(), "differences")
			s.PHP(`return get_comment($args[0]);`, reply.Int("id")).Want(rig.Args{"comment_type": "note", "comment_parent": fmt.Sprint(note)})
		}
		plain.Call("reply_to_comment", rig.Args{"id": pingback, "content": "Thank you"})
		for _, page := range []string{"/hello-world/", "/?rest_route=/wp/v2/comments"} {
			rig.Contains(t, s.Get(page).Body, "Thank you")
			rig.Lacks(t, s.Get(page).Body, "Between us")
		}
	})
}

func TestListsOfMenusKeepPrivateTitles(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		plain, trusted := s.node.As(s.Admin, "read", "write", "publish"), s.node.Basic(s.Admin)
		menu := trusted.Call("save_menu", rig.Args{"name": "Main"}).Int("id")
		open := plain.Call("save_menu_item", rig.Args{"menu": menu, "object_id": 2}).Int("id")
		for _, fields := range []rig.Args{{"post_type": "page", "post_status": "private"}, {"post_password": "x"}, {"post_type": "enquiry"}} {
			fields["post_title"] = "Secret merger"
			post := s.AddPost(fields)
			rig.Lacks(t, plain.CallError("save_menu_item", rig.Args{"menu": menu, "object_id": post}, "pii"), "merger")
			plain.CallError("save_menu_item", rig.Args{"id": open, "object_id": post}, "pii")
			added := trusted.Call("save_menu_item", rig.Args{"menu": menu, "object_id": post})
			plain.CallError("save_menu_item", rig.Args{"id": added.Int("id"), "status": "draft"}, "pii")
			trusted.Call("save_menu_item", rig.Args{"id": added.Int("id"), "parent": open})
			plain.CallError("list_changes", catalogueUndo(added), "pii")
		}
		list := plain.Call("list_menus", rig.Args{"menu": menu}).Want(rig.Args{"total": 4, "items.0.title": "Sample Page"})
		rig.Lacks(t, list.String()+plain.Call("list_changes", nil).String(), "merger")
		rig.Lacks(t, s.node.As(s.Author, "read").Call("list_menus", rig.Args{"menu": menu}).String(), "merger")
		trusted.Call("list_menus", rig.Args{"menu": menu}).Want(rig.Args{"items.1.title": "Secret merger"})
	})
}
