package integration

import (
	"fmt"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// autosave reads the user's autosave of a post from the database.
func (s contentSite) autosave(id int, user rig.User) rig.JSON {
	return s.PHP(`return wp_get_post_autosave($args[0], $args[1]);`, id, user.ID)
}

func TestContentProposals(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		writer, editor := s.node.As(s.Editor, "read", "write"), s.node.Basic(s.Editor)
		live := rig.Args{"post_title": "Live", "post_content": contentParagraphs("One / é", "Two"), "post_excerpt": "Short", "post_date": "2020-01-01 00:00:00"}
		id := s.AddPost(live)

		first := s.budget(4, writer, "replace_text", rig.Args{"id": id, "old_text": "One", "new_text": "1"}).Want(rig.Args{"proposal": true, "autosave": true})
		second := s.budget(4, writer, "update_post", rig.Args{"id": id, "title": "Better", "status": "publish", "version": first.Str("version")})
		proposed := contentParagraphs("1 / é", "Two")
		s.budget(1, writer, "get_post", rig.Args{"id": id}).Want(rig.Args{"proposal": true, "title": "Better", "content": proposed, "version": second.Str("version")})
		writer.Call("get_post", rig.Args{"id": id, "proposal": false}).Want(rig.Args{"title": "Live"})
		editor.Call("get_post", rig.Args{"id": id}).Want(rig.Args{"title": "Live"})
		editor.Call("get_post", rig.Args{"id": id, "proposal": true}).Want(rig.Args{"title": "Better"})
		s.autosave(id, s.Editor).Want(rig.Args{"post_title": "Better", "post_content": proposed, "post_excerpt": "Short"})

		for _, args := range []rig.Args{{"slug": "x"}, {"title": "x", "tags": "x"}, {"status": "draft"}, {"date": "2021-01-01"}, {"meta": rig.Args{"stars": 1}}} {
			args["id"] = id
			writer.CallError("update_post", args, "publish tier")
		}
		writer.CallError("update_post", rig.Args{"id": id, "title": "<script>a()</script>"}, "dangerous tier")
		writer.CallError("update_post", rig.Args{"id": id, "content": "x", "version": contentVersion(editor, id)}, "stale")

		contentUndo(writer, second)
		s.autosave(id, s.Editor).Want(rig.Args{"post_title": "Live", "post_content": proposed})
		contentUndo(writer, first)
		rig.Equal(t, "a proposal", writer.Call("get_post", rig.Args{"id": id}).Has("proposal"), false)
		rig.Lacks(t, s.autosave(id, s.Editor).String(), "<p>1 ")
		s.stored(id).Want(live)

		// The same user's own unsaved work stays.
		s.REST(s.Editor, "POST", fmt.Sprintf("/wp/v2/posts/%d/autosaves", id), rig.Args{"title": "Live", "content": "Typed by hand"}).Expect(200)
		writer.Call("update_post", rig.Args{"id": id, "title": "Again", "excerpt": "Longer"}).Want(rig.Args{"proposal": true, "autosave": false})
		s.autosave(id, s.Editor).Want(rig.Args{"post_content": "Typed by hand"})

		// Once they save, what they changed wins, and the rest of the proposal stands.
		s.save(id, rig.Args{"title": "Theirs", "content": "Typed by hand"})
		s.PHP(`$wpdb->update($wpdb->posts, ['post_modified_gmt' => '2021-01-01 00:00:00'], ['ID' => wp_get_post_autosave($args[0])->ID]);`, id)
		next := writer.Call("replace_text", rig.Args{"id": id, "old_text": "hand", "new_text": "agent"}).Want(rig.Args{"autosave": true})
		rig.Contains(t, next.Str("warning"), "title", "set aside")
		s.autosave(id, s.Editor).Want(rig.Args{"post_title": "Theirs", "post_content": "Typed by agent", "post_excerpt": "Longer"})

		s.save(id, rig.Args{"status": "draft"})
		writer.CallError("undo_change", rig.Args{"change_id": next.Str("change_id")}, "edited since")

		scheduled := s.AddPost(rig.Args{"post_title": "Soon", "post_status": "future", "post_date": "2090-01-01 00:00:00"})
		writer.CallError("update_post", rig.Args{"id": scheduled, "date": "2001-01-01"}, "publish tier")
		writer.Call("update_post", rig.Args{"id": scheduled, "title": "Later"}).Want(rig.Args{"proposal": true})
		s.stored(scheduled).Want(rig.Args{"post_title": "Soon", "post_status": "future"})

		pattern := s.AddPost(rig.Args{"post_title": "Banner", "post_type": "wp_block", "post_content": contentParagraphs("Sale")})
		edit := rig.Args{"id": pattern, "type": "wp_block", "old_text": "Sale", "new_text": "Over"}
		writer.CallError("replace_text", edit, "publish tier")
		editor.Call("replace_text", edit)
		writer.Call("list_posts", rig.Args{"type": "wp_block"}).Want(rig.Args{"items.*.title": []string{"Banner"}})
	})
}

