package blocks

import (
	"slices"
	"strings"

	"golang.org/x/net/html/atom"
)

// maxColumns is the widest that HTML lets one cell be.
const maxColumns = 1000

// A table is the outermost open one. Those inside it become lines of its cell.
type table struct {
	depth                int
	inCell               bool
	row, column, columns int
	// spanned is how many columns the open cell takes, and covered the row up to which a cell from above takes each column.
	spanned int
	covered []int
	// containers is how many were open around the cell.
	containers int

	// Markdown states the width under the first row, so that line is inserted once the table has ended.
	start, firstEnd, firstColumns int
	headed                        bool
	indent                        string
}

func (w *markdownWriter) startTablePart(tag atom.Atom, colspan, rowspan int) {
	t := &w.table
	if tag == atom.Table {
		t.depth++
	}
	switch {
	case t.depth != 1 || tag == atom.Table:
		w.separate(blankGap)
	case tag == atom.Tr:
		w.endRow()
	default:
		w.startCell(min(max(colspan, 1), maxColumns), rowspan)
		t.headed = t.headed || tag == atom.Th && t.row == 0
	}
}

func (w *markdownWriter) endTablePart(tag atom.Atom) {
	switch t := &w.table; {
	case t.depth != 1:
		if w.separate(blankGap); tag == atom.Table && t.depth > 0 {
			t.depth--
		}
	case tag == atom.Table:
		w.endTable()
	case tag == atom.Tr:
		w.endRow()
	default:
		w.endCell()
	}
}

func (w *markdownWriter) startCell(colspan, rowspan int) {
	t := &w.table
	w.endCell()
	if t.column == 0 {
		if w.gap = lineGap; t.row == 0 {
			w.gap = blankGap
		}
		if w.putBare("|"); t.row == 0 {
			t.start, t.indent = len(w.out)-len("|"), w.indent()
		}
	}
	for ; t.column < len(t.covered) && t.covered[t.column] > t.row; t.column++ {
		w.write("  |")
	}
	for column := t.column; rowspan > 1 && column < min(t.column+colspan, maxColumns); column++ {
		for len(t.covered) <= column {
			t.covered = append(t.covered, 0)
		}
		t.covered[column] = t.row + rowspan
	}
	w.closeSpans(0)
	w.write(" ")
	t.column += colspan
	t.inCell, t.spanned, t.containers = true, colspan, len(w.containers)
	w.gap, w.textStart = noGap, len(w.out)
}

func (w *markdownWriter) writeCellGap(gap spacing) {
	switch {
	case len(w.out) == w.textStart:
	case gap == spaceGap:
		w.write(" ")
	default:
		w.write("<br>")
	}
	if gap > spaceGap {
		w.writeMarkers()
	}
}

func (w *markdownWriter) endCell() {
	t := &w.table
	if !t.inCell {
		return
	}
	w.closeSpans(0)
	t.inCell, w.wanted, w.containers = false, nil, w.containers[:min(t.containers, len(w.containers))]
	w.write(" |" + strings.Repeat("  |", t.spanned-1))
}

func (w *markdownWriter) endRow() {
	t := &w.table
	if w.endCell(); t.column == 0 {
		return
	}
	if t.row == 0 {
		t.firstEnd, t.firstColumns = len(w.out), t.column
	}
	t.row, t.column, t.columns, w.gap = t.row+1, 0, max(t.columns, t.column), blankGap
}

func (w *markdownWriter) endTable() {
	w.endRow()
	t := w.table
	w.table = table{}
	if w.separate(blankGap); t.row == 0 || w.full() {
		return
	}
	rule := "\n" + t.indent + "|" + strings.Repeat("---|", t.columns)
	if t.headed {
		w.out = slices.Insert(w.out, t.firstEnd, []byte(strings.Repeat("  |", t.columns-t.firstColumns)+rule)...)
	} else {
		w.out = slices.Insert(w.out, t.start, []byte("|"+strings.Repeat("  |", t.columns)+rule+"\n"+t.indent)...)
	}
}
