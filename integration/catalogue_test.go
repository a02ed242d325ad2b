package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// catalogueSite is one WordPress behind a gateway that allows everything.
type catalogueSite struct {
	*rig.Site
	node *rig.Node
	// The first three hold every tier. writer is the administrator with read and write alone.
	admin, editor, author, writer rig.Client
}

func (s catalogueSite) in(t *testing.T) catalogueSite {
	return catalogueSite{s.For(t), s.node, s.admin.For(t), s.editor.For(t), s.author.For(t), s.writer.For(t)}
}

// within fails unless act costs at most budget requests, leaving out the credential check and type discovery.
func within(t *testing.T, site *rig.Site, budget int, act func()) {
	t.Helper()
	var routes []string
	var last rig.Request
	for _, request := range site.During(act) {
		route := request.Route
		// The gateway reads a target again if half a second has passed before it can write, which a loaded machine brings about.
		again := request.Method == http.MethodGet && request.URI == last.URI && request.Began-last.Began > 0.5
		if last = request; again {
			continue
		}
		if request.Query.Get("_fields") == "namespaces" || route == "/wp/v2/statuses" {
			continue // Like the types, they are asked for once a minute.
		}
		if slices.Contains([]string{"id,date_gmt,modified_gmt", "id,registered_date"}, request.Query.Get("_fields")) {
			continue // They tell the installation from an earlier one, when a user first comes.
		}
		if !strings.HasPrefix(route, "/wp/v2/users/me") && route != "/wp/v2/types" && route != "/wp/v2/taxonomies" && request.Method != http.MethodOptions {
			routes = append(routes, route)
		}
	}
	if len(routes) > budget {
		t.Errorf("the budget is %d requests, and it made %v", budget, routes)
	}
}

func catalogueUndo(change rig.JSON) rig.Args { return rig.Args{"change_id": change.Str("change_id")} }

func catalogueConfirmed(args rig.Args) rig.Args {
	args["confirm"] = true
	return args
}

func TestCatalogue(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.PluginFile("testdata/catalogue.php"))
		node := site.Gateway(allowAll, "fetch_allow 127.0.0.1")
		s := catalogueSite{site, node, node.Basic(site.Admin), node.Basic(site.Editor), node.Basic(site.Author), node.As(site.Admin, "read", "write")}
		for _, subject := range []struct {
			name string
			test func(*testing.T, catalogueSite)
		}{
			{"roles", catalogueRoles}, {"terms", catalogueTerms}, {"changes", catalogueChanges}, {"media", catalogueMedia}, {"fetch", catalogueFetch},
			{"comments", catalogueComments}, {"users", catalogueUsers}, {"menus", catalogueMenus}, {"templates", catalogueTemplates},
			{"settings", catalogueSettings}, {"plugins", cataloguePlugins}, {"design", catalogueDesign},
		} {
			t.Run(subject.name, func(t *testing.T) { subject.test(t, s.in(t)) })
		}
	})
}

func catalogueRoles(t *testing.T, s catalogueSite) {
	contributor := s.node.Basic(s.Contributor).For(t)
	id := rig.Args{"id": 1}
	for client, calls := range map[*rig.Client]map[string]rig.Args{
		&contributor: {"upload_media": {"data": cataloguePNG}, "update_media": id, "delete_media": id},
		&s.author:    {"update_term": id, "delete_term": id, "reply_to_comment": {"id": 1, "content": "x"}, "moderate_comment": id},
		&s.editor: {
			"list_users": {}, "create_user": {"username": "x", "email": "x@example.com"}, "update_user": id, "delete_user": {"id": 1, "reassign": 2},
			"save_menu": id, "save_menu_item": id, "save_template": {}, "get_settings": {}, "update_settings": {}, "list_plugins": {},
			"manage_plugin": {"action": "activate", "id": "akismet/akismet"}, "site_health": {},
		},
	} {
		offered := " " + strings.Join(client.Tools(), " ") + " "
		for tool, args := range calls {
			rig.Lacks(t, offered, " "+tool+" ")
			within(t, s.Site, 0, func() { client.CallError(tool, args, "WordPress user") })
		}
	}
	// The remaining tools are open to all who may connect, and WordPress has the last word.
	contributor.CallError("create_term", rig.Args{"name": "Mine"}, "rest_cannot_create")
	for _, tool := range []string{"list_terms", "list_media", "list_comments", "list_menus", "list_patterns", "list_themes", "list_changes"} {
		within(t, s.Site, 1, func() { rig.Equal(t, tool+"'s page", contributor.Call(tool, nil).Int("page"), 1) })
		rig.Equal(t, tool+" past the end", len(contributor.Call(tool, rig.Args{"page": "900"}).List("items")), 0)
	}
	subscriber := s.node.Basic(s.Subscriber).For(t)
	for _, tool := range s.admin.Tools() {
		subscriber.TryCall(tool, nil).Expect(403)
	}
}

