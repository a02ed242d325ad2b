package diff

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzDeltaAndLossesCost(f *testing.F) {
	costtest.Fuzz(f, 300, func(input string) {
		before, after, _ := strings.Cut(input, "|")
		delta := NewDelta(before, after)
		_, _ = delta.Restore(after)
		Losses(before, after, 3)
	}, "«a№\n»|«b№\n»", "«ab»|«aab»", "«a»b|b«a»", "«<p>№</p>»|«<p>№ </p>»", "«<i>a»|«a»")
}
