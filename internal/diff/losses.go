package diff

import (
	"cmp"
	"html"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
)

// A Loss is a place where markup has less than it had.
type Loss struct {
	Before, After int // byte offsets in the two texts
	size          int
}

// Losses finds at most limit places where after lacks something of before, the largest first.
// Spacing, quotes, entities and the slash that ends a tag do not count.
func Losses(before, after string, limit int) []Loss {
	was, wasAt := splitTags(before)
	is, isAt := splitTags(after)
	var losses []Loss
	for _, edit := range lcs.DiffLines(was, is) {
		if size := len(strings.Join(was[edit.Start:edit.End], "")) - len(strings.Join(is[edit.ReplStart:edit.ReplEnd], "")); size > 0 {
			// A long tag or paragraph may differ only near its end.
			a, b := wasAt[edit.Start], isAt[edit.ReplStart]
			same := blocks.CommonPrefix(before[a:wasAt[edit.End]], after[b:isAt[edit.ReplEnd]])
			losses = append(losses, Loss{a + same, b + same, size})
		}
	}
	slices.SortStableFunc(losses, func(a, b Loss) int { return cmp.Compare(b.size, a.size) })
	return losses[:min(len(losses), limit)]
}

// splitTags cuts markup before each tag, and gives the pieces without their spelling. offsets also has the text's end.
func splitTags(text string) (pieces []string, offsets []int) {
	const maxPieces = 100_000
	unspell := func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(`<"'/\;`, r) {
			return -1
		}
		return r
	}
	at := 0
	for _, piece := range strings.SplitN(text, "<", maxPieces) {
		pieces, offsets = append(pieces, strings.Map(unspell, html.UnescapeString(piece))), append(offsets, max(at-1, 0))
		at += len(piece) + 1
	}
	return pieces, append(offsets, len(text))
}
