package blocks

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html/atom"
)

// A spacing is what stands between two pieces of text. Of several, the widest wins.
type spacing int

const (
	noGap spacing = iota
	spaceGap
	breakGap // a line break within a paragraph
	lineGap
	blankGap
)

// A container is a quote, list, item or heading. Its marker starts its first line, and its indent the others.
type container struct {
	tag            atom.Atom
	marker, indent string
	begun          bool
	next           int // of a list, the number of its next item
}

// A span is a link or an emphasis.
type span struct {
	opener, closer string
	// at is the length of the output when the span began, which tells two like spans apart.
	at int
}

// A markdownWriter puts off gaps, markers and spans until text follows them. So an empty element
// leaves nothing, and a span that crosses paragraphs is closed and opened again in each.
type markdownWriter struct {
	out   []byte
	limit int

	gap           spacing
	containers    []container
	wanted, shown []span // at most one of each kind
	table         table
	// textStart is where the text of the current line or cell begins.
	textStart int
}

func (w *markdownWriter) full() bool { return len(w.out) > w.limit }

func (w *markdownWriter) write(text string) {
	if w.table.inCell {
		text = strings.ReplaceAll(text, "|", `\|`)
	}
	w.out = append(w.out, text...)
}

// oneLine reports whether Markdown has no way to start a new line here.
func (w *markdownWriter) oneLine() bool { return w.table.inCell || w.top().tag == atom.H1 }

func (w *markdownWriter) top() container {
	if len(w.containers) == 0 {
		return container{begun: true}
	}
	return w.containers[len(w.containers)-1]
}

func (w *markdownWriter) separate(gap spacing) {
	// A paragraph that begins an item does not move it away from the item before.
	if top := w.top(); top.tag != atom.Li || top.begun {
		w.gap = max(w.gap, gap)
	}
}

func (w *markdownWriter) lineBreak() {
	if w.gap == breakGap {
		w.separate(blankGap)
	}
	w.separate(breakGap)
}

func (w *markdownWriter) enter(c container, gap spacing) {
	w.separate(gap)
	w.containers = append(w.containers, c)
}

func (w *markdownWriter) innermost(tags ...atom.Atom) int {
	at := len(w.containers) - 1
	for at >= 0 && !slices.Contains(tags, w.containers[at].tag) {
		at--
	}
	return at
}

// leave ends the innermost container of a kind, and all that were left open inside it.
func (w *markdownWriter) leave(tag atom.Atom) {
	if at := w.innermost(tag); at >= 0 {
		w.containers = w.containers[:at]
		w.separate(blankGap)
	}
}

func (w *markdownWriter) startList(tag atom.Atom, first int) {
	gap := blankGap
	if w.top().tag == atom.Li {
		gap = lineGap
	}
	w.enter(container{tag: tag, next: first}, gap)
}

func (w *markdownWriter) startItem() {
	at := w.innermost(atom.Ul, atom.Ol)
	if at < 0 {
		w.startList(atom.Ul, 1)
		at = len(w.containers) - 1
	}
	w.containers = w.containers[:at+1]
	list, marker := &w.containers[at], "- "
	if list.tag == atom.Ol {
		marker = strconv.Itoa(list.next) + ". "
	}
	if list.next++; list.begun {
		w.gap = lineGap
	}
	w.enter(container{tag: atom.Li, marker: marker, indent: strings.Repeat(" ", len(marker))}, lineGap)
}

func (w *markdownWriter) startSpan(opener, closer string) {
	if !slices.ContainsFunc(w.wanted, func(s span) bool { return s.opener == opener }) {
		next := span{opener, closer, len(w.out)}
		// Side by side, **a****b** would not be read as emphasis.
		if at := len(w.wanted); w.gap == noGap && at < len(w.shown) && w.shown[at].closer == opener {
			next = w.shown[at]
		}
		w.wanted = append(w.wanted, next)
	}
}

func (w *markdownWriter) endSpan(opener string) {
	at := slices.IndexFunc(w.wanted, func(s span) bool { return s.opener == opener })
	if at < 0 {
		return
	}
	if opener == "[" && w.wanted[at].at == len(w.out) {
		w.put("") // A link that shows only an icon still has its address.
	}
	w.wanted = slices.Delete(w.wanted, at, at+1)
}

func (w *markdownWriter) closeSpans(keep int) {
	for _, s := range slices.Backward(w.shown[keep:]) {
		w.write(s.closer)
	}
	w.shown = w.shown[:keep]
}

// put writes Markdown, after all that was put off.
func (w *markdownWriter) put(markdown string) {
	if w.full() {
		return
	}
	keep := 0
	for w.gap < lineGap && keep < min(len(w.wanted), len(w.shown)) && w.wanted[keep].at == w.shown[keep].at && w.wanted[keep].opener == w.shown[keep].opener {
		keep++
	}
	w.closeSpans(keep)
	w.writeGap()
	for _, s := range w.wanted[keep:] {
		if s.opener == "[" && w.last() == '!' {
			w.out = append(w.out[:len(w.out)-1], `\!`...) // Or the link would be an image.
		}
		w.write(s.opener)
		w.shown = append(w.shown, s)
	}
	w.write(markdown)
}

