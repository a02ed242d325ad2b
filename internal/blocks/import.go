package blocks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"
)

// Image is a file of the media library.
type Image struct {
	ID   int
	Size string // a name such as large
}

// Images lists the address of each image, once.
func (s *Source) Images() (addresses []string) {
	seen := map[string]bool{}
	// All uses of one definition share its bytes, which are then read once.
	read := map[*byte]bool{}
	_ = ast.Walk(s.root, func(n ast.Node, _ bool) (ast.WalkStatus, error) {
		if image, ok := n.(*ast.Image); ok && len(image.Destination) > 0 && !read[&image.Destination[0]] {
			read[&image.Destination[0]] = true
			if address := unescaped(image.Destination); !seen[address] {
				seen[address], addresses = true, append(addresses, address)
			}
		}
		return ast.WalkContinue, nil
	})
	return addresses
}

// Blocks writes the markup that the newest block editor saves, choosing forms that WordPress 6.1's accepts too.
// library holds the files that some of Images stand for.
func (s *Source) Blocks(library map[string]Image) (string, error) {
	w := blockWriter{text: s.text, library: library, room: 4*len(s.text) + 1<<20}
	w.blocks(s.root.FirstChild())
	return w.out.String(), w.err
}

type blockWriter struct {
	text    []byte
	library map[string]Image
	out     strings.Builder
	sibling bool // the last thing written is a block
	inLink  bool
	room    int // for addresses and titles, which a reference can repeat without end
	err     error
}

var errRepeats = errors.New("the Markdown's references repeat too much text")

func (w *blockWriter) put(pieces ...string) {
	for _, piece := range pieces {
		w.out.WriteString(piece)
	}
}

// open begins a block. Its attributes are members of a JSON object, and hold nothing of the user's text.
func (w *blockWriter) open(name, attributes string, html ...string) {
	if w.sibling {
		w.put(gap)
	}
	if w.put("<!-- wp:", name); attributes != "" {
		w.put(" {", attributes, "}")
	}
	w.put(" -->\n")
	w.put(html...)
	w.sibling = false
}

func (w *blockWriter) close(name, html string) {
	w.put(html, "\n<!-- /wp:", name, " -->")
	w.sibling = true
}

func (w *blockWriter) leaf(name, html string) {
	w.open(name, "")
	w.close(name, html)
}

// blocks writes a node and those after it.
func (w *blockWriter) blocks(node ast.Node) {
	for node != nil {
		node = w.block(node).NextSibling()
	}
}

// block writes a node, and returns the last one that it took.
func (w *blockWriter) block(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		w.paragraph(n)
	case *ast.Heading:
		level, attributes := strconv.Itoa(n.Level), ""
		if n.Level != 2 {
			attributes = `"level":` + level
		}
		w.open("heading", attributes, "<h", level, ` class="wp-block-heading">`)
		w.inline(n)
		w.close("heading", "</h"+level+">")
	case *ast.List:
		w.lists(listRest{n, n.FirstChild(), n.Start})
	case *ast.Blockquote:
		w.open("quote", "", `<blockquote class="wp-block-quote">`)
		w.blocks(n.FirstChild())
		w.close("quote", "</blockquote>")
	case *ast.CodeBlock, *ast.FencedCodeBlock: // The code block has no place for a fence's language.
		code := loneURL.ReplaceAllString(escapeCode.Replace(strings.TrimSuffix(w.lines(n), "\n")), "$1&#47;&#47;$2")
		w.leaf("code", `<pre class="wp-block-code"><code>`+code+"</code></pre>")
	case *ast.ThematicBreak:
		w.leaf("separator", `<hr class="wp-block-separator has-alpha-channel-opacity"/>`)
	case *east.Table:
		w.table(n)
	case *ast.HTMLBlock:
		return w.html(n)
	case *markupNode:
		if w.sibling {
			w.put(gap)
		}
		w.put(strings.Trim(w.lines(n), space))
		w.sibling = true
	}
	return node
}

func (w *blockWriter) lines(n ast.Node) string { return string(n.Lines().Value(w.text)) }

