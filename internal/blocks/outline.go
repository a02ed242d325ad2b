package blocks

import (
	"iter"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

// previewLength is how much of a block's text and attributes an outline shows.
const previewLength = 80

// Entry is one block in an outline.
type Entry struct {
	Position   string `json:"position"` // such as "3.1": the first child of the third block
	Name       string `json:"name"`
	Attributes string `json:"attributes,omitzero"` // how they begin
	Text       string `json:"text,omitzero"`       // how the block's own text begins
}

// Outline lists every block, each parent before its children.
func (d *Document) Outline() []Entry {
	return d.outline([]Entry{}, &d.root, "")
}

func (d *Document) outline(entries []Entry, parent *block, prefix string) []Entry {
	for i, b := range parent.children {
		position := prefix + strconv.Itoa(i+1)
		entries = append(entries, Entry{
			Position: position, Name: b.name, Attributes: Clip(b.attributes, previewLength), Text: d.preview(b),
		})
		entries = d.outline(entries, b, position+".")
	}
	return entries
}

// own yields the block's HTML around its children.
func (d *Document) own(b *block) iter.Seq[string] {
	return func(yield func(string) bool) {
		at := b.innerStart
		for _, child := range b.children {
			if !yield(d.text[at:child.start]) {
				return
			}
			at = child.end
		}
		yield(d.text[at:b.innerEnd])
	}
}

func (d *Document) preview(b *block) string {
	var text strings.Builder
	for piece := range d.own(b) {
		text.WriteString(piece)
	}
	return Clip(plain(text.String(), previewLength), previewLength)
}

// plain returns markup's words, with single spaces between them. It stops
// soon after it has more than limit bytes.
func plain(markup string, limit int) string {
	var out strings.Builder
	for markup != "" && out.Len() <= 8*limit {
		var text string
		text, markup, _ = strings.Cut(markup, "<")
		out.WriteString(text[:min(len(text), 16*limit)])
		if _, markup, _ = strings.Cut(markup, ">"); strings.HasPrefix(markup, "<") {
			out.WriteByte(' ')
		}
	}
	return singleSpaced(html.UnescapeString(out.String()))
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }
