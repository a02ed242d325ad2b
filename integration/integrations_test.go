package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// pluginSite has Yoast SEO, ACF, WooCommerce, Elementor and Polylang, or stand-ins for them.
type pluginSite struct {
	contentSite
	admin, editor, drafter rig.Client
}

// otherPlugin has one field that the operator offers, and one that they do not.
const otherPlugin = `add_action('rest_api_init', function () { foreach (['rating', 'mood'] as $name) register_rest_field('post', $name, [
	'get_callback' => fn ($post) => get_post_meta($post['id'], $name, true), 'update_callback' => fn ($value, $post) => update_post_meta($post->ID, $name, $value)]); });`

const realACFGroup = `add_action('acf/init', fn () => acf_add_local_field_group(['key' => 'group_event', 'title' => 'Event', 'show_in_rest' => 1,
	'location' => [[['param' => 'post_type', 'operator' => '==', 'value' => 'post']]], 'fields' => [
		['key' => 'field_1', 'name' => 'subtitle', 'type' => 'text', 'required' => 1], ['key' => 'field_2', 'name' => 'seats', 'type' => 'number', 'max' => 500],
		['key' => 'field_3', 'name' => 'size', 'type' => 'radio', 'choices' => ['small' => 'Small', 'large' => 'Large']],
		['key' => 'field_4', 'name' => 'contact_email', 'type' => 'email']]]));`

// withRealPlugins activates the plugins in the folder, each of which is named as in WordPress's plugin directory.
func withRealPlugins(t *testing.T, site *rig.Site, folder string) {
	t.Helper()
	for _, file := range []string{
		"woocommerce/woocommerce.php", "wordpress-seo/wp-seo.php", "advanced-custom-fields/acf.php", "elementor/elementor.php", "polylang/polylang.php",
	} {
		if err := os.Symlink(filepath.Join(folder, filepath.Dir(file)), filepath.Join(site.Content(), "plugins", filepath.Dir(file))); err != nil {
			t.Fatal(err)
		}
		site.PHP(`require_once ABSPATH . 'wp-admin/includes/plugin.php'; return activate_plugin($args[0]);`, file)
	}
	site.SetPlugin("acf-group", realACFGroup)
	for _, language := range []string{"en_US", "fr_FR"} {
		site.REST(site.Admin, "POST", "/pll/v1/languages", rig.Args{"locale": language}).Expect(200)
	}
	site.PHP(`update_option('woocommerce_coming_soon', 'no'); delete_option('rewrite_rules');`)
}

// TestPluginsFields runs against the real plugins if WPMCP_TEST_PLUGINS names a folder that holds them.
func TestPluginsFields(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("other", otherPlugin))
	if folder := os.Getenv("WPMCP_TEST_PLUGINS"); folder != "" {
		withRealPlugins(t, site, folder)
	} else {
		standIns, err := os.ReadFile("testdata/integrations.php")
		if err != nil {
			t.Fatal(err)
		}
		site.SetPlugin("integrations", string(standIns))
	}
	node := site.Gateway(allowAll + "\nrest_field rating")
	admin, editor := node.As(site.Admin, "read", "write", "publish"), node.As(site.Editor, "read", "write", "publish")
	drafter := node.As(site.Admin, "read", "write")
	for name, test := range map[string]func(*testing.T, pluginSite){
		"site_info": testPluginsAreNamed, "yoast": testYoast, "acf": testACF, "product": testProduct, "variations": testVariations,
		"elementor": testElementor, "polylang": testPolylang, "rest_field": testRESTField, "find_text": testFindInPluginsFields,
		"change_sets": testPluginsFieldsInASet,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, pluginSite{contentSite{Site: site.For(t), t: t, node: node}, admin.For(t), editor.For(t), drafter.For(t)})
		})
	}
}

func (s pluginSite) meta(id int, key string) string {
	return s.PHP(`return (string) get_post_meta($args[0], $args[1], true);`, id, key).Str("")
}

func (s pluginSite) details(kind string, id int) rig.JSON {
	return s.admin.Call("get_post", rig.Args{"type": kind, "id": id, "details": true})
}

// visit gives the post's page as a visitor gets it.
func (s pluginSite) visit(id int) string {
	return s.Get(strings.TrimPrefix(s.PHP(`return get_permalink($args[0]);`, id).Str(""), s.URL)).Expect(200).Body
}

func (s pluginSite) undo(change rig.JSON) rig.JSON {
	return s.admin.Call("undo_change", rig.Args{"change_id": change.Str("change_id")})
}

func setFields(kind string, id int, name string, value any) rig.Args {
	return rig.Args{"type": kind, "id": id, "fields": rig.Args{name: value}}
}