func TestContentDraftsThatVisitorsWouldNotice(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		writer := s.node.As(s.Editor, "read", "write", "pii")
		page := func(slug, status string, parent int) int {
			return s.AddPost(rig.Args{"post_type": "page", "post_title": slug, "post_name": slug, "post_status": status, "post_parent": parent})
		}
		top := page("top", "draft", 0)
		page("leaf", "publish", page("middle", "draft", top))
		listed, twin := page("listed", "draft", 0), page("sample-page", "draft", top)
		s.PHP(`wp_update_nav_menu_item(wp_create_nav_menu('Main'), 0,
			['menu-item-type' => 'post_type', 'menu-item-object' => 'page', 'menu-item-object-id' => $args[0], 'menu-item-status' => 'publish']);`, listed)
		old := s.AddPost(rig.Args{"post_title": "Reused"})
		s.PHP(`wp_trash_post($args[0]); wp_insert_post(['post_title' => 'Reused', 'post_status' => 'publish']);`, old)

		writer.CallError("update_post", rig.Args{"id": top, "slug": "moved"}, "live pages below", "publish tier")
		writer.CallError("trash_post", rig.Args{"id": top}, "live pages below")
		writer.CallError("update_post", rig.Args{"id": listed, "title": "Renamed"}, "menu")
		writer.CallError("create_post", rig.Args{"type": "page", "title": "x", "slug": "Hello World"}, "could hide it")
		writer.CallError("restore_post", rig.Args{"id": old}, "could hide it")
		writer.CallError("update_post", rig.Args{"id": top, "title": "Renamed"}, "breadcrumbs")
		s.budget(2, writer, "update_post", rig.Args{"id": top, "excerpt": "Unseen"})

		front, blog := page("", "draft", 0), page("blog", "draft", 0)
		s.PHP(`update_option('show_on_front', 'page'); update_option('page_on_front', $args[0]); update_option('page_for_posts', $args[1]);`, front, blog)
		writer.CallError("trash_post", rig.Args{"id": front}, "front page")
		careful := s.node.As(s.Admin, "read", "write", "dangerous")
		careful.CallError("delete_post", rig.Args{"id": blog, "confirm": true}, "page of posts")
		writer.CallError("update_post", rig.Args{"id": blog, "slug": "news"}, "page of posts")

		writer.Call("update_post", rig.Args{"id": twin, "parent": 0})
		writer.Call("create_post", rig.Args{"title": "x", "slug": "hello-world"}).Want(rig.Args{"differences.0.stored": "hello-world-2"})
		s.stored(twin).Want(rig.Args{"post_name": "sample-page-2"})
	})
}

func TestContentProposalInTheBlockEditor(t *testing.T) {
	t.Parallel()
	s := newContentSite(t)
	id := s.AddPost(rig.Args{"post_title": "Live", "post_content": contentParagraphs("One"), "post_date": "2020-01-01 00:00:00", "post_author": s.Author.ID})
	s.node.As(s.Editor, "read", "write").Call("replace_text", rig.Args{"id": id, "old_text": "One", "new_text": "Proposed"})

	browser := rig.NewBrowser(t)
	browser.Open(fmt.Sprintf("%s/wp-admin/post.php?post=%d&action=edit", s.URL, id))
	browser.LogIn(s.Author)
	rig.Contains(t, browser.Text(".components-notice__content"), "There is an autosave of this post")
}
