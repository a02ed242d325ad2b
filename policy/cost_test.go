package policy

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzMaskCost(f *testing.F) {
	costtest.Fuzz(f, 500, func(text string) {
		Masked.Text(text)
		_, _ = Masked.JSON([]byte(text))
	}, "a@", "a@b.", "a@b.cc%40", "«a»@«b.»", "1.", "::1", "1.2.3.4 ", "password='", "token=", "$P$", "-----BEGIN PRIVATE KEY-----", "/avatar/",
		`{«"a№@b.cc":1,»"a":1}`, `[«"[\"[]\"]",»1]`, `[«"[",»1]`, "«[»«]»")
}
