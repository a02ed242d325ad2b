package integration

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func catalogueAddComment(site *rig.Site, fields rig.Args) int {
	return site.PHP(`return wp_insert_comment($args[0] + ['comment_post_ID' => 1, 'comment_author' => 'Vera', 'comment_content' => 'Nice',
		'comment_author_email' => 'vera.visitor@example.org', 'comment_author_IP' => '203.0.113.77', 'comment_agent' => 'Mozilla/5.0 (Rare)']);`, fields).Int("")
}

func catalogueComments(t *testing.T, s catalogueSite) {
	id := catalogueAddComment(s.Site, rig.Args{"comment_approved": 0, "comment_content": strings.Repeat("Long. ", 400)})
	stored := func(status string) {
		t.Helper()
		s.PHP("return get_comment($args[0]);", id).
			Want(rig.Args{"comment_approved": status, "comment_author_IP": "203.0.113.77", "comment_agent": "Mozilla/5.0 (Rare)"})
	}
	within(t, s.Site, 1, func() {
		held := s.editor.Call("list_comments", rig.Args{"status": "Hold", "after": "2020-01-01"}).Want(rig.Args{"total": 1, "items.0.id": id, "items.0.untrusted": true})
		rig.Contains(t, held.Str("items.0.cut"), "ids")
	})
	rig.Equal(t, "the length", len(s.editor.Call("list_comments", rig.Args{"status": "all", "ids": []int{id}}).Str("items.0.content")), 2400)
	s.author.Call("list_comments", rig.Args{"post": 1}).Want(rig.Args{"total": 1, "items.0.id": 1})
	s.writer.CallError("moderate_comment", rig.Args{"id": id, "status": "approved"}, "publish")
	s.writer.CallError("reply_to_comment", rig.Args{"id": id, "content": "Thanks"}, "publish")

	for status, code := range map[string]string{"approved": "1", "spam": "spam", "trash": "trash", "hold": "0"} {
		var moderated rig.JSON
		within(t, s.Site, 2, func() { moderated = s.editor.Call("moderate_comment", rig.Args{"id": id, "status": status}) })
		moderated.Want(rig.Args{"status": status})
		stored(code)
		s.editor.Call("undo_change", catalogueUndo(moderated))
		stored("0")
	}

	var reply rig.JSON
	within(t, s.Site, 2, func() { reply = s.editor.Call("reply_to_comment", rig.Args{"id": 1, "content": "Thank you.\n"}) })
	s.PHP("return get_comment($args[0]);", reply.Int("id")).Want(rig.Args{"comment_parent": "1", "comment_approved": "1", "comment_content": "Thank you."})
	s.editor.Call("undo_change", catalogueUndo(reply)).Want(rig.Args{"status": "trash"})
	s.editor.CallError("reply_to_comment", rig.Args{"id": 1, "post": 2, "content": "x"}, "is on post 1")

	s.Define(rig.Args{"EMPTY_TRASH_DAYS": 0})
	s.editor.CallError("moderate_comment", rig.Args{"id": id, "status": "trash"}, "no_trash")
	s.Define(rig.Args{"EMPTY_TRASH_DAYS": 30})
	stored("0")
	s.editor.CallError("moderate_comment", rig.Args{"id": id, "delete": true}, "confirm")
	s.editor.Call("moderate_comment", rig.Args{"id": id, "delete": true, "confirm": true}).Want(rig.Args{"undoable": false})
	rig.Equal(t, "the comment is gone", s.PHP("return !get_comment($args[0]);", id).Bool(""), true)
}

func catalogueUsers(t *testing.T, s catalogueSite) {
	nora := rig.Args{"username": "nora", "email": "nora@example.org", "roles": "Author"}
	s.admin.CallError("create_user", nora, "confirm")
	created := s.admin.Call("create_user", catalogueConfirmed(nora)).Want(rig.Args{"roles": []string{"author"}})
	id := created.Int("id")
	rig.Lacks(t, created.String()+s.admin.Call("list_changes", catalogueUndo(created)).String(), "password", "nora")
	within(t, s.Site, 1, func() {
		s.admin.Call("list_users", rig.Args{"search": "nora", "roles": []string{"author"}}).
			Want(rig.Args{"total": 1, "items.0.id": id, "items.0.name": "n***", "items.0.email": "n***@example.org"})
	})

	s.admin.CallError("update_user", rig.Args{"id": id, "email": "n***@example.org", "confirm": true}, "email", "mask")
	s.admin.CallError("update_user", rig.Args{"id": id, "roles": []string{}, "confirm": true}, "no role")
	updated := s.admin.Call("update_user", rig.Args{"id": id, "roles": []string{"editor"}, "name": "Nora N.", "email": "n@example.org", "confirm": true})
	s.admin.CallError("undo_change", catalogueUndo(updated), "confirm")
	s.admin.Call("undo_change", catalogueConfirmed(catalogueUndo(updated)))
	s.PHP("return get_userdata($args[0]);", id).Want(rig.Args{"roles": []string{"author"}, "data.user_email": "nora@example.org", "data.display_name": "nora"})

	unseen := s.node.As(s.Admin, "read", "pii", "dangerous").For(t)
	unseen.CallError("update_user", rig.Args{"id": id, "name": "Shown", "confirm": true}, "publish")
	unseen.Call("update_user", rig.Args{"id": id, "roles": []string{"contributor"}, "confirm": true})
	s.admin.CallError("update_user", rig.Args{"id": s.Admin.ID, "email": "agent@example.org", "confirm": true}, "own_account")
	s.admin.CallError("update_user", rig.Args{"id": id, "password": "chosen", "confirm": true}, "password")
	s.admin.CallError("delete_user", rig.Args{"id": s.Admin.ID, "reassign": id, "confirm": true}, "own_account")

	post := s.AddPost(rig.Args{"post_title": "Hers", "post_author": id})
	s.admin.Call("delete_user", rig.Args{"id": id, "reassign": s.Editor.ID, "confirm": true}).Want(rig.Args{"undoable": false})
	rig.Equal(t, "the heir", s.PHP("return (int) get_post($args[0])->post_author;", post).Int(""), s.Editor.ID)
}