// asSent requires that WordPress stored all of a change as it was sent.
func asSent(t *testing.T, change rig.JSON) rig.JSON {
	t.Helper()
	rig.Lacks(t, change.String(), `"differences"`, `"warning"`)
	return change
}

func testPluginsAreNamed(t *testing.T, s pluginSite) {
	rig.Contains(t, s.editor.Call("site_info", nil).Get("plugins").String(), "Yoast SEO", "Advanced Custom Fields", "WooCommerce", "Elementor", "Polylang", "rating")
}

func testYoast(t *testing.T, s pluginSite) {
	for _, kind := range []string{"post", "page"} {
		id := s.AddPost(rig.Args{"post_type": kind, "post_title": "Tea & 100% <b>cake</b>", "meta_input": rig.Args{"_yoast_wpseo_title": "%%title%% now"}})
		args := setFields(kind, id, "seo", rig.Args{"title": "Best tea", "description": "All about tea"})
		contentRefused(t, s.drafter, needsPublish, "update_post", args)
		args["title"] = "Coffee"
		change := asSent(t, s.admin.Call("update_post", args))
		rig.Contains(t, s.visit(id), `<meta name="description" content="All about tea"`)
		read := s.details(kind, id).Want(rig.Args{"fields.seo.title": "Best tea", "fields.seo.shown.title": "Best tea", "fields.seo.shown.noindex": false})
		s.admin.Call("update_post", setFields(kind, id, "seo", rig.Args{"title": read.Str("fields.seo.title"), "shown": rig.Args{}})).Want(rig.Args{"unchanged": true})

		undone := s.undo(change)
		rig.Equal(t, "after the undo", []string{s.stored(id).Str("post_title"), s.meta(id, "_yoast_wpseo_title"), s.meta(id, "_yoast_wpseo_metadesc")},
			[]string{"Tea & 100% <b>cake</b>", "%%title%% now", ""})
		s.undo(undone)
		s.PHP(`update_post_meta($args[0], '_yoast_wpseo_title', 'By hand');`, id)
		contentRefused(t, s.admin, "edited_since", "undo_change", rig.Args{"change_id": change.Str("change_id")})
		contentRefused(t, s.admin, "bad_arguments", "update_post", setFields(kind, id, "seo", rig.Args{"noindex": false}), "noindex")

		made := asSent(t, s.drafter.Call("create_post", rig.Args{"type": kind, "title": "New", "fields": rig.Args{"seo": rig.Args{"description": "Fresh"}}}))
		rig.Equal(t, "a new post's description", s.meta(made.Int("id"), "_yoast_wpseo_metadesc"), "Fresh")
		s.undo(made).Want(rig.Args{"status": "trash"})
	}
	contentRefused(t, s.editor, "bad_arguments", "update_post", setFields("page", 2, "seo", rig.Args{"title": "No"}), "administrator")

	s.SetPlugin("yoast-meta", `add_action('init', function () { foreach (['canonical', 'meta-robots-noindex'] as $key)
		register_post_meta('post', "_yoast_wpseo_$key", ['show_in_rest' => true, 'single' => true, 'auth_callback' => '__return_true']); });`)
	id := s.AddPost(rig.Args{"post_title": "Plain"})
	change := asSent(t, s.editor.Call("update_post", setFields("post", id, "seo", rig.Args{"noindex": true, "canonical": "https://example.com/a"})))
	rig.Equal(t, "noindex", s.meta(id, "_yoast_wpseo_meta-robots-noindex"), "1")
	s.undo(change)
	s.details("post", id).Want(rig.Args{"fields.seo.noindex": false, "fields.seo.canonical": ""})
}

