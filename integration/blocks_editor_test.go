package integration

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
)

// blockEditor is WordPress's own editor in Chromium, the judge of markup.
type blockEditor struct {
	*rig.Browser
	t *testing.T
}

type editorVerdict struct {
	Invalid string `json:"invalid"` // the first block that it rejects
	Saved   string `json:"saved"`   // what it would write back
}

func openBlockEditor(t *testing.T, s contentSite) blockEditor {
	browser := rig.NewBrowser(t)
	browser.Open(s.URL + "/wp-admin/post-new.php")
	browser.LogIn(s.Admin)
	rig.Eventually(t, "the editor's blocks", func() bool {
		return rig.Ask(browser, chromedp.Evaluate[bool](`!!window.wp?.blocks?.getBlockType('core/paragraph')`))
	})
	return blockEditor{browser, t}
}

func (e blockEditor) judge(markups ...string) []editorVerdict {
	return rig.Ask(e.Browser, chromedp.Evaluate[[]editorVerdict](`
		for (const level of ['log', 'info', 'warn', 'error', 'groupCollapsed']) console[level] = () => {};
		`+rig.Encode(e.t, markups)+`.map(markup => {
			const all = blocks => blocks.flatMap(block => [block, ...all(block.innerBlocks)]);
			const parsed = wp.blocks.parse(markup), invalid = all(parsed).find(block => !block.isValid);
			return {invalid: invalid ? invalid.name + ': ' + invalid.originalContent : '', saved: wp.blocks.serialize(parsed)};
		})`))
}

const everyMarkdown = "# One\n\n## Two *a* **b** ~~c~~\n\nText with [a link](https://a.example/?a=1&b=2 \"T\"), `code`, AT&T and \"quotes\".  \nA new line.\n\n" +
	"- a\n  - b\n    1. c\n    2. d\n- e\n\n3. Run:\n\n   ```sh\n   make [all] && cat <a\n   ```\n4. Done\n\n> A quote\n>\n> - in it\n\n" +
	"| A | B | C |\n|---|:-:|--:|\n| 1 | *2* |\n\n---\n\n![Far](https://a.example/a.png \"Title\")\n\n[![Linked](https://a.example/b.png)](https://a.example/)\n\n" +
	"[gallery ids=\"1\"]\n\n<!--more-->\n\n<details>\n<summary>More</summary>\n\nInside *it*\n\n</details>\n"

func TestBlocksInTheEditor(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		// These count requests, and the editor makes some of its own.
		checkOrdinaryEdits(t, s)
		checkReferences(t, s)
		editor := openBlockEditor(t, s)
		checkMarkdownInEditor(t, s, editor)
		checkRandomMarkdown(t, editor)
		checkReviewAgainstEditor(t, s, editor)
		checkPatterns(t, s, editor)
		checkTemplateBlocks(t, s, editor)
	})
}

func checkOrdinaryEdits(t *testing.T, s contentSite) {
	writer := s.node.As(s.Editor, "read", "write")
	id := s.budget(1, writer, "create_post", rig.Args{"content": everyMarkdown, "content_format": "markdown"}).Int("id")
	s.budget(2, writer, "edit_block", rig.Args{"id": id, "action": "append", "content": "### End", "content_format": "markdown"})
	rig.Contains(t, s.stored(id).Str("post_content"), `<!-- wp:heading {"level":3} -->`)
}