// TestCataloguePrivacy calls every tool that takes no argument, and aims others at records of people.
func TestCataloguePrivacy(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.PluginFile("testdata/catalogue.php"))
		node := site.Gateway(allowAll)
		admin, blind := node.Basic(site.Admin), node.As(site.Admin, "read", "write", "publish", "dangerous")
		user := site.PHP(`return wp_insert_user(['user_login' => 'quentin77', 'user_email' => 'q.hidden@example.org', 'user_pass' => 'x', 'role' => 'author']);`).Int("")
		site.PHP(`update_option('admin_email', 'owner.hidden@example.org'); update_option('shop_api_key', 'sk_live_hidden');`)
		site.AddPost(rig.Args{"post_title": "His", "post_status": "publish", "post_author": user})
		comment := catalogueAddComment(site, rig.Args{"comment_content": "Write to vera.visitor@example.org"})
		catalogueAddComment(site, rig.Args{"user_id": user, "comment_author": "quentin77"})
		catalogueAddComment(site, rig.Args{"comment_author": "vera.visitor@example.org"})
		private := site.AddPost(rig.Args{"post_title": "Private", "post_status": "private"})
		catalogueAddComment(site, rig.Args{"comment_post_ID": private, "comment_content": "Behind closed doors"})
		catalogueAddComment(site, rig.Args{"comment_post_ID": site.AddPost(rig.Args{"post_title": "Locked", "post_status": "publish", "post_password": "open-sesame"}), "comment_content": "Behind closed doors"})
		file := admin.Call("upload_media", rig.Args{"data": cataloguePNG, "title": "Behind closed doors", "post": private}).Int("id")
		userChange := admin.Call("update_user", rig.Args{"id": user, "email": "q.second@example.org", "name": "Q", "confirm": true})

		personal := []string{"quentin77", "q.hidden", "q.second", "owner.hidden", "vera.visitor", "203.0.113.77", "(Rare)", site.Editor.Email}
		secrets := []string{"sk_live_hidden", "open-sesame", "$P$", "$wp$", "/avatar/"}
		sweep := func(client rig.Client) (all string) {
			for _, tool := range client.Tools() {
				if strings.HasPrefix(tool, "list_") || strings.HasPrefix(tool, "get_") {
					all += client.TryCall(tool, nil).Body
				}
			}
			for tool, args := range map[string]rig.Args{
				"moderate_comment": {"id": comment, "status": "approved"}, "list_changes": catalogueUndo(userChange),
				"reply_to_comment": {"id": comment, "content": "Refused by a plugin"}, "list_comments": {"post": private},
				"create_user": {"username": "other", "email": "q.second@example.org", "confirm": true},
			} {
				all += client.TryCall(tool, args).Body
			}
			rig.Lacks(t, all, append(personal, secrets...)...)
			return all
		}
		hidden := sweep(blind)
		rig.Contains(t, hidden, "Write to [hidden]", "We do not answer [hidden]")
		rig.Lacks(t, hidden, "Behind closed doors", "***")
		rig.Contains(t, sweep(admin), "v***@example.org", "203.0.*.*", "Mozilla/***", "o***@example.org", "q***", "Behind closed doors")
		for _, args := range []rig.Args{{"search": "vera.visitor@example.org"}, {"search": "203.0"}, {"reveal": true}, {"status": "spam"}, {"post": private}} {
			blind.CallError("list_comments", args, "pii")
		}

		rig.Equal(t, "a private post's files", len(blind.Call("list_media", rig.Args{"post": private}).List("items")), 0)
		rig.Lacks(t, blind.Call("update_media", rig.Args{"id": file, "alt_text": "A dot"}).String(), "uploads")
		blind.CallError("update_media", rig.Args{"id": file, "post": 0}, "pii")
		admin.Call("list_media", rig.Args{"post": private}).Want(rig.Args{"items.0.title": "Behind closed doors"})

		reveal := rig.Args{"reveal": true}
		revealed := func() string {
			return admin.Call("list_users", reveal).String() + admin.Call("list_comments", reveal).String() + admin.Call("get_settings", reveal).String() +
				admin.Call("list_changes", rig.Args{"change_id": userChange.Str("change_id"), "reveal": true}).String()
		}
		all := revealed()
		rig.Contains(t, all, personal...)
		rig.Lacks(t, all, secrets...)
		node.Record(rig.Args{"tool": "list_users", "detail": "revealed"})
		rig.Lacks(t, node.Log(), "q.second", "vera.visitor")

		node.Reload(rig.Config{Options: allowAll + "\nprivacy strict"})
		all = revealed()
		rig.Lacks(t, all, personal...)
		rig.Contains(t, all, "strict")
		node.Reload(rig.Config{Options: allowAll + "\nprivacy off"})
		rig.Contains(t, admin.Call("list_users", nil).String(), "q.second@example.org")
		rig.Lacks(t, blind.Call("list_comments", nil).String(), personal...)
	})
}
