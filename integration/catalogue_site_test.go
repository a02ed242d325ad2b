package integration

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func catalogueMenus(t *testing.T, s catalogueSite) {
	s.writer.CallError("save_menu", rig.Args{"name": "Main"}, "publish")
	menu := s.admin.Call("save_menu", rig.Args{"name": "Main", "locations": []string{"primary"}}).Want(rig.Args{"undoable": true}).Int("id")
	s.editor.CallError("list_menus", rig.Args{"locations": true}, "rest_cannot_view")
	s.admin.Call("list_menus", rig.Args{"locations": true}).Want(rig.Args{"items.0.name": "primary", "items.0.menu": menu})
	s.PHP("wp_update_term($args[0], 'nav_menu', ['description' => 'Kept']);", menu)
	within(t, s.Site, 2, func() { s.admin.Call("save_menu", rig.Args{"id": menu, "name": "Top"}) })
	s.PHP("return get_term($args[0]);", menu).Want(rig.Args{"name": "Top", "description": "Kept"})

	var page, link int
	within(t, s.Site, 4, func() { page = s.admin.Call("save_menu_item", rig.Args{"menu": menu, "object_id": 2}).Int("id") })
	link = s.admin.Call("save_menu_item", rig.Args{"menu": menu, "title": "Shop", "url": "https://example.com/shop"}).Int("id")
	s.admin.Call("save_menu_item", rig.Args{"menu": menu, "object_id": 1, "type": "taxonomy", "parent": link})
	items := func() rig.JSON { return s.admin.Call("list_menus", rig.Args{"menu": menu}) }
	before := items().Want(rig.Args{"items.*.object": []string{"page", "custom", "category"}, "items.*.menu_order": []int{1, 2, 3}, "items.2.parent": link})
	for _, edit := range []rig.Args{
		{"id": page, "object_id": 1}, {"id": page, "url": "https://example.com/"}, {"id": link, "object_id": 2}, {"id": link, "status": "draft", "menu_order": 9},
	} {
		changed := s.admin.Call("save_menu_item", edit)
		rig.Lacks(t, changed.String(), "differences")
		s.admin.Call("undo_change", catalogueUndo(changed))
		rig.Equal(t, "the items after an undo", items().String(), before.String())
	}
	s.admin.CallError("save_menu_item", rig.Args{"title": "Lost", "url": "https://example.com/"}, "menu")
	publisher := s.node.As(s.Admin, "read", "publish").For(t)
	publisher.CallError("save_menu_item", rig.Args{"id": link, "url": "javascript:alert(1)"}, "dangerous")
	publisher.CallError("save_menu_item", rig.Args{"id": link, "delete": true, "confirm": true}, "dangerous")
	publisher.CallError("save_template", rig.Args{"slug": "bait", "content": "<script>alert(1)</script>"}, "dangerous")
	publisher.CallError("reply_to_comment", rig.Args{"id": 1, "content": `<a href="javascript:alert(1)">x</a>`}, "dangerous")
	s.admin.Call("save_menu_item", rig.Args{"id": page, "delete": true, "confirm": true})
	s.editor.Call("list_menus", rig.Args{"menu": menu}).Want(rig.Args{"total": 2})

	s.admin.Call("save_menu", rig.Args{"name": "Usurper", "locations": []string{"primary"}}).Want(rig.Args{"undoable": false})
	s.admin.Call("save_menu", rig.Args{"id": menu, "delete": true, "confirm": true})
	s.editor.Call("list_menus", nil).Want(rig.Args{"items.*.name": []string{"Usurper"}})
}