func checkMarkdownInEditor(t *testing.T, s contentSite, editor blockEditor) {
	file := s.PHP(`require_once ABSPATH . 'wp-admin/includes/image.php';
		imagepng(imagecreatetruecolor(700, 400), $path = wp_upload_dir()['path'] . '/a-cat.png');
		$id = wp_insert_attachment(['post_mime_type' => 'image/png', 'post_title' => 'Tom'], $path);
		wp_update_attachment_metadata($id, wp_generate_attachment_metadata($id, $path));
		return ['id' => $id, 'full' => wp_get_attachment_url($id), 'medium' => wp_get_attachment_image_url($id, 'medium')];`)
	markdown := func(text string) rig.Args {
		return rig.Args{"title": "Markdown", "content": text, "content_format": "markdown"}
	}
	writer := s.node.As(s.Editor, "read", "write")
	for _, client := range []rig.Client{writer, s.node.As(s.Author, "read", "write")} {
		made := client.Call("create_post", markdown(everyMarkdown+"\n![A cat]("+file.Str("full")+")\n\n![]("+file.Str("medium")+")"))
		stored := s.stored(made.Int("id")).Str("post_content")
		id := rig.Encode(t, file.Int("id"))
		rig.Contains(t, stored, `{"id":`+id+`,"sizeSlug":"full"`, `{"id":`+id+`,"sizeSlug":"medium"`, "wp-image-"+id)
		rig.Equal(t, "a warning", made.Has("warning"), false)
		verdict := editor.judge(stored)[0]
		rig.Equal(t, "the invalid block", verdict.Invalid, "")
		if s.Version == rig.Newest && client.Authorization() == writer.Authorization() {
			rig.Equal(t, "what the editor would save", verdict.Saved, stored)
		}
	}
	id := writer.Call("create_post", markdown(everyMarkdown)).Int("id")
	for _, active := range []string{"[a](javascript:alert(1))", "[a](java&#115;cript:alert(1))", "<script>a()</script>", `a <b onclick="a()">b</b>`} {
		contentRefused(t, writer, "tier_not_granted", "create_post", markdown(active))
	}
	writer.Call("create_post", markdown("```\n<script>a()</script>\n```"))
	rewritten := writer.Call("update_post", rig.Args{"id": id, "version": contentVersion(writer, id), "content": "Short", "content_format": "markdown"})
	rig.Contains(t, rewritten.Str("warning"), "lost", "shortcode")
	rig.Equal(t, "the body", s.stored(id).Str("post_content"), contentParagraphs("Short"))

	reply := s.node.Basic(s.Editor).Call("reply_to_comment", rig.Args{"post": s.AddPost(rig.Args{"comment_status": "open"}), "content": "**Yes**", "content_format": "markdown"})
	rig.Contains(t, s.PHP(`return get_comment($args[0])->comment_content;`, reply.Int("id")).Str(""), "<strong>Yes</strong>")
}

func checkRandomMarkdown(t *testing.T, editor blockEditor) {
	pieces := strings.Split("a¦b c¦ ¦\n¦\n\n¦\n\n¦  \n¦\n- ¦\n  - ¦\n1. ¦\n   ¦\n> ¦\n## ¦\n```\n¦\n    ¦*¦**¦~~¦`¦[¦](/a)¦![a](/b.png)¦[a](/c 'd')¦<b>¦</b>¦<br>¦<T>¦ <!-- a -->¦"+
		"&¦&amp;¦&nbsp;¦\\¦<¦>¦\"¦é😀¦\n---\n¦\n\na|b\n-|:-\n¦|¦<https://a.example>¦[gallery]¦\t¦\n\n<div>\n\na\n\n</div>\n\n", "¦")
	random := rand.New(rand.NewPCG(1, 2))
	var texts, markups []string
	for len(texts) < 400 {
		var text strings.Builder
		for range 1 + random.IntN(14) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		source, err := blocks.ParseMarkdown(t.Context(), text.String())
		if err != nil {
			t.Fatal(err)
		}
		if markup, err := source.Blocks(nil); err == nil {
			texts, markups = append(texts, text.String()), append(markups, markup)
		}
	}
	for i, verdict := range editor.judge(markups...) {
		if review := blocks.ReviewEdit("", markups[i]); verdict.Invalid != "" || review.Invalid != nil || review.Doubtful != nil {
			t.Errorf("%q: the editor rejects %q, and the review says %q", texts[i], verdict.Invalid, review)
		}
	}
}

