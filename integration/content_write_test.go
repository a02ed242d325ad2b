package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func contentUndo(client rig.Client, change rig.JSON) rig.JSON {
	return client.Call("undo_change", catalogueUndo(change))
}

func TestContentCreate(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		writer, editor := s.node.As(s.Editor, "read", "write"), s.node.Basic(s.Editor)
		s.PHP(`update_option('timezone_string', 'Europe/Berlin'); wp_insert_term('R&D', 'category');`)
		image := s.PHP(`$id = wp_insert_attachment(['post_mime_type' => 'image/png'], 'a.png');
			wp_update_attachment_metadata($id, ['width' => 1, 'height' => 1, 'file' => 'a.png']); return $id;`).Int("")

		made := writer.Call("create_post", rig.Args{
			"title": `C:\new`, "content": contentParagraphs("Hi"), "excerpt": "Short", "featured_media": image, "date": "2020-06-01T12:00:00Z",
			"categories": []string{"r&d", "Fresh"}, "tags": []string{"2024", "new  tag", "New tag"}, "meta": rig.Args{"stars": 4}, "slug": "chosen",
		}).Want(rig.Args{"status": "draft", "undoable": true})
		rig.Equal(t, "differences", made.Has("differences"), false)
		id := made.Int("id")
		writer.Call("get_post", rig.Args{"id": id, "details": true}).Want(rig.Args{
			"title": `C:\new`, "excerpt": "Short", "featured_media": image, "meta.stars": 4, "date": "2020-06-01T14:00:00", "version": made.Str("version"),
		})
		s.PHP(`return wp_get_object_terms($args[0], ['category', 'post_tag'], ['fields' => 'names']);`, id).Want(rig.Args{"": []string{"2024", "Fresh", "new tag", "R&amp;D"}})
		contentUndo(writer, made).Want(rig.Args{"status": "trash"})

		s.budget(1, writer, "create_post", rig.Args{"title": "Plain", "status": "Pending"}).Want(rig.Args{"status": "pending"})
		book := writer.Call("create_post", rig.Args{"title": "Dune", "type": "book", "terms": rig.Args{"genre": "SF"}}).Int("id")
		writer.Call("list_posts", rig.Args{"type": "book", "status": "draft", "terms": rig.Args{"genre": []string{"sf"}}}).Want(rig.Args{"items.*.id": []int{book}})
		for _, status := range []string{"publish", "future", "private"} {
			writer.CallError("create_post", rig.Args{"title": "x", "status": status}, "publish tier")
		}
		editor.CallError("create_post", rig.Args{"title": "x", "status": "future"}, "date")
		dated := editor.Call("create_post", rig.Args{"title": "x", "date": "2090-01-01"}).Int("id")
		editor.Call("update_post", rig.Args{"id": dated, "status": "future"}).Want(rig.Args{"status": "future"})

		writer.CallError("create_post", rig.Args{"content": "<!-- wp:quote -->"}, "content", "never closed")
		writer.CallError("create_post", rig.Args{"title": "x", "type": "page", "tags": "a"}, "page has no tags")
		writer.CallError("create_post", rig.Args{"title": "x", "meta": rig.Args{"stars": "many"}}, "meta.stars", "may have been made")
		writer.Call("create_post", rig.Args{"title": "x", "meta": rig.Args{"unknown": 1}}).Want(rig.Args{"differences.*.field": []string{"meta.unknown"}})
		s.PHP(`wp_insert_term('Fresh', 'category', ['parent' => 1]);`)
		writer.CallError("create_post", rig.Args{"title": "x", "categories": "Fresh"}, "categories", "could be")

		contributor := s.node.Basic(s.Contributor)
		contributor.Call("create_post", rig.Args{"title": "Mine", "categories": []int{1}})
		contributor.CallError("create_post", rig.Args{"title": "x", "status": "publish"}, "rest_cannot_publish")
		contributor.CallError("create_post", rig.Args{"title": "x", "type": "page"}, "rest_cannot_create")
	})
}

