package blocks

import "strings"

// shortPiece is the longest that package strings searches for in linear time. Beyond it, it falls back on a
// fixed hash, so a piece that is made to collide costs its own length at every byte of the text.
const shortPiece = 64

// LongestPrefix finds the first place where text holds the most of piece's beginning, and how much that is.
// It is the search of Knuth, Morris and Pratt.
func LongestPrefix(text, piece string) (at, length int) {
	piece = piece[:min(len(piece), len(text))]
	// fallback[n] is the length of the longest beginning of piece[:n] that is also its end.
	fallback := make([]int32, len(piece)+1)
	step := func(matched int32, c byte) int32 {
		for matched > 0 && piece[matched] != c {
			matched = fallback[matched]
		}
		if piece[matched] == c {
			matched++
		}
		return matched
	}
	for n := 1; n < len(piece); n++ {
		fallback[n+1] = step(fallback[n], piece[n])
	}
	for i, matched := 0, int32(0); i < len(text) && length < len(piece); i++ {
		if matched = step(matched, text[i]); int(matched) > length {
			at, length = i+1-int(matched), int(matched)
		}
	}
	return at, length
}

// Index is strings.Index in linear time, for a piece that a caller chose.
func Index(text, piece string) int {
	if len(piece) <= shortPiece {
		return strings.Index(text, piece)
	}
	if at, length := LongestPrefix(text, piece); length == len(piece) {
		return at
	}
	return -1
}

// Contains is strings.Contains in linear time.
func Contains(text, piece string) bool { return Index(text, piece) >= 0 }

// Count is strings.Count in linear time, for a piece that is not empty.
func Count(text, piece string) (count int) {
	for at := Index(text, piece); at >= 0; at = Index(text, piece) {
		count, text = count+1, text[at+len(piece):]
	}
	return count
}

// ReplaceAll is strings.ReplaceAll in linear time, for a piece that is not empty.
func ReplaceAll(text, piece, replacement string) string {
	var out strings.Builder
	out.Grow(len(text))
	for at := Index(text, piece); at >= 0; at = Index(text, piece) {
		out.WriteString(text[:at])
		out.WriteString(replacement)
		text = text[at+len(piece):]
	}
	out.WriteString(text)
	return out.String()
}

// CommonPrefix counts the bytes with which both texts begin.
func CommonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// CommonSuffix counts the bytes with which both texts end.
func CommonSuffix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