func catalogueTemplates(t *testing.T, s catalogueSite) {
	const part, markup = "wp_template_part", "<!-- wp:paragraph --><p>New footer</p><!-- /wp:paragraph -->"
	theme := s.PHP("return get_stylesheet();").Str("")
	id := theme + "//footer"
	rig.Contains(t, s.admin.Call("list_templates", rig.Args{"type": part, "search": "Footer"}).String(), id)
	read := func() rig.JSON { return s.admin.Call("list_templates", rig.Args{"type": part, "id": id}) }
	original := read()
	edit := rig.Args{"type": part, "id": id, "content": markup}
	s.admin.CallError("save_template", edit, "version")
	s.admin.CallError("save_template", rig.Args{"type": part, "id": id, "reset": true}, "nothing to go back to")
	s.admin.CallError("list_templates", rig.Args{"id": "../users//me"}, "theme//slug")
	edit["version"] = original.Str("version")
	s.writer.CallError("save_template", edit, "publish")

	var saved rig.JSON
	within(t, s.Site, 3, func() { saved = s.admin.Call("save_template", edit) })
	read().Want(rig.Args{"content": markup, "source": "custom", "version": saved.Str("version")})
	rig.Contains(t, s.Get("/").Body, "New footer")
	edit["content"] = strings.Replace(markup, "New", "My", 1)
	s.admin.CallError("save_template", edit, "changed since", "- <!-- wp:paragraph --><p>My footer", "+ <!-- wp:paragraph --><p>New footer")
	s.admin.CallError("save_template", rig.Args{"type": part, "id": id, "version": saved.Str("version"), "content": "<!-- wp:group -->"}, "content")
	reset := s.admin.Call("save_template", rig.Args{"type": part, "id": id, "reset": true}).Want(rig.Args{"source": "theme"})
	s.admin.Call("undo_change", catalogueUndo(reset))
	read().Want(rig.Args{"content": markup})
	s.admin.Call("undo_change", catalogueUndo(saved))
	rig.Equal(t, "the template after the undo", read().String(), original.String())

	long := strings.Repeat(markup+"\n", 1000) + "<!-- wp:separator /-->"
	own := s.admin.Call("save_template", rig.Args{"slug": "page-contact", "title": "Contact", "content": long}).Want(rig.Args{"id": theme + "//page-contact"}).Str("id")
	first := s.admin.Call("list_templates", rig.Args{"id": own}).Want(rig.Args{"parts": 2})
	rig.Equal(t, "the parts joined", first.Str("content")+s.admin.Call("list_templates", rig.Args{"id": own, "part": 2}).Str("content") == long, true)
	s.admin.CallError("save_template", rig.Args{"id": own, "version": first.Str("version"), "content": first.Str("content")}, "part 1")
	s.admin.CallError("save_template", rig.Args{"id": own, "reset": true}, "nothing to go back to")
	s.admin.Call("save_template", rig.Args{"id": own, "delete": true, "confirm": true})
	s.admin.CallError("list_templates", rig.Args{"id": own}, "rest_template_not_found")

	name := s.author.Call("list_patterns", rig.Args{"search": theme + " footer"}).Str("items.0.name")
	rig.Contains(t, s.author.Call("list_patterns", rig.Args{"name": name}).Str("content"), "<!-- wp:")
	s.author.CallError("list_patterns", rig.Args{"name": "none/such"}, "no pattern")
}

func catalogueSettings(t *testing.T, s catalogueSite) {
	before := s.admin.Call("get_settings", nil).Want(rig.Args{"url": s.URL, "posts_per_page": 10})
	edit := rig.Args{"title": "Renamed", "posts_per_page": "7", "show_on_front": "Page", "page_on_front": 2, "timezone": "Europe/Paris", "site_logo": 5}
	s.admin.CallError("update_settings", edit, "confirm")
	s.writer.CallError("update_settings", catalogueConfirmed(edit), "dangerous")
	var changed rig.JSON
	within(t, s.Site, 3, func() { changed = s.admin.Call("update_settings", edit) })
	s.admin.Call("get_settings", nil).Want(rig.Args{"title": "Renamed", "posts_per_page": 7, "show_on_front": "page"})
	s.admin.Call("undo_change", catalogueConfirmed(catalogueUndo(changed)))
	rig.Equal(t, "the settings after the undo", s.admin.Call("get_settings", nil).String(), before.String())
	s.admin.Call("update_settings", rig.Args{"timezone": "Mars/Olympus", "start_of_week": 3, "confirm": true}).Want(rig.Args{"differences.0.field": "timezone"})
	s.admin.CallError("update_settings", rig.Args{"url": "https://example.com", "confirm": true}, "url")

	within(t, s.Site, 1, func() { rig.Contains(t, "good recommended critical", s.admin.Call("site_health", nil).Str("status")) })
}

