package blocks

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzParseCost(f *testing.F) {
	costtest.Fuzz(f, 100, func(text string) {
		if doc, err := Parse(text); err == nil {
			doc.Outline()
			_, _ = doc.Apply(Edit{Action: Remove, Position: "1", Expect: text[len(text)/2:] + "?"})
		}
		Split(text)
	}, sample, "<!-- wp:a {", "<!-- wp:a /-->", "<!-- /wp:a -->", "<!--wp:", "<!-- wp:a {«} »", "«<!--»« »", "<!-- wp:a -->«<!-- wp:b /-->a»", "<", "a ")
}

func FuzzActiveCost(f *testing.F) {
	// Each piece of markup gets a tokenizer, whose 4 KB are garbage at once.
	costtest.Fuzz(f, 2000, func(text string) { NewActive("meta", text, text+" ") },
		sample, "<a onclick>", "<!--<i>-->", "<!--", "<p« a№»>«<p a>»", `<a b="<i>">`, "«<svg>»«</x>»", "<xmp><a b='</xmp>", "[a ", "[", `" on`,
		`[«"<i>",»1]`, `«[»"a"«]»`, `{"«a»":[«"b",»1]}`, `<!-- wp:a {"b":"<i>"} /--><i>`, "<!-- wp:«a» {\"b\":[«\"<i>\",»1]} /-->")
}