func TestContentEdits(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		editor, author := s.node.Basic(s.Editor), s.node.Basic(s.Author)
		original := contentParagraphs("One", "Two", "Two") + "\r\n<p>old\r\nline</p> "
		id := s.AddPost(rig.Args{"post_title": "Title", "post_content": original, "post_excerpt": "Short"})
		read := contentVersion(editor, id)

		editor.CallError("update_post", rig.Args{"id": id, "content": "x"}, "version")
		editor.CallError("update_post", rig.Args{"id": id}, "at least one field")
		editor.CallError("update_post", rig.Args{"id": 2, "sticky": true}, "sticky", "no such field")
		editor.CallError("replace_text", rig.Args{"id": id, "old_text": "Two", "new_text": "2"}, "2 times")
		editor.CallError("replace_text", rig.Args{"id": id, "old_text": "Three", "new_text": "3"}, "does not hold")
		editor.CallError("replace_text", rig.Args{"id": id, "old_text": "One</p>\n<!-- /wp:paragraph -->", "new_text": ""}, "broken")
		editor.CallError("edit_block", rig.Args{"id": id, "action": "remove", "position": "1", "expect": "Two"}, "expect", "One")
		editor.CallError("edit_block", rig.Args{"id": id, "action": "remove", "position": "1"}, "expect")
		editor.CallError("edit_block", rig.Args{"id": id, "action": "remove", "position": "9", "version": read}, "no block at 9")

		changes := []rig.JSON{
			s.budget(2, editor, "replace_text", rig.Args{"id": id, "old_text": "Two", "new_text": "2", "all": true, "version": read}),
			editor.Call("replace_text", rig.Args{"id": id, "old_text": "old\nline", "new_text": "new\nline"}),
			s.budget(2, editor, "edit_block", rig.Args{"id": id, "action": "replace", "position": 1, "expect": "One", "content": contentParagraphs("1")}),
			editor.Call("edit_block", rig.Args{"id": id, "action": "remove", "position": 3, "expect": "paragraph"}),
			s.budget(2, editor, "update_post", rig.Args{"id": id, "title": "New", "excerpt": "", "meta": rig.Args{"source": "a"}, "date": "2021-02-03"}),
			editor.Call("update_post", rig.Args{"id": id, "tags": "fresh", "sticky": true}),
			editor.Call("update_post", rig.Args{"id": id, "status": "draft"}),
		}
		s.stored(id).Want(rig.Args{"post_content": contentParagraphs("1", "2") + "\r\n<p>new\r\nline</p> ", "post_title": "New", "post_excerpt": "", "post_status": "draft"})
		editor.CallError("undo_change", rig.Args{"change_id": changes[0].Str("change_id")}, "edited since")
		for i := range changes {
			contentUndo(editor, changes[len(changes)-1-i])
		}
		s.stored(id).Want(rig.Args{"post_content": original, "post_title": "Title", "post_excerpt": "Short", "post_status": "publish"})
		editor.Call("get_post", rig.Args{"id": id, "details": true}).Want(rig.Args{"tags": []int{}, "sticky": false, "meta.source": ""})

		read = contentVersion(editor, id)
		s.save(id, rig.Args{"content": contentParagraphs("A person's")})
		editor.CallError("update_post", rig.Args{"id": id, "version": read, "content": "x"}, "stale", "content", "the content that you read", "- <p>One", "+ <p>A person's")
		first := contentVersion(editor, 1)
		s.save(1, rig.Args{"content": "Theirs", "title": "Their title"})
		editor.CallError("update_post", rig.Args{"id": 1, "version": first, "content": "Mine"}, "content and title", "- Mine", "+ Theirs", "Their title")

		revisions := s.budget(1, editor, "list_revisions", rig.Args{"id": id})
		revision := revisions.Int("items.1.id")
		editor.Call("get_post", rig.Args{"id": id, "revision": revision}).Want(rig.Args{"content": original, "revision": revision})
		editor.CallError("restore_revision", rig.Args{"id": id, "revision": revision, "version": read}, "stale")
		editor.Call("restore_revision", rig.Args{"id": id, "revision": revision, "version": contentVersion(editor, id)})
		s.stored(id).Want(rig.Args{"post_content": original})

		for tool, args := range map[string]rig.Args{
			"update_post": {"title": "x"}, "replace_text": {"old_text": "One", "new_text": "x"}, "edit_block": {"action": "append", "content": "x"},
			"trash_post": {}, "restore_post": {}, "delete_post": {"confirm": true}, "list_revisions": {}, "restore_revision": {"revision": revision, "version": read},
		} {
			args["id"] = id
			author.CallError(tool, args, "not allowed")
		}

		// WordPress filters all of a post when an author saves any of it.
		own := s.AddPost(rig.Args{"post_title": "Own", "post_content": "a<br/>b", "post_author": s.Author.ID})
		author.Call("update_post", rig.Args{"id": own, "title": "<blink>New</blink>"}).
			Want(rig.Args{"differences.*.field": []string{"title", "content"}, "differences.*.stored": []string{"New", "a<br />b"}})
	})
}

