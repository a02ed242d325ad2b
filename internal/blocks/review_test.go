package blocks

import (
	"reflect"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func TestOnlyNewMarkupIsJudged(t *testing.T) {
	const old = `<!-- wp:heading {"textColor":"gone"} --><h3>Old</h3><!-- /wp:heading --><!-- wp:acme/map /--><!-- wp:html --><div><!-- /wp:html -->`
	for _, after := range []string{
		old, paragraph("a") + old, old + paragraph("a"), paragraph("a") + old + paragraph("b"), strings.Replace(old, "Old", "New", 1), "",
	} {
		if review := ReviewEdit(old, after); !reflect.DeepEqual(review, Review{}) {
			t.Errorf("%q: %+v", after, review)
		}
	}
	review := ReviewEdit(old, old+"\n"+old)
	if len(review.Invalid) != 1 || !strings.HasPrefix(review.Invalid[0], "line 2: ") || len(review.Doubtful) != 1 ||
		!reflect.DeepEqual(review.References, []Reference{{Colour, "gone"}, {BlockType, "acme/map"}}) {
		t.Errorf("a copy: %+v", review)
	}
}

func FuzzReviewCost(f *testing.F) {
	// Each block gets a tokenizer, whose 4 KB are garbage at once.
	costtest.Fuzz(f, 1000, func(text string) { ReviewEdit(text[len(text)/2:], text) },
		sample, "<!-- wp:a№ /-->", "<!-- wp:heading -->a<!-- /wp:heading -->\n", "<!-- wp:group -->«<a>»«</b>»<!-- /wp:group -->",
		"<!-- wp:group --><p« a№»><!-- /wp:group -->", `<!-- wp:a {"style":"«var:preset|color|№»"} /-->`, `<!-- wp:a {«"№":1,»"b":1} /-->`, "<div")
}
