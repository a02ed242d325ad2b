package integrations

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

func TestTheOperatorCannotOfferAFieldThatHasChecksOfItsOwn(t *testing.T) {
	for name, allowed := range map[string]bool{"rating": true, "event-dates": true, "status": false, "meta": false, "acf": false, "a.b": false, "a,status": false} {
		if err := CheckRESTField(name); (err == nil) != allowed {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestALinkTellsItsLanguage(t *testing.T) {
	inFolders := languages{sitePath: "/blog", all: []language{{Slug: "en", Home: "https://a.example/blog/"}, {Slug: "fr", Home: "https://a.example/blog/fr/"}}}
	onHosts := languages{all: []language{{Slug: "en", Home: "https://a.example/"}, {Slug: "fr", Home: "https://b.example/accueil/"}}}
	for _, c := range []struct {
		languages
		link, want string
	}{
		{inFolders, "https://a.example/blog/fr/salut/", "fr"},
		{inFolders, "https://a.example/blog/language/fr/salut/", "fr"},
		{inFolders, "https://a.example/blog/?p=7&lang=fr", "fr"},
		{inFolders, "https://a.example/blog/fresh/fr/", ""},
		{onHosts, "https://b.example/salut/", "fr"},
		{onHosts, "https://a.example/fr/", "en"},
	} {
		if got := c.marked(c.link); got != c.want {
			t.Errorf("%s: got %q, want %q", c.link, got, c.want)
		}
	}
}

func TestAReplacementInARowSendsOnlyItsField(t *testing.T) {
	state := field.Map{"fields.acf.rows": jsontext.Value(`[{"n":1,"title":"a"},{"n":2,"title":"b"}]`), "fields.acf.other": schema.Quote("b"), "fields.rating": schema.Quote("b")}
	got := argumentFor(state, field.Map{"fields.acf.rows.1.title": schema.Quote("c"), "fields.rating": schema.Quote("c")})
	if want := `{"acf":{"rows":[{"n":1,"title":"a"},{"n":2,"title":"c"}]},"rating":"c"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
