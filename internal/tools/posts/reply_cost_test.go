package posts

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
)

func FuzzReadableCost(f *testing.F) {
	costtest.Fuzz(f, 20, func(escaped string) {
		// A post's content has been through the decoder.
		if content := jsontext.Value(`"` + escaped + ` and a plain end"`); content.IsValid(field.JSONOptions) {
			appendReadable(nil, content)
		}
	}, `\/`, `\u00e9`, `\ud83d`, `\\`, `\u`, "a")
}

func FuzzTermNameCost(f *testing.F) {
	costtest.Fuzz(f, 200, func(name string) { looseName(foldName(plainName(name))) }, "&amp;", "&", "é", "a > ", "<b>", " ")
}
