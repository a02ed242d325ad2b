// Package blocks reads and edits WordPress block markup by byte offset, so that
// an edit keeps every byte that it does not replace. It does no I/O, and its
// time and memory grow linearly with the text.
package blocks

import (
	"iter"
	"strings"
)

// space is what \s matches in the pattern of WordPress's WP_Block_Parser.
const space = " \t\n\v\f\r"

// A Delimiter is a comment that opens or closes a block, or is a whole block.
type Delimiter struct {
	Start, End   int
	Name         string // as written, so core blocks mostly have no namespace
	Attributes   string // JSON, or empty
	Closer, Void bool
}

// Delimiters yields the comments that WordPress takes for block delimiters.
// Like WordPress, it pays no heed to the HTML around them.
func Delimiters(text string) iter.Seq[Delimiter] {
	return func(yield func(Delimiter) bool) {
		reader := delimiterReader{text: text}
		for at := 0; ; {
			offset := strings.Index(text[at:], "<!--")
			if offset < 0 {
				return
			}
			d, ok := reader.read(at + offset)
			if !ok {
				at += offset + len("<!--")
				continue
			}
			if !yield(d) {
				return
			}
			at = d.End
		}
	}
}

type delimiterReader struct {
	text string
	// exhausted saves searching the rest of the text again for each of many
	// openers whose attributes never end.
	exhausted bool
}

// read reads the comment that begins at start.
func (r *delimiterReader) read(start int) (Delimiter, bool) {
	d := Delimiter{Start: start}
	rest, ok := cutSpace(r.text[start+len("<!--"):])
	if !ok {
		return d, false
	}
	rest, d.Closer = strings.CutPrefix(rest, "/")
	if rest, ok = strings.CutPrefix(rest, "wp:"); !ok {
		return d, false
	}
	d.Name = rest[:nameLength(rest)]
	if rest, ok = cutSpace(rest[len(d.Name):]); !ok || d.Name == "" {
		return d, false
	}
	if strings.HasPrefix(rest, "{") {
		d.Attributes = rest[:r.attributesLength(rest)]
		rest, _ = cutSpace(rest[len(d.Attributes):])
	}
	rest, d.Void = strings.CutPrefix(rest, "/")
	rest, ok = strings.CutPrefix(rest, "-->")
	d.End = len(r.text) - len(rest)
	return d, ok
}

// attributesLength finds the first brace that white space and the end of a
// comment follow. WordPress does the same, even inside a JSON string.
func (r *delimiterReader) attributesLength(text string) int {
	for at := 0; !r.exhausted; {
		offset := strings.IndexByte(text[at:], '}')
		if offset < 0 {
			break
		}
		at += offset + 1
		if rest, ok := cutSpace(text[at:]); ok && strings.HasPrefix(strings.TrimPrefix(rest, "/"), "-->") {
			return at
		}
	}
	r.exhausted = true
	return 0
}

func cutSpace(text string) (rest string, found bool) {
	rest = strings.TrimLeft(text, space)
	return rest, len(rest) < len(text)
}

// nameLength measures "name" or "namespace/name" at the start of text.
func nameLength(text string) int {
	n := wordLength(text)
	if n > 0 && strings.HasPrefix(text[n:], "/") {
		if m := wordLength(text[n+1:]); m > 0 {
			return n + 1 + m
		}
	}
	return n
}

func wordLength(text string) int {
	for i := range len(text) {
		c := text[i]
		letter := 'a' <= c && c <= 'z'
		other := '0' <= c && c <= '9' || c == '_' || c == '-'
		if !letter && (i == 0 || !other) {
			return i
		}
	}
	return len(text)
}

// Clip shortens text to at most limit bytes and an ellipsis, for a message or
// a preview.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
