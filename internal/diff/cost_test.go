package diff

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzCompareCost(f *testing.F) {
	costtest.Fuzz(f, 100, func(input string) {
		before, after, _ := strings.Cut(input, "|")
		Compare(before, after)
	}, "«a№\n»|«b№\n»", "«a\nb\n»|«a\na\nb\n»", "«\n»a|a«\n»", "«a»b|«a»c", "«№\n»|«№\nb\n»")
}