var (
	// loneURL is an address on a line of its own, in whose place WordPress would embed the page.
	loneURL       = regexp.MustCompile(`(?m)^([ \t]*https?:)//([^\s<>"]+[ \t]*)$`)
	loneShortcode = regexp.MustCompile(`^\[[a-z][\w-]*( [^\[\]<>\\\n]*)?\]$`)
	// placeholder is what Markdown writes for a block that it cannot show.
	placeholder = regexp.MustCompile(`^\{[a-z][a-z0-9/_-]* block\}$`)
)

func (w *blockWriter) paragraph(n ast.Node) {
	text := strings.Trim(w.lines(n), space)
	switch {
	case !n.HasChildren():
	case placeholder.MatchString(text):
		w.err = cmp.Or(w.err, fmt.Errorf("%s stands for a block that Markdown cannot hold, and saving it would lose that block; "+
			"put the block's markup in its place, or change one block with edit_block", Clip(text, 80)))
	case w.onlyImages(n):
		for child := n.FirstChild(); child != nil; child = child.NextSibling() {
			if image, link := linkedImage(child); image != nil {
				w.imageBlock(image, link)
			}
		}
	case loneShortcode.MatchString(text) && n.FirstChild().Kind() == ast.KindText:
		w.leaf("shortcode", text)
	default:
		w.open("paragraph", "", "<p>")
		w.inline(n)
		w.close("paragraph", "</p>")
	}
}

// html writes raw HTML, with the nodes after it up to the end of its elements, as in a <details> around Markdown:
// WordPress 6.1's editor rejects half an element. It returns the last node that it took.
func (w *blockWriter) html(first ast.Node) (last ast.Node) {
	var e element
	var pieces []string
	for n := first; n != nil && (last == nil || len(e.open) > 0) && e.unpaired == ""; last, n = n, n.NextSibling() {
		raw, ok := n.(*ast.HTMLBlock)
		if !ok {
			inner := blockWriter{text: w.text, library: w.library, room: w.room, err: w.err}
			inner.block(n)
			pieces, w.room, w.err = append(pieces, HTML(inner.out.String())), inner.room, inner.err
			continue
		}
		html := w.lines(raw)
		if raw.HasClosure() {
			html += string(raw.ClosureLine.Value(w.text))
		}
		if pieces = append(pieces, strings.Trim(html, space)); !e.read(html) {
			w.err = errCrowded
		}
	}
	if problem := e.pairing(); problem != "" && w.err == nil {
		w.err = fmt.Errorf("the HTML that begins with %s %s, or write \\< for a < that is text", Clip(pieces[0], 40), problem)
	}
	html, name := strings.Join(pieces, "\n"), "html"
	if html == "<!--more-->" || html == "<!--nextpage-->" {
		name = strings.Trim(html, "<!->")
	}
	w.leaf(name, html)
	return last
}

// linkedImage returns the image that a node is, or that is all of a link.
func linkedImage(n ast.Node) (*ast.Image, *ast.Link) {
	link, linked := n.(*ast.Link)
	if linked && link.ChildCount() == 1 {
		n = link.FirstChild()
	}
	image, _ := n.(*ast.Image)
	return image, link
}

func (w *blockWriter) onlyImages(paragraph ast.Node) bool {
	for n := paragraph.FirstChild(); n != nil; n = n.NextSibling() {
		if text, ok := n.(*ast.Text); ok && strings.Trim(string(text.Value(w.text)), space) == "" {
			continue
		}
		if image, _ := linkedImage(n); image == nil {
			return false
		}
	}
	return true
}

var sizeName = regexp.MustCompile(`^[\w-]+$`)

func (w *blockWriter) imageBlock(image *ast.Image, link *ast.Link) {
	var attributes []string
	file, class := w.library[w.repeatable(image.Destination)], "wp-block-image"
	if file.ID != 0 {
		attributes = append(attributes, `"id":`+strconv.Itoa(file.ID))
	}
	if sizeName.MatchString(file.Size) {
		attributes, class = append(attributes, `"sizeSlug":"`+file.Size+`"`), class+" size-"+file.Size
	}
	if link != nil {
		attributes = append(attributes, `"linkDestination":"custom"`)
	} else if file.ID != 0 {
		attributes = append(attributes, `"linkDestination":"none"`)
	}
	w.open("image", strings.Join(attributes, ","), `<figure class="`, class, `">`)
	if link != nil {
		w.put("<a") // The block has no place for a link's title.
		w.attribute("href", w.repeatable(link.Destination))
		w.put(">")
	}
	if w.image(image, "/>"); link != nil {
		w.put("</a>")
	}
	w.close("image", "</figure>")
}

