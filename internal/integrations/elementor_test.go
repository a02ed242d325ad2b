package integrations

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
)

func TestRewriteChangesOnlyTheTextsOfWidgets(t *testing.T) {
	// "old" marks what must change, and "Old" what must stay.
	const data = `[ {"elType":"section","settings":{"title":"Old","html_tag":"Old"},"elements":[
		{"settings":{"title":"old","title_color":"Old","_title":"Old","show_label":"Old","text_align":"Old","link":{"url":"https://old.example"},
			"selected_icon":{"value":"Old"},"__dynamic__":{"title":"Old"},"tabs":[{"_id":"Old","tab_content":"old"}],"custom":"<b>old</b>"},
			"widgetType":"tabs","elType":"widget","elements":[]},
		{"elType":"widget","widgetType":"e-heading","settings":{"tag":{"$$type":"string","value":"Old"},
			"title":{"$$type":"html-v3","value":{"content":{"$$type":"string","value":"old"},"children":[]}}}},
		{"elType":"widget","widgetType":"spacer","settings":[]}]} ]`
	page, err := ParseElementor(data)
	if err != nil {
		t.Fatal(err)
	}
	got := page.Rewrite(func(text string, _ match.Format) string {
		return strings.NewReplacer("old", `"\`, "Old", "wrong").Replace(text)
	})
	if want := strings.ReplaceAll(data, "old", `\"\\`); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	var outline []string
	for _, entry := range page.Outline() {
		outline = append(outline, entry.Position+" "+entry.Name)
	}
	if got := strings.Join(outline, ", "); got != "1 section, 1.1 tabs, 1.2 e-heading, 1.3 spacer" {
		t.Errorf("the outline is %s", got)
	}
}

func TestBrokenElementorDataIsRefused(t *testing.T) {
	deep := strings.Repeat(`[{"elements":`, 400) + "[]" + strings.Repeat("}]", 400)
	for _, data := range []string{"", "{}", "[1]", "[{", `[{"settings":{"title":"a]`, `[{"settings":[[`, "[][]", `[{"elements":[{},]}]`, deep} {
		if _, err := ParseElementor(data); !fault.Is(err, fault.BrokenMarkup) {
			t.Errorf("%.40q: %v", data, err)
		}
	}
}
