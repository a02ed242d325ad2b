package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestDesign(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.PluginFile("testdata/widgets.php"))
		node := site.Gateway(allowAll)
		s := catalogueSite{Site: site, node: node, admin: node.Basic(site.Admin), editor: node.Basic(site.Editor), writer: node.As(site.Admin, "read", "write")}
		publisher := node.As(site.Admin, "read", "write", "publish")
		designStyles(t, s, publisher)

		for name, text := range map[string]string{"style.css": "/* Theme Name: Plain */", "index.php": "<?php dynamic_sidebar('side'); echo '<hr>'; dynamic_sidebar('foot');"} {
			dir := filepath.Join(site.Content(), "classic-themes", "plain")
			if os.MkdirAll(dir, 0o755) != nil || os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) != nil {
				t.Fatal("cannot write the classic theme")
			}
		}
		hidden := publisher.Call("save_widget", rig.Args{"area": "side", "content": paragraphBlock("Unseen")})
		if version == rig.Newest { // 6.1 calls a plugin's area active under a block theme too.
			rig.Contains(t, hidden.Str("warning"), "Visitors will not see")
		}
		site.PHP("switch_theme('plain'); update_option('theme_switched', false); wp_set_sidebars_widgets(['wp_inactive_widgets' => [], 'side' => [], 'foot' => []]);")
		publisher.CallError("update_styles", rig.Args{"colors": rig.Args{"base": "#fff"}}, "no_global_styles")
		designWidgets(t, s, publisher)
	})
}

func paragraphBlock(text string) string {
	return "<!-- wp:paragraph -->\n<p>" + text + "</p>\n<!-- /wp:paragraph -->"
}

func designStyles(t *testing.T, s catalogueSite, publisher rig.Client) {
	served := func() string {
		return regexp.MustCompile(`(?s)<style id=.global-styles-inline-css.*?</style>`).FindString(s.Get("/").Body)
	}
	stored := func() string {
		return s.PHP("return json_decode(get_post(WP_Theme_JSON_Resolver::get_user_global_styles_post_id())->post_content);").String()
	}
	change := func(args rig.Args) rig.JSON {
		changed := publisher.Call("update_styles", args)
		rig.Lacks(t, changed.String(), "differences", "warning")
		return changed
	}
	design := s.admin.Call("get_design_system", rig.Args{"styles": true})
	original, font := served(), design.Str("font_families.1.slug")
	s.writer.CallError("update_styles", rig.Args{"font": font}, "tier_not_granted")
	s.editor.CallError("update_styles", rig.Args{"font": font}, "missing_capability")

	colors := change(rig.Args{"colors": rig.Args{"base": "#fafaf0", "Brand Red": " #c00 "}, "heading_font": font})
	rig.Contains(t, served(), "--wp--preset--color--base: #fafaf0", "--wp--preset--color--brand-red: #c00", "--wp--preset--color--contrast:",
		"h6{font-family: var(--wp--preset--font-family--"+font+")")
	links := change(rig.Args{"styles": rig.Args{"elements": rig.Args{"link": rig.Args{"color": rig.Args{"text": "var:preset|color|brand-red"}}}}})
	rig.Contains(t, served(), "{color: var(--wp--preset--color--brand-red)", "#fafaf0")
	publisher.CallError("undo_change", catalogueUndo(colors), "edited_since")

	before := served()
	for _, name := range design.Strs("variations")[:3] {
		varied := change(rig.Args{"variation": strings.ToUpper(name)})
		rig.Lacks(t, served(), "#fafaf0")
		rig.Contains(t, served(), "--wp--preset--color--brand-red: #c00")
		// WordPress's answer to a read lacks the variation's section styles.
		whole := stored()
		publisher.Call("undo_change", catalogueUndo(change(rig.Args{"styles": rig.Args{"color": rig.Args{"text": "#123"}}})))
		rig.Equal(t, "what is stored after an undo", stored(), whole)
		publisher.Call("undo_change", catalogueUndo(varied))
		rig.Equal(t, "the styles after undoing "+name, served(), before)
	}
	for _, name := range design.Strs("variations") {
		if strings.HasSuffix(name, "(fonts)") {
			varied := change(rig.Args{"variation": name})
			rig.Contains(t, served(), "#fafaf0")
			publisher.Call("undo_change", catalogueUndo(varied))
			break
		}
	}

	set := s.writer.Call("stage_changes", rig.Args{"title": "New look", "steps": []rig.Args{{"tool": "update_styles", "arguments": rig.Args{"colors": rig.Args{"base": "#eeddcc"}}}}}).Str("set_id")
	publisher.Call("apply_changes", rig.Args{"set_id": set}).Want(rig.Args{"applied": 1})
	rig.Contains(t, served(), "#eeddcc")
	publisher.Call("undo_change", rig.Args{"change_id": set})

	for _, bad := range []rig.Args{
		{"variation": "Nope"}, {"font": "Comic Sans"}, {"colors": rig.Args{"base": "bleu"}}, {"heading_font": font},
		{"styles": rig.Args{"color": rig.Args{"text": "var:preset|color|none"}}},
	} {
		publisher.CallError("update_styles", bad, "bad_arguments")
	}
	for _, css := range []rig.Args{
		{"css": "display:none"}, {"color": rig.Args{"text": "red} body{display:none"}}, {"color": rig.Args{"background": "url(//example.net/a)"}},
	} {
		publisher.CallError("update_styles", rig.Args{"styles": css}, "tier_not_granted")
	}
	publisher.Call("undo_change", catalogueUndo(links))
	publisher.Call("undo_change", catalogueUndo(colors))
	rig.Equal(t, "the styles after all undos", served(), original)
}

