package blocks

import (
	"iter"
	"strings"
)

// Comment is a block's delimiter, and where it stands in the text.
type Comment struct {
	Start, End   int
	Name         string // core blocks have no namespace
	Attributes   string // JSON, or empty
	AttributesAt int
	Closer, Void bool
}

// Comments yields the delimiters of the text in order.
func Comments(text string) iter.Seq[Comment] {
	return func(yield func(Comment) bool) {
		for d := range delimiters(text) {
			at := d.start + strings.IndexByte(text[d.start:d.end], '{')
			if !yield(Comment{d.start, d.end, shortName(d.name), d.attributes, at, d.closer && !d.void, d.void}) {
				return
			}
		}
	}
}
