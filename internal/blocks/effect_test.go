package blocks

import (
	"slices"
	"testing"
)

func TestEffectTellsANewPageFromAnOldOne(t *testing.T) {
	for _, c := range []struct{ before, after, newPage string }{
		{`<p>Open at 9</p>`, `<p>Open at 10</p>`, `<div>Open <a href="/t">at</a>&nbsp;10</div>`},
		{`<p>We do not ship</p>`, `<p>We do ship</p>`, `We do ship`},
		{`<p>One two</p><p>Three four</p>`, `<p>One two</p>`, `One two<script>Three four</script>`},
		{`<p>Size</p>`, `<p>Size 10x10, it's Wordpress [x] :D</p>`, `Size 10&#215;10, it&#8217;s WordPress <img alt=":D">`},
		{`<a href="/old/">Go</a>`, `<a href="/new/">Go</a>`, `<a href="https://example.com/new/?ref=1">Go</a>`},
		{`<img src="/a.jpg">`, `<img src="/b.jpg">`, `<img src="data:," data-src="//cdn.example/b.jpg.webp">`},
		{`<p>九時に開きます。</p>`, `<p>十時に開きます。</p>`, `十時に開きます。`},
		{`<p>Wide</p>`, `<p>Wide 18px; tall :D</p>`, `Wide 18px; tall`},
	} {
		if e := NewEffect(c.before, c.after); !e.Known() || e.ShowsIn(c.before) || !e.ShowsIn(c.newPage) {
			t.Errorf("%s: known %v, in the old page %v, in the new one %v", c.after, e.Known(), e.ShowsIn(c.before), e.ShowsIn(c.newPage))
		}
	}
	if NewEffect(`<p>One, two</p>`, `<p class="a"><b>One</b> two!</p>`).Known() {
		t.Error("an edit of styles and punctuation has an effect to look for")
	}
}

func TestUnshown(t *testing.T) {
	const stored = `<p>One two</p>[form id="3"] https://example.com/v <!-- wp:query-no-results --><p>None</p><!-- /wp:query-no-results --><p>Three</p>`
	for rendered, want := range map[string]string{"One two <form></form> Three": "", "One two": "Three", "One three Three": "One two"} {
		if got := Unshown(stored, rendered); got != want {
			t.Errorf("in %q: %q, want %q", rendered, got, want)
		}
	}
}

func TestLinks(t *testing.T) {
	got := Links(`<a href=" /a#x"></a><a href="/a"></a><a href="#top"></a><a href="MAILTO:a@b"></a><img src="HTTP://c/d.png"><a href="/e?f=g:h&amp;i">`)
	if want := []string{"/a", "HTTP://c/d.png", "/e?f=g:h&i"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
