package blocks

import (
	"io"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// endMark follows each piece. It comes out as a tag of its own only if the piece left nothing unfinished.
const endMark = "<i>"

var (
	// rawElements hold text, not tags, up to their end tag. That is so only
	// outside SVG, MathML and <select>.
	rawElements = []string{"iframe", "noembed", "noframes", "noscript", "plaintext", "script", "style", "textarea", "title", "xmp"}
	// integrationPoints are where SVG and MathML let HTML's rules back in.
	integrationPoints = []string{"foreignobject", "desc", "title", "mi", "mo", "mn", "ms", "mtext", "annotation-xml"}
)

// An htmlScan follows a browser's tokenizer through one piece of HTML. It
// builds no tree: where the tree would change how text is tokenised, it demands
// markup so plain that it makes no difference.
type htmlScan struct {
	scanner
	text       string
	tokens     *html.Tokenizer
	start, end int // the current token

	foreign    []string // open SVG and MathML elements
	containers []string // open <select> and <template> elements
	outermost  int      // where the first of either began
}

// html scans text, and returns where markup that it leaves unfinished begins, or -1.
func (s scanner) html(text string) int {
	if !strings.Contains(text, "<") {
		return -1
	}
	if s.depth > maxWrapping {
		s.found(kindWrapped, text)
		return -1
	}
	scan := htmlScan{scanner: s, text: text}
	scan.tokens = html.NewTokenizer(io.MultiReader(strings.NewReader(text), strings.NewReader(endMark)))
	for scan.end < len(text) {
		start := scan.end
		if !scan.token() {
			if scan.nested() {
				return scan.outermost
			}
			return start
		}
	}
	if scan.nested() {
		return scan.outermost
	}
	return -1
}

func (h *htmlScan) nested() bool { return len(h.foreign)+len(h.containers) > 0 }

// next advances by one token, which must end within the text.
func (h *htmlScan) next() (html.TokenType, bool) {
	kind := h.tokens.Next()
	h.start, h.end = h.end, h.end+len(h.tokens.Raw())
	return kind, kind != html.ErrorToken && h.end <= len(h.text)
}

// here returns the scanner for the elements that are open.
func (h *htmlScan) here() scanner {
	s := h.scanner
	if len(h.foreign) > 0 {
		s.wrapping += "/" + h.foreign[0]
	}
	for _, name := range []string{"select", "template"} {
		if slices.Contains(h.containers, name) {
			s.wrapping += "/" + name
		}
	}
	return s
}

// token scans the next token, and reports whether it was complete.
func (h *htmlScan) token() bool {
	if crowded(h.text[h.end:]) {
		return false
	}
	kind, ok := h.next()
	if !ok {
		return false
	}
	raw := h.text[h.start:h.end]
	switch kind {
	case html.StartTagToken, html.SelfClosingTagToken:
		return h.startTag(kind == html.SelfClosingTagToken)
	case html.EndTagToken:
		h.endTag(raw)
	case html.TextToken:
		// WordPress may cut out the shortcode or comment, which joins < to what follows.
		if strings.Contains(raw, "<[") || strings.HasSuffix(raw, "<") && strings.HasPrefix(h.text[h.end:], "<!") {
			h.here().found(kindAmbiguous, h.text[h.start:min(h.end+80, len(h.text))])
		}
	default:
		h.comment(raw)
	}
	return true
}

func (h *htmlScan) comment(raw string) {
	switch {
	case strings.HasPrefix(raw, "<?="), strings.HasPrefix(strings.ToLower(Clip(raw, 5)), "<?php"):
		h.here().found(kindPHP, raw)
	case len(h.foreign) > 0 && !strings.HasPrefix(raw, "<!--"):
		h.here().found(kindAmbiguous, raw) // CDATA, which ends elsewhere than a comment does
	}
	h.here().wrapped("comment", raw[len("<!"):])
}

// wrapped scans text that a browser does not take for markup where it stands.
func (s scanner) wrapped(wrapping, text string) {
	if !strings.Contains(text, "<") {
		return
	}
	inner := s.inside(wrapping)
	if open := inner.html(text); open >= 0 {
		inner.found(kindUnfinished, text[open:])
	}
}

func (h *htmlScan) startTag(selfClosing bool) bool {
	start, s := h.start, h.here()
	nameBytes, more := h.tokens.TagName()
	name := string(nameBytes)
	kind := h.attributes(s, more)
	if strings.ContainsAny(name, "<[") || len(h.foreign) > 0 && slices.Contains(integrationPoints, h.foreign[len(h.foreign)-1]) {
		kind = kindAmbiguous
	}
	body := ""
	if slices.Contains(rawElements, name) {
		var ok bool
		if body, ok = h.rawText(); !ok {
			return false
		}
		if len(h.foreign) > 0 && strings.Contains(body, "<") {
			kind = kindAmbiguous
		}
	} else if !h.open(name, selfClosing) {
		return false
	}
	if slices.Contains(activeElements, name[strings.LastIndexByte(name, ':')+1:]) {
		kind = "a <" + Clip(name, 40) + "> element"
	}
	if kind != "" {
		s.found(kind, h.text[start:h.end])
	} else {
		s.wrapped(name, body)
	}
	return true
}

// attributes returns what makes the current tag's attributes active, if anything.
func (h *htmlScan) attributes(s scanner, more bool) (kind string) {
	tag := h.text[h.start:h.end]
	literal := strings.Contains(tag[1:], "<")
	for more {
		var nameBytes, valueBytes []byte
		nameBytes, valueBytes, more = h.tokens.TagAttr()
		name, value := string(nameBytes), string(valueBytes)
		if found := attributeKind(name, value); found != "" {
			kind = found
		}
		// Lightboxes and tooltips put a data attribute's markup into the page.
		if strings.Contains(value, "<") && (literal || !isProse(name) || strings.HasPrefix(name, "data-")) {
			s.inside("attribute " + name).html(value)
		}
	}
	// WordPress cuts a post at <!--more--> and <!--nextpage-->, even inside a tag.
	if literal && kind == "" && strings.Contains(tag, "<!--") {
		kind = kindAmbiguous
	}
	return kind
}

// rawText reads a raw element's text and its end tag.
func (h *htmlScan) rawText() (body string, ok bool) {
	kind, ok := h.next()
	if ok && kind == html.TextToken {
		body = h.text[h.start:h.end]
		kind, ok = h.next()
	}
	return body, ok && kind == html.EndTagToken
}

// open notes an element that changes how its children are read.
func (h *htmlScan) open(name string, selfClosing bool) bool {
	if !h.nested() {
		h.outermost = h.start
	}
	switch {
	case name == "select" || name == "template":
		h.containers = append(h.containers, name)
	case !selfClosing && (len(h.foreign) > 0 || name == "svg" || name == "math"):
		h.foreign = append(h.foreign, name)
	}
	return len(h.containers) <= maxWrapping
}

func (h *htmlScan) endTag(raw string) {
	nameBytes, _ := h.tokens.TagName()
	name := string(nameBytes)
	switch {
	case strings.Contains(raw[1:], "<"):
		h.here().found(kindAmbiguous, raw)
	case len(h.foreign) > 0 && h.foreign[len(h.foreign)-1] == name:
		h.foreign = h.foreign[:len(h.foreign)-1]
	case len(h.foreign) > 0:
		h.here().found(kindAmbiguous, raw)
	case len(h.containers) > 0 && h.containers[len(h.containers)-1] == name:
		h.containers = h.containers[:len(h.containers)-1]
	}
}
