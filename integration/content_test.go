package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// contentTypes adds a public type with a taxonomy, a type and a taxonomy that are not public, and two meta keys.
const contentTypes = `add_action('init', function () {
	register_post_type('book', ['public' => true, 'show_in_rest' => true, 'rest_base' => 'books', 'rest_namespace' => 'shop/v1', 'label' => 'Books']);
	register_taxonomy('genre', 'book', ['public' => true, 'show_in_rest' => true]);
	register_post_type('enquiry', ['public' => false, 'show_in_rest' => true]);
	register_taxonomy('lead', 'post', ['public' => false, 'show_in_rest' => true]);
	register_post_meta('post', 'source', ['show_in_rest' => true, 'single' => true, 'type' => 'string']);
	register_post_meta('post', 'stars', ['show_in_rest' => true, 'single' => true, 'type' => 'integer']);
});`

// contentSite is a site behind a gateway that allows everything.
type contentSite struct {
	*rig.Site
	t    *testing.T
	node *rig.Node
}

func newContentSite(t *testing.T, options ...rig.Option) contentSite {
	site := rig.NewSite(t, append(options, rig.Plugin("types", contentTypes))...)
	return contentSite{Site: site, t: t, node: site.Gateway(allowAll)}
}

func contentParagraphs(texts ...string) string {
	blocks := make([]string, len(texts))
	for i, text := range texts {
		blocks[i] = "<!-- wp:paragraph -->\n<p>" + text + "</p>\n<!-- /wp:paragraph -->"
	}
	return strings.Join(blocks, "\n\n")
}

// stored reads a post's row from the database.
func (s contentSite) stored(id int) rig.JSON { return s.PHP(`return get_post($args[0]);`, id) }

// save changes a post as a person would, past the gateway.
func (s contentSite) save(id int, fields rig.Args) {
	s.REST(s.Admin, "POST", fmt.Sprint("/wp/v2/posts/", id), fields).Expect(200)
}

// budget makes a call within a limit on its requests.
func (s contentSite) budget(limit int, client rig.Client, tool string, args rig.Args) (result rig.JSON) {
	s.t.Helper()
	within(s.t, s.Site, limit, func() { result = client.Call(tool, args) })
	return result
}

func contentVersion(client rig.Client, id int) string {
	return client.Call("get_post", rig.Args{"id": id}).Str("version")
}

func TestContentReading(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		editor, author := s.node.As(s.Editor, "read"), s.node.Basic(s.Author)
		body := contentParagraphs(`Ünï / "q" \n <b>bold</b>`, "Two") + "\r\n"
		id := s.AddPost(rig.Args{"post_title": "Tom & Jerry's", "post_content": body, "post_excerpt": "Short", "tags_input": []string{"cat"}})
		own := s.AddPost(rig.Args{"post_title": "Own", "post_status": "draft", "post_author": s.Author.ID})
		draft := s.AddPost(rig.Args{"post_title": "Hidden", "post_status": "draft"})

		got := s.budget(1, editor, "get_post", rig.Args{"id": fmt.Sprint(id)})
		got.Want(rig.Args{"id": id, "title": "Tom & Jerry's", "content": body, "status": "publish", "type": "post"})
		rig.Equal(t, "an excerpt", got.Has("excerpt"), false)
		editor.Call("get_post", rig.Args{"id": id, "details": true}).Want(rig.Args{"excerpt": "Short", "categories": []int{1}, "author": s.Admin.ID, "meta.stars": 0})
		editor.Call("get_post", rig.Args{"id": id, "format": "Markdown"}).Want(rig.Args{"unsafe_to_save": true, "content": "Ünï / \"q\" \\\\n **bold**\n\nTwo"})
		editor.Call("get_post", rig.Args{"id": id, "format": "outline"}).Want(rig.Args{"outline.*.position": []string{"1", "2"}, "outline.1.text": "Two"})
		editor.Call("get_post", rig.Args{"id": id, "position": 2}).Want(rig.Args{"content": contentParagraphs("Two")})
		editor.Call("get_post", rig.Args{"id": 2}).Want(rig.Args{"type": "page"})
		s.budget(1, editor, "get_post", rig.Args{"id": 2, "type": "", "position": "", "format": "", "revision": nil}).Want(rig.Args{"type": "page"})
		editor.CallError("get_post", rig.Args{"id": 9999}, "no post or page with id 9999")
		editor.CallError("get_post", rig.Args{}, "id")
		editor.CallError("get_post", rig.Args{"id": id, "type": "attachment"}, "type", "book")
		s.budget(1, editor, "get_post", rig.Args{"ids": []int{draft, 9999, id}}).
			Want(rig.Args{"items.*.id": []int{draft, id}, "items.1.content": body, "items.1.version": got.Str("version"), "missing": []int{9999}})

		rendered := author.Call("get_post", rig.Args{"id": id}).Want(rig.Args{"unsafe_to_save": true, "format": "rendered"})
		rig.Lacks(t, rendered.String(), "wp:paragraph", `"version"`)
		author.CallError("get_post", rig.Args{"id": draft}, "rest_forbidden")
		author.Call("get_post", rig.Args{"ids": []int{own, id, draft}}).
			Want(rig.Args{"items.*.id": []int{own, id}, "items.1.unsafe_to_save": true, "missing": []int{draft}})
		author.Call("get_post", rig.Args{"ids": []int{2}, "type": "page"}).Want(rig.Args{"items.0.format": "rendered"})

		s.budget(1, author, "list_posts", rig.Args{"orderby": "id"}).Want(rig.Args{"items.*.id": []int{id, 1}, "items.0.title": "Tom & Jerry’s", "total": 2, "page": 1})
		author.Call("list_posts", rig.Args{"status": "DRAFT"}).Want(rig.Args{"items.*.id": []int{own}, "total": 1})
		rig.Contains(t, author.Call("list_posts", rig.Args{"status": "any"}).Str("note"), "may be short")
		editor.Call("list_posts", rig.Args{"status": "any", "after": "2020-01-01"}).Want(rig.Args{"total": 4})
		editor.Call("list_posts", rig.Args{"tags": "Cat"}).Want(rig.Args{"items.*.id": []int{id}})
		editor.Call("list_posts", rig.Args{"page": 9}).Want(rig.Args{"items": []int{}, "total": 2, "page": 9})
		editor.CallError("list_posts", rig.Args{"tags": "dog"}, "tags", "dog")
		author.CallError("list_posts", rig.Args{"type": "page", "status": "draft"}, "Status is forbidden")
		s.budget(1, author, "search", rig.Args{"search": "bold"}).Want(rig.Args{"items.*.id": []int{id}, "items.0.type": "post"})
		author.Call("search", rig.Args{"search": "bold", "page": 5}).Want(rig.Args{"items": []int{}})
		author.Call("search", rig.Args{"search": "Hidden"}).Want(rig.Args{"total": 0})

		s.PHP(`for ($i = 0; $i < 10; $i++) wp_insert_post(['post_status' => 'publish', 'post_title' => str_repeat('語', 60), 'post_name' => str_repeat('a', 120 + 4 * $i)]);`)
		if list := editor.Call("list_posts", nil); len(list.List("items")) != 10 || len(list.String()) > 4096 {
			t.Errorf("a list of 10 has %d bytes: %s", len(list.String()), list)
		}
	})
}

