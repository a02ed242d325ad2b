package match

import (
	"html"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// char is one character as it is stored.
type char struct {
	span

	shown rune // with its entity decoded
	read  rune // as it is compared; unread for a space that follows a space
}

const unread = -1

// width is the character's bytes in a reading.
func (c char) width() int { return max(utf8.RuneLen(c.read), 0) }

// chars yields the characters of the runs of a passage.
func (m *Matcher) chars(stored string, runs []span) iter.Seq[char] {
	return func(yield func(char) bool) {
		afterSpace := false
		for _, run := range runs {
			for at := run.start; at < run.end; {
				shown, size := decode(stored[at:run.end])
				c := char{span{at, at + size}, shown, plainPunctuation(shown)}
				space := unicode.IsSpace(shown)
				switch {
				case space && afterSpace:
					c.read = unread
				case space:
					c.read = ' '
				case !m.MatchCase && !m.Regex:
					c.read = fold(c.read)
				}
				if !yield(c) {
					return
				}
				at, afterSpace = at+size, space
			}
		}
	}
}

// read gives a passage in the form in which it is compared.
func (m *Matcher) read(stored string, runs []span) string {
	var reading strings.Builder
	size := 0
	for _, run := range runs {
		size += run.end - run.start
	}
	reading.Grow(size)
	for c := range m.chars(stored, runs) {
		if c.read != unread {
			reading.WriteRune(c.read)
		}
	}
	return reading.String()
}

// decode reads the first character of a text, which may be an entity.
func decode(text string) (r rune, size int) {
	const longestEntity = 33
	if text[0] == '&' {
		window := text[1:min(len(text), longestEntity)]
		if end := strings.IndexAny(window, ";& "); end > 0 && window[end] == ';' {
			decoded := html.UnescapeString(text[:end+2])
			if r, size := utf8.DecodeRuneInString(decoded); size == len(decoded) {
				return r, end + 2
			}
		}
	}
	return utf8.DecodeRuneInString(text)
}

// fold gives one form for all cases of a letter. Some capitals have two small forms, but Turkish ı is not i.
func fold(r rune) rune {
	if folded := unicode.ToLower(unicode.ToUpper(r)); r < utf8.RuneSelf || folded >= utf8.RuneSelf {
		return folded
	}
	return r
}

// plainPunctuation gives what a keyboard has in place of a typographer's space, quote or dash.
func plainPunctuation(r rune) rune {
	switch r {
	case '\u00a0', '\u2009', '\u202f':
		return ' '
	case '‘', '’', '‚', '′':
		return '\''
	case '“', '”', '„', '″':
		return '"'
	case '\u2010', '\u2011', '\u2012', '–', '—', '−':
		return '-'
	}
	return r
}

func shown(chars []char) string {
	var text strings.Builder
	for _, c := range chars {
		text.WriteRune(c.shown)
	}
	return text.String()
}
