package console

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/describe"
)

func TestAPageBuildersDiffHasOnlyTheTextThatChanges(t *testing.T) {
	page := func(title, text string) field.Map {
		return field.Map{"fields.elementor": schema.Quote(`[{"id":"a1","settings":{"title":"` + title + `"}},` + strings.Repeat(`{"id":"c3","settings":{"size":3}},`, 3000) + `{"id":"b2","settings":{"editor":"` + text + `"}}]`)}
	}
	var changed []string
	for _, line := range compare(describe.Words{}, "post", page("Call 0100", `<p>Ring 0100<\/p>`), page("Call 0199", "<p>Ring 0199</p>")).Lines {
		if line.Kind == diff.Removed || line.Kind == diff.Added {
			var text strings.Builder
			for _, span := range line.Spans() {
				text.WriteString(span.Text)
			}
			changed = append(changed, strings.TrimSpace(text.String()))
		}
	}
	if got, want := strings.Join(changed, " → "), `"title": "Call 0100" → "title": "Call 0199" → "editor": "<p>Ring 0100</p>" → "editor": "<p>Ring 0199</p>"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAWarningOfManyChangesIsGivenOnce(t *testing.T) {
	names := describe.Names{"post:5": {Name: "Visit"}, "post:6": {Name: "Menu"}}
	got := listWarnings([]string{"Look at this: it is stale.", "post:5: A cache is stale.", "post:9: Its address breaks.", "post:6: A cache is stale."}, names)
	if want := " Look at this: it is stale. “Visit”, “Menu”: A cache is stale. “post:9”: Its address breaks."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