func TestContentTakesArgumentsAsTheyAreSent(t *testing.T) {
	t.Parallel()
	s := newContentSite(t)
	editor := s.node.Basic(s.Editor)
	body := contentParagraphs("It’s a\u00a0café", "Two")
	made := editor.Call("create_post", rig.Args{
		"title": "Straße 語", "content": "\ufeff" + body, "type": " Post ", "slug": " Grüne Wiese ", "status": " PUBLISH", "date": "3 March 2021, 5pm",
		"sticky": "False", "author": "", "categories": `["uncategorized"]`, "tags": 2021,
	})
	id := made.Int("id")
	editor.Call("update_post", rig.Args{"id": fmt.Sprint(" ", id), "title": "New", "slug": "", "version": strings.ToUpper(made.Str("version")) + "\n"})
	s.stored(id).Want(rig.Args{"post_content": body, "post_name": "grune-wiese", "post_date": "2021-03-03 17:00:00"})
	editor.Call("list_posts", rig.Args{"slug": "Grune Wiese", "parent": 0, "search": "", "tags": "2021"}).Want(rig.Args{"items.*.id": []int{id}})
	editor.Call("list_changes", rig.Args{"target": fmt.Sprint("Post: ", id), "change_id": ""}).Want(rig.Args{"total": 2})
	editor.Call("list_terms", rig.Args{"taxonomy": ""}).Want(rig.Args{"items.*.id": []int{1}})
	editor.Call("edit_block", rig.Args{"id": id, "action": "Replace", "position": " 2 ", "expect": "Core/Paragraph", "content": "\ufeff" + contentParagraphs("2")})
	s.stored(id).Want(rig.Args{"post_content": contentParagraphs("It’s a\u00a0café", "2")})

	editor.Call("edit_block", rig.Args{"id": id, "action": "insert_after", "position": 2, "expect": "-->\r\n<p>2</p>", "content": "<p>a\r\nb</p>"})
	editor.Call("replace_text", rig.Args{"id": id, "old_text": "-->\r\n<p>2", "new_text": "-->\r\n<p>3"})
	s.stored(id).Want(rig.Args{"post_content": contentParagraphs("It’s a\u00a0café", "3") + "\n\n<p>a\r\nb</p>"})

	editor.CallError("list_changes", rig.Args{"target": id}, "target", "post:7")
	editor.CallError("update_post", rig.Args{"id": id, "date": "03/04/2021"}, "date", "ambiguous")
	editor.CallError("update_post", rig.Args{"id": id, "tags": "news, sport"}, "tags", "as a list")
	editor.CallError("update_post", rig.Args{"id": id, "categories": []int{999}}, "categories", "no term has the id")
	editor.CallError("replace_text", rig.Args{"id": id, "old_text": "It’s a café", "new_text": "x"}, "nearest text", "u00a0caf")
	editor.CallError("replace_text", rig.Args{"id": id, "old_text": "It's a\u00a0café", "new_text": "x"}, "nearest text", "u2019s")

	fillers := rig.Args{"type": "page", "title": "Page", "content": "# Markdown", "sticky": false, "tags": []string{}, "meta": rig.Args{}}
	page := editor.Call("create_post", fillers)
	rig.Lacks(t, page.String(), "differences")
	rig.Contains(t, page.Str("warning"), "Markdown")
	fillers["id"], fillers["version"] = page.Int("id"), page.Str("version")
	fillers["content"] = `<!-- wp:group --><div class="wp-block-group">` + contentParagraphs("**Inner**") + "</div><!-- /wp:group -->"
	rig.Lacks(t, editor.Call("update_post", fillers).String(), "differences", "warning")
	editor.CallError("edit_block", rig.Args{"id": page.Int("id"), "action": "replace", "position": 1.1, "expect": "Inner", "content": "<p>Loose</p>"}, "whole blocks")
}

