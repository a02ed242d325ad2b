package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const (
	lossFrame  = `<iframe src="https://maps.example/1"></iframe>`
	wouldStrip = "would_strip_markup"
)

func TestAnEditStripsNothingThatItDidNotTouch(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		author, editor := s.node.Basic(s.Author), s.node.Basic(s.Editor)
		add := func(field, markup string) int {
			in := map[string]string{field: markup}
			return s.AddPost(rig.Args{"post_author": s.Author.ID, "post_title": "Title" + in["post_title"],
				"post_content": contentParagraphs("Word") + in["post_content"], "post_excerpt": in["post_excerpt"]})
		}
		word := func(id int) rig.Args { return rig.Args{"id": id, "old_text": "Word", "new_text": "Term"} }

		for _, lost := range [][3]string{
			{"post_content", lossFrame, "<iframe>"},
			{"post_content", `<a href="/" onclick="count()">x</a>`, "onclick"},
			{"post_content", `<p style="color:red;behavior:none">x</p>`, "behavior"},
			{"post_content", `<a href="whatsapp://send">x</a>`, "whatsapp"},
			{"post_content", `<!-- wp:acme/map {"embed":"\u003ciframe\u003e"} /-->`, "<iframe>"},
			{"post_content", `<p>I <3 it -> a lot</p>`, "<3"},
			{"post_excerpt", lossFrame, "excerpt"},
			{"post_title", "Two<br>lines", "title"},
		} {
			id := add(lost[0], lost[1])
			before := s.stored(id).String()
			text := author.CallError("replace_text", word(id))
			rig.Contains(t, rig.ParseJSON(t, text).Want(rig.Args{"reason": wouldStrip}).Str("error"), lost[2], "an editor")
			rig.Equal(t, "the post", s.stored(id).String(), before)
		}

		id := add("post_content", lossFrame)
		contentRefused(t, author, wouldStrip, "update_post", rig.Args{"id": id, "status": "draft"})
		contentRefused(t, author, wouldStrip, "update_post", rig.Args{"id": id, "tags": "new"})
		contentRefused(t, author, wouldStrip, "trash_post", rig.Args{"id": id})
		contentRefused(t, s.node.As(s.Author, "read", "write"), wouldStrip, "replace_text", word(id))
		s.budget(2, editor, "replace_text", word(id))
		removed := author.Call("replace_text", rig.Args{"id": id, "old_text": lossFrame, "new_text": ""})
		contentRefused(t, author, wouldStrip, "undo_change", catalogueUndo(removed))

		// WordPress only respells these.
		s.budget(2, author, "replace_text", word(add("post_content", `<p class="a">R &amp; D<br/><a href="https://a.example/?a=1&b=2">x</a></p>`)))
		s.budget(4, author, "replace_text", word(add("post_content", `<!--more--><!-- a -- note --><P STYLE='color: red; margin:0;' data-x=1>a < b &hellip; AT&T</P>`+
			`<!-- wp:image {"url":"https://a.example/?a\u0026b","style":{"x":{}}} --><img src=a.png width="1"/><!-- /wp:image --><video controls></video>`)))
		author.Call("replace_text", word(add("post_title", "<em>Tom</em> & Jerry")))

		// What the edit itself brings is reported, however much is respelled before it.
		breaks := add("post_content", strings.Repeat("<p>A line<br/></p>", 300)+"End")
		added := author.Call("replace_text", rig.Args{"id": breaks, "old_text": "End", "new_text": lossFrame})
		rig.Contains(t, added.Str("differences.0.sent"), "<iframe")

		file := s.PHP(`return wp_insert_attachment(['post_mime_type' => 'image/png', 'post_author' => $args[0], 'post_content' => $args[1]], 'a.png');`, s.Author.ID, lossFrame).Int("")
		contentRefused(t, author, wouldStrip, "update_media", rig.Args{"id": file, "alt_text": "A map"})

		// An administrator's capabilities still list unfiltered_html here.
		admin, withFrame, inExcerpt := s.node.Basic(s.Admin), add("post_content", lossFrame), add("post_excerpt", lossFrame)
		template := admin.Call("save_template", rig.Args{"slug": "map", "content": "<!-- wp:html -->" + lossFrame + "<!-- /wp:html -->"}).Str("id")
		menu := admin.Call("save_menu", rig.Args{"name": "Main"}).Int("id")
		item := admin.Call("save_menu_item", rig.Args{"menu": menu, "title": `<span class="icon"></span> Home`, "url": "https://a.example/"}).Int("id")
		s.Define(rig.Args{"DISALLOW_UNFILTERED_HTML": true})
		contentRefused(t, admin, wouldStrip, "replace_text", word(withFrame))
		contentRefused(t, admin, wouldStrip, "replace_text", word(inExcerpt))
		contentRefused(t, admin, wouldStrip, "save_template", rig.Args{"id": template, "title": "Map"})
		contentRefused(t, admin, wouldStrip, "save_menu_item", rig.Args{"id": item, "url": "https://b.example/"})

		s.SetPlugin("frames", `add_filter('wp_kses_allowed_html', fn ($tags) => $tags + ['iframe' => ['src' => true]]);`)
		author.Call("replace_text", word(withFrame))
		rig.Contains(t, s.stored(withFrame).Str("post_content"), "Term", lossFrame)
	})
}

