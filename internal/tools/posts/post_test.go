package posts

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

func FuzzPostReply(f *testing.F) {
	f.Add(`<\/p>\n\"a\\/b\\u00e9\" it\u2019s \ud83d\ude00 \u0022\u001f é`)
	f.Add("not UTF-8: \xec")
	f.Add(`\ud83d alone \ude00\ud83d\n`)
	f.Fuzz(func(t *testing.T, escaped string) {
		content := jsontext.Value(`"` + escaped + `"`)
		if !content.IsValid(field.JSONOptions) {
			return
		}
		view := postView{ID: 1, Content: content, Details: field.Map{"author": jsontext.Value("2")}}
		fast, _ := view.reply()
		plain, _ := tools.Reply(view)
		got, want := schema.Members(fast.JSON).String("content"), schema.Members(plain.JSON).String("content")
		if !fast.JSON.IsValid(field.JSONOptions) || got != want {
			t.Errorf("got %s, want %s", fast.JSON, plain.JSON)
		}
	})
}

func TestReadableJSON(t *testing.T) {
	const want = `"</p> é😀 \\u00e9\n\u001f"`
	if got := string(appendReadable(nil, []byte(`"<\/p> \u00e9\ud83d\ude00 \\u00e9\n\u001f"`))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnePartIsNotTheWholeBody(t *testing.T) {
	stored := strings.Repeat("a", 500) + strings.Repeat(" b", blocks.PartSize) + strings.Repeat("z", 500)
	parts := blocks.Split(stored)
	for sent, refused := range map[string]bool{
		parts[0]: true, parts[1]: true, "new " + parts[0]: true, parts[2] + " new": true,
		stored + " more": false, "A short rewrite": false, "": false, parts[0] + parts[2]: false,
	} {
		if err := tools.RefuseOnePart(stored, sent); (err != nil) != refused {
			t.Errorf("%d bytes, %q: got %v", len(sent), blocks.Clip(sent, 20), err)
		}
	}
}