func catalogueTerms(t *testing.T, s catalogueSite) {
	created := s.writer.Call("create_term", rig.Args{"name": "Tea & Cake", "parent": "1"})
	created.Want(rig.Args{"slug": "tea-cake", "undoable": true, "name": "Tea &amp; Cake"})
	rig.Lacks(t, created.String(), "differences")
	id := created.Int("id")
	s.editor.Call("list_terms", rig.Args{"search": "tea", "parent": 1}).Want(rig.Args{"total": 1, "items.0.id": id})
	s.writer.CallError("create_term", rig.Args{"name": "Bait", "description": `<img src=x onerror=alert(1)>`}, "dangerous")
	s.writer.CallError("create_term", rig.Args{"name": "Main", "taxonomy": "nav_menu"}, "taxonomy")
	s.writer.CallError("update_term", rig.Args{"id": id, "name": "Coffee"}, "publish")
	s.writer.CallError("undo_change", catalogueConfirmed(catalogueUndo(created)), "dangerous")
	s.writer.CallError("list_terms", rig.Args{"taxonomy": "lead_source"}, "pii")

	var renamed rig.JSON
	within(t, s.Site, 3, func() { renamed = s.editor.Call("update_term", rig.Args{"id": id, "name": "Coffee", "parent": 0}) })
	s.editor.CallError("update_term", rig.Args{"id": id}, "nothing to save")
	s.editor.Call("undo_change", catalogueUndo(renamed))
	s.PHP("return get_term($args[0]);", id).Want(rig.Args{"name": "Tea &amp; Cake", "parent": 1})
	s.admin.CallError("undo_change", catalogueUndo(created), "confirm")
	s.admin.Call("undo_change", catalogueConfirmed(catalogueUndo(created))).Want(rig.Args{"deleted": true})

	genre := rig.Args{"taxonomy": "Genres", "id": s.editor.Call("create_term", rig.Args{"taxonomy": "genre", "name": "Jazz"}).Int("id")}
	s.editor.CallError("delete_term", genre, "confirm")
	deleted := s.editor.Call("delete_term", catalogueConfirmed(genre)).Want(rig.Args{"undoable": false})
	s.editor.Call("list_terms", rig.Args{"taxonomy": "genre"}).Want(rig.Args{"total": 0})
	s.editor.CallError("undo_change", catalogueUndo(deleted), "cannot be undone")
}

func catalogueChanges(_ *testing.T, s catalogueSite) {
	id := s.editor.Call("create_term", rig.Args{"name": "One", "taxonomy": "tags"}).Int("id")
	rename := func(name string) rig.JSON {
		return s.editor.Call("update_term", rig.Args{"id": id, "taxonomy": "post_tag", "name": name})
	}
	second, third := rename("Two"), rename("Three")
	s.editor.Call("list_changes", catalogueUndo(third)).Want(rig.Args{"items.0.fields": []rig.Args{{"field": "name", "before": "Two", "after": "Three"}}})
	s.admin.Call("list_changes", rig.Args{"target": "term:" + second.Get("id").String()}).
		Want(rig.Args{"total": 3, "items.0.change_id": third.Str("change_id"), "items.0.user": s.Editor.ID})
	s.author.Call("list_changes", nil).Want(rig.Args{"total": 0})
	s.author.CallError("list_changes", catalogueUndo(third), "no change")
	s.author.CallError("undo_change", catalogueUndo(third), "no change")
	s.writer.CallError("undo_change", catalogueUndo(third), "publish")

	s.editor.CallError("undo_change", catalogueUndo(second), "edited since")
	s.editor.Call("undo_change", catalogueUndo(third))
	s.editor.CallError("undo_change", catalogueUndo(third), "has been undone")
	undone := s.admin.Call("undo_change", catalogueUndo(second)).Want(rig.Args{"name": "One"})
	s.PHP("wp_update_term($args[0], 'post_tag', ['description' => 'By a person']);", id)
	s.admin.CallError("undo_change", catalogueUndo(undone), "edited since")
}