func wrongBlock(opener, html string) string {
	name, _, _ := strings.Cut(opener, " ")
	return "<!-- wp:" + opener + " -->" + html + "<!-- /wp:" + name + " -->"
}

func checkReviewAgainstEditor(t *testing.T, s contentSite, editor blockEditor) {
	writer, inner := s.node.As(s.Editor, "read", "write"), contentParagraphs("a")
	for _, wrong := range [][3]string{
		{"heading", "<h3>a</h3>", `{"level":3}`},
		{`heading {"level":3}`, "<h2>a</h2>", `{"level":2}`},
		{"image", `<img src="/a.png" alt=""/>`, `<figure class="wp-block-image">`},
		{"group", `<div class="wp-block-group">` + inner, "add </div>"},
		{"group", `<div class="wp-block-group">` + inner + "</div></div>", "closes nothing"},
		{"group", `<section class="wp-block-group">` + inner + "</section>", `"tagName":"section"`},
		{"group", `<div class="wp-block-group"><p>a</p></div>`, "outside any block"},
		{"list", "<ol>" + wrongBlock("list-item", "<li>a</li>") + "</ol>", `"ordered":true`},
		{"code", "<code>a</code>", "<pre"},
	} {
		markup := wrongBlock(wrong[0], wrong[1])
		text := writer.CallError("create_post", rig.Args{"content": markup})
		rig.Contains(t, rig.ParseJSON(t, text).Want(rig.Args{"reason": "invalid_blocks"}).Str("error"), wrong[2])
		rig.Equal(t, "the editor accepts "+markup, editor.judge(markup)[0].Invalid == "", false)
	}
	for _, doubtful := range [][3]string{
		{"heading", `<h2 style="color:red">a</h2>`, "style"},
		{`heading {"textColor":"contrast"}`, "<h2>a</h2>", "has-contrast-color"},
		{"group", "<div>" + inner + "</div>", "wp-block-group"},
		{`image {"id":5}`, `<figure class="wp-block-image"><img src="/a.png" alt=""/></figure>`, "wp-image-5"},
		{"html", "<div>", "pair up"},
		{"list", "<ul>" + inner + "</ul>", "only list-item"},
	} {
		rig.Contains(t, writer.Call("create_post", rig.Args{"content": wrongBlock(doubtful[0], doubtful[1])}).Str("warning"), doubtful[2])
	}

	// What a post holds is not judged, nor is its return.
	held := wrongBlock("heading", "<h3>Old</h3>")
	id := s.AddPost(rig.Args{"post_status": "draft", "post_content": held})
	writer.Call("replace_text", rig.Args{"id": id, "old_text": "Old", "new_text": "New"})
	writer.Call("undo_change", catalogueUndo(writer.Call("edit_block", rig.Args{"id": id, "action": "remove", "position": "1", "expect": "New"})))
	rig.Contains(t, s.stored(id).Str("post_content"), "<h3>New</h3>")
	contentRefused(t, writer, "invalid_blocks", "edit_block", rig.Args{"id": s.AddPost(rig.Args{"post_content": inner}), "action": "append", "content": held})

	// Nothing is refused that the editor accepts, in any of a block's older forms either.
	var variants []string
	for name := range strings.FieldsSeq(`audio button buttons code column columns cover embed gallery group heading image list list-item
		media-text paragraph preformatted pullquote quote separator spacer table verse video html`) {
		for _, form := range []string{
			"a", inner, "<p>a</p>", "<div></div>", "<div>" + inner + "</div>", `<div class="wp-block-NAME">`, `<div class="wp-block-NAME">a</div>`, `<div class="wp-block-NAME"/>`,
			`<section class="wp-block-NAME"></section>`, "<hr>", `<a class="wp-block-NAME">a</a>`, `<ul class="wp-block-NAME"><li>a<li>b</ul>`, `<img src="a">`,
			"<pre>a</pre>", "<H2>a</H2>", "<h2>a<b></h2>", "<li>a</b></li>", "<blockquote><p>a</blockquote>", "<table></table>", "<!-- a -->",
		} {
			variants = append(variants, wrongBlock(name, strings.ReplaceAll(form, "NAME", name)))
		}
	}
	for i, verdict := range editor.judge(variants...) {
		if review := blocks.ReviewEdit("", variants[i]); verdict.Invalid == "" && review.Invalid != nil {
			t.Errorf("the editor accepts %s, and the review says %q", variants[i], review.Invalid)
		}
	}
}

