package match

import (
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func replacer(t testing.TB, old, newText string, options Options) *Matcher {
	t.Helper()
	m, err := New(old, options)
	if err == nil {
		m, err = m.ReplaceWith(newText)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestReplace(t *testing.T) {
	regex, markup := Options{Regex: true}, Options{InMarkup: true}
	const image = `<!-- wp:cover {"url":"https://x.test/acme.png","alt":"Acme","className":"acme"} --><img class="acme" alt="Acme" src=https://x.test/acme.png><!-- /wp:cover -->`
	for name, c := range map[string]struct {
		stored, old, newText, want string
		options                    Options
		count, inMarkup            int
	}{
		"an entity":       {`<p>Our Q&amp;A, Q&#038;A, Q&A</p>`, "q&a", "<Q> & A", `<p>Our &lt;Q&gt; &amp; A, &lt;Q&gt; &amp; A, &lt;Q&gt; &amp; A</p>`, Options{}, 3, 0},
		"half an entity":  {`a &amp; b`, "amp", "x", `a &amp; b`, Options{}, 0, 0},
		"spaces":          {"555&nbsp;0100, 555\u00a00100, 555 \r\n 0100", "555 0100", "1", "1, 1, 1", Options{}, 3, 0},
		"quotes, dashes":  {"“Bob’s” 9&ndash;5", `"bob's" 9-5`, "x", "x", Options{}, 1, 0},
		"case":            {"Acme ACME ΟΔΟΣ", "Acme", "x", "x ACME ΟΔΟΣ", Options{MatchCase: true}, 1, 0},
		"any case":        {"ΟΔΟΣ", "οδος", "x", "x", Options{}, 1, 0},
		"inline tags":     {`Call <a href="tel:1">555-<b>0100</b></a>.`, "call 555-0100", "Ring 777-0199", `Ring <a href="tel:1">777-<b>0199</b></a>.`, Options{}, 1, 0},
		"two paragraphs":  {"<p>a1</p> <p>b2</p>a1\r\n\r\nb2", "a1 b2", "x", "<p>a1</p> <p>b2</p>a1\r\n\r\nb2", Options{}, 0, 0},
		"code":            {`<script>a<b;"acme"</script><!-- acme --><p title='>acme'>1 < acme`, "acme", "x", `<script>a<b;"acme"</script><!-- acme --><p title='>acme'>1 < x`, Options{}, 1, 1},
		"addresses":       {"Acme: info@acme.org, https://x.test/acme, acme.com.", "acme", "x", "x: info@acme.org, https://x.test/acme, acme.com.", Options{}, 1, 3},
		"a whole address": {`<a href="mailto:a@b.org">a@b.org</a>`, "a@b.org", "c@d.org", `<a href="mailto:a@b.org">c@d.org</a>`, Options{}, 1, 1},
		"shortcodes":      {`[acme title="Acme"]Acme[/acme]`, "acme", "x", `[acme title="Acme"]x[/acme]`, Options{}, 1, 1},
		"asked shortcode": {`[acme title="Acme"]`, "acme", `"x]`, `[acme title="&quot;x&#093;"]`, markup, 1, 0},
		"attributes":      {image, "acme", "x", image, Options{}, 0, 4},
		"asked attributes": {image, "acme", "A & B",
			`<!-- wp:cover {"url":"https://x.test/A \u0026 B.png","alt":"A \u0026 B","className":"acme"} --><img class="acme" alt="A &amp; B" src=https://x.test/A&#032;&amp;&#032;B.png><!-- /wp:cover -->`, markup, 4, 0},
		"a link's label": {`<!-- wp:navigation-link {"label":"Q\u0026amp;A","url":"\/q&a","metadata":{"title":"Q&A"}} /-->`, "Q&A", `"a" --> b\`,
			`<!-- wp:navigation-link {"label":"\u0022a\u0022 \u002d\u002d\u0026gt; b\u005c","url":"\/q&a","metadata":{"title":"Q&A"}} /-->`, Options{}, 1, 1},
		"a setting": {`<!-- wp:heading {"textAlign":"center"} --><h2 class="has-text-align-center">center</h2><!-- /wp:heading -->`, "center", "x",
			`<!-- wp:heading {"textAlign":"center"} --><h2 class="has-text-align-center">x</h2><!-- /wp:heading -->`, markup, 1, 0},
		"both places": {`<!-- wp:a/faq {"items":[{"q":"Why Acme?"}],"note":"Acme only"} --><b>Why Acme?</b><!-- /wp:a/faq -->`, "acme", "A&B",
			`<!-- wp:a/faq {"items":[{"q":"Why A\u0026B?"}],"note":"Acme only"} --><b>Why A&amp;B?</b><!-- /wp:a/faq -->`, Options{}, 1, 1},
		"more": {`<!-- wp:more {"customText":"On Acme"} --><!--more On Acme--><!-- /wp:more -->`, "acme", "x",
			`<!-- wp:more {"customText":"On x"} --><!--more On x--><!-- /wp:more -->`, Options{}, 1, 0},
		"an embed": {"<!-- wp:embed {\"url\":\"https://v.test/1\"} --><div>\nhttps://v.test/1\n</div><!-- /wp:embed -->", "https://v.test/1", "https://v.test/2",
			"<!-- wp:embed {\"url\":\"https://v.test/2\"} --><div>\nhttps://v.test/2\n</div><!-- /wp:embed -->", Options{}, 1, 0},
		"groups":  {"<p>Bob’s  &amp; 555&nbsp;0100</p><p>x</p>", `^(.+) (\d{4})(z)?$`, "${2}$3 $$ ${1}", "<p>0100 $ Bob’s  &amp; 555</p><p>x</p>", regex, 1, 0},
		"dollars": {"cost", "cost", "$1", "$1", Options{}, 1, 0},
	} {
		got, err := replacer(t, c.old, c.newText, c.options).Run(c.stored, HTML)
		if err != nil || got.Text != c.want || got.Count != c.count || got.InMarkup != c.inMarkup {
			t.Errorf("%s: got %+v, %v\nwant %s (%d, %d)", name, got, err, c.want, c.count, c.inMarkup)
		}
	}
}

func TestPlainTextIsNotEscaped(t *testing.T) {
	m := replacer(t, "acme", "A & B", Options{})
	if got, _ := m.Run("<Acme>", Plain); got.Text != "<A & B>" || got.Snippet != "<Acme>" {
		t.Errorf("got %+v", got)
	}
	if got, _ := m.Run("/acme", Address); got.Count != 0 || got.InMarkup != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestRefusals(t *testing.T) {
	for _, pattern := range []string{" ", "a*", "(?=a)", "a{900}"} {
		if _, err := New(pattern, Options{Regex: true}); err == nil {
			t.Errorf("%q was taken", pattern)
		}
	}
	m := replacer(t, "(a)", "", Options{Regex: true})
	for _, newText := range []string{"$5 off", "$1st"} {
		if _, err := m.ReplaceWith(newText); err == nil {
			t.Errorf("%q was taken", newText)
		}
	}
	if _, err := replacer(t, "a*b|a", "", Options{Regex: true}).Run(strings.Repeat("a", 40_000), HTML); err == nil {
		t.Error("a search of quadratic cost ran to its end")
	}
}

func TestWords(t *testing.T) {
	for _, c := range []struct {
		text         string
		regex, exact bool
		want         []string
	}{
		{"Café 555-0100", false, true, []string{"0100", "caf", "555"}},
		{"Kırmızı", false, true, []string{"rm"}},
		{"Q&A", false, false, nil},
		{"Зима", false, false, []string{"зима"}},
		{`(Tel)?\.? (555)[ -]01\d+(ab|cd)`, true, true, []string{"555", "01"}},
		{`acme|bolt`, true, false, nil},
	} {
		if got, exact := replacer(t, c.text, "", Options{Regex: c.regex}).Words(); !slices.Equal(got, c.want) || exact != c.exact {
			t.Errorf("%s: got %q, %v", c.text, got, exact)
		}
	}
}

func FuzzReplaceKeepsBlocks(f *testing.F) {
	f.Add(`<!-- wp:a/b {"a":["x y",{"b":"<i>x</i> y"}]} --><p a=x b='x'>x <b>y</b>[a b="x"]<!-- /wp:a/b -->`, "x", `"}--><!-- wp:`)
	f.Fuzz(func(t *testing.T, stored, old, newText string) {
		m, err := New(old, Options{InMarkup: true})
		if doc, broken := blocks.Parse(stored); err != nil || broken != nil || doc.Problems != nil || strings.Count(stored, "<") != strings.Count(stored, ">") {
			return
		}
		m, _ = m.ReplaceWith("." + newText + ".")
		if got, err := m.Run(stored, HTML); err == nil && blocks.CheckEdit(stored, got.Text) != nil {
			t.Errorf("broken: %s", got.Text)
		}
	})
}

func FuzzRunCost(f *testing.F) {
	literal, regex := replacer(f, "a b", "c", Options{}), replacer(f, `(a) \w`, "$1", Options{Regex: true, InMarkup: true})
	costtest.Fuzz(f, 1000, func(text string) {
		_, _ = literal.Run(text, HTML)
		_, _ = regex.Run(text, HTML)
	}, "a b ", "a <b>b", "&", "&amp;", "<a ", `<a title="`, "<!--", "<script>", "[a b=", "[a]", "\n ", "«a.»a b", "<!-- wp:a -->", `<!-- wp:a/b {"a":«[»"a b"«]»} /-->`)
}
