package blocks

import (
	"bufio"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var (
	// Like the editor, these leave quotes in text alone: a shortcode needs them.
	escapeText      = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	escapeAttribute = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")
	// WordPress would run a shortcode even in code.
	escapeCode = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "[", "&#91;")

	inlineElements = atoms(`a abbr b bdi bdo br cite code del dfn em i img ins kbd mark q s samp small span strong sub sup time u var wbr`)
	voidElements   = atoms(`area base br col embed hr img input link meta param source track wbr`)
)

// unescaped resolves Markdown's backslashes and entities.
func unescaped(text []byte) string {
	if plain := string(text); !strings.ContainsAny(plain, `\&`) {
		return plain
	}
	var escaped strings.Builder
	buffer := bufio.NewWriterSize(&escaped, 16)
	markdownhtml.DefaultWriter.Write(buffer, text)
	_ = buffer.Flush() // A Builder does not fail.
	return html.UnescapeString(escaped.String())
}

// repeatable is unescaped for an address or a title.
func (w *blockWriter) repeatable(text []byte) string {
	if w.room -= len(text); w.room < 0 {
		w.err = cmp.Or(w.err, errRepeats)
		return ""
	}
	return unescaped(text)
}

func (w *blockWriter) attribute(name, value string) {
	w.put(" ", name, `="`, escapeAttribute.Replace(value), `"`)
}

// inline writes a node's children as the editor's rich text.
func (w *blockWriter) inline(parent ast.Node) {
	kept := w.keptHTML(parent)
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			if w.put(escapeText.Replace(unescaped(n.Value(w.text)))); n.HardLineBreak() {
				w.put("<br>")
			} else if n.SoftLineBreak() {
				w.put(" ")
			}
		case *ast.CodeSpan:
			w.put("<code>", escapeCode.Replace(w.words(n)), "</code>")
		case *ast.Emphasis:
			w.wrap([]string{"em", "strong"}[n.Level-1], n)
		case *east.Strikethrough:
			w.wrap("s", n)
		case *ast.Link:
			w.link(w.repeatable(n.Destination), w.repeatable(n.Title), func() { w.inline(n) })
		case *ast.AutoLink:
			address := string(n.URL(w.text))
			if n.AutoLinkType == ast.AutoLinkEmail {
				address = "mailto:" + address
			}
			w.link(address, "", func() { w.put(escapeText.Replace(string(n.Label(w.text)))) })
		case *ast.Image:
			w.image(n, ">")
		case *ast.RawHTML:
			w.rawHTML(n, kept[n])
		}
	}
}

func (w *blockWriter) wrap(tag string, n ast.Node) {
	w.put("<", tag, ">")
	w.inline(n)
	w.put("</", tag, ">")
}

func (w *blockWriter) link(address, title string, label func()) {
	if w.inLink { // HTML has no link in a link.
		label()
		return
	}
	w.put("<a")
	if w.attribute("href", address); title != "" {
		w.attribute("title", title)
	}
	w.put(">")
	w.inLink = true
	label()
	w.inLink = false
	w.put("</a>")
}

func (w *blockWriter) image(n *ast.Image, end string) {
	address := w.repeatable(n.Destination)
	file := w.library[address]
	w.put("<img")
	w.attribute("src", address)
	if w.attribute("alt", w.words(n)); file.ID != 0 {
		w.attribute("class", "wp-image-"+strconv.Itoa(file.ID))
	}
	if title := w.repeatable(n.Title); title != "" {
		w.attribute("title", title)
	}
	w.put(end)
}

// words is a node's text without its formatting, on one line.
func (w *blockWriter) words(parent ast.Node) string {
	var words strings.Builder
	_ = ast.Walk(parent, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch n, ok := node.(*ast.Text); {
		case !ok || !entering:
		case n.IsRaw():
			words.Write(n.Value(w.text))
		default:
			if words.WriteString(unescaped(n.Value(w.text))); n.SoftLineBreak() || n.HardLineBreak() {
				words.WriteByte(' ')
			}
		}
		return ast.WalkContinue, nil
	})
	return strings.ReplaceAll(words.String(), "\n", " ")
}

// tag reads a piece of HTML in a line. Its atom is 0 unless it is an element's tag.
func (w *blockWriter) tag(n *ast.RawHTML) (raw string, element atom.Atom, closes bool) {
	raw = string(n.Segments.Value(w.text))
	name, closes := strings.CutPrefix(raw[1:], "/")
	return raw, atom.Lookup([]byte(strings.ToLower(name[:max(strings.IndexAny(name, space+"/>"), 0)]))), closes
}

// keptHTML picks the tags that rich text can hold: those of inline elements that are closed in order. The others would make the
// block invalid, and are most often meant as text, as in List<String>.
func (w *blockWriter) keptHTML(parent ast.Node) map[*ast.RawHTML]bool {
	type opened struct {
		node    *ast.RawHTML
		element atom.Atom
	}
	var kept map[*ast.RawHTML]bool
	var open []opened
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		n, ok := node.(*ast.RawHTML)
		if !ok {
			continue
		}
		if kept == nil {
			kept = map[*ast.RawHTML]bool{}
		}
		switch raw, element, closes := w.tag(n); {
		case !inlineElements[element]:
		case voidElements[element]:
			kept[n] = !closes
		case !closes && !strings.HasSuffix(raw, "/>"):
			open = append(open, opened{n, element})
		case closes:
			for i, start := range slices.Backward(open) {
				if start.element == element {
					kept[n], kept[start.node], open = true, true, open[:i]
					break
				}
			}
		}
	}
	return kept
}

func (w *blockWriter) rawHTML(n *ast.RawHTML, kept bool) {
	switch raw, _, _ := w.tag(n); {
	case kept, strings.HasPrefix(raw, "<!-- ") && !strings.Contains(raw, "wp:"):
		w.put(raw)
	default:
		w.put(escapeText.Replace(raw))
	}
}
