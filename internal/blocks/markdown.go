package blocks

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
)

var (
	markdownConverter = sync.OnceValue(func() *converter.Converter {
		return converter.NewConverter(converter.WithPlugins(
			base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), strikethrough.NewStrikethroughPlugin(),
			table.NewTablePlugin(table.WithNewlineBehavior(table.NewlineBehaviorPreserve), table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
		))
	})
	blankLine = regexp.MustCompile(`\r?\n[ \t]*\r?\n`)
)

// Markdown turns block markup or HTML into Markdown, for reading. A block that
// WordPress renders on the server shows as its name in braces.
func Markdown(text string) (string, error) {
	var page strings.Builder
	at := 0
	for d := range delimiters(text) {
		page.WriteString(text[at:d.start])
		if d.void {
			page.WriteString("<p>{" + shortName(d.name) + " block}</p>")
		}
		at = d.end
	}
	if at == 0 && !strings.Contains(text, "<pre") {
		// The classic editor stores a paragraph break as a blank line.
		text = blankLine.ReplaceAllLiteralString(text, "<p>")
	}
	page.WriteString(text[at:])
	if tangled(page.String()) {
		return "", errors.New("the HTML has tables too wide, or too many open tags or brackets, to be made into Markdown")
	}
	markdown, err := markdownConverter().ConvertString(page.String())
	if err != nil {
		return "", fmt.Errorf("the HTML cannot be made into Markdown: %w", err)
	}
	return markdown, nil
}
