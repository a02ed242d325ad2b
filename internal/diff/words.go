package diff

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
)

// maxWordBytes is how much text one Diff compares word by word. Beyond it, a line's whole Middle counts as changed.
const maxWordBytes = 64 << 10

// Span is a run of a line.
type Span struct {
	Text    string
	Changed bool
}

// Spans gives the line's text in runs of changed and unchanged words. It shortens a long unchanged run.
func (l Line) Spans() []Span {
	spans, at := []Span{{Text: l.Head}}, 0
	for _, kept := range l.Kept {
		text := l.Middle[kept[0]:kept[1]]
		if len(text) > 2*aroundBytes {
			text = blocks.Clip(text, aroundBytes) + strings.ToValidUTF8(text[len(text)-aroundBytes:], "")
		}
		spans, at = append(spans, Span{l.Middle[at:kept[0]], true}, Span{Text: text}), kept[1]
	}
	// A line that is new as a whole needs no marks.
	spans = append(spans, Span{l.Middle[at:], l.Head != "" || l.Tail != "" || at > 0}, Span{Text: l.Tail})
	return slices.DeleteFunc(spans, func(s Span) bool { return s.Text == "" })
}

// words are the words, spaces and signs in the Middles of some lines.
type words struct {
	texts  []string
	places []place
}

type place struct{ line, start int }

// inWord is false for scripts that put no spaces between words, so each of their characters counts as one.
func inWord(r rune) bool {
	return (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

func wordsOf(lines []Line) (w words) {
	for i, line := range lines {
		for at := 0; at < len(line.Middle); {
			rest := line.Middle[at:]
			size := strings.IndexFunc(rest, func(r rune) bool { return !inWord(r) })
			if size < 0 {
				size = len(rest)
			} else if size == 0 {
				_, size = utf8.DecodeRuneInString(rest)
			}
			w.texts, w.places = append(w.texts, rest[:size]), append(w.places, place{i, at})
			at += size
		}
	}
	return w
}

// keep notes some words as unchanged. Between two changes, a lone space or sign would only break up a phrase.
func (w words) keep(lines []Line, from, to int) {
	if from > 0 && to < len(w.texts) && to-from < 3 && !strings.ContainsFunc(strings.Join(w.texts[from:to], ""), unicode.IsLetter) {
		return
	}
	for i := from; i < to; i++ {
		line, start := &lines[w.places[i].line], w.places[i].start
		if last := len(line.Kept) - 1; last >= 0 && line.Kept[last][1] == start {
			line.Kept[last][1] += len(w.texts[i])
		} else {
			line.Kept = append(line.Kept, [2]int{start, start + len(w.texts[i])})
		}
	}
}

// compareWords sets Kept in lines that were removed, and in those that took their place.
func (d *Diff) compareWords(removed, added []Line) {
	size := 0
	for _, line := range slices.Concat(removed, added) {
		size += len(line.Middle)
	}
	if len(removed) == 0 || len(added) == 0 || d.compared+size > maxWordBytes {
		return
	}
	d.compared += size
	was, is := wordsOf(removed), wordsOf(added)
	var last lcs.Diff
	for _, edit := range append(lcs.DiffLines(was.texts, is.texts), lcs.Diff{Start: len(was.texts), ReplStart: len(is.texts)}) {
		was.keep(removed, last.End, edit.Start)
		is.keep(added, last.ReplEnd, edit.ReplStart)
		last = edit
	}
}
