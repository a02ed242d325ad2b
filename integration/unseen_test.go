package integration

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// warned makes a call whose result must begin with a warning that has the words.
func warned(t *testing.T, client rig.Client, tool string, args rig.Args, words ...string) rig.JSON {
	t.Helper()
	text, _ := client.TryCall(tool, args).ToolResult()
	if !strings.HasPrefix(text, `{"warning":`) {
		t.Fatalf("%s does not begin with a warning: %.600s", tool, text)
	}
	result := rig.ParseJSON(t, text)
	rig.Contains(t, result.Str("warning"), words...)
	return result
}

func unwarned(t *testing.T, client rig.Client, tool string, args rig.Args) rig.JSON {
	t.Helper()
	result := client.Call(tool, args)
	rig.Lacks(t, result.String(), `"warning"`)
	return result
}

func TestNoFalseSuccess(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.PluginFile("testdata/unseen.php"))
		node := site.Gateway(allowAll)
		for _, subject := range []struct {
			name string
			test func(*testing.T, *rig.Site, rig.Client)
		}{
			{"ordinary", unseenNever}, {"nothing", unseenNoEffect}, {"addresses", unseenAddresses}, {"upload", unseenUpload},
			{"cache", unseenCache}, {"menus", unseenMenus}, {"builders", unseenBuilders},
		} {
			t.Run(subject.name, func(t *testing.T) { subject.test(t, site.For(t), node.Basic(site.Admin).For(t)) })
		}
	})
}

func replacing(id int, old, text string) rig.Args {
	return rig.Args{"id": id, "old_text": old, "new_text": text}
}

func unseenNever(t *testing.T, site *rig.Site, agent rig.Client) {
	body := contentParagraphs(`It's "Wordpress" -- 10x10 (tm) :) :D [gallery] R &amp; D`, `Call us on 555, <a href="/a/">now</a>`, "A post")
	for _, fields := range []rig.Args{{}, {"post_status": "draft"}, {"post_type": "page"}, {"post_type": "page", "post_status": "draft"}} {
		fields["post_content"] = body
		id, budget := site.AddPost(fields), 2
		if fields["post_type"] != nil && fields["post_status"] == nil {
			budget = 3
		}
		unwarned(t, agent, "get_post", rig.Args{"id": id, "details": true})
		within(t, site, budget, func() { unwarned(t, agent, "replace_text", replacing(id, "555", "556 -- it's 2x2")) })
		unwarned(t, agent, "replace_text", replacing(id, "/a/", "/b/"))
		unwarned(t, agent, "replace_text", replacing(id, "<p>A post", "<p>")) // The title still has these words.
	}
	unwarned(t, agent, "search", rig.Args{"search": "CALL us"}).Want(rig.Args{"total": 2})
	broken := site.AddPost(rig.Args{"post_type": "page", "post_status": "draft", "post_content": "[crash]"})
	agent.Call("get_post", rig.Args{"id": broken}).Want(rig.Args{"content": "[crash]"})
}

func unseenNoEffect(t *testing.T, site *rig.Site, agent rig.Client) {
	id := site.AddPost(rig.Args{"post_title": "Held", "meta_input": rig.Args{"_held": 1}})
	changes := agent.Call("list_changes", nil).Int("total")
	for _, args := range []rig.Args{{"meta": rig.Args{"unknown": 1}}, {"meta": rig.Args{"unknown": 1}, "title": "Held"}, {"title": "Other"}} {
		args["id"] = id
		toolFailure(t, agent.TryCall("update_post", args)).Want(rig.Args{"reason": "no_effect"})
	}
	agent.Call("list_changes", nil).Want(rig.Args{"total": changes})
	agent.Call("update_post", rig.Args{"id": id, "title": "Held", "meta": rig.Args{"source": ""}}).Want(rig.Args{"unchanged": true})
	warned(t, agent, "update_post", rig.Args{"id": id, "meta": rig.Args{"unknown": 1, "source": "a"}}, "ignored meta.unknown.")
	warned(t, agent, "create_post", rig.Args{"title": "New", "meta": rig.Args{"unknown": 1}}, "ignored meta.unknown.")

	term := agent.Call("create_term", rig.Args{"name": "R & D"}).Int("id")
	unwarned(t, agent, "update_term", rig.Args{"id": term, "name": "R & D"}).Want(rig.Args{"unchanged": true})
	toolFailure(t, agent.TryCall("update_settings", rig.Args{"timezone": "Mars/Olympus", "confirm": true})).Want(rig.Args{"reason": "no_effect"})
}

func unseenAddresses(t *testing.T, site *rig.Site, agent rig.Client) {
	page := site.AddPost(rig.Args{"post_type": "page", "post_name": "team"})
	moved := warned(t, agent, "update_post", rig.Args{"id": page, "slug": "people"}, site.URL+"/team/", "404")
	site.Get("/team/").Expect(404)
	contentUndo(agent, moved)
	unwarned(t, agent, "update_post", rig.Args{"id": site.AddPost(rig.Args{"post_name": "news"}), "slug": "tidings"})
	site.Get("/news/").Expect(301)
	warned(t, agent, "update_term", rig.Args{"id": 1, "slug": "general"}, "/category/uncategorized/", "404")
}

