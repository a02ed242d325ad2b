package blocks

import (
	"strings"
	"unicode/utf8"
)

// PartSize is the most bytes in one part of a long text. As JSON, that stays
// under the 25,000 tokens beyond which clients refuse a result.
const PartSize = 48_000

// Split cuts text into parts that join to the same bytes. It cuts before a
// block where it can, else at a line or a word, and never inside a character.
// There is always at least one part.
func Split(text string) []string {
	var parts []string
	for len(text) > PartSize {
		cut := cutPoint(text)
		parts = append(parts, text[:cut])
		text = text[cut:]
	}
	return append(parts, text)
}

func cutPoint(text string) int {
	const half = PartSize / 2
	for _, mark := range []string{"\n<!-- wp:", "\n", " "} {
		if at := strings.LastIndex(text[half:PartSize], mark); at >= 0 {
			return half + at + 1
		}
	}
	cut := PartSize
	for cut > PartSize-utf8.UTFMax && !utf8.RuneStart(text[cut]) {
		cut--
	}
	return cut
}
