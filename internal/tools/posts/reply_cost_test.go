package posts

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzReadableCost(f *testing.F) {
	costtest.Fuzz(f, 20, func(escaped string) { appendReadable(nil, []byte(`"`+escaped+` and a plain end"`)) }, `\/`, `\u00e9`, `\ud83d`, `\\`, "a")
}

func FuzzTermNameCost(f *testing.F) {
	costtest.Fuzz(f, 200, func(name string) { looseName(foldName(plainName(name))) }, "&amp;", "&", "é", "a > ", "<b>", " ")
}
