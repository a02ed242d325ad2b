package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
)

func TestTheTrailSaysWhatWasRead(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	secret := site.AddPost(rig.Args{"post_title": "Merger", "post_content": "quokka", "post_status": "private"})
	open := site.AddPost(rig.Args{"post_title": "Zoo", "post_content": "quokka", "post_status": "publish"})
	made := site.PHP(`
		wp_update_post(['ID' => $args[0], 'post_excerpt' => 'Revised']);
		$menu = wp_create_nav_menu('Main');
		register_sidebar(['id' => 'side']);
		return [
			'revision' => array_key_first(wp_get_post_revisions($args[0])), 'menu' => $menu,
			'item' => wp_update_nav_menu_item($menu, 0, ['menu-item-title' => 'Home', 'menu-item-url' => '/', 'menu-item-status' => 'publish']),
			'comment' => wp_insert_comment(['comment_post_ID' => $args[0], 'comment_content' => 'Hi', 'comment_author_email' => 'ann@example.org']),
			'media' => wp_insert_attachment(['post_title' => 'Notes', 'post_mime_type' => 'text/plain'], 'notes.txt'),
		];`, open)
	post := func(id int) string { return fmt.Sprint("post:", id) }
	thing := func(kind, name string) string { return fmt.Sprint(kind, ":", made.Int(name)) }

	t.Run("every built-in read", func(t *testing.T) {
		token := node.Token(site.Admin, "--tiers", "read,pii,write,publish")
		agent, tried := node.Client().For(t).Bearer(token.Token), map[string]bool{}
		agent.Call("update_post", rig.Args{"id": secret, "title": "Merger plan"})
		read := func(tool string, arguments rig.Args) (result, record rig.JSON) {
			t.Helper()
			tried[tool] = true
			return agent.Call(tool, arguments), node.Wpmcp("audit", "list", "--json", "--limit", "1", "--connection", token.ID).JSON().Get("0")
		}
		for _, c := range []struct {
			tool      string
			arguments rig.Args
			returned  string
			count     int
		}{
			{"get_post", rig.Args{"id": open}, post(open), 1},
			{"get_post", rig.Args{"ids": []int{open, 99999, secret, 1}}, fmt.Sprintf("post:1,%d-%d", secret, open), 3},
			{"search", rig.Args{"search": "quokka"}, post(open), 1},
			{"find_text", rig.Args{"text": "quokka"}, fmt.Sprintf("post:%d-%d", secret, open), 2},
			{"list_comments", rig.Args{"post": open, "reveal": true}, thing("comment", "comment"), 1},
			{"list_menus", nil, thing("menu", "menu"), 1},
			{"list_menus", rig.Args{"menu": made.Int("menu")}, thing("menu_item", "item"), 1},
			{"list_media", nil, thing("media", "media"), 1},
			{"get_media", rig.Args{"id": made.Int("media")}, thing("media", "media"), 1},
			{"list_changes", nil, post(secret), 1},
			{"get_settings", rig.Args{"reveal": true}, "settings:site", 1},
			{"view_page", rig.Args{"url": "/?who=ann@example.org"}, "url:/", 1},
			{"view_page", rig.Args{"url": "/search/quokka/"}, "url:/search/*", 1},
			{"view_page", rig.Args{"url": "/zoo/"}, "url:/zoo/", 1},
			{"view_page", rig.Args{"id": open}, post(open), 1},
			{"view_page", rig.Args{"urls": []string{"/", "/nothing/"}}, "", 2},
		} {
			_, record := read(c.tool, c.arguments)
			if record.Want(rig.Args{"tool": c.tool, "returned_count": c.count}); c.returned != "" {
				record.Want(rig.Args{"returned": c.returned})
			}
			rig.Lacks(t, record.String(), "quokka", "ann@")
		}
		for tool, c := range map[string]struct {
			kind, id  string
			arguments rig.Args
		}{
			"list_posts": {"post", "id", nil}, "list_revisions": {"revision", "id", rig.Args{"id": open}}, "list_users": {"user", "id", rig.Args{"reveal": true}},
			"list_terms": {"term", "id", rig.Args{"taxonomy": "category"}}, "list_themes": {"theme", "id", nil}, "list_plugins": {"plugin", "id", nil},
			"list_templates": {"template", "id", nil}, "list_patterns": {"pattern", "name", rig.Args{"per_page": 100}}, "list_widgets": {"widget", "id", nil},
		} {
			result, record := read(tool, c.arguments)
			var want audit.TargetSet
			for _, item := range result.List("items") {
				want.Add(c.kind, strings.Trim(strings.ReplaceAll(item.Get(c.id).String(), `\/`, "/"), `"`))
			}
			if want.Len() > 0 {
				record.Want(rig.Args{"tool": tool, "returned": want.Targets(), "returned_count": want.Len()})
			} else if tool != "list_plugins" && tool != "list_widgets" { // A new site may have none.
				t.Errorf("%s gave nothing to record", tool)
			}
		}
		noThings := []string{"site_info", "site_health", "get_design_system", "job_status"}
		for _, tool := range builtin.Catalogue().All() {
			if tool.Hints.ReadOnly && !tried[tool.Name] && !slices.Contains(noThings, tool.Name) {
				t.Errorf("no case shows what %s records", tool.Name)
			}
		}
		agent.Call("job_start", rig.Args{"tool": "list_comments", "arguments": rig.Args{"post": open}})
		node.Record(rig.Args{"tool": "list_comments", "detail": "job", "returned": thing("comment", "comment"), "returned_count": 1})
	})

	t.Run("an incident", func(t *testing.T) {
		token := node.Token(site.Editor, "--tiers", "read,write")
		agent := node.Client().For(t).Bearer(token.Token)
		draft := agent.Call("create_post", rig.Args{"title": "Planted"})
		thief := agent.From("127.0.7.7")
		thief.Call("get_post", rig.Args{"ids": []int{secret, open}}).Want(rig.Args{"withheld": []int{secret}})
		thief.Call("get_post", rig.Args{"id": 1})
		thief.CallError("get_post", rig.Args{"id": secret}, "tier")

		// What was withheld or refused was not returned.
		readers := func(target string, flags ...string) []string {
			return node.Wpmcp(append([]string{"audit", "list", "--json", "--connection", token.ID, "--target", target}, flags...)...).JSON().Strs("*.ip")
		}
		rig.Equal(t, "who got the open post", readers(fmt.Sprint(open)), []string{"127.0.7.7"})
		rig.Equal(t, "how often the private post was given", len(readers(post(secret), "--outcome", "ok")), 0)
		rig.Contains(t, node.Wpmcp("audit", "list", "--target", post(open), "--connection", token.ID).OK().Stdout, post(open))

		site.PHP(`reset_password(get_user_by('login', $args[0]), 'A new password, 1234'); return true;`, site.Editor.Login)
		node.Restart() // It forgets WordPress's word on the user, and asks again.
		thief.Call("get_post", rig.Args{"id": 1})
		node.Basic(site.Editor).For(t).Call("get_post", rig.Args{"id": 1})

		node.Wpmcp("connection", "revoke", "--user", site.Editor.Login).OK()
		thief.TryCall("get_post", rig.Args{"id": 1}).Expect(http.StatusUnauthorized, "revoked")
		report := node.Wpmcp("connection", "show", strings.ToUpper(token.ID), "--json").JSON().Want(rig.Args{
			"id": token.ID, "connection.state": "revoked", "user": site.Editor.Login, "calls": 4, "refused": 2, "refusals.revoked": 1,
			"tools": rig.Args{"create_post": 1, "get_post": 3}, "read": fmt.Sprint("post:1,", open), "read_count": 2, "revealed_count": 0,
			"changed": post(draft.Int("id")), "change_count": 1, "changes.0.change_id": draft.Str("change_id"),
			"addresses.*.ip": []string{"127.0.0.1", "127.0.7.7"}, "addresses.*.calls": []int{1, 3}, "addresses.*.refused": []int{0, 2},
		})
		report.Want(rig.Args{"first_use": report.Str("addresses.0.first_use"), "last_use": report.Str("addresses.1.last_use")})
		table := node.Wpmcp("connection", "show", token.ID).OK().Stdout
		rig.Contains(t, table, "revoked", "127.0.7.7", fmt.Sprint("2: post:1,", open), draft.Str("change_id"))
		node.Wpmcp("connection", "show", token.ID, "--until", "2d", "--json").JSON().Want(rig.Args{"calls": 0})

		password := node.Record(rig.Args{"door": "app_password", "user": site.Editor.Login}).Str("connection")
		node.Wpmcp("connection", "show", password, "--json").JSON().Want(rig.Args{"door": "app_password", "read": "post:1"})
		node.Wpmcp("connection", "show", "0123456789abcdef").Fails("has no connection")
		rig.Lacks(t, node.Wpmcp("connection", "show", token.Token).Stderr, token.Token)
	})

	t.Run("what was revealed", func(t *testing.T) {
		token := node.Token(site.Admin, "--tiers", "read,pii")
		agent := node.Client().For(t).Bearer(token.Token)
		agent.Call("list_users", nil)
		agent.Call("list_comments", rig.Args{"post": open, "reveal": true})
		node.Wpmcp("connection", "show", token.ID, "--json").JSON().Want(rig.Args{"revealed": thing("comment", "comment"), "revealed_count": 1, "reveals": 1})
		node.Wpmcp("audit", "verify").OK()
	})
}
