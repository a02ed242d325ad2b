package blocks

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

var (
	// formattingElements that are left open are made again in every later paragraph.
	formattingElements = []string{"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"}
	// indentingElements copy all that they hold, and add to each of its lines.
	indentingElements = []string{"blockquote", "ol", "ul"}
)

// conversionCost estimates the work that converting HTML takes beyond reading it, in nodes or
// table cells. A few bytes, such as colspan="999999999", could otherwise fill the memory.
type conversionCost struct {
	total                           int
	open                            map[string]int
	formatting, indenting, brackets int
	table                           struct{ rows, row, widest int }
}

// tangled reports whether converting the HTML would cost out of all proportion to its length.
func tangled(page string) bool {
	const allowance = 100_000
	budget := allowance + len(page)/4
	cost := conversionCost{open: map[string]int{}}
	tokens := html.NewTokenizer(strings.NewReader(page))
	for cost.total+cost.cells() <= budget {
		kind := tokens.Next()
		if kind == html.ErrorToken {
			return false
		}
		cost.total += cost.formatting + cost.indenting*len(tokens.Raw())/64
		switch token := tokens.Token(); {
		case len(token.Attr) > maxAttributes:
			return true
		case kind == html.TextToken:
			cost.read(token.Data)
		case kind == html.StartTagToken || kind == html.SelfClosingTagToken:
			cost.count(token.Data, +1)
			cost.grow(token, budget)
		case kind == html.EndTagToken && cost.open[token.Data] > 0:
			cost.count(token.Data, -1)
		}
	}
	return true
}

// read counts how far the converter looks ahead from each [ for its ].
func (c *conversionCost) read(text string) {
	steps := 0
	for i := range len(text) {
		switch text[i] {
		case '[':
			c.brackets++
		case ']':
			c.brackets = 0
		}
		steps += c.brackets
	}
	c.total += steps / 256
}

func (c *conversionCost) count(name string, step int) {
	switch {
	case slices.Contains(formattingElements, name):
		c.formatting += step
	case slices.Contains(indentingElements, name):
		c.indenting += step
	case name != "table":
		return
	}
	if c.open[name] += step; name == "table" && c.open[name] == 0 {
		c.total += c.cells()
		c.table = conversionCost{}.table
	}
}

// cells is the size of the open table, since Markdown gives every row the width of the widest.
func (c *conversionCost) cells() int { return c.table.rows * c.table.widest }

func (c *conversionCost) grow(tag html.Token, limit int) {
	span := func(name string) int {
		at := slices.IndexFunc(tag.Attr, func(a html.Attribute) bool { return a.Key == name })
		if at < 0 {
			return 1
		}
		n, _ := strconv.Atoi(strings.TrimSpace(tag.Attr[at].Val))
		return min(max(n, 1), limit+1)
	}
	switch tag.Data {
	case "tr":
		c.table.rows, c.table.row = c.table.rows+1, 0
	case "td", "th":
		columns, rows := span("colspan"), span("rowspan")
		c.table.row += columns
		c.table.rows, c.table.widest = max(c.table.rows, 1), max(c.table.widest, c.table.row)
		if rows > 1 {
			// The cell pushes those below it to the right, and may reach past the last row.
			c.table.widest += columns
			c.total += rows * c.table.widest
		}
	}
}