func cataloguePlugins(t *testing.T, s catalogueSite) {
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	if err := errors.Join(
		packer.AddFS(fstest.MapFS{"greeter/greeter.php": {Data: []byte("<?php\n/*\nPlugin Name: Greeter\nVersion: 1.2\n*/\n"), Mode: 0o644}}),
		packer.Close(),
		os.WriteFile(filepath.Join(s.Content(), "greeter.zip"), archive.Bytes(), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	act := func(action, id string) rig.Args { return rig.Args{"action": action, "id": id, "confirm": true} }
	s.admin.CallError("manage_plugin", rig.Args{"action": "install", "id": "greeter"}, "confirm")
	s.admin.CallError("manage_plugin", act("delete", "../users/2"), "id")
	s.admin.Call("manage_plugin", act("install", "Greeter")).Want(rig.Args{"id": "greeter/greeter", "status": "inactive", "version": "1.2"})
	s.node.As(s.Admin, "read", "dangerous").For(t).CallError("manage_plugin", act("activate", "greeter/greeter"), "publish")
	activated := s.admin.Call("manage_plugin", act("activate", "greeter/greeter.php"))
	s.admin.Call("list_plugins", rig.Args{"status": "active"}).Want(rig.Args{"items.*.id": []string{"greeter/greeter"}})
	s.admin.CallError("manage_plugin", act("delete", "greeter/greeter"), "rest_cannot_delete_active_plugin")
	s.admin.Call("manage_plugin", act("deactivate", "greeter/greeter")).Want(rig.Args{"status": "inactive"})
	s.admin.CallError("undo_change", catalogueConfirmed(catalogueUndo(activated)), "edited since")
	s.admin.Call("manage_plugin", act("delete", "greeter/greeter")).Want(rig.Args{"undoable": false})
	s.admin.Call("list_plugins", rig.Args{"search": "greeter"}).Want(rig.Args{"total": 0})
}

func catalogueDesign(t *testing.T, s catalogueSite) {
	theme := s.PHP("return get_stylesheet();").Str("")
	s.admin.Call("list_themes", nil).Want(rig.Args{"items.0.id": theme, "items.0.status": "active"})
	design := s.admin.Call("get_design_system", nil).Want(rig.Args{"theme": theme, "palette.0.slug": "base"})
	rig.Contains(t, design.String(), `"fontFamily"`, `"contentSize"`, `"x-large"`, `"slug":"50"`)
	styles := s.PHP("return WP_Theme_JSON_Resolver::get_user_global_styles_post_id();").Get("").String()
	palette := rig.Args{"custom": []rig.Args{{"slug": "brand", "name": "Brand", "color": "#123456"}}}
	s.REST(s.Admin, "POST", "/wp/v2/global-styles/"+styles, rig.Args{"settings": rig.Args{"color": rig.Args{"palette": palette}}}).Expect(200)
	s.admin.Call("get_design_system", nil).Want(rig.Args{"palette.0.color": "#123456", "palette.1.slug": "base"})
	if strings.HasPrefix(s.Release, "6.1") {
		s.editor.CallError("get_design_system", nil, "rest_cannot_manage_global_styles")
	} else {
		s.editor.Call("get_design_system", nil).Want(rig.Args{"palette.0.color": "#123456"})
	}
}