func TestContentPrivacy(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		plain, trusted := s.node.As(s.Admin, "read", "write", "publish"), s.node.Basic(s.Admin)
		private := s.AddPost(rig.Args{"post_title": "Private", "post_content": "zebra", "post_status": "private"})
		locked := s.AddPost(rig.Args{"post_title": "Locked", "post_content": "zebra", "post_password": "hunter2"})
		enquiry := s.AddPost(rig.Args{"post_title": "Enquiry", "post_content": "zebra", "post_type": "enquiry"})
		book := s.AddPost(rig.Args{"post_title": "Book", "post_type": "book"})

		for _, args := range []rig.Args{{"id": private}, {"id": locked}, {"id": enquiry, "type": "enquiry"}} {
			plain.CallError("get_post", args, "pii")
			plain.CallError("trash_post", args, "pii")
			rig.Lacks(t, trusted.Call("get_post", args).Want(rig.Args{"content": "zebra"}).String(), "hunter2")
		}
		plain.Call("get_post", rig.Args{"ids": []int{private, locked, 1}}).Want(rig.Args{"items.*.id": []int{1}, "withheld": []int{private, locked}})
		plain.Call("get_post", rig.Args{"id": book, "type": "Books"}).Want(rig.Args{"type": "book"})
		plain.Call("list_posts", rig.Args{"status": "any"}).Want(rig.Args{"items.*.id": []int{1}})
		plain.CallError("list_posts", rig.Args{"status": "private"}, "pii")
		plain.CallError("list_posts", rig.Args{"type": "enquiry"}, "pii")
		for _, tool := range []string{"list_posts", "search"} {
			rig.Equal(t, tool+" for a hidden word", plain.Call(tool, rig.Args{"search": "zebra"}).String(), plain.Call(tool, rig.Args{"search": "okapi"}).String())
		}
		trusted.Call("list_posts", rig.Args{"search": "zebra", "status": "any"}).Want(rig.Args{"total": 2})

		changed := trusted.Call("replace_text", rig.Args{"id": locked, "old_text": "zebra", "new_text": "okapi"})
		rig.Lacks(t, changed.String()+trusted.Call("get_post", rig.Args{"id": locked, "details": true}).String(), "hunter2")
		plain.CallError("list_changes", rig.Args{"change_id": changed.Str("change_id")}, "pii")
		revision := plain.Call("list_revisions", rig.Args{"id": locked}).Int("items.0.id")
		plain.CallError("get_post", rig.Args{"id": locked, "revision": revision}, "pii")
		plain.CallError("get_post", rig.Args{"id": 1, "revision": revision}, "has no revision")

		// A change from before its post became private, or in a taxonomy that is not public.
		later := plain.Call("create_post", rig.Args{"title": "Secret plan"})
		plain.Call("list_changes", catalogueUndo(later))
		trusted.Call("update_post", rig.Args{"id": later.Int("id"), "status": "private"})
		plain.CallError("list_changes", catalogueUndo(later), "pii")
		plain.CallError("list_changes", catalogueUndo(trusted.Call("create_term", rig.Args{"taxonomy": "lead", "name": "Secret lead"})), "pii")
		rig.Lacks(t, plain.Call("list_changes", nil).String(), "Secret")

		// Only for a post that it trashed itself does the gateway know whether it was private.
		unknown := s.AddPost(rig.Args{"post_title": "Private too", "post_content": "zebra", "post_status": "private"})
		s.PHP(`wp_trash_post($args[0]);`, unknown)
		trusted.Call("trash_post", rig.Args{"id": private})
		plain.Call("trash_post", rig.Args{"id": 1})
		for _, id := range []int{private, unknown} {
			plain.CallError("get_post", rig.Args{"id": id}, "pii")
			plain.CallError("restore_post", rig.Args{"id": id}, "pii")
			plain.CallError("update_post", rig.Args{"id": id, "status": "draft"}, "pii")
		}
		plain.Call("list_posts", rig.Args{"status": "trash"}).Want(rig.Args{"items.*.id": []int{1}})
		plain.Call("list_posts", rig.Args{"status": "trash", "search": "zebra"}).Want(rig.Args{"total": 0})
		plain.Call("get_post", rig.Args{"ids": []int{private, unknown, 1}}).Want(rig.Args{"withheld": []int{private, unknown}, "items.0.title": "Hello world!"})
		trusted.Call("restore_post", rig.Args{"id": private}).Want(rig.Args{"status": "private"})
		plain.Call("update_post", rig.Args{"id": 1, "status": "publish"})

		rig.Contains(t, trusted.Call("get_post", rig.Args{"id": enquiry, "type": "enquiry"}).Str("note"), "untrusted")
		plain.CallError("create_post", rig.Args{"title": "x", "terms": rig.Args{"lead": "x"}}, "pii")
		s.PHP(`update_post_meta(1, 'source', 'From ann@example.org'); wp_update_user(['ID' => 1, 'display_name' => 'Alice']);`)
		shown := plain.Call("get_post", rig.Args{"id": 1, "details": true}).Want(rig.Args{"meta.source": "From [hidden]"})
		plain.CallError("update_post", rig.Args{"id": 1, "meta": rig.Args{"stars": 5, "source": shown.Str("meta.source")}}, "meta.source", "mask")
		rig.Lacks(t, strings.ToLower(s.node.As(s.Admin, "read").Call("site_info", nil).String()), s.Admin.Login)

		s.SetPlugin("closed", `add_filter('rest_authentication_errors', fn($e) => is_user_logged_in() ? $e : new WP_Error('closed', 'Closed.', ['status' => 401]));`)
		plain.CallError("search", rig.Args{"search": "Hello"}, "pii", "list_posts")
		trusted.Call("search", rig.Args{"search": "Hello"}).Want(rig.Args{"items.*.id": []int{1}})
	})
}

