package blocks

import "strings"

// maxAttributes bounds a tag. The tokenizer keeps some 100 bytes for each attribute, and its cost for
// every later tag grows with the largest that it has seen.
const maxAttributes = 256

// crowded reports whether text begins with a start tag of more than maxAttributes, so that the tokenizer
// need never read one. It follows https://html.spec.whatwg.org/multipage/parsing.html#tag-name-state.
func crowded(text string) bool {
	if len(text) < 2*maxAttributes || text[0] != '<' || !isLetter(text[1]) {
		return false
	}
	const blank = " \t\n\f\r"
	skipTo := func(ends string) {
		for text != "" && (text[0] > '>' || strings.IndexByte(ends, text[0]) < 0) {
			text = text[1:]
		}
	}
	skipTo(blank + "/>")
	for range maxAttributes + 1 {
		if text = strings.TrimLeft(text, blank+"/"); text == "" || text[0] == '>' {
			return false
		}
		text = text[1:] // A name may begin with =.
		skipTo(blank + "/>=")
		value, valued := strings.CutPrefix(strings.TrimLeft(text, blank), "=")
		if !valued {
			continue
		}
		if text = strings.TrimLeft(value, blank); text != "" && (text[0] == '"' || text[0] == '\'') {
			_, text, _ = strings.Cut(text[1:], text[:1])
		} else {
			skipTo(blank + ">")
		}
	}
	return true
}
