package blocks

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

var markupShapes = []string{sample, "<p>a", "a\n\n", "<pre>", "<pre>a</pre>\n", "«<div>»«</div>»", "<", "<!--", "<a b='", "<p« a№»>", "[a]\n", "<br>\n", "&", "«\n»", "<li>\n<option>"}

func FuzzClassicCost(f *testing.F) {
	costtest.Fuzz(f, 2000, func(text string) { _, _ = KeepParagraphs(text, text+"<!-- wp:a /-->") }, markupShapes...)
}

func FuzzFeaturesCost(f *testing.F) {
	costtest.Fuzz(f, 500, func(text string) {
		for feature := range Features(text) {
			_ = feature.String()
		}
		_ = CheckEdit(text, strings.Replace(text, "a", "b", 1))
	}, append([]string{"<!-- wp:a {", "<!-- wp:a -->", "<!-- /wp:a -->", `<p style="«a:b;»">`}, markupShapes...)...)
}

func FuzzPageCost(f *testing.F) {
	costtest.Fuzz(f, 500, func(text string) {
		ReadHead(text)
		Links(text)
		Unshown(text, text[:len(text)/2])
		NewEffect(text[:len(text)/2], text)
	}, append([]string{`<a href="/№">a</a>`, "<p>word № and more words</p>", "<meta name=a>"}, markupShapes...)...)
}
