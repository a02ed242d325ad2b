package blocks

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxWrapping is how many comments, attributes and JSON strings may lie around
// a piece of markup. What lies deeper counts as active.
const maxWrapping = 5

// Active is markup that can run script, or that a browser could read in more
// than one way.
type Active struct {
	Field string // where it was found
	Kind  string // such as "an event handler"
	Text  string // how it begins
}

// String describes the markup for the agent that sent it.
func (a *Active) String() string {
	return fmt.Sprintf("%s holds %s (%s)", a.Field, a.Kind, a.Text)
}

// NewActive returns the first active markup that after holds and before does
// not, or nil. Markup counts as the same only when it has the same bytes and
// the same wrapping, so taking a script out of a comment makes it new, and so
// does copying it.
//
// The field's name says how WordPress may use the text. "content" is only ever
// printed as HTML. Any other may also be printed inside an attribute, and,
// unless its name says that it is prose (title, caption, …), used as a URL.
func NewActive(field, before, after string) *Active {
	if before == after {
		return nil
	}
	return firstNew(field,
		func(s scanner) { s.value(field, before) },
		func(s scanner) { s.value(field, after) })
}

// NewActiveJSON is NewActive for every name and string in a JSON value, such
// as a post's meta. Before may be empty.
func NewActiveJSON(field string, before, after jsontext.Value) *Active {
	return firstNew(field,
		func(s scanner) { s.json(field, string(before)) },
		func(s scanner) { s.json(field, string(after)) })
}

type finding struct{ kind, wrapping, text string }

func firstNew(field string, scanBefore, scanAfter func(scanner)) (first *Active) {
	var held map[finding]int
	scanAfter(scanner{report: func(f finding) {
		if held == nil {
			held = map[finding]int{}
			scanBefore(scanner{report: func(f finding) { held[f]++ }})
		}
		if held[f] > 0 {
			held[f]--
		} else if first == nil {
			first = &Active{Field: field, Kind: f.kind, Text: Clip(f.text, 80)}
		}
	}})
	return first
}

// A scanner reports all that might be active, even inside a comment or an
// attribute: WordPress cuts and rewrites a post before a browser sees it, so
// no wrapping is sure to last.
type scanner struct {
	report   func(finding)
	wrapping string
	depth    int
}

func (s scanner) found(kind, text string) {
	s.report(finding{kind: kind, wrapping: s.wrapping, text: text})
}

// inside returns the scanner for text that lies in one more wrapping.
func (s scanner) inside(wrapping string) scanner {
	return scanner{report: s.report, wrapping: s.wrapping + "/" + Clip(wrapping, 64), depth: s.depth + 1}
}

// value scans a field, or a string in JSON.
func (s scanner) value(name, text string) {
	if kind := valueKind(name, text); kind != "" {
		s.found(kind, name+": "+text)
	}
	// Footnotes and many page builders keep JSON in a string.
	if strings.Contains(text, `"`) && strings.ContainsAny(strings.TrimLeft(text, space)[:1], "[{") && validJSON(text) {
		s.inside("json").json(name, text)
	}
	s.document(text)
}

// json scans each name and string. A string goes by the last name before it.
func (s scanner) json(name, text string) {
	if s.depth > maxWrapping {
		s.found(kindWrapped, text)
		return
	}
	unread := JSONStrings(name, text, func(str JSONString) { s.value(str.Path[len(str.Path)-1], str.Text) })
	if strings.Trim(unread, space) != "" {
		s.document(text)
	}
}

// document scans block markup. WordPress drops the delimiters, and some blocks
// drop their own HTML, so the pieces between delimiters can meet in many ways.
// Each must therefore be complete by itself.
func (s scanner) document(text string) {
	at := 0
	for d := range Delimiters(text) {
		if !s.piece(text[at:], d.Start-at) {
			return
		}
		if strings.Contains(d.Attributes, "-->") || strings.Contains(d.Attributes, "--!>") {
			s.found(kindAmbiguous, text[d.Start:d.End])
		}
		if d.Attributes != "" {
			s.inside("block "+d.Name).json("", d.Attributes)
		}
		at = d.End
	}
	s.piece(text[at:], len(text)-at)
}

// piece scans text[:length], and reports whether it was complete. If not, all
// that follows may be a part of the unfinished markup, and so of the finding.
func (s scanner) piece(text string, length int) bool {
	for _, shortcode := range activeShortcodes(text[:length]) {
		s.found(kindShortcode, shortcode)
	}
	open := s.html(text[:length])
	if open < 0 && length < len(text) && strings.HasSuffix(text[:length], "<") {
		open = length - 1
	}
	if open >= 0 {
		s.found(kindUnfinished, text[open:])
	}
	return open < 0
}