func testACF(t *testing.T, s pluginSite) {
	contentRefused(t, s.editor, "bad_arguments", "create_post", rig.Args{"title": "Gig", "fields": rig.Args{"acf": rig.Args{"seats": 5}}}, "subtitle")
	id := asSent(t, s.editor.Call("create_post", rig.Args{"title": "Gig", "fields": rig.Args{"acf": rig.Args{"subtitle": `AC\DC`, "contact_email": "ann@example.org"}}})).Int("id")
	change := asSent(t, s.editor.Call("update_post", setFields("post", id, "acf", rig.Args{"seats": "120", "size": "large"})))
	read := s.details("post", id).Want(rig.Args{"fields.acf.seats": 120, "fields.acf.size": "large", "fields.acf.subtitle": `AC\DC`})
	rig.Lacks(t, read.String(), "ann@example.org")
	for _, bad := range []rig.Args{{"seats": "many"}, {"seat": ""}, {"contact_email": read.Str("fields.acf.contact_email")}} {
		contentRefused(t, s.editor, "bad_arguments", "update_post", setFields("post", id, "acf", bad))
	}
	s.editor.CallError("update_post", setFields("post", id, "acf", rig.Args{"size": "huge"}), "size")
	contentRefused(t, s.editor, "tier_not_granted", "update_post", setFields("post", id, "acf", rig.Args{"subtitle": "<script>go()</script>"}), "dangerous")
	s.undo(change)
	rig.Equal(t, "after the undo", []string{s.meta(id, "seats"), s.meta(id, "size"), s.meta(id, "subtitle")}, []string{"", "", `AC\DC`})

	change = s.editor.Call("update_post", setFields("post", id, "acf", rig.Args{"contact_email": "bob@example.org"}))
	rig.Lacks(t, s.editor.Call("list_changes", rig.Args{"change_id": change.Str("change_id")}).String(), "ann@", "bob@")
}

func testProduct(t *testing.T, s pluginSite) {
	create := func(sku string) rig.JSON {
		return s.admin.Call("create_post", rig.Args{"type": "product", "title": "Mug", "status": "publish",
			"fields": rig.Args{"product": rig.Args{"regular_price": 20, "sale_price": "15.50", "sku": sku}}})
	}
	id := asSent(t, create("MUG")).Int("id")
	rig.Equal(t, "the price", s.meta(id, "_price"), "15.50")
	rig.Contains(t, create("MUG").Str("warning"), "SKU")
	other := create("CUP").Int("id")

	set := func(values rig.Args) rig.Args { return setFields("product", id, "product", values) }
	for _, bad := range []rig.Args{{"regular_price": "19,99"}, {"regular_price": "10"}, {"stock_quantity": 3}, {"price": "1"}, {"type": "variable"}} {
		contentRefused(t, s.admin, "bad_arguments", "update_post", set(bad))
	}
	contentRefused(t, s.drafter, needsPublish, "update_post", set(rig.Args{"regular_price": "30"}))
	taken := setFields("product", other, "product", rig.Args{"sku": "MUG"})
	taken["title"] = "Cup"
	s.admin.CallError("update_post", taken, "SKU")
	s.stored(other).Want(rig.Args{"post_title": "Mug"})

	args := set(rig.Args{"regular_price": "10", "sale_price": "", "manage_stock": true, "stock_quantity": 0})
	args["title"] = "Big mug"
	change := asSent(t, s.admin.Call("update_post", args))
	s.details("product", id).Want(rig.Args{"title": "Big mug", "fields.product.regular_price": "10", "fields.product.stock_status": "outofstock"})
	asSent(t, s.undo(change))
	s.details("product", id).Want(rig.Args{"title": "Mug", "fields.product.stock_status": "instock", "fields.product.manage_stock": false})
	listed := s.admin.Call("list_posts", rig.Args{"type": "product", "slug": s.stored(id).Str("post_name"), "include": "product"})
	listed.Want(rig.Args{"items.0.product.sku": "MUG", "items.0.product.sale_price": "15.50"})
	rig.Equal(t, "the price after the undo", s.meta(id, "_price"), "15.50")
	contentRefused(t, s.admin, "bad_arguments", "update_post", setFields("post", 1, "product", rig.Args{"sku": "A"}), "WooCommerce")
}

func testVariations(t *testing.T, s pluginSite) {
	id := s.AddPost(rig.Args{"post_type": "product"})
	s.PHP(`wp_set_object_terms($args[0], 'variable', 'product_type');`, id)
	small, large := s.AddPost(rig.Args{"post_type": "product_variation", "post_parent": id}), s.AddPost(rig.Args{"post_type": "product_variation", "post_parent": id})
	set := func(values ...rig.Args) rig.Args {
		return setFields("product", id, "product", rig.Args{"variations": values})
	}
	asSent(t, s.admin.Call("update_post", set(rig.Args{"id": small, "regular_price": "5"}, rig.Args{"id": large, "regular_price": "7"})))
	change := asSent(t, s.admin.Call("update_post", set(rig.Args{"id": large, "sale_price": "6"})))
	rig.Equal(t, "the sale prices", s.details("product", id).Strs("fields.product.variations.*.sale_price"), []string{"", "6"})
	s.undo(change)
	asSent(t, s.admin.Call("update_post", set(rig.Args{"id": large, "date_on_sale_to": "2090-01-02 18:00"})))
	echoed := s.details("product", id).Want(rig.Args{"fields.product.variations.1.date_on_sale_to": "2090-01-02T18:00:00"}).Get("fields.product").String()
	s.admin.Call("update_post", setFields("product", id, "product", jsontext.Value(echoed))).Want(rig.Args{"unchanged": true})
	asSent(t, s.admin.Call("update_post", set(rig.Args{"id": large, "date_on_sale_to": ""})))
	rig.Equal(t, "the prices", []string{s.meta(small, "_price"), s.meta(large, "_price")}, []string{"5", "7"})
	contentRefused(t, s.admin, "bad_arguments", "update_post", set(rig.Args{"id": 1, "regular_price": "1"}))
	contentRefused(t, s.admin, "bad_arguments", "update_post", setFields("product", id, "product", rig.Args{"regular_price": "1"}), "variations")
}

