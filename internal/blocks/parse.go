package blocks

import (
	"fmt"
	"strings"
)

// Limits of block markup. The block editor is unusable far below them.
const (
	MaxDepth  = 100
	MaxBlocks = 200_000
)

const (
	// freeform names the HTML that stands outside any block, as the editor does.
	freeform = "freeform"
	// maxProblems is how many faults are described. The rest are counted.
	maxProblems = 5
)

// A block is text[start:end]. Its own HTML and its children lie in
// text[innerStart:innerEnd], which is empty for a void block.
type block struct {
	name, attributes                 string
	start, innerStart, innerEnd, end int
	children                         []*block
}

// Document is parsed block markup. Where the markup is broken, it has the
// structure that WordPress guesses at, and Problems says what is wrong.
type Document struct {
	Problems []string

	text   string
	root   block
	faults int
}

type parser struct {
	*Document
	open   []*block // the root comes first
	at     int      // where the last delimiter ended
	blocks int
}

// Parse reads block markup. It fails only past MaxDepth or MaxBlocks.
func Parse(text string) (*Document, error) {
	p := parser{Document: &Document{text: text}}
	p.open = []*block{&p.root}
	for d := range Delimiters(text) {
		p.between(d.Start)
		p.take(d)
		p.at = d.End
		if len(p.open) > MaxDepth+1 {
			return nil, fmt.Errorf("blocks are nested more than %d deep", MaxDepth)
		}
		if p.blocks > MaxBlocks {
			return nil, fmt.Errorf("there are more than %d blocks", MaxBlocks)
		}
	}
	p.between(len(text))
	for _, b := range p.open[1:] {
		b.innerEnd, b.end = len(text), len(text)
		p.fault(b.start, "<!-- wp:%s --> is never closed", b.name)
	}
	return p.Document, nil
}

// between reads the HTML up to end.
func (p *parser) between(end int) {
	html := p.text[p.at:end]
	for at := 0; ; {
		offset := strings.Index(html[at:], "<!--")
		if offset < 0 {
			break
		}
		at += offset + len("<!--")
		if rest := strings.TrimLeft(html[at:], space+"/"); len(rest) >= 3 && strings.EqualFold(rest[:3], "wp:") {
			p.fault(p.at+at, "%s is no block delimiter: write <!-- wp:name {\"json\":1} -->, in lower case and with those spaces",
				Clip(html[at-len("<!--"):], 40))
		}
	}
	if trimmed := strings.Trim(html, space); trimmed != "" && len(p.open) == 1 {
		start := end - len(strings.TrimLeft(html, space))
		end = start + len(trimmed)
		p.add(&block{name: freeform, start: start, innerStart: start, innerEnd: end, end: end})
	}
}

func (p *parser) take(d Delimiter) {
	if d.Closer && (d.Void || d.Attributes != "") {
		p.fault(d.Start, "<!-- /wp:%s --> closes a block, so it takes no attributes and no final slash", d.Name)
	}
	if d.Closer && !d.Void {
		p.close(d)
		return
	}
	if d.Attributes != "" && !validJSON(d.Attributes) {
		p.fault(d.Start, "the attributes of <!-- wp:%s --> are not valid JSON", d.Name)
	}
	b := &block{name: shortName(d.Name), attributes: d.Attributes, start: d.Start, innerStart: d.End, innerEnd: d.End, end: d.End}
	p.add(b)
	if !d.Void {
		p.open = append(p.open, b)
	}
}

func (p *parser) add(b *block) {
	parent := p.open[len(p.open)-1]
	parent.children = append(parent.children, b)
	p.blocks++
}

// close ends the innermost block, as WordPress does whatever the closer's name.
func (p *parser) close(d Delimiter) {
	last := len(p.open) - 1
	if last == 0 {
		p.fault(d.Start, "<!-- /wp:%s --> closes no block", d.Name)
		return
	}
	b := p.open[last]
	if b.name != shortName(d.Name) {
		p.fault(d.Start, "<!-- /wp:%s --> stands where <!-- /wp:%s --> should", d.Name, b.name)
	}
	b.innerEnd, b.end = d.Start, d.End
	p.open = p.open[:last]
}

func shortName(name string) string { return strings.TrimPrefix(name, "core/") }

func (d *Document) fault(offset int, format, name string, more ...string) {
	if d.faults++; d.faults > maxProblems {
		return
	}
	args := []any{Clip(name, 60)}
	for _, other := range more {
		args = append(args, Clip(other, 60))
	}
	line := 1 + strings.Count(d.text[:offset], "\n")
	d.Problems = append(d.Problems, fmt.Sprintf("line %d: ", line)+fmt.Sprintf(format, args...))
}

func (d *Document) broken() error {
	if d.faults == 0 {
		return nil
	}
	return fmt.Errorf("the block markup is broken: %s", strings.Join(d.Problems, "; "))
}

// CheckEdit fails if after's block markup is more broken than before's, so
// that a fault which a post already has does not block an edit elsewhere.
func CheckEdit(before, after string) error {
	next, err := Parse(after)
	if err != nil || next.faults == 0 {
		return err
	}
	if last, err := Parse(before); err == nil && last.faults >= next.faults {
		return nil
	}
	return next.broken()
}