func TestAClassicPostKeepsItsParagraphs(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		editor, block := s.node.Basic(s.Editor), "<!-- wp:html --><hr><!-- /wp:html -->"
		between := regexp.MustCompile(`\s*(<[^>]*>)\s*`)
		shown := func(id int) string {
			rendered := s.REST(rig.User{}, "GET", fmt.Sprint("/wp/v2/posts/", id), nil).JSON().Str("content.rendered")
			return between.ReplaceAllString(strings.Replace(rendered, "<hr>", "", 1), "$1")
		}
		for _, classic := range []string{
			"One.\n\nTwo.",
			"One.\r\nLine<br>\r\n\r\n\r\n<strong>Two</strong><br /><br />Three\r\n\r\n<!--more-->\r\n\r\n&nbsp;\r\n\r\nFour $1",
			"<h2>One.</h2>\nText\n<ul>\n\t<li>a\n\nb</li>\n\t<li>c</li>\n</ul>\n<blockquote>Said\n\nso</blockquote>\n<div>In\n\na box</div><hr class=\"a\" />End",
			"One.\n\n<pre class=\"x\">a\n\n<b>b</b>\n<p>c</pre>\n\n<a\nhref=\"/\">link</a>\n<script>a()\nb()</script>\n<table>\n<tr>\n<td>x</td>\n</tr>\n</table>",
			"One.\n\n[caption width=\"9\"]<img src=\"a.png\" /> Text[/caption]\n\n<figure>\n<video>\n<source src=\"a\">\n</video>\n<figcaption>c</figcaption>\n</figure>\n\n<select>\n<option>a</option>\n</select>",
		} {
			id := s.AddPost(rig.Args{"post_content": classic})
			before := shown(id)
			change := editor.Call("edit_block", rig.Args{"id": id, "action": "append", "content": block})
			rig.Equal(t, "what visitors see", shown(id), before)
			contentUndo(editor, change)
			s.stored(id).Want(rig.Args{"post_content": classic})
		}
		for tool, args := range map[string]rig.Args{
			"edit_block":   {"action": "insert_before", "position": 1, "content": block},
			"replace_text": {"old_text": "Two.", "new_text": block + "Two."},
			"update_post":  {"content": "One.\n\nTwo.\n\n" + block},
		} {
			id := s.AddPost(rig.Args{"post_content": "One.\n\nTwo."})
			args["id"], args["version"] = id, contentVersion(editor, id)
			editor.Call(tool, args)
			rig.Equal(t, tool, shown(id), "<p>One.</p><p>Two.</p>")
		}
		id := s.AddPost(rig.Args{"post_content": "One.\n\nTwo."})
		editor.Call("edit_block", rig.Args{"id": id, "action": "append", "content": "Three."})
		s.stored(id).Want(rig.Args{"post_content": "One.\n\nTwo.\n\nThree."})
		s.node.As(s.Editor, "read", "write").Call("edit_block", rig.Args{"id": id, "action": "append", "content": block}).Want(rig.Args{"proposal": true})
		rig.Contains(t, s.PHP(`return wp_get_post_autosave($args[0])->post_content;`, id).Str(""), "<p>Two.</p>")
	})
}

func TestADateIsShownAsWhatItDoes(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		editor := s.node.Basic(s.Editor)
		s.PHP(`update_option('timezone_string', 'Asia/Kolkata');`)
		local := func(from time.Duration) string {
			return time.Now().UTC().Add(330*time.Minute + from).Format("2006-01-02T15:04:05")
		}
		does := func(verb, status, tool string, args rig.Args) int {
			t.Helper()
			result := editor.Call(tool, args).Want(rig.Args{"status": status})
			rig.Contains(t, editor.Call("list_changes", nil).Str("items.0.summary"), verb)
			return result.Int("id")
		}

		for _, date := range []string{"2001-01-01", local(-time.Hour), time.Now().Add(-time.Hour).Format(time.RFC3339)} {
			contentRefused(t, editor, "bad_arguments", "create_post", rig.Args{"title": "x", "status": "future", "date": date}, "Asia/Kolkata", "The site's time is 2")
		}
		old := s.AddPost(rig.Args{"post_status": "draft", "post_date": "2001-01-01 00:00:00", "post_date_gmt": "2001-01-01 00:00:00"})
		editor.Call("update_post", rig.Args{"id": old, "title": "Saved since"})
		contentRefused(t, editor, "bad_arguments", "update_post", rig.Args{"id": old, "status": "future"}, "has passed")

		id := does("Schedule", "future", "create_post", rig.Args{"title": "x", "status": "future", "date": local(time.Hour)})
		contentRefused(t, editor, "bad_arguments", "update_post", rig.Args{"id": id, "status": "future", "date": "2001-01-01"}, "has passed")
		contentRefused(t, editor, "bad_arguments", "update_post", rig.Args{"id": id, "status": "publish"}, "is scheduled")
		does("Edit", "future", "update_post", rig.Args{"id": id, "title": "y"})
		does("Publish", "publish", "update_post", rig.Args{"id": id, "date": local(-time.Hour)})
		does("Unpublish", "future", "update_post", rig.Args{"id": id, "date": "2090-01-01"})
		does("Schedule", "future", "create_post", rig.Args{"title": "x", "status": "publish", "date": local(time.Hour)})
		rig.Contains(t, editor.Call("update_post", rig.Args{"id": 1, "date": "2090-01-01"}).Str("warning"), "visitors cannot see it")

		// A post that missed its schedule is published by any save.
		s.PHP(`$wpdb->update($wpdb->posts, ['post_date' => '2001-01-01 05:30:00', 'post_date_gmt' => '2001-01-01 00:00:00'], ['ID' => $args[0]]);`, id)
		does("Publish", "publish", "update_post", rig.Args{"id": id, "title": "z"})
	})
}