func TestContentLongBodies(t *testing.T) {
	t.Parallel()
	s := newContentSite(t)
	editor := s.node.Basic(s.Editor)
	texts := make([]string, 450)
	for i := range texts {
		texts[i] = fmt.Sprint(strings.Repeat("語 ", 50), i)
	}
	body := contentParagraphs(texts...)
	id := editor.Call("create_post", rig.Args{"content": body}).Int("id")

	first := editor.Call("get_post", rig.Args{"id": id}).Want(rig.Args{"part": 1, "parts": 3, "unsafe_to_save": true})
	joined := first.Str("content")
	for part := 2; part <= 3; part++ {
		joined += editor.Call("get_post", rig.Args{"id": id, "part": part}).Str("content")
	}
	rig.Equal(t, "the joined parts", joined, body)
	editor.CallError("get_post", rig.Args{"id": id, "part": 4}, "part", "the last is 3")
	editor.Call("get_post", rig.Args{"id": id, "format": "outline", "part": 3}).Want(rig.Args{"outline.0.position": "401", "parts": 3})
	editor.CallError("update_post", rig.Args{"id": id, "version": first.Str("version"), "content": strings.Replace(first.Str("content"), "語", "x", 1)}, "part 1")
	editor.Call("update_post", rig.Args{"id": id, "version": first.Str("version"), "content": joined}).Want(rig.Args{"unchanged": true})

	s.PHP(`for ($i = 0; $i < 105; $i++) $wpdb->insert($wpdb->posts, ['post_status' => 'publish', 'post_title' => "many $i", 'post_date' => '2024-01-01 00:00:00']);`)
	reader := s.node.As(s.Editor, "read")
	reader.Call("list_posts", rig.Args{"search": "many"}).Want(rig.Args{"total": 100, "note": "There are many matches, and total is only an estimate."})
	rig.Equal(t, "the last page", len(reader.Call("list_posts", rig.Args{"search": "many", "page": 11}).Want(rig.Args{"total": 105}).List("items")), 5)
}
