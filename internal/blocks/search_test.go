package blocks

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func TestSearchAgreesWithStrings(t *testing.T) {
	words := func(least, most int) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", strings.Repeat("ab", 20), strings.Repeat("a", 70)}), least, most),
			func(words []string) string { return strings.Join(words, "") })
	}
	rapid.Check(t, func(t *rapid.T) {
		text, piece := words(0, 30).Draw(t, "text"), words(1, 4).Draw(t, "piece")
		if Index(text, piece) != strings.Index(text, piece) || Count(text, piece) != strings.Count(text, piece) ||
			ReplaceAll(text, piece, "-") != strings.ReplaceAll(text, piece, "-") {
			t.Fatal("the results differ")
		}
		at, length := LongestPrefix(text, piece)
		if at != strings.Index(text, piece[:length]) || length < len(piece) && strings.Contains(text, piece[:length+1]) {
			t.Fatalf("the longest prefix is said to be %d bytes at %d", length, at)
		}
	})
}

// collides has the same hash in package strings as that many of the letter a.
const collides = "asuxxtqd"

func FuzzSearchCost(f *testing.F) {
	costtest.Fuzz(f, 10, func(input string) {
		if text, piece, _ := strings.Cut(input, "|"); piece != "" {
			Count(text, piece)
		}
	}, "«a»«a»|«a»"+collides, "«ab»|«a»", "«a»|a", "«a»|"+strings.Repeat("a", 65))
}
