package blocks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func TestMarkdown(t *testing.T) {
	for _, c := range [][2]string{
		{sample, "Classic & old\n\nOne **bold** move\n\nTwo\n\n{acme/map block}"},
		{"One\r\n\r\nTwo <i>too</i><pre>a\n\nb</pre>", "One\n\nTwo *too*\n\n```\na\n\nb\n```"},
		{paragraph("a\n\nb<br>c<br><br>d"), "a b  \nc\n\nd"},
		{"<H2>A <b>b </b><br>c</h3><h3></h3>d<hr>", "## A **b** c\n\nd\n\n* * *"},
		{"<b>a</b><strong>b</strong> <i>c<p>d</i><del></del>", "**ab** *c*\n\n*d*"},
		{`Hi!<a href="/a (1)" title='"T"'>[a]</a><a href=/b><img alt="[b]" src=b.png></a><a href=/c></a><a name=d>d</a>`,
			`Hi\![\[a\]](/a%20%281%29 "\"T\"")[![\[b\]](b.png)](/b)[](/c)d`},
		{`<img src="data:image/png;base64,` + strings.Repeat("A", 1000) + `">`, "![](data:image/png;base64,AAAAAAAAAAAAAAAAAA…)"},
		{"<ul><li><p>a</p><ol start=9><li>b<li>c<p>d</ol><li>e</ul>f", "- a\n\n  9. b\n  10. c\n\n      d\n- e\n\nf"},
		{"<blockquote><p>a</p><ul><li>b<ul><li>c</ul></ul><pre>d\ne</pre></blockquote>f", "> a\n>\n> - b\n>   - c\n>\n> ```\n> d\n> e\n> ```\n\nf"},
		{"<code>a`*</code> <code><a href=/b>b</a></code><pre><code class=language-go>```<br>&lt;</code></pre>", "``a`*`` [`b`](/b)\n\n````go\n```\n<\n````"},
		{"<code>never closed<p>a", "`never closed`\n\na"},
		{`<table><tr><th colspan="2">a</th></tr><tr><td>b</td><td>c</td></tr></table>`, "| a |  |\n|---|---|\n| b | c |"},
		{"<table><caption>t</caption><tr><td rowspan=2>a|<td><p>b<p><b>c<tr><td>d<td><table><td>e<td>f</table></table>g",
			"t\n\n|  |  |  |\n|---|---|---|\n| a\\| | b<br>**c** |\n|  | d | e<br>f |\n\ng"},
		{"<script>a<b></script><style></style><svg><title/></svg>b<!-- c -->", "b"},
		{`<p># a_b _c_ 2*3 &lt;d> [gallery ids="1"] [e](f) &amp;amp; C:\dir<p>1. g`, `\# a_b \_c\_ 2\*3 \<d> [gallery ids="1"] [e]\(f) \&amp; C:\\dir` + "\n\n1\\. g"},
	} {
		if got, err := Markdown(t.Context(), c[0]); err != nil || got != c[1] {
			t.Errorf("%q:\n got %q, %v\nwant %q", c[0], got, err, c[1])
		}
	}
}

// A real Markdown parser must give back the text, and take none of it for markup.
func TestMarkdownKeepsTextAsText(t *testing.T) {
	parser := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough))
	pieces := rapid.SampledFrom(append(strings.Split("a 1.)#>-+=*_`~\\[](:!<&;|é", ""), "amp;", "http://a"))
	around := rapid.SampledFrom([]string{"<p>%s</p>", "<ul><li>%s</ul>", "<blockquote>%s</blockquote>", "<h2>%s</h2>", "<table><th>%s</table>",
		"<a href=/a>%s</a>", "<code>%s</code>", "<pre>%s</pre>", "<p>a<br>%s"})
	rapid.Check(t, func(t *rapid.T) {
		text, form := strings.Join(rapid.SliceOfN(pieces, 1, 8).Draw(t, "text"), ""), around.Draw(t, "form")
		page := fmt.Sprintf(form, html.EscapeString(text))
		markdown, err := Markdown(t.Context(), page)
		var rendered bytes.Buffer
		if err = errors.Join(err, parser.Convert([]byte(markdown), &rendered)); err != nil {
			t.Fatal(err)
		}
		letters := func(markup string) string { return strings.ReplaceAll(plain(markup, 1000), " ", "") }
		if letters(rendered.String()) != letters(page) {
			t.Fatalf("%q became %q, which reads as %q", page, markdown, rendered.String())
		}
	})
}

func TestMarkdownLimits(t *testing.T) {
	for text, want := range map[string]error{
		strings.Repeat("<blockquote>", MaxDepth+1):                                 errMarkdownDeep,
		strings.Repeat("<blockquote>", MaxDepth) + strings.Repeat("a<br>", 10_000): errMarkdownLong,
		"<table>" + strings.Repeat(`<td colspan="999999">`, 1000):                  errMarkdownLong,
		"<p" + strings.Repeat(" a", maxAttributes+1) + ">":                         errCrowded,
		"<p" + strings.Repeat(` a=" b c"`, maxAttributes) + ">":                    nil,
		strings.Repeat("<div><b><i>[a", 10_000):                                    nil,
	} {
		if _, err := Markdown(t.Context(), text); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", Clip(text, 60), err, want)
		}
	}
}

// expiring is a context that ends once it has been asked a few times.
type expiring struct {
	context.Context
	left int
}

func (e *expiring) Err() error {
	if e.left--; e.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestMarkdownEndsWhenItsCallerLeaves(t *testing.T) {
	if _, err := Markdown(&expiring{t.Context(), 3}, strings.Repeat("<p>a", 1000)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzMarkdownCost(f *testing.F) {
	costtest.Fuzz(f, 100, func(text string) { _, _ = Markdown(context.Background(), text) },
		sample, "aaaa</x>", "<p>a", "[a", "*", "a\n\n", "«<b><i>»«<p>a»", "«<div>»«</x>»", "<p« a№»>«<p a>»", "<a href=«a»>«<p>a»",
		"<table><tr>«<td>»«<tr><td>»", "<table>«<td rowspan=9999 colspan=9999>»«<tr><td>»", "<table><td>a</table>", "<table><td>",
		"<code>«`»", "<ol><li><pre>«a\n»", strings.Repeat("<ul>", MaxDepth-1)+"«<li>a</p>»", "<pre>«<i class=language->»", "<a b='", "&a")
}

// FuzzCrowded holds the count of attributes to the tokenizer's own.
func FuzzCrowded(f *testing.F) {
	for _, unit := range []string{" a№", "/a№", ` a№="b"c№`, ` a№=b="c d№`, ` ="a№ b№"`, " a№ = 'b c№'"} {
		f.Add("", unit)
	}
	f.Fuzz(func(t *testing.T, start, unit string) {
		tag := "<p" + start
		for n := range maxAttributes + 1 {
			tag += strings.ReplaceAll(unit, "№", fmt.Sprint(n))
		}
		tokens := html.NewTokenizer(strings.NewReader(tag + ">"))
		if tokens.Next(); len(tokens.Token().Attr) > maxAttributes && !crowded(tag+">") {
			t.Errorf("%s passed", Clip(tag, 100))
		}
	})
}
