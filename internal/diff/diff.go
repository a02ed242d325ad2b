// Package diff compares two texts for a person to read.
package diff

import (
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
)

// Kind says what became of a line.
type Kind string

// The kinds of line. A Gap stands for unchanged lines that are left out.
const (
	Same    Kind = "same"
	Removed Kind = "removed"
	Added   Kind = "added"
	Gap     Kind = "gap"
)

// Line is one line. Its text is Head, Middle and Tail, of which Middle is what sets it apart from its counterpart.
type Line struct {
	Kind   Kind   `json:"kind"`
	Head   string `json:"head,omitzero"`
	Middle string `json:"middle,omitzero"`
	Tail   string `json:"tail,omitzero"`
	// Kept holds the starts and ends of the runs of Middle that have not changed.
	Kept [][2]int `json:"kept,omitempty"`
}

// Diff is the changed lines, with a few unchanged ones around them.
type Diff struct {
	Lines []Line `json:"lines,omitempty"`
	// Cut means that more has changed than Lines can hold.
	Cut bool `json:"cut,omitzero"`

	size, compared int
}

const (
	maxBytes = 512 << 10
	maxLines = 5000
	// around is how many unchanged lines stand beside a change, and aroundBytes how much of any unchanged text.
	around      = 2
	aroundBytes = 400
)

// Compare compares line by line, and changed lines word by word. The search is bounded, so very different texts give coarser changes and no long wait.
func Compare(before, after string) Diff {
	was, is := split(before), split(after)
	var d Diff
	at := 0
	for i, edit := range lcs.DiffLines(was, is) {
		d.unchanged(was[at:edit.Start], i > 0, true)
		d.replace(was[edit.Start:edit.End], is[edit.ReplStart:edit.ReplEnd])
		at = edit.End
	}
	if len(d.Lines) > 0 {
		d.unchanged(was[at:], true, false)
	}
	return d
}

func split(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func (d *Diff) unchanged(lines []string, afterChange, beforeChange bool) {
	skipping := false
	for i, line := range lines {
		near := afterChange && i < around || beforeChange && len(lines)-i <= around
		if near {
			d.add(Line{Kind: Same, Head: blocks.Clip(line, aroundBytes)})
		} else if !skipping {
			d.add(Line{Kind: Gap})
		}
		skipping = !near
	}
}

func (d *Diff) replace(was, is []string) {
	paired := len(was) == len(is)
	side := func(kind Kind, lines, others []string) (start int) {
		start = len(d.Lines)
		for i, line := range lines {
			if paired {
				d.add(contrast(kind, line, others[i]))
			} else {
				d.add(Line{Kind: kind, Middle: line})
			}
		}
		return start
	}
	first, second := side(Removed, was, is), side(Added, is, was)
	removed, added := d.Lines[first:second], d.Lines[second:]
	if !paired {
		d.compareWords(removed, added)
		return
	}
	for i := range added {
		d.compareWords(removed[i:i+1], added[i:i+1])
	}
}

// contrast finds the words in which a line differs from its counterpart. WordPress keeps a whole paragraph on one line.
func contrast(kind Kind, line, other string) Line {
	const breaks = " <>\"" // ASCII, so that no character is split
	head := strings.LastIndexAny(line[:blocks.CommonPrefix(line, other)], breaks) + 1
	tail := blocks.CommonSuffix(line[head:], other[head:])
	end := len(line)
	if at := strings.IndexAny(line[end-tail:], breaks); at >= 0 {
		end += at - tail
	}
	contrasted := Line{Kind: kind, Head: line[:head], Middle: line[head:end], Tail: blocks.Clip(line[end:], aroundBytes)}
	if head > aroundBytes {
		contrasted.Head = "…" + strings.ToValidUTF8(line[head-aroundBytes:head], "")
	}
	return contrasted
}

func (d *Diff) add(line Line) {
	room := maxBytes - d.size - len(line.Head) - len(line.Tail)
	if d.Cut || room <= 0 || len(d.Lines) == maxLines {
		d.Cut = d.Cut || line.Kind == Removed || line.Kind == Added
		return
	}
	d.Cut = len(line.Middle) > room
	line.Middle = blocks.Clip(line.Middle, room)
	d.size += len(line.Head) + len(line.Middle) + len(line.Tail)
	d.Lines = append(d.Lines, line)
}

var marks = map[Kind]string{Same: "  ", Removed: "- ", Added: "+ ", Gap: "  ⋯"}

// String spells the lines as diff tools do.
func (d *Diff) String() string {
	var text strings.Builder
	for _, line := range d.Lines {
		text.WriteString(marks[line.Kind] + line.Head + line.Middle + line.Tail + "\n")
	}
	return text.String()
}