func (w *markdownWriter) last() byte {
	if len(w.out) == 0 {
		return '\n'
	}
	return w.out[len(w.out)-1]
}

func (w *markdownWriter) writeGap() {
	gap := w.gap
	w.gap = noGap
	switch {
	case len(w.out) == 0:
		w.startLine()
	case gap == noGap:
	case w.table.inCell:
		w.writeCellGap(gap)
	case gap == spaceGap || w.oneLine() && w.top().begun:
		w.write(" ")
	default:
		switch gap {
		case breakGap:
			w.write("  ")
		case blankGap:
			w.write("\n" + strings.TrimRight(w.indent(), " "))
		}
		w.write("\n")
		w.startLine()
	}
}

// indent is what starts a further line of the containers that have begun.
func (w *markdownWriter) indent() string {
	var indent strings.Builder
	for _, c := range w.containers {
		if c.begun {
			indent.WriteString(c.indent)
		}
	}
	return indent.String()
}

func (w *markdownWriter) startLine() {
	w.write(w.indent())
	w.writeMarkers()
}

func (w *markdownWriter) writeMarkers() {
	for i := range w.containers {
		if c := &w.containers[i]; !c.begun {
			w.write(c.marker)
			c.begun = true
		}
	}
	w.textStart = len(w.out)
}

// text writes a page's text, with single spaces and with nothing that Markdown would take for markup.
func (w *markdownWriter) text(text []byte) {
	for i, c := range text {
		if isSpace(c) {
			w.separate(spaceGap)
			continue
		}
		if i == 0 || w.gap != noGap || len(w.out) == 0 {
			if w.put(""); w.full() {
				return
			}
		}
		next := byte('a') // What follows the token is not known, so assume the worst.
		if i+1 < len(text) {
			next = text[i+1]
		}
		if !isWordByte(c) && w.isMarkup(c, next, i+1 == len(text)) {
			w.out = append(w.out, '\\')
		}
		w.out = append(w.out, c)
	}
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isWordByte(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' || c >= 0x80 }

func (w *markdownWriter) isMarkup(c, next byte, last bool) bool {
	line := w.out[w.textStart:]
	switch c {
	case '*', '`', '\\':
		return true
	case '_':
		return last || !isWordByte(w.last()) || !isWordByte(next)
	case '<', '~':
		return !isSpace(next) || w.last() == '~'
	case '&':
		return isLetter(next) || next == '#'
	case '[', ']':
		return slices.ContainsFunc(w.shown, func(s span) bool { return s.opener == "[" })
	case '(', ':':
		return w.last() == ']' || c == ':' && len(line) == 0
	case '|':
		return w.table.inCell || len(line) == 0
	case '#', '>', '-', '+', '=':
		return len(line) == 0 && !w.table.inCell || c == '#' && w.last() == ' ' && w.top().tag == atom.H1
	case '.', ')':
		return len(line) > 0 && len(line) < 10 && (last || isSpace(next)) && !w.oneLine() && len(bytes.Trim(line, "0123456789")) == 0
	}
	return false
}

// fence returns more backticks than code has in a row.
func fence(code []byte, least int) string {
	run := 0
	for _, c := range code {
		if run++; c != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

func (w *markdownWriter) codeSpan(code []byte) {
	if len(code) > 0 && isSpace(code[0]) {
		w.separate(spaceGap)
	}
	trimmed := bytes.Trim(code, space)
	if len(trimmed) == 0 {
		return
	}
	ticks, pad := fence(trimmed, 1), ""
	if trimmed[0] == '`' || trimmed[len(trimmed)-1] == '`' {
		pad = " "
	}
	w.put(ticks + pad + strings.ReplaceAll(string(trimmed), "\n", " ") + pad + ticks)
	if isSpace(code[len(code)-1]) {
		w.separate(spaceGap)
	}
}

func (w *markdownWriter) codeBlock(code []byte, language string) {
	if code = bytes.TrimRight(bytes.TrimLeft(code, "\n"), space); len(code) == 0 {
		return
	}
	ticks := fence(code, 3)
	w.putBare(ticks + language)
	newline := "\n" + w.indent()
	for line := range bytes.SplitSeq(code, []byte("\n")) {
		if !w.full() {
			w.out = append(append(w.out, newline...), line...)
		}
	}
	w.write(newline + ticks)
}

// putBare writes what cannot stand inside a span.
func (w *markdownWriter) putBare(markdown string) {
	wanted := w.wanted
	w.wanted = nil
	w.put(markdown)
	w.wanted = wanted
}

func (w *markdownWriter) paragraph(markdown string) {
	w.separate(blankGap)
	w.putBare(markdown)
	w.separate(blankGap)
}
