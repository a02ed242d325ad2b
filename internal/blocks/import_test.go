package blocks

import (
	"context"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func imported(ctx context.Context, markdown string) (string, error) {
	source, err := ParseMarkdown(ctx, markdown)
	if err != nil {
		return "", err
	}
	source.Images()
	return source.Blocks(map[string]Image{"/a.png": {ID: 7, Size: "full"}})
}

func TestMarkdownBecomesBlocks(t *testing.T) {
	const button = "<!-- wp:buttons -->\n<div class=\"wp-block-buttons\">\n\n    *a*</div>\n<!-- /wp:buttons -->"
	for _, c := range [][2]string{
		{"", ""},
		{"a\r\nb  \r\nc", "<p>a b<br>c</p>"},
		{"### A *b* **c** ~~d~~", `<h3 class="wp-block-heading">A <em>b</em> <strong>c</strong> <s>d</s></h3>`},
		{`AT&T &copy; \* "q" &amp;lt; 1 < 2`, `<p>AT&amp;T © * "q" &amp;lt; 1 &lt; 2</p>`},
		{"List<String> <kbd>a</kbd> <b>c <div> `[a] <b>\\*`", `<p>List&lt;String&gt; <kbd>a</kbd> &lt;b&gt;c &lt;div&gt; <code>&#91;a] &lt;b&gt;\*</code></p>`},
		{"[a][r] <b@c.example>\n\n[r]: /x?a=1&copy=2 'T\"'", `<p><a href="/x?a=1&amp;copy=2" title="T&quot;">a</a> <a href="mailto:b@c.example">b@c.example</a></p>`},
		{"```go\n<!-- wp:a /-->\n\thttps://a.example/\n```", "<pre class=\"wp-block-code\"><code>&lt;!-- wp:a /--&gt;\n\thttps:&#47;&#47;a.example/</code></pre>"},
		{"![A *b*](/a.png)", `<figure class="wp-block-image size-full"><img src="/a.png" alt="A b" class="wp-image-7"/></figure>`},
		{"- a\n  - b\n- c", "<ul class=\"wp-block-list\"><li>a<ul class=\"wp-block-list\"><li>b</li></ul></li>\n\n<li>c</li></ul>"},
		{"1. a\n\n       b\n2. c", "<ol class=\"wp-block-list\"><li>a</li></ol>\n\n<pre class=\"wp-block-code\"><code>b</code></pre>\n\n<ol start=\"2\" class=\"wp-block-list\"><li>c</li></ol>"},
		{"a|b\n-|-:\n`c\\|d`", `<figure class="wp-block-table"><table><thead><tr><th>a</th><th class="has-text-align-right" data-align="right">b</th></tr></thead>` +
			`<tbody><tr><td><code>c|d</code></td><td class="has-text-align-right" data-align="right"></td></tr></tbody></table></figure>`},
		{"<details>\n\n*a*\n\n</details>\n\nb", "<details>\n<p><em>a</em></p>\n</details>\n\n<p>b</p>"},
		{`[gallery ids="1"]`, `[gallery ids="1"]`},
		{"a\n" + button + "\nb", "<p>a</p>\n\n" + HTML(button) + "\n\n<p>b</p>"},
	} {
		if got, err := imported(t.Context(), c[0]); err != nil || HTML(got) != c[1] || CheckEdit("", got) != nil {
			t.Errorf("%q:\n got %q, %v\nwant %q", c[0], HTML(got), err, c[1])
		}
	}
}

func TestMarkdownThatIsRefused(t *testing.T) {
	for _, c := range [][2]string{
		{"a\n\n{acme/map block}", "lose that block"},
		{"<div>\n\na", "never closes its <div>"},
		{strings.Repeat("a", MaxMarkdownBytes+1), "the limit is"},
		{"a\n\n" + strings.Repeat("> ", 30), "line 3: the Markdown has more than 20 lists and quotes"},
		{strings.Repeat("*a", 2000), "signs of formatting"},
		{strings.Repeat("a\n", 3000), "lines in one paragraph"},
		{strings.Repeat("a|", 500) + "\n" + strings.Repeat("-|", 500) + strings.Repeat("\na", 500), "table cells"},
		{"[a]: " + strings.Repeat("b", 10_000) + strings.Repeat("\n\n[a]", 1000), "repeat too much"},
	} {
		if _, err := imported(t.Context(), c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.40q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func FuzzImportCost(f *testing.F) {
	costtest.Fuzz(f, 1000, func(text string) { _, _ = imported(context.Background(), text) },
		"# a\n\n*b* [c](d)\n\n", "- a\n", "1. a\n\n       b\n", "- a\n  - b\n    > c\n", "> ", "- ", "*a_ ", "[a](", "[a](b\n\n", "![a](№)\n\n", "`a``",
		"[№]: a\n", "[№]: a\n\n", "[a]: «b»\n\n«![a]\n\n»", "«a|»\n«-|»\n«a\n»", "a|b\n-|-\n`\\|`\n\n", "a|b\n-|-\nc|d\n\n", "«<div>\n\n»«a\n\n»«</div>\n\n»",
		"a <b>", "a <!--", "<!-- wp:a -->\n", "<!-- wp:a {\n", "- - - - a«\n»", "- a\n«\n  b\n»", "&", "&#1", "\\", "a ", "a«  »b", "#", "```\n", "<p« a№»>", "a\n=\n", "\t")
}
