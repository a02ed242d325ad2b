package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
)

var _ = operation[struct{}, []sources.Change]{
	name: "pin list", short: "Shows how plugins' tools have changed since they were pinned",
	run: onSite(admin.ListChanges), print: printChanges("Withheld"),
}.register()

var _ = operation[admin.Acceptance, []sources.Change]{
	name: "pin accept", args: "(TOOL… | --all)", positional: cobra.ArbitraryArgs,
	short: "Offers changed tools again, as they are now",
	flags: func(flags *pflag.FlagSet, a *admin.Acceptance) {
		flags.BoolVar(&a.All, "all", false, "accept every changed tool")
	},
	prepare: func(_ *cobra.Command, a *admin.Acceptance, args []string) error {
		a.Tools = args
		return nil
	},
	run: onSite(admin.AcceptChanges), print: printChanges("Accepted"),
}.register()

func printChanges(state string) func(io.Writer, []sources.Change) {
	return func(w io.Writer, changes []sources.Change) {
		if len(changes) == 0 {
			fmt.Fprintln(w, "No tool has changed.")
		}
		for _, change := range changes {
			fmt.Fprintf(w, "%s: %s (%s)\n", state, change.Tool, printable(change.Source))
			for line := range strings.Lines(change.Diff) {
				fmt.Fprintln(w, printable(strings.TrimSuffix(line, "\n")))
			}
		}
	}
}