// listRest is a list from one item on.
type listRest struct {
	list   *ast.List
	item   ast.Node
	number int
}

// lists writes a list. An item of the editor's holds only text and lists, so the list ends before anything else in an item,
// such as code, and goes on after it with the next number.
func (w *blockWriter) lists(rest listRest) {
	for rest.item != nil {
		for _, write := range w.list(&rest) {
			write()
		}
	}
}

// list writes items until one holds more than it can, and returns what must follow the outermost list.
func (w *blockWriter) list(rest *listRest) (following []func()) {
	tag, attributes, start := "ul", "", ""
	if rest.list.IsOrdered() {
		if tag, attributes = "ol", `"ordered":true`; rest.number != 1 {
			attributes, start = fmt.Sprintf(`"ordered":true,"start":%d`, rest.number), fmt.Sprintf(` start="%d"`, rest.number)
		}
	}
	w.open("list", attributes, "<", tag, start, ` class="wp-block-list">`)
	for ; rest.item != nil && following == nil; rest.item, rest.number = rest.item.NextSibling(), rest.number+1 {
		following = w.item(rest.item.FirstChild())
	}
	w.close("list", "</"+tag+">")
	return following
}

func (w *blockWriter) item(n ast.Node) (following []func()) {
	w.open("list-item", "", "<li>")
	for between := ""; n != nil && (n.Kind() == ast.KindParagraph || n.Kind() == ast.KindTextBlock); n, between = n.NextSibling(), "<br><br>" {
		w.put(between)
		w.inline(n)
	}
	for ; n != nil && following == nil; n = n.NextSibling() {
		list, ok := n.(*ast.List)
		if !ok {
			break
		}
		rest := listRest{list, list.FirstChild(), list.Start}
		if following = w.list(&rest); following != nil {
			following = append(following, func() { w.lists(rest) })
		}
	}
	w.close("list-item", "</li>")
	if n != nil {
		following = append(following, func() { w.blocks(n) })
	}
	return following
}

func (w *blockWriter) table(table *east.Table) {
	// The default of hasFixedLayout changed in WordPress 6.6, so only a stated value means the same to every editor.
	w.open("table", `"hasFixedLayout":false`, `<figure class="wp-block-table"><table><thead>`)
	header := table.FirstChild()
	w.row(header, "th", table.Alignments)
	if w.put("</thead>"); header.NextSibling() != nil {
		w.put("<tbody>")
		for row := header.NextSibling(); row != nil; row = row.NextSibling() {
			w.row(row, "td", table.Alignments)
		}
		w.put("</tbody>")
	}
	w.close("table", "</table></figure>")
}

func (w *blockWriter) row(row ast.Node, tag string, alignments []east.Alignment) {
	w.put("<tr>")
	for i, cell := 0, row.FirstChild(); cell != nil; i, cell = i+1, cell.NextSibling() {
		if w.put("<", tag); alignments[i] != east.AlignNone {
			w.put(` class="has-text-align-`, alignments[i].String(), `" data-align="`, alignments[i].String(), `"`)
		}
		w.put(">")
		w.inline(cell)
		w.put("</", tag, ">")
	}
	w.put("</tr>")
}

// HTML is block markup without its delimiters, for a text that holds no blocks.
func HTML(markup string) string {
	var out strings.Builder
	at := 0
	for d := range Delimiters(markup) {
		piece := markup[at:d.Start]
		if at = d.End; d.Closer {
			piece = strings.TrimSuffix(piece, "\n")
		} else if strings.HasPrefix(markup[at:], "\n") {
			at++
		}
		out.WriteString(piece)
	}
	return out.String() + markup[at:]
}

// Names lists the kinds of block in markup, sorted.
func Names(markup string) []string {
	names := map[string]bool{}
	for d := range Delimiters(markup) {
		names[shortName(d.Name)] = true
	}
	return slices.Sorted(maps.Keys(names))
}