func unseenUpload(t *testing.T, _ *rig.Site, agent rig.Client) {
	photo := base64.StdEncoding.EncodeToString([]byte("\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic"))
	id := warned(t, agent, "upload_media", rig.Args{"filename": "a.heic", "data": photo}, "HEIC", "JPEG").Int("id")
	rig.Contains(t, agent.Call("get_media", rig.Args{"id": id}).Str("note"), "No image")
	unwarned(t, agent, "upload_media", rig.Args{"filename": "a.png", "data": cataloguePNG})
}

func unseenBuilders(t *testing.T, site *rig.Site, agent rig.Client) {
	const text = "<p>Open until five</p>"
	for _, c := range []struct{ kind, status, builder, word string }{
		{"page", "draft", "_layout", "dawn"}, {"page", "publish", "_layout", "dusk"}, {"page", "publish", "_canvas", "noon"},
		{"post", "publish", "_layout", "midnight"}, {"post", "publish", "_canvas", "teatime"},
	} {
		id := site.AddPost(rig.Args{"post_type": c.kind, "post_status": c.status, "post_content": text, "meta_input": rig.Args{c.builder: text}})
		warned(t, agent, "replace_text", replacing(id, "five", c.word), "will not see", "builder")
		rig.Contains(t, agent.Call("view_page", rig.Args{"id": id}).Str("text"), "Open until five")
		warned(t, agent, "get_post", rig.Args{"id": id}, "builder")
		rig.Contains(t, agent.Call("get_post", rig.Args{"ids": []int{id}, "type": c.kind}).Str("items.0.warning"), "builder")
		if c.status == "publish" {
			rig.Contains(t, agent.Call("search", rig.Args{"search": c.word}).Str("items.0.warning"), "builder")
		}
	}
	// The gateway has not seen this one edited.
	id := site.AddPost(rig.Args{"post_type": "page", "post_content": "<p>Stale words</p>", "meta_input": rig.Args{"_layout": text}})
	warned(t, agent, "get_post", rig.Args{"id": id}, "Stale words")
	warned(t, agent, "get_post", rig.Args{"id": site.AddPost(rig.Args{"post_type": "page", "meta_input": rig.Args{"_layout": text}})}, "empty", "builder")
	rig.Contains(t, agent.Call("search", rig.Args{"search": "stale"}).Str("items.0.warning"), "builder")
}

func unseenMenus(t *testing.T, site *rig.Site, agent rig.Client) {
	menu := unwarned(t, agent, "save_menu", rig.Args{"name": "Main"}).Int("id")
	warned(t, agent, "save_menu_item", rig.Args{"menu": menu, "object_id": 2}, "needs a location")
	assign := rig.Args{"id": menu, "locations": []string{"primary"}}
	assigned := unwarned(t, agent, "save_menu", assign)
	unwarned(t, agent, "save_menu_item", rig.Args{"menu": menu, "title": "Q&A's", "url": "https://example.com/q?a=1&b"})
	contentUndo(agent, assigned)
	site.PHP(`update_option('unseen', 'languages');`)
	warned(t, agent, "save_menu", assign, "do not see this menu", "Polylang")
}

func unseenCache(t *testing.T, site *rig.Site, agent rig.Client) {
	theme := site.PHP("return get_stylesheet();").Str("")
	edit := func(kind, slug, more string) rig.Args {
		args := rig.Args{"type": kind, "id": theme + "//" + slug}
		read := agent.Call("list_templates", args)
		args["version"], args["content"] = read.Str("version"), read.Str("content")+more
		return args
	}
	for _, slug := range []string{"single", "404", "search", "archive"} {
		unwarned(t, agent, "save_template", edit("wp_template", slug, contentParagraphs("Words for "+slug)))
	}
	unwarned(t, agent, "save_template", edit("wp_template_part", "footer", contentParagraphs("First words")))
	pattern := site.AddPost(rig.Args{"post_type": "wp_block", "post_content": contentParagraphs("Old offer")})
	post := site.AddPost(rig.Args{"post_content": contentParagraphs("Old news")})
	site.PHP(`update_option('unseen', 'cache');`)
	defer site.PHP(`delete_option('unseen');`)
	site.Get("/")
	agent.Call("view_page", rig.Args{"id": post})

	warned(t, agent, "save_template", edit("wp_template_part", "footer", contentParagraphs("Fresh greetings")), "do not see", "page cache")
	rig.Lacks(t, site.Get("/").Body, "Fresh greetings")
	warned(t, agent, "save_template", edit("wp_template_part", "footer", "<!-- wp:loginout /-->"), "page cache")
	warned(t, agent, "save_template", edit("wp_template", "single", contentParagraphs("Fresh byline")), "do not see", "page cache")
	offer := replacing(pattern, "Old", "New")
	offer["type"] = "wp_block"
	warned(t, agent, "replace_text", offer, "page cache")
	warned(t, agent, "replace_text", replacing(post, "Old", "New"), "page cache")
	warned(t, agent, "update_post", rig.Args{"id": post, "title": "Better headline"}, "page cache")
	warned(t, agent, "update_settings", rig.Args{"description": "New tagline", "confirm": true}, "page cache")
	agent.Call("view_page", rig.Args{"url": "/"}).Want(rig.Args{"cached": true})
}
