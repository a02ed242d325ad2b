package match

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
)

// The attributes of WordPress's own blocks that hold text for visitors, and those that hold an address or words of a tag.
var (
	textAttributes   = strings.Fields("label title description placeholder buttonText moreText customText text content caption byline prefix suffix")
	markupAttributes = strings.Fields("url href src poster link mediaLink mediaUrl textLinkHref feedURL alt ariaLabel")
)

// jsonEscapes are those of WordPress's serialize_block_attributes, which keep a value from ending its comment.
var jsonEscapes = strings.NewReplacer(`\\`, `\u005c`, `\"`, `\u0022`, "--", `\u002d\u002d`, "<", `\u003c`, ">", `\u003e`, "&", `\u0026`)

// openBlock is a block whose own HTML is being read.
type openBlock struct {
	blocks.Comment

	parent  *openBlock
	matched map[string]bool // the readings of the passages that matched
}

func (b *openBlock) remember(reading string) {
	if b.matched == nil {
		b.matched = map[string]bool{}
	}
	b.matched[reading] = true
}

// blocks matches block markup. A block's attributes come after its HTML, since they may have to follow it.
func (s *scan) blocks() {
	at := 0
	for comment := range blocks.Comments(s.stored) {
		s.html(span{at, comment.Start})
		if at = comment.End; !comment.Closer {
			s.block = &openBlock{Comment: comment, parent: s.block}
		}
		if (comment.Closer || comment.Void) && s.block != nil {
			s.closeBlock()
		}
	}
	s.html(span{at, len(s.stored)})
	for s.block != nil {
		s.closeBlock()
	}
}

// closeBlock matches the strings among the innermost block's attributes.
func (s *scan) closeBlock() {
	block := s.block
	if s.block = block.parent; block.Attributes == "" {
		return
	}
	decoder := jsontext.NewDecoder(strings.NewReader(block.Attributes), jsontext.AllowDuplicateNames(true))
	names := []string{""} // for each depth, the last name; a list takes its own
	for s.err == nil {
		depth := decoder.StackDepth()
		if decoder.PeekKind() != '"' {
			if _, err := decoder.ReadToken(); err != nil {
				return // The end, or JSON of which WordPress reads nothing.
			}
			names = append(names, names[depth])[:decoder.StackDepth()+1]
			continue
		}
		quoted, err := decoder.ReadValue()
		if err != nil {
			return
		}
		value, _ := jsontext.AppendUnquote(nil, quoted) // The decoder has checked it.
		if kind, read := decoder.StackIndex(depth); kind == '{' && read%2 == 1 {
			names[depth] = string(value)
		} else if depth > 0 && names[1] != "metadata" {
			end := block.AttributesAt + int(decoder.InputOffset())
			s.blockValue(block, names[1:], string(value), span{end - len(quoted), end})
		}
	}
}

// blockValue matches one string of a block's attributes, which the path of names leads to.
func (s *scan) blockValue(block *openBlock, path []string, value string, at span) {
	inner := scan{job: s.job, stored: value}
	name, hasTags := path[len(path)-1], false
	switch ofPlugin := strings.Contains(block.Name, "/"); {
	case name == "className", name == "anchor", strings.HasPrefix(value, "#") && !strings.Contains(value, " "):
		return
	case ofPlugin:
		// Many keep their text here and in their HTML, and are valid only while the two agree.
		inner.role, inner.copies, hasTags = asMarkup, block.matched, strings.Contains(value, "<")
		if isSetting(value) {
			inner.role = asCopy
		}
	case slices.Contains(textAttributes, name) && path[0] != "tracks": // A track's label is also an attribute of its tag.
		hasTags = true
		if block.Name == "more" {
			inner.copies = block.matched
		}
	case slices.Contains(markupAttributes, name):
		if inner.role = asMarkup; block.Name == "embed" {
			inner.copies = block.matched
		}
	default:
		return
	}
	if hasTags {
		inner.html(span{0, len(value)})
	} else {
		inner.value(span{0, len(value)}, inner.role, noEscapes)
	}
	if edited := inner.edited(); edited != value {
		quoted, _ := jsontext.AppendQuote(nil, edited) // It replaces what is not UTF-8, and goes on.
		s.edits = append(s.edits, edit{at, jsonEscapes.Replace(string(quoted))})
	}
}
