package posts

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func TestNearMatchShowsWhereTheTextsPart(t *testing.T) {
	text := strings.Repeat("-", 40) + "it’s a long way home" + strings.Repeat("=", 40)
	for old, want := range map[string]string{
		"it's a long way":  `-it\u2019s a long way home============="`,
		"long way hume":    `"-----------it\u2019s a long way home=`,
		"nothing like thy": "",
	} {
		if got := nearMatch(text, old); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %s, want %s", old, got, want)
		}
	}
}

func FuzzNearMatchCost(f *testing.F) {
	costtest.Fuzz(f, 30, func(input string) {
		text, old, _ := strings.Cut(input, "|")
		old, _ = matchLineEnds(text, old, "")
		nearMatch(text, old)
	}, "«a»«a»|«a»asuxxtqd", "«ab»|«ab»c«ab»", "«\r\n»|«\n»a")
}