const elementorPage = `[{"id":"a1","elType":"container","settings":{"flex_justify_content":"center"},"elements":[` +
	`{"id":"a2","elType":"widget","settings":{"title":"Our center","align":"center"},"elements":[],"widgetType":"heading"},` +
	`{"id":"a3","elType":"widget","settings":{"editor":"<p>Caf\u00e9 opens at 9<\/p>"},"elements":[],"widgetType":"text-editor"}]}]`

func (s pluginSite) addElementorPage(data string) int {
	return s.PHP(`kses_remove_filters(); wp_set_current_user(1); return wp_insert_post(wp_slash($args[0]));`, rig.Args{
		"post_type": "page", "post_status": "publish", "post_title": "Built", "post_content": "Our center",
		"meta_input": rig.Args{"_elementor_edit_mode": "builder", "_elementor_template_type": "wp-page", "_elementor_data": data},
	}).Int("")
}

func testElementor(t *testing.T, s pluginSite) {
	id := s.addElementorPage(elementorPage)
	rig.Contains(t, s.visit(id), "Our center")
	read := s.editor.Call("get_post", rig.Args{"id": id})
	rig.Equal(t, "the widgets", read.Strs("outline.*.name"), []string{"container", "heading", "text-editor"})
	read.Want(rig.Args{"outline.2.position": "1.2", "outline.2.text": "editor: <p>Café opens at 9</p>", "unsafe_to_save": true})

	replace := func(old, text string) rig.Args { return rig.Args{"id": id, "old_text": old, "new_text": text} }
	change := asSent(t, s.admin.Call("replace_text", replace("center", `new \ home`)))
	rig.Equal(t, "the data", s.meta(id, "_elementor_data"), strings.Replace(elementorPage, "Our center", `Our new \\ home`, 1))
	rig.Contains(t, s.visit(id), `Our new \ home`)
	s.undo(change)
	rig.Equal(t, "the data after the undo", s.meta(id, "_elementor_data"), elementorPage)
	rig.Lacks(t, s.visit(id), `new \ home`)

	rig.Contains(t, s.editor.Call("replace_text", replace("Café opens", `"Bar" opens`)).Str("warning"), "cache")
	contentRefused(t, s.drafter, needsPublish, "replace_text", replace("center", "home"))
	contentRefused(t, s.admin, "no_match", "replace_text", replace("heading", "x"))
	contentRefused(t, s.admin, "many_matches", "replace_text", replace("en", "x"))
	contentRefused(t, s.admin, "tier_not_granted", "replace_text", replace("at 9", "<script>go()</script>"), "dangerous")
	contentRefused(t, s.admin, "broken_markup", "update_post", rig.Args{"id": id, "meta": rig.Args{"_elementor_data": "[{"}})
	for _, client := range []rig.Client{s.admin, s.drafter} {
		contentRefused(t, client, "builder_page", "edit_block", rig.Args{"id": id, "action": "append", "content": contentParagraphs("More")})
	}
	asSent(t, s.admin.Call("update_post", rig.Args{"id": id, "title": "Rebuilt"}))
}

func testPolylang(t *testing.T, s pluginSite) {
	create := func(status, language string) int {
		return asSent(t, s.editor.Call("create_post", rig.Args{"title": "Polyglot " + language, "status": status, "fields": rig.Args{"language": language}})).Int("id")
	}
	english, french, draft := create("publish", "en"), create("publish", "FR"), create("draft", "fr_FR")
	for id, language := range map[int]string{english: "en", french: "fr", draft: "fr"} {
		rig.Equal(t, fmt.Sprint("the language of ", id), s.PHP(`return pll_get_post_language($args[0]);`, id).Str(""), language)
		s.details("post", id).Want(rig.Args{"fields.language": language})
	}
	list := func(language string) []int {
		return slices.Sorted(slices.Values(s.editor.Call("list_posts", rig.Args{"status": "any", "search": "Polyglot", "language": language}).Ints("items.*.id")))
	}
	rig.Equal(t, "the lists", [][]int{list("en"), list("fr")}, [][]int{{english}, {french, draft}})
	contentRefused(t, s.editor, "bad_arguments", "create_post", rig.Args{"title": "Hallo", "fields": rig.Args{"language": "de"}}, "en, fr")
	contentRefused(t, s.editor, "bad_arguments", "update_post", setFields("post", english, "language", "fr"), "created")
}