func designWidgets(t *testing.T, s catalogueSite, publisher rig.Client) {
	served := func() string {
		return strings.Join(regexp.MustCompile(`<hr>|\bW\w+`).FindAllString(s.Get("/").Body, -1), " ")
	}
	content := func(id, markup string) rig.Args {
		listed := s.admin.Call("list_widgets", rig.Args{"per_page": 100})
		return rig.Args{"id": id, "content": markup, "version": listed.Strs("items.*.version")[slices.Index(listed.Strs("items.*.id"), id)]}
	}
	save := func(args rig.Args, want string) rig.JSON {
		t.Helper()
		changed := publisher.Call("save_widget", args)
		rig.Lacks(t, changed.String(), "differences", "warning")
		rig.Equal(t, "the page", served(), want)
		return changed
	}
	block := save(rig.Args{"area": "Side Bar", "content": paragraphBlock("Wone")}, "Wone <hr>").Str("id")
	text := save(rig.Args{"area": "side", "type": "text", "title": "Wtitle", "content": `Wtwo \ info@example.org`, "settings": rig.Args{"filter": true, "visual": true}}, "Wone Wtitle Wtwo <hr>").Str("id")
	const all = "Wone Wtitle Wtwo <hr> Wthree"
	save(rig.Args{"area": "foot", "type": "custom_html", "content": "Wthree"}, all)
	listed := s.writer.Call("list_widgets", nil).Want(rig.Args{"items.1.content": `Wtwo \ info@example.org`, "areas.0.widgets": []string{block, text}}).String()

	for _, edit := range []struct {
		args rig.Args
		want string
	}{
		{content(text, "Wnew"), "Wone Wtitle Wnew <hr> Wthree"},
		{rig.Args{"id": text, "title": ""}, "Wone Wtwo <hr> Wthree"},
		{rig.Args{"id": text, "position": 1}, "Wtitle Wtwo Wone <hr> Wthree"},
		{rig.Args{"id": block, "area": "foot", "position": 1}, "Wtitle Wtwo <hr> Wone Wthree"},
		{rig.Args{"id": block, "area": "wp_inactive_widgets"}, "Wtitle Wtwo <hr> Wthree"},
	} {
		publisher.Call("undo_change", catalogueUndo(save(edit.args, edit.want)))
		rig.Equal(t, "the page after an undo", served(), all)
		rig.Equal(t, "the widgets after an undo", s.writer.Call("list_widgets", nil).Get("items.1").String(), rig.ParseJSON(t, listed).Get("items.1").String())
	}
	publisher.Call("find_text", rig.Args{"text": "wtwo"}).Want(rig.Args{"total": 1, "items.0.target": "widget:" + text, "items.0.field": "content"})
	set := s.writer.Call("stage_changes", rig.Args{"title": "Rename", "replace": rig.Args{"old_text": "W(one|two|three|title)", "new_text": "Wx${1}", "regex": true, "kinds": "widgets"}}).Str("set_id")
	publisher.Call("apply_changes", rig.Args{"set_id": set}).Want(rig.Args{"applied": 3})
	rig.Equal(t, "the page after a replacement", served(), "Wxone Wxtitle Wxtwo <hr> Wxthree")
	publisher.Call("undo_change", rig.Args{"change_id": set})
	rig.Equal(t, "the page after undoing it", served(), all)
	added := save(rig.Args{"area": "foot", "position": 1, "content": paragraphBlock("Wfour")}, "Wone Wtitle Wtwo <hr> Wfour Wthree")
	publisher.Call("undo_change", catalogueUndo(added))
	rig.Equal(t, "the page after undoing an addition", served(), all)

	stale := content(text, "Wlate")
	retitled := save(rig.Args{"id": text, "title": "Wtheirs"}, "Wone Wtheirs Wtwo <hr> Wthree")
	rig.Equal(t, "the version after a save", any(retitled.Str("version")), content(text, "")["version"])
	publisher.CallError("save_widget", stale, "stale_version")
	publisher.CallError("save_widget", rig.Args{"id": text, "content": "Wlate"}, "bad_arguments", "version")
	publisher.Call("undo_change", catalogueUndo(retitled))

	s.writer.CallError("save_widget", content(text, "x"), "tier_not_granted")
	publisher.CallError("save_widget", content(text, "<script>1</script>"), "tier_not_granted")
	publisher.CallError("save_widget", rig.Args{"id": text, "delete": true, "confirm": true}, "tier_not_granted")
	for _, bad := range []rig.Args{
		{"area": "nowhere", "content": "x"}, {"id": "../users/1", "title": "x"}, {"id": block, "title": "x"}, content(block, "<!-- wp:group -->"),
		{"id": block, "position": 1}, {"id": block, "area": "foot", "content": "x"},
	} {
		publisher.CallError("save_widget", bad, "bad_arguments")
	}

	// A widget that keeps its settings out of the REST API shows none, and loses none when it moves.
	s.PHP("update_option('widget_mailer', [2 => ['list' => 'sesame'], '_multiwidget' => 1]); wp_assign_widget_to_sidebar('mailer-2', 'foot');")
	rig.Lacks(t, s.admin.Call("list_widgets", rig.Args{"per_page": 100}).String(), "sesame", "encoded")
	publisher.CallError("save_widget", rig.Args{"id": "mailer-2", "title": "x"}, "bad_arguments")
	publisher.Call("save_widget", rig.Args{"id": "mailer-2", "area": "side"})
	s.PHP("return get_option('widget_mailer')[2];").Want(rig.Args{"list": "sesame"})

	// Without unfiltered_html, WordPress would strip a script that the edit does not touch.
	s.admin.Call("save_widget", content(block, "Wone<script>1</script>"))
	publisher.Call("save_widget", content(block, "Wuno<script>1</script>"))
	s.SetPlugin("filtered", "define('DISALLOW_UNFILTERED_HTML', true);")
	publisher.CallError("save_widget", content(block, "Wone<script>1</script>"), "would_strip_markup")
	s.admin.Call("save_widget", rig.Args{"id": block, "delete": true, "confirm": true}).Want(rig.Args{"deleted": true})
	rig.Equal(t, "the page after a deletion", served(), "Wtitle Wtwo <hr> Wthree")
}
