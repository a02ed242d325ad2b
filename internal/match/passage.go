package match

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
)

// role is when a passage's matches count.
type role int

const (
	asText   role = iota // always
	asMarkup             // with InMarkup
	asCopy               // only where it repeats the text of its block
)

var (
	noEscapes        = strings.NewReplacer()
	textEscapes      = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	attributeEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#039;", "]", "&#093;")
	unquotedEscapes  = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#039;", "]", "&#093;", " ", "&#032;", "\n", "&#010;", "\t", "&#009;")

	address = regexp.MustCompile(`(?i)(https?://|www\.)[!#-;=?-~]*[\w/=]|[\w.+-]+@[\w-]+(\.[\w-]+)+|[\w.-]+\.(com|org|net|edu|gov|io|co\.uk)\b`)
)

// value matches a stretch that has no markup in it.
func (s *scan) value(at span, role role, escapes *strings.Replacer) {
	s.passage([]span{at}, role, escapes)
}

// passage matches runs of text that a person reads as one.
func (s *scan) passage(runs []span, role role, escapes *strings.Replacer) {
	if s.err != nil || len(runs) == 0 {
		return
	}
	reading := s.read(s.stored, runs)
	matches := s.find(reading)
	if len(matches) == 0 {
		return
	}
	copied := s.copies[strings.TrimSpace(reading)]
	if role == asCopy && !copied {
		return
	}
	found := len(matches)
	if !s.InMarkup && role == asMarkup && !copied {
		matches = nil
	} else if !s.InMarkup {
		matches = outsideAddresses(reading, matches)
	}
	if !copied {
		s.result.Count += len(matches)
		s.result.InMarkup += found - len(matches)
	}
	if len(matches) == 0 {
		return
	}
	if s.block != nil && role == asText {
		s.block.remember(strings.TrimSpace(reading))
	}
	if s.result.Snippet == "" {
		s.result.Snippet = s.snippet(runs, matches[0])
	}
	if s.replaces {
		s.replace(runs, matches, escapes)
	}
}

// find gives the bounds of each match in a reading, and then those of its groups.
func (j *job) find(reading string) (matches [][]int) {
	room := maxMatches - j.matches
	if j.Regex && reading != "" {
		// Each match of a regular expression may cost a pass over the rest of the passage.
		room = min(room, j.regexBudget/len(reading))
		matches = j.regex.FindAllStringSubmatchIndex(reading, room+1)
		j.regexBudget -= len(matches) * len(reading)
	}
	for at := 0; !j.Regex && len(matches) <= room; {
		offset := blocks.Index(reading[at:], j.literal)
		if offset < 0 {
			break
		}
		at += offset + len(j.literal)
		matches = append(matches, []int{at - len(j.literal), at})
	}
	if j.matches += len(matches); len(matches) > room {
		j.err = errors.New("it matches too often. Look for a longer text")
		return nil
	}
	return slices.DeleteFunc(matches, func(match []int) bool { return match[0] == match[1] })
}

// outsideAddresses drops the matches that take only a part of an address, as Acme does of info@acme.com.
func outsideAddresses(reading string, matches [][]int) [][]int {
	addresses := address.FindAllStringIndex(reading, -1)
	inside := func(at int) bool {
		for len(addresses) > 0 && addresses[0][1] <= at {
			addresses = addresses[1:]
		}
		return len(addresses) > 0 && addresses[0][0] < at
	}
	return slices.DeleteFunc(matches, func(match []int) bool { return inside(match[0]) || inside(match[1]) })
}

func (s *scan) snippet(runs []span, match []int) string {
	const around, most = 40, 120
	from, to := match[0]-around, min(match[1], match[0]+most)+around
	var text strings.Builder
	if from > 0 {
		text.WriteString("…")
	}
	at := 0
	for c := range s.chars(s.stored, runs) {
		if at >= to {
			text.WriteString("…")
			break
		}
		if at >= from && c.read != unread {
			text.WriteRune(c.shown)
		}
		at += c.width()
	}
	return strings.TrimSpace(text.String())
}

// replace reads the passage again, to learn where each match is stored.
func (s *scan) replace(runs []span, matches [][]int, escapes *strings.Replacer) {
	var matched []char
	at := 0
	for c := range s.chars(s.stored, runs) {
		if matched != nil || at == matches[0][0] && c.read != unread {
			matched = append(matched, c)
		}
		if len(matched) > maxMatchBytes {
			s.err = fmt.Errorf("a match has more than %d characters", maxMatchBytes)
		}
		if at += c.width(); at == matches[0][1] {
			s.write(matched, s.expand(matched, matches[0]), escapes)
			matched, matches = nil, matches[1:]
		}
		if len(matches) == 0 || s.err != nil {
			return
		}
	}
}

// expand gives the new text of a match. A group keeps the spaces and quotes that it was written with.
func (s *scan) expand(matched []char, match []int) string {
	if !s.Regex {
		return s.newText
	}
	offsets := map[int]int{-1: -1} // from the reading into the text
	at, size := match[0], 0
	for _, c := range matched {
		offsets[at] = size
		at, size = at+c.width(), size+len(string(c.shown))
	}
	offsets[at] = size
	groups := make([]int, len(match))
	for i, bound := range match {
		groups[i] = offsets[bound]
	}
	return string(s.regex.ExpandString(nil, s.newText, shown(matched), groups))
}

// write puts the new text in place of a match. Tags inside the match stay, and each run between them gets as many
// words as it had, so that a link or a bold word stays one.
func (s *scan) write(matched []char, text string, escapes *strings.Replacer) {
	for len(matched) > 0 {
		length, part := 1, text
		for length < len(matched) && matched[length].start == matched[length-1].end {
			length++
		}
		if length < len(matched) {
			part = leadingTokens(text, shown(matched[:length]))
		}
		escaped := escapes.Replace(part)
		s.edits = append(s.edits, edit{span{matched[0].start, matched[length-1].end}, escaped})
		if s.added += len(escaped); s.added > maxAddedBytes {
			s.err = fmt.Errorf("the replacements would have more than %d bytes", maxAddedBytes)
		}
		matched, text = matched[length:], text[len(part):]
	}
}

// leadingTokens gives as many words and gaps from the start of text as like has.
func leadingTokens(text, like string) string {
	rest := text
	for ; like != ""; like = afterToken(like) {
		rest = afterToken(rest)
	}
	return text[:len(text)-len(rest)]
}

func afterToken(text string) string {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	if rest := strings.TrimLeftFunc(text, inWord); len(rest) < len(text) {
		return rest
	}
	return strings.TrimLeftFunc(text, func(r rune) bool { return !inWord(r) })
}
