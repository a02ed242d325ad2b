package match

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// inline elements do not part the text around them.
	inline = strings.Fields("a abbr b bdi bdo big cite code del dfn em font i ins kbd mark q s samp small span strike strong sub sup time tt u var")
	// rawEnds end the elements whose content is code.
	rawEnds = map[string]*regexp.Regexp{"script": regexp.MustCompile(`(?i)</script`), "style": regexp.MustCompile(`(?i)</style`)}
	// valueAttributes hold an address or words. Others, such as class and id, tie the HTML to its block and its styles.
	valueAttributes = strings.Fields("href src srcset poster cite data action download alt title aria-label placeholder value")

	// textBreak is a shortcode, or the blank line between a classic post's paragraphs.
	textBreak   = regexp.MustCompile(`\[/?[a-z][\w-]*(\s[^\[\]]*=[^\[\]]*)?\s*/?\]|\n[ \t\r]*\n`)
	styleSource = regexp.MustCompile(`url\([^()]*\)`)
)

const blank = " \t\n\f\r"

// html matches HTML that holds no delimiter of a block.
func (s *scan) html(within span) {
	text := s.stored[:within.end]
	from := within.start
	for at := from; s.err == nil; {
		offset := strings.IndexByte(text[at:], '<')
		if offset < 0 {
			break
		}
		if at += offset + 1; at == len(text) || !isLetter(text[at]) && text[at] != '/' && text[at] != '!' {
			continue
		}
		s.text(span{from, at - 1})
		if strings.HasPrefix(text[at:], "!--") {
			at = s.comment(span{at - 1, within.end})
		} else {
			at = s.tag(span{at, within.end})
		}
		from = at
	}
	s.text(span{from, within.end})
	s.flush()
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// text adds a run to the passage.
func (s *scan) text(run span) {
	if s.runs == nil && strings.Trim(s.stored[run.start:run.end], blank) == "" {
		return
	}
	for breaks := strings.ContainsAny(s.stored[run.start:run.end], "[\n"); breaks && s.err == nil; {
		found := textBreak.FindStringIndex(s.stored[run.start:run.end])
		if found == nil {
			break
		}
		s.runs = append(s.runs, span{run.start, run.start + found[0]})
		s.flush()
		s.attributes(span{run.start + found[0] + 1, run.start + found[1] - 1}, s.shortcodeValue)
		run.start += found[1]
	}
	s.runs = append(s.runs, run)
}

// flush ends the passage.
func (s *scan) flush() {
	s.passage(s.runs, s.role, textEscapes)
	s.runs = nil
}

// comment reads the comment at the start of rest, and returns its end.
func (s *scan) comment(rest span) int {
	const more = "<!--more " // What follows is the text of the link to the whole post.
	s.flush()
	comment, after, _ := strings.Cut(s.stored[rest.start:rest.end], "-->")
	if strings.HasPrefix(comment, more) {
		s.value(span{rest.start + len(more), rest.start + len(comment)}, s.role, textEscapes)
	}
	return rest.end - len(after)
}

// tag reads the tag whose name begins rest. It returns the tag's end, or that of the code that the tag opens.
func (s *scan) tag(rest span) int {
	nameEnd := s.skipTo(span{rest.start + 1, rest.end}, blank+"/>")
	name := strings.ToLower(s.stored[rest.start:nameEnd])
	if !slices.Contains(inline, strings.TrimPrefix(name, "/")) {
		s.flush()
	}
	end := s.attributes(span{nameEnd, rest.end}, s.tagValue)
	if rawEnd := rawEnds[name]; rawEnd != nil {
		if found := rawEnd.FindStringIndex(s.stored[end:rest.end]); found != nil {
			return end + found[0]
		}
		return rest.end
	}
	return end
}

// attributes visits the values up to the end of a tag, and returns that end.
// It follows https://html.spec.whatwg.org/multipage/parsing.html#before-attribute-name-state.
func (s *scan) attributes(rest span, visit func(name string, value span, escapes *strings.Replacer)) int {
	for {
		if rest.start = s.skip(rest, blank+"/"); rest.start == rest.end || s.stored[rest.start] == '>' {
			return min(rest.start+1, rest.end)
		}
		nameEnd := s.skipTo(span{rest.start + 1, rest.end}, blank+"/>=")
		name := strings.ToLower(s.stored[rest.start:nameEnd])
		if rest.start = s.skip(span{nameEnd, rest.end}, blank); rest.start == rest.end || s.stored[rest.start] != '=' {
			continue
		}
		if rest.start = s.skip(span{rest.start + 1, rest.end}, blank); rest.start == rest.end {
			continue
		}
		if quote := s.stored[rest.start : rest.start+1]; quote == `"` || quote == "'" {
			end := s.skipTo(span{rest.start + 1, rest.end}, quote)
			visit(name, span{rest.start + 1, end}, attributeEscapes)
			rest.start = min(end+1, rest.end)
		} else {
			end := s.skipTo(rest, blank+">")
			visit(name, span{rest.start, end}, unquotedEscapes)
			rest.start = end
		}
	}
}

func (s *scan) skip(rest span, chars string) int {
	return rest.end - len(strings.TrimLeft(s.stored[rest.start:rest.end], chars))
}

func (s *scan) skipTo(rest span, chars string) int {
	if offset := strings.IndexAny(s.stored[rest.start:rest.end], chars); offset >= 0 {
		return rest.start + offset
	}
	return rest.end
}

func (s *scan) tagValue(name string, value span, escapes *strings.Replacer) {
	text := s.stored[value.start:value.end]
	switch {
	case name == "aria-label" && s.block != nil && s.block.Name == "file": // The block is valid only while this repeats its link's text.
		s.value(value, asText, escapes)
	case name == "style":
		for _, found := range styleSource.FindAllStringIndex(text, -1) {
			s.value(span{value.start + found[0] + len("url("), value.start + found[1] - 1}, asMarkup, escapes)
		}
	case name == "href" && strings.HasPrefix(text, "#"): // It names an id, which stays.
	case slices.Contains(valueAttributes, name), strings.HasPrefix(name, "data-") && !isSetting(text):
		s.value(value, asMarkup, escapes)
	}
}

func (s *scan) shortcodeValue(name string, value span, escapes *strings.Replacer) {
	if name != "id" && name != "ids" && !isSetting(s.stored[value.start:value.end]) {
		s.value(value, asMarkup, escapes)
	}
}

// isSetting reports a value that a program reads, such as "center" or "field_5f3a".
var isSetting = regexp.MustCompile(`^[a-z][a-z0-9_-]*(/[a-z0-9-]+)?$`).MatchString
