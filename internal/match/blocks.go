package match

import (
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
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
	blocks.Delimiter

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
	for d := range blocks.Delimiters(s.stored) {
		s.html(span{at, d.Start})
		if at, d.Name = d.End, strings.TrimPrefix(d.Name, "core/"); d.Void || !d.Closer {
			s.block = &openBlock{Delimiter: d, parent: s.block}
		}
		if (d.Closer || d.Void) && s.block != nil {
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
	at := block.Start + strings.IndexByte(s.stored[block.Start:block.End], '{')
	blocks.JSONStrings("", block.Attributes, func(str blocks.JSONString) {
		if path := str.Path[1:]; s.err == nil && !str.IsName && len(path) > 0 && path[0] != "metadata" {
			s.blockValue(block, path, str.Text, span{at + str.Start, at + str.End})
		}
	})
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
		s.edits = append(s.edits, edit{at, jsonEscapes.Replace(string(schema.Quote(edited)))})
	}
}