func TestContentTrash(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		editor, careful := s.node.Basic(s.Editor), s.node.As(s.Editor, "read", "write", "dangerous")
		const undated = "0000-00-00 00:00:00"
		draft := careful.Call("create_post", rig.Args{"title": "Draft"}).Int("id")

		careful.CallError("restore_post", rig.Args{"id": draft}, "not in the trash")
		trashed := s.budget(3, careful, "trash_post", rig.Args{"id": draft}).Want(rig.Args{"status": "trash"})
		careful.CallError("update_post", rig.Args{"id": draft, "title": "x"}, "restore_post")
		contentUndo(careful, trashed)
		s.stored(draft).Want(rig.Args{"post_status": "draft", "post_name": "", "post_date_gmt": undated})
		careful.Call("trash_post", rig.Args{"id": draft})
		restored := s.budget(2, careful, "restore_post", rig.Args{"id": draft})
		s.stored(draft).Want(rig.Args{"post_status": "draft", "post_name": ""})
		contentUndo(careful, restored).Want(rig.Args{"status": "trash"})

		careful.CallError("trash_post", rig.Args{"id": 1}, "publish tier")
		s.PHP(`wp_delete_comment(1, true);`) // The installer stores it unfiltered and without an address, so any save alters it.
		catalogueAddComment(s.Site, rig.Args{"comment_approved": 1})
		catalogueAddComment(s.Site, rig.Args{"comment_approved": 0})
		catalogueAddComment(s.Site, rig.Args{"comment_type": "pingback", "comment_content": `A <b>bold</b> \\ "word"`})
		spam := catalogueAddComment(s.Site, rig.Args{"comment_approved": "spam"})
		comments := func() string {
			return s.PHP(`return get_comments(['post_id' => 1, 'orderby' => 'comment_ID']);`).String()
		}
		discussion := comments()
		trashed = editor.Call("trash_post", rig.Args{"id": 1})
		careful.CallError("undo_change", rig.Args{"change_id": trashed.Str("change_id")}, "publish tier")
		contentUndo(editor, trashed)
		s.stored(1).Want(rig.Args{"post_status": "publish", "post_name": "hello-world"})
		rig.Equal(t, "the comments", comments(), discussion)
		s.REST(rig.User{}, "GET", fmt.Sprint("/wp/v2/comments/", spam), nil).Expect(401)

		// Where the gateway cannot bring the comments back, it leaves the post where wp-admin can.
		author, own := s.node.Basic(s.Author), s.AddPost(rig.Args{"post_author": s.Author.ID})
		catalogueAddComment(s.Site, rig.Args{"comment_post_ID": own})
		rig.Contains(t, author.Call("trash_post", rig.Args{"id": own}).Want(rig.Args{"undoable": false}).Str("warning"), "wp-admin")
		author.CallError("restore_post", rig.Args{"id": own}, "restore_in_admin")
		s.PHP(`wp_trash_post(1);`)
		editor.CallError("restore_post", rig.Args{"id": 1}, "wp-admin")
		s.PHP(`wp_untrash_post(1); wp_publish_post(1);`)

		careful.CallError("delete_post", rig.Args{"id": draft}, "confirm")
		careful.CallError("delete_post", rig.Args{"id": 1, "confirm": true}, "publish tier")
		deleted := s.budget(2, careful, "delete_post", rig.Args{"id": draft, "confirm": true}).Want(rig.Args{"id": draft, "undoable": false})
		careful.CallError("get_post", rig.Args{"id": draft}, "no post")
		careful.CallError("undo_change", rig.Args{"change_id": deleted.Str("change_id")}, "cannot be undone")
	})
}

