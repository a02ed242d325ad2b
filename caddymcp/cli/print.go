package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
)

// printResult writes JSON with --json, and else what forPerson writes, with its tabs lined up.
func printResult[T any](cmd *cobra.Command, result T, forPerson func(io.Writer, T)) error {
	if wantsJSON(cmd) {
		return json.MarshalEncode(jsontext.NewEncoder(os.Stdout), result, json.Deterministic(true))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	forPerson(table, result)
	return table.Flush()
}

// printable keeps text that clients wrote from steering a terminal or breaking a table.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

// printRow prints one row of a table.
func printRow(w io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(printable(cell), "-")
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
}

// printSiteRow is printRow for a table whose first column, the site, is shown only for several.
func printSiteRow(w io.Writer, withSite bool, cells ...string) {
	if !withSite {
		cells = cells[1:]
	}
	printRow(w, cells...)
}

func printWarnings(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "Warning:", printable(warning))
	}
}

// when spells a time for a table.
func when(t time.Time, zero string) string {
	if t.IsZero() {
		return zero
	}
	return t.UTC().Format("2006-01-02 15:04Z")
}

// exactly is when, to the second.
func exactly(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}
