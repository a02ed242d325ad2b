package match

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"
)

var (
	// A tag may stand between letters and digits, as in m<sup>2</sup>.
	asciiWord = regexp.MustCompile(`[A-Za-z]{2,}|[0-9]{2,}`)
	otherWord = regexp.MustCompile(`\pL+`)
)

// Words lists what the stored form of a match holds, apart from its case, longest first. They are for narrowing a search
// in a database. exact is false if only words outside ASCII are known, which may be stored as entities.
func (m *Matcher) Words() (words []string, exact bool) {
	for _, word := range []*regexp.Regexp{asciiWord, otherWord} {
		for _, literal := range m.required {
			words = append(words, word.FindAllString(literal, -1)...)
		}
		if words = slices.DeleteFunc(words, func(word string) bool { return len(word) < 2 }); len(words) > 0 {
			slices.SortStableFunc(words, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
			return words, word == asciiWord
		}
	}
	return nil, false
}

func requiredLiterals(tree *syntax.Regexp) (literals []string) {
	switch {
	case tree.Op == syntax.OpLiteral:
		return []string{string(tree.Rune)}
	case tree.Op == syntax.OpConcat, tree.Op == syntax.OpCapture, tree.Op == syntax.OpPlus, tree.Op == syntax.OpRepeat && tree.Min > 0:
		for _, part := range tree.Sub {
			literals = append(literals, requiredLiterals(part)...)
		}
	}
	return literals
}
