package blocks

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/html"
	"pgregory.net/rapid"
)

var activeContent = []string{
	`<script>a()</script>`, `<ScRiPt src=//example.com/a.js></sCrIpT>`, `<script>a()`, `<script/x>a()</script>`,
	`<img src=x onerror=a()>`, `<img/src="x"/ONERROR="a()">`, "<img src=x\fonerror\n=\na()>", `<img src="x"onerror="a()">`,
	`<img src=x onerror=a() `, `<a title="`, `<!-- never closed >`, `<textarea>`, `<plaintext>`,
	`<a href="javascript:a()">x</a>`, `<a href=" JaVa&#x09;Script&colon;a()">x</a>`, "<a href='\x01java\nscript:a()'>x</a>",
	`<a href="&#106avascript:a()">x</a>`, `<a href="vbscript:a">x</a>`, `<a href="data:text/html;base64,AAAA">x</a>`,
	`<a href="data:image/svg+xml,x">x</a>`, `<button formaction="/x">`, `<form action="https://example.com"></form>`,
	`<iframe srcdoc="x"></iframe>`, `<iframe src="https://example.com"></iframe>`, `<object data="x"></object>`, `<embed src="x">`,
	`<base href="https://example.com">`, `<meta http-equiv="refresh" content="0;url=x">`, `<link rel="stylesheet" href="x">`,
	`<style>p{}</style>`, `<p style="width: expression(a())">`, `<p style="background:url(java\73 cript:a())">`,
	`<svg onload=a()></svg>`, `<svg><a xlink:href="javascript:a()"></a></svg>`, `<svg><script>a()</script></svg>`,
	`<svg><a><set attributeName="href" to="x"/></a></svg>`, `<svg><foreignObject><p>x</p></foreignObject></svg>`,
	`<svg><title><img src=x onerror=a()></title></svg>`, `<svg><![CDATA[ > ]]></svg>`, `<svg>`, `<div><svg></div><math></svg>`,
	`<noscript><p title="</noscript><img src=x onerror=a()>">`, `<math><mtext><table><mglyph></mglyph></table></mtext></math>`,
	`<!--><img src=x onerror=a()>-->`, `<!-- --!><img src=x onerror=a()>-->`, `<!--[if IE]><script>a()</script><![endif]-->`,
	`<select><xmp><img src=x onerror=a()></xmp></select>`, `<a data-caption="&lt;img src=x onerror=a()&gt;">x</a>`,
	`<a data-wp-bind--href="context.url">x</a>`, `<?php a(); ?>`,
	// WordPress joins the halves when it drops what lies between them.
	`<scr<!-- wp:spacer /-->ipt>a()`, `<<!-- wp:spacer /-->img src=x onerror=a()>`, `<<!--noteaser-->img src=x onerror=a()>`,
	`<a href="java<!-- wp:x -->y<!-- /wp:x -->script:a()">`, `<a href="java<!--noteaser-->script:a()">`,
	`<[gallery ids=0]img src=x onerror=a()>`, `<a title="" title="<!--nextpage--><img src=x onerror=a()>">`,
	`<!-- wp:navigation-link {"url":"javascript:a()"} /-->`, `<!-- wp:x {"links":[{"a":1},"java\u0073cript:a()"]} /-->`,
	`<!-- wp:search {"label":"\u003cimg src=x onerror=a()\u003e"} /-->`, `<!-- wp:x {"className":"a\" onclick=\"a()"} /-->`,
	`<!-- wp:x {"url":"x","url":"javascript:a()"} /-->`, `<!-- wp:x {broken <script>a()</script>} /-->`,
	`<!-- wp:template-part {"tagName":"script"} /-->`, `<!-- wp:x {"a":"--><b>"} /-->`,
	`[button url="javascript:a()"]`, `[box class='x" onmouseover="a()']`, `[box title="\x3cscript\x3e"]`,
}

var inertContent = []string{
	``, `plain text, 1 < 2 and 3 > 2 <3`, `JavaScript: The Good Parts`, `<p>Use javascript:void(0) and onclick="a()" less.</p>`,
	`<pre><code>&lt;script&gt;a()&lt;/script&gt; &lt;a href="#" onclick="a()"&gt;</code></pre>`,
	`<img src="a.png" alt="JavaScript: the &lt;script&gt; tag" title="a<b">`, `<img src="data:image/png;base64,AAAA">`,
	`<a href="https://example.com/?q=javascript:a">x</a> <a href="mailto:a@example.com">y</a>`,
	`<p style="color:red;scroll-behavior:smooth;background:url(https://example.com/a.png)">x</p>`,
	`<svg viewBox="0 0 1 1"><title>Dot</title><g><path d="M0 0"/></g></svg>`, `<math><mi>x</mi><mo>=</mo><mn>1</mn></math>`,
	`<select><option>a<option>b</select><textarea>a < b</textarea>`, `a<!--more-->b<!--nextpage-->c<!-- a note -->`,
	`<!-- wp:heading {"level":3,"metadata":{"name":"Data: a, b"}} --><h3>x</h3><!-- /wp:heading -->`,
	`<!-- wp:navigation-link {"label":"JavaScript: \u003cb\u003enews\u003c/b\u003e","url":"/js"} /-->`,
	`[gallery ids="1,2"] [shop online="yes" only="new"] [1] [sic]`, `<details open><summary>a</summary>b</details>`,
}

func TestActiveContent(t *testing.T) {
	for _, text := range activeContent {
		if NewActive("content", "", text) == nil {
			t.Errorf("passed: %s", text)
		}
	}
	for _, text := range inertContent {
		if active := NewActive("content", "", text); active != nil {
			t.Errorf("refused %s: %s", text, active)
		}
	}
}