func testRESTField(t *testing.T, s pluginSite) {
	id := s.AddPost(rig.Args{"post_title": "Plain"})
	change := asSent(t, s.editor.Call("update_post", setFields("post", id, "rating", "4")))
	read := s.details("post", id).Want(rig.Args{"fields.rating": "4"})
	rig.Equal(t, "the other fields", read.Strs("other_fields"), []string{"mood"})
	contentRefused(t, s.editor, "bad_arguments", "update_post", setFields("post", id, "mood", "glad"), "rest_field")
	contentRefused(t, s.editor, "tier_not_granted", "update_post", setFields("post", id, "rating", []string{"<script>go()</script>"}), "dangerous")
	s.undo(change)
	rig.Equal(t, "after the undo", s.meta(id, "rating"), "")
}

func testFindInPluginsFields(t *testing.T, s pluginSite) {
	page := s.addElementorPage(strings.Replace(elementorPage, "Our center", "Zephyr Hall", 1))
	post := s.editor.Call("create_post", rig.Args{"title": "Gig", "status": "publish", "fields": rig.Args{
		"seo": rig.Args{"title": "At Zephyr & co"}, "acf": rig.Args{"subtitle": "Zephyr live", "contact_email": "zephyr@example.org"},
	}}).Int("id")
	found := s.editor.Call("find_text", rig.Args{"text": "zephyr", "kinds": "posts"})
	rig.Equal(t, "the fields", found.Strs("items.*.field"), []string{"widget 1.1 title", "fields.acf.subtitle", "fields.seo.title"})
	listed := s.editor.Call("list_posts", rig.Args{"per_page": 1, "orderby": "id", "include": []string{"seo", "acf", "language"}}).
		Want(rig.Args{"items.0.seo.title": "At Zephyr & co", "items.0.acf.subtitle": "Zephyr live", "items.0.language": "en"})
	rig.Lacks(t, listed.String(), "zephyr@")
	rig.Equal(t, "the targets", slices.Compact(found.Strs("items.*.target")), []string{fmt.Sprint("post:", page), fmt.Sprint("post:", post)})
}

func testPluginsFieldsInASet(t *testing.T, s pluginSite) {
	data := strings.Replace(elementorPage, "Our center", "Quokka Hall", 1)
	page := s.addElementorPage(data)
	post := s.admin.Call("create_post", rig.Args{"title": "Quokka", "fields": rig.Args{"seo": rig.Args{"title": "At Quokka"}, "acf": rig.Args{"subtitle": "Quokka live"}}}).Int("id")
	product := s.admin.Call("create_post", rig.Args{"type": "product", "title": "Hat", "fields": rig.Args{"product": rig.Args{"regular_price": "8"}}}).Int("id")
	held := func() []string {
		return []string{s.stored(post).Str("post_title"), s.meta(post, "_yoast_wpseo_title"), s.meta(post, "subtitle"), s.meta(page, "_elementor_data"), s.meta(product, "_price")}
	}
	before := held()
	staged := s.admin.Call("stage_changes", rig.Args{"title": "New name", "replace": rig.Args{"old_text": "Quokka", "new_text": "Wombat", "kinds": "posts"}})
	staged = s.admin.Call("stage_changes", rig.Args{"set_id": staged.Str("set_id"), "title": "New name", "steps": []rig.Args{
		{"tool": "replace_text", "arguments": rig.Args{"id": page, "old_text": "Hall", "new_text": "Barn"}},
		{"tool": "update_post", "arguments": setFields("product", product, "product", rig.Args{"regular_price": "9"})},
	}}).Want(rig.Args{"problems": []string{}})
	rig.Equal(t, "after staging", held(), before)
	setsApply(t, s.admin, staged).Want(rig.Args{"applied": staged.Int("changes")})
	rig.Equal(t, "after applying", held(), []string{"Wombat", "At Wombat", "Wombat live", strings.Replace(data, "Quokka Hall", "Wombat Barn", 1), "9"})
	setsUndo(t, s.admin, staged).Want(rig.Args{"undone": staged.Int("changes")})
	rig.Equal(t, "after the undo", held(), before)
}