func TestContentActiveMarkup(t *testing.T) {
	t.Parallel()
	s := newContentSite(t)
	careful, admin := s.node.As(s.Admin, "read", "write", "publish"), s.node.Basic(s.Admin)
	const script = "<script>count()</script>"
	id := s.AddPost(rig.Args{"post_title": "Widget", "post_content": "<p>Text</p>" + script + "<!-- <img src=x onerror=a()> -->", "post_status": "draft"})

	for _, args := range []rig.Args{
		{"content": script}, {"title": "<img src=x onerror=a()>"}, {"excerpt": `<a href="javascript:a()">x</a>`},
		{"title": "x", "meta": rig.Args{"source": "javascript:a()"}}, {"title": "x", "tags": script},
	} {
		careful.CallError("create_post", args, "dangerous tier")
	}
	careful.CallError("replace_text", rig.Args{"id": id, "old_text": "count", "new_text": "steal"}, "dangerous tier", "<script>")
	careful.CallError("replace_text", rig.Args{"id": id, "old_text": "<!-- ", "new_text": ""}, "dangerous tier", "event handler")
	careful.CallError("edit_block", rig.Args{"id": id, "action": "append", "content": script}, "dangerous tier")
	careful.Call("replace_text", rig.Args{"id": id, "old_text": "Text", "new_text": "JavaScript: a story"})
	removed := careful.Call("replace_text", rig.Args{"id": id, "old_text": script, "new_text": ""})
	careful.CallError("undo_change", rig.Args{"change_id": removed.Str("change_id")}, "dangerous tier")
	contentUndo(admin, removed)
	rig.Contains(t, s.stored(id).Str("post_content"), script, "a story")
	s.node.Record(rig.Args{"tool": "undo_change", "outcome": "ok", "tiers": []string{"write", "dangerous"}, "target": fmt.Sprint("post:", id)})
}

func TestContentEditsFromTwoNodes(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	config := rig.Config{App: "store redis " + redistest.Start(t).URL + "\nsecret a-secret-that-both-nodes-share-0123456789", Options: allowAll}
	nodes := []*rig.Node{site.Serve(config), site.Serve(config)}
	id := site.AddPost(rig.Args{"post_title": "Shared", "post_status": "draft"})

	var calls sync.WaitGroup
	var texts []string
	for i := range 8 {
		client, text := nodes[i%2].Basic(site.Editor), contentParagraphs(fmt.Sprint("edit ", i))
		request := client.CallRequest("edit_block", rig.Args{"id": id, "action": "append", "content": text})
		texts = append(texts, text)
		calls.Go(func() {
			if _, err := client.Try(request); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	rig.Contains(t, site.PHP(`return get_post($args[0])->post_content;`, id).Str(""), texts...)
}

func TestContentEditThatTimesOutKeepsItsLock(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("stall", `add_filter('rest_pre_insert_post', function ($post) {
		while ($post->post_title === 'Late' && file_exists(WP_CONTENT_DIR . '/stall')) { usleep(50000); clearstatcache(); }
		return $post;
	});`))
	editor := site.Gateway(allowAll, "timeout 5s").Basic(site.Editor)
	site.PHP(`touch(WP_CONTENT_DIR . '/stall');`)
	tryUntil := func(title, outcome string) {
		rig.Eventually(t, outcome, func() bool {
			text, _ := editor.TryCall("update_post", rig.Args{"id": 1, "title": title}).ToolResult()
			return strings.Contains(text, outcome)
		})
	}
	tryUntil("Late", "outcome is unknown")
	editor.CallError("update_post", rig.Args{"id": 1, "title": "Next"}, "still working")
	site.PHP(`unlink(WP_CONTENT_DIR . '/stall');`)
	tryUntil("Next", "change_id")
	site.PHP(`return get_post(1);`).Want(rig.Args{"post_title": "Next"})
}