func TestActiveFields(t *testing.T) {
	for _, c := range []struct {
		field, text string
		active      bool
	}{
		{"title", `JavaScript: The Good Parts`, false},
		{"title", `Bob's "online=yes" switch`, false},
		{"title", `x" onmouseover="a()`, true},
		{"title", `<b>x</b>' autofocus onfocus='a()`, true},
		{"excerpt", `<img src=x onerror=a()>`, true},
		{"url", `https://example.com/onboarding=1`, false},
		{"url", ` JAVA&#115;CRIPT:a()`, true},
		{"footnotes", `[{"content":"\u003cimg src=x onerror=a()\u003e"}]`, true},
		{"footnotes", `[{"content":"<a href=\"/a\">JavaScript: a book</a>"}]`, false},
	} {
		if got := NewActive(c.field, "", c.text); (got != nil) != c.active {
			t.Errorf("%s %s: got %v", c.field, c.text, got)
		}
	}
}

func TestActiveJSON(t *testing.T) {
	before := jsontext.Value(`{"code":"<script>a()<\/script>","n":1}`)
	if active := NewActiveJSON("meta", before, jsontext.Value(`{"n":2,"code":"\u003cscript>a()</script>"}`)); active != nil {
		t.Errorf("another spelling of the same JSON is new: %s", active)
	}
	want := `meta holds a URL that can run script (link: javascript:a())`
	if active := NewActiveJSON("meta", nil, jsontext.Value(`{"a":{"link":["javascript:a()"]}}`)); active == nil || active.String() != want {
		t.Errorf("got %v, want %s", active, want)
	}
}

func TestWhatIsNew(t *testing.T) {
	const script = `<script>if (a<b) c("<p>")</script>`
	for _, c := range []struct {
		name, before, after string
		active              bool
	}{
		{"an edit elsewhere", `<p>a</p>` + script, `<svg><g/></svg><p>b</p>` + script + `<p>c</p>`, false},
		{"beside a commented script", `a<!-- ` + script + ` -->`, `b<!-- ` + script + ` -->c`, false},
		{"moved", script + `<p>a</p>`, `<p>a</p>` + script, false},
		{"removed", script, ``, false},
		{"before an unclosed script", `a<script>b`, `c<script>b`, false},
		{"copied", script, script + script, true},
		{"changed", script, strings.Replace(script, "c(", "d(", 1), true},
		{"uncommented", `<!-- ` + script + ` -->`, script, true},
		{"unescaped", html.EscapeString(script), script, true},
		{"out of a textarea", `<textarea>` + script + `</textarea>`, script, true},
		{"out of a template", `<template>` + script + `</template>`, `<template></template>` + script, true},
		{"out of an attribute", `<a title='` + script + `'>`, `<a title=''>` + script, true},
		{"textarea into SVG", `<textarea>` + script + `</textarea>`, `<svg><textarea>` + script + `</textarea></svg>`, true},
		{"xmp into select", `<xmp>` + script + `</xmp>`, `<select><xmp>` + script + `</xmp></select>`, true},
		{"type dropped", `<script type="text/plain">a()</script>`, `<script>a()</script>`, true},
		{"after an unclosed script", `<script>a<!-- wp:x /-->b`, `<script>a<!-- wp:x /-->c`, true},
	} {
		if got := NewActive("content", c.before, c.after); (got != nil) != c.active {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

// runsScript asks a full HTML parser, with and without the block delimiters.
func runsScript(text string) bool {
	return slices.ContainsFunc([]string{text, withoutDelimiters(text)}, func(page string) bool {
		root, err := html.Parse(strings.NewReader("<body><div>" + page + "</div>"))
		if err != nil {
			return false
		}
		for node := range root.Descendants() {
			if node.Type == html.ElementNode && (node.Data == "script" || slices.ContainsFunc(node.Attr, func(a html.Attribute) bool {
				return strings.HasPrefix(a.Key, "on") || a.Key == "href" && strings.HasPrefix(strings.ToLower(a.Val), "javascript:")
			})) {
				return true
			}
		}
		return false
	})
}

func withoutDelimiters(text string) string {
	var out strings.Builder
	at := 0
	for d := range Delimiters(text) {
		out.WriteString(text[at:d.Start])
		at = d.End
	}
	return out.String() + text[at:]
}

var soup = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
	"<", ">", "/", `"`, "'", " ", "=", "a", "<!--", "-->", "--!>", "<![CDATA[", "]]>", "<a title=", "<img ", "onerror=a", "script",
	"<script>", "</script>", "<svg>", "</svg>", "<math>", "</math>", "<mi>", "</mi>", "<desc>", "</desc>", "<p>", "</p>",
	"<title>", "</title>", "<textarea>", "</textarea>", "<xmp>", "</xmp>", "<select>", "</select>", "<table>", "<noscript>",
	"</noscript>", "<img onerror=a>", "<!-- wp:a /-->", `<!-- wp:a {"a":"`, `"} /-->`,
}), 0, 10), func(pieces []string) string { return strings.Join(pieces, "") })

func TestNoEditWakesScriptUnnoticed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			before := soup.Draw(t, "before")
			after := soup.Draw(t, "prefix") + before + soup.Draw(t, "suffix")
			if NewActive("content", "", before) == nil && runsScript(after) && NewActive("content", before, after) == nil {
				t.Fatalf("%q became %q unnoticed", before, after)
			}
		}
	})
}

func FuzzActive(f *testing.F) {
	for _, text := range slices.Concat(activeContent, inertContent) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if NewActive("content", "", text) == nil && runsScript(text) {
			t.Fatalf("passed: %q", text)
		}
		if active := NewActive("content", "<p>a</p>"+text, "<p>b</p>"+text); active != nil {
			t.Fatalf("%q blocks an edit before it: %s", text, active)
		}
	})
}