func checkPatterns(t *testing.T, s contentSite, editor blockEditor) {
	patterns := s.REST(s.Admin, "GET", "/wp/v2/block-patterns/patterns", nil).JSON()
	names, markups := patterns.Strs("*.name"), patterns.Strs("*.content")
	for _, route := range []string{"/wp/v2/templates", "/wp/v2/template-parts"} {
		markups = append(markups, s.REST(s.Admin, "GET", route, nil).JSON().Strs("*.content.raw")...)
	}
	for i, verdict := range editor.judge(markups...) {
		if review := blocks.ReviewEdit("", markups[i]); verdict.Invalid == "" && (review.Invalid != nil || review.Doubtful != nil) {
			t.Errorf("the editor accepts %.200q, and the review says %q %q", markups[i], review.Invalid, review.Doubtful)
		}
	}

	writer := s.node.As(s.Editor, "read", "write")
	listed := writer.Call("list_patterns", nil)
	page := writer.Call("create_post", rig.Args{"type": "page", "title": "Landing"})
	insert := rig.Args{"id": page.Int("id"), "type": "page", "action": "append", "patterns": names[len(names)-6:]}
	inserted := writer.Call("edit_block", insert)
	if size := len(listed.String() + page.String() + rig.Encode(t, insert) + inserted.String()); size > 10_000 {
		t.Errorf("a page of six patterns took %d bytes", size)
	}
	stored := s.stored(page.Int("id")).Str("post_content")
	rig.Contains(t, stored, strings.TrimSpace(markups[len(names)-6]), strings.TrimSpace(markups[len(names)-1]))
	rig.Equal(t, "the invalid block", editor.judge(stored)[0].Invalid, "")
	for rest := names; len(rest) > 0; rest = rest[min(50, len(rest)):] {
		insert["patterns"] = rest[:min(50, len(rest))]
		writer.Call("edit_block", insert)
	}
	insert["patterns"] = []string{names[0], "no/such"}
	contentRefused(t, writer, "bad_arguments", "edit_block", insert, "no/such")
}

func checkReferences(t *testing.T, s contentSite) {
	admin := s.node.Basic(s.Admin)
	warning := func(markup string) string {
		if made := admin.Call("create_post", rig.Args{"content": markup}); made.Has("warning") {
			return made.Str("warning")
		}
		return ""
	}
	coloured := func(slug string) string {
		return wrongBlock(`paragraph {"textColor":"`+slug+`"}`, `<p class="has-`+slug+`-color has-text-color">a</p>`)
	}
	rig.Contains(t, warning(`<!-- wp:acme/map /--><!-- wp:block {"ref":9999} /--><!-- wp:navigation {"ref":9998} /--><!-- wp:pattern {"slug":"no/such"} /-->`+
		`<!-- wp:template-part {"slug":"nowhere"} /-->`+coloured("mauve")), "acme/map", "9999", "9998", "no/such", "nowhere", "mauve", "contrast")
	synced := rig.Encode(t, s.AddPost(rig.Args{"post_type": "wp_block"}))
	rig.Equal(t, "the warning", warning(`<!-- wp:block {"ref":`+synced+`} /--><!-- wp:template-part {"slug":"header"} /-->`+coloured("contrast")), "")
	s.budget(1, admin, "create_post", rig.Args{"content": coloured("base")})
	rig.Equal(t, "a warning of a newer block", warning("<!-- wp:footnotes /-->") != "", s.Version == rig.Oldest)

	// A colour that the owner has just added counts.
	s.PHP(`wp_set_current_user(1); wp_update_post(['ID' => WP_Theme_JSON_Resolver::get_user_global_styles_post_id(), 'post_content' => wp_slash($args[0])]);`,
		`{"version":2,"isGlobalStylesUserThemeJSON":true,"settings":{"color":{"palette":{"custom":[{"slug":"mauve","name":"Mauve","color":"#e0b0ff"}]}}}}`)
	rig.Eventually(t, "the new colour", func() bool { return warning(coloured("mauve")) == "" })
}

