package blocks

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	mdparser "github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// MaxMarkdownBytes bounds the Markdown that becomes blocks.
const MaxMarkdownBytes = 1 << 20

// maxMarkdownLines bounds memory: goldmark keeps a note of each line for each list that is open.
const maxMarkdownLines = 100_000

// goldmark's time is quadratic in each of these, so the limits are what keeps it linear in the text.
const (
	maxNesting     = 20      // lists and quotes in each other
	maxMarks       = 1000    // signs of emphasis, links, code and HTML in one paragraph
	maxLines       = 2000    // of one paragraph or table
	maxCells       = 100_000 // of all tables. Short rows are padded, so a few bytes can make many.
	maxEscapedBars = 500     // in code in tables
)

// Source is parsed Markdown: CommonMark, with GitHub's tables and strikethrough.
type Source struct {
	text []byte
	root ast.Node
}

// ParseMarkdown fails past a limit, or soon after the context ends.
func ParseMarkdown(ctx context.Context, markdown string) (_ *Source, err error) {
	source := []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD").Replace(markdown) + "\n")
	if lines := bytes.Count(source, []byte("\n")); len(markdown) > MaxMarkdownBytes || lines > maxMarkdownLines {
		return nil, fmt.Errorf("the Markdown has %d bytes in %d lines, and the limit is %d bytes or %d lines; add the rest with edit_block",
			len(markdown), lines, MaxMarkdownBytes, maxMarkdownLines)
	}
	defer func() {
		// A parser of goldmark's has no other way to stop it.
		if stopped := recover(); stopped != nil {
			limit, ok := stopped.(overLimit)
			if !ok {
				panic(stopped)
			}
			err = limit.err
		}
	}()
	l := &limits{source: source, ended: ctx.Err}
	reader := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough), goldmark.WithParserOptions(
		mdparser.WithBlockParsers(util.Prioritized(nestingLimit{limits: l}, 0), util.Prioritized(markupParser{}, 1)),
		mdparser.WithInlineParsers(util.Prioritized(l, 0)), mdparser.WithParagraphTransformers(util.Prioritized(l, 0)),
	))
	return &Source{text: source, root: reader.Parser().Parse(text.NewReader(source))}, nil
}

type overLimit struct{ err error }

// limits sees each paragraph and each inline sign before goldmark's own parsers do, and takes none.
type limits struct {
	source                    []byte
	ended                     func() error
	paragraph                 ast.Node
	marks, cells, escapedBars int
}

func (l *limits) hold(count, limit, offset int, what string) {
	if count > limit {
		panic(overLimit{fmt.Errorf("line %d: the Markdown has more than %d %s", 1+bytes.Count(l.source[:offset], []byte("\n")), limit, what)})
	}
}

func (*limits) Trigger() []byte { return []byte("*_~`[]<") }

func (l *limits) Parse(parent ast.Node, reader text.Reader, _ mdparser.Context) ast.Node {
	if parent != l.paragraph {
		if err := l.ended(); err != nil {
			panic(overLimit{err})
		}
		l.paragraph, l.marks = parent, 0
	}
	l.marks++
	_, at := reader.Position()
	l.hold(l.marks, maxMarks, at.Start, "signs of formatting in one paragraph; split it with blank lines")
	return nil
}

func (l *limits) Transform(paragraph *ast.Paragraph, _ text.Reader, _ mdparser.Context) {
	lines, columns := paragraph.Lines(), 0
	for i := range lines.Len() {
		at := lines.At(i)
		line := l.source[at.Start:at.Stop]
		if columns == 0 && bytes.Contains(line, []byte("-")) && len(bytes.Trim(line, space+"|:-")) == 0 {
			columns = 1 + bytes.Count(bytes.Trim(line, space+"|"), []byte("|"))
		}
		if l.cells += columns; columns > 0 && bytes.Contains(line, []byte("`")) {
			l.escapedBars += bytes.Count(line, []byte(`\|`))
		}
		l.hold(i+1, maxLines, at.Start, "lines in one paragraph or table; split it with blank lines")
		l.hold(l.cells, maxCells, at.Start, "table cells")
		l.hold(l.escapedBars, maxEscapedBars, at.Start, "escaped bars in the code of its tables")
	}
}

// nestingLimit is asked before each list and quote, and opens nothing.
type nestingLimit struct {
	markupParser
	limits *limits
}

func (nestingLimit) Trigger() []byte { return []byte(">-+*0123456789") }

func (n nestingLimit) Open(parent ast.Node, reader text.Reader, _ mdparser.Context) (ast.Node, mdparser.State) {
	depth := 0
	for ; parent != nil; parent = parent.Parent() {
		if parent.Kind() == ast.KindListItem || parent.Kind() == ast.KindBlockquote {
			depth++
		}
	}
	_, at := reader.Position()
	n.limits.hold(depth, maxNesting, at.Start, "lists and quotes in each other")
	return nil, mdparser.NoChildren
}

// markupNode is block markup that stands in the Markdown, for what Markdown cannot say.
type markupNode struct {
	ast.HTMLBlock
	open int // blocks
}

// markupParser takes the lines from a block's delimiter to its closer, blank and indented ones too.
type markupParser struct{}

func (markupParser) Trigger() []byte                               { return []byte("<") }
func (markupParser) Close(ast.Node, text.Reader, mdparser.Context) {}
func (markupParser) CanInterruptParagraph() bool                   { return true }
func (markupParser) CanAcceptIndentedLine() bool                   { return false }

func (markupParser) Open(_ ast.Node, reader text.Reader, _ mdparser.Context) (ast.Node, mdparser.State) {
	if line, _ := reader.PeekLine(); !bytes.HasPrefix(bytes.TrimLeft(line, space), []byte("<!-- wp:")) {
		return nil, mdparser.NoChildren
	}
	node := new(markupNode)
	node.take(reader)
	return node, mdparser.NoChildren
}

func (markupParser) Continue(node ast.Node, reader text.Reader, _ mdparser.Context) mdparser.State {
	markup, ok := node.(*markupNode)
	if !ok || markup.open <= 0 {
		return mdparser.Close
	}
	markup.take(reader)
	return mdparser.Continue | mdparser.NoChildren
}

func (n *markupNode) take(reader text.Reader) {
	line, at := reader.PeekLine()
	for d := range Delimiters(string(line)) {
		if d.Closer {
			n.open--
		} else if !d.Void {
			n.open++
		}
	}
	n.Lines().Append(at)
	reader.AdvanceToEOL()
}