func checkTemplateBlocks(t *testing.T, s contentSite, editor blockEditor) {
	admin := s.node.Basic(s.Admin)
	id := s.PHP(`return get_stylesheet() . '//header';`).Str("")
	part := rig.Args{"type": "wp_template_part", "id": id, "outline": true}
	first := admin.Call("list_templates", part)
	edit := rig.Args{"type": "wp_template_part", "template": id, "action": "insert_before", "position": "1", "version": first.Str("version"),
		"content": "Closed on **Monday**", "content_format": "markdown"}
	contentRefused(t, s.node.As(s.Admin, "read", "write"), "tier_not_granted", "edit_block", edit)
	contentRefused(t, s.node.Basic(s.Editor), "missing_capability", "edit_block", edit)
	contentRefused(t, s.node.Client().Bearer(s.node.Token(s.Admin, "--tiers", "read,write,publish", "--tools", "edit_block").Token), "tool_not_granted", "edit_block", edit)
	for option, reason := range map[string]string{"deny `tool == \"save_template\"`": "denied_by_rule", "require_approval save_template": "approval_required"} {
		contentRefused(t, s.Gateway(allowAll, option).As(s.Admin, "read", "write", "publish"), reason, "edit_block", edit)
	}
	changed := admin.Call("edit_block", edit)
	shown := regexp.MustCompile(`Closed on <strong>Monday`)
	rig.Equal(t, "the notice on the front page", shown.MatchString(s.Get("/").Body), true)
	rig.Equal(t, "the blocks", len(admin.Call("list_templates", part).List("outline")), len(first.List("outline"))+1)
	contentRefused(t, admin, "stale_version", "edit_block", edit)
	admin.Call("undo_change", catalogueUndo(changed))
	rig.Equal(t, "the notice after the undo", shown.MatchString(s.Get("/").Body), false)

	widget := rig.Args{"area": "wp_inactive_widgets", "content": "### Hours", "content_format": "markdown"}
	admin.Call("save_widget", widget)
	rig.Contains(t, s.PHP(`return implode(array_column(get_option('widget_block'), 'content'));`).Str(""), `{"level":3}`, "Hours</h3>")
	widget["content"] = wrongBlock("heading", "<h3>a</h3>")
	contentRefused(t, admin, "invalid_blocks", "save_widget", widget)

	id = admin.Call("save_template", rig.Args{"slug": "page-notice", "content": "# Notice", "content_format": "markdown"}).Str("id")
	contentRefused(t, admin, "invalid_blocks", "edit_block", rig.Args{"template": id, "action": "append", "content": wrongBlock("heading", "<h3>a</h3>")})
	admin.Call("edit_block", rig.Args{"template": id, "action": "insert_after", "position": "1", "expect": "Notice", "patterns": "core/query-standard-posts"})
	markup := admin.Call("list_templates", rig.Args{"id": id}).Str("content")
	rig.Contains(t, markup, "Notice</h1>", "wp:post-template")
	rig.Equal(t, "the invalid block", editor.judge(markup)[0].Invalid, "")
}
