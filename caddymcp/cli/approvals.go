package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
)

var _ = operation[admin.ApprovalFilter, []admin.Approval]{
	name: "approval list", args: "[ID]", positional: cobra.MaximumNArgs(1),
	short: "Lists the calls that wait for a person, or shows what one would do",
	flags: func(flags *pflag.FlagSet, filter *admin.ApprovalFilter) {
		flags.BoolVar(&filter.All, "all", false, "also those of the last 24 hours that have been decided")
	},
	argument: func(filter *admin.ApprovalFilter) *string { return &filter.ID },
	run:      onKeptSite(admin.ListApprovals), print: printApprovals,
}.register()

var _ = operation[admin.Decision, admin.Approval]{
	name: "approval approve", args: "ID", positional: cobra.ExactArgs(1),
	short: "Lets a waiting call run once, when its agent repeats it",
	flags: func(flags *pflag.FlagSet, decision *admin.Decision) {
		flags.StringVar(&decision.Seen, "seen", "", "the state of a target that has changed, as the list command gave it")
	},
	argument: decisionID, run: onSite(admin.Approve), print: printDecision,
}.register()

var _ = operation[admin.Decision, admin.Approval]{
	name: "approval deny", args: "ID", positional: cobra.ExactArgs(1),
	short:    "Refuses a waiting call, or takes back an approval that has not been used",
	argument: decisionID, run: onKeptSite(admin.Deny), print: printDecision,
}.register()

func decisionID(decision *admin.Decision) *string { return &decision.ID }

func printDecision(w io.Writer, approval admin.Approval) {
	fmt.Fprintf(w, "%s is %s: %s\n", approval.ID, approval.State, printable(approval.Summary))
}

func printApprovals(w io.Writer, list []admin.Approval) {
	printRow(w, "ID", "STATE", "USER", "CLIENT", "TOOL", "TIERS", "EXPIRES", "SUMMARY")
	for _, a := range list {
		printRow(w, a.ID, string(a.State), a.User, a.Client, a.Tool, strings.Join(a.Tiers.Names(), ","), when(a.Expires, ""), a.Summary)
		if a.Review != nil {
			printReview(w, a.ID, a.Review)
		}
	}
}

func printReview(w io.Writer, id string, review *admin.Review) {
	var warnings []string
	// Indented, so that no line of the agent's passes for one of ours.
	printText := func(title, text string) {
		fmt.Fprintf(w, "\n%s:\n", printable(title))
		for line := range strings.Lines(text) {
			fmt.Fprintln(w, "   ", printable(strings.TrimSuffix(line, "\n")))
		}
	}
	for _, argument := range review.Arguments {
		if printText("Argument "+argument.Name, argument.Value); argument.Masked || argument.Cut {
			warnings = append(warnings, argument.Name+" is not shown whole, because it is too long or holds what looks like a secret.")
		}
	}
	if review.Whole != "" {
		printText("The target afterwards", review.Whole)
	}
	if len(review.Diff.Lines) > 0 {
		printText("Changes", review.Diff.String())
	}
	if review.Diff.Cut || review.WholeCut {
		warnings = append(warnings, "The target is too large to show whole.")
	}
	switch {
	case review.Overtaken != "":
		warnings = append(warnings, "The target has changed since the call was made, and the call no longer fits it: "+review.Overtaken)
	case review.Changed:
		warnings = append(warnings, fmt.Sprintf("The target has changed since the call was made. To approve what is shown here: caddy wpmcp approval approve %s --seen=%s", id, review.Seen))
	case review.Unchecked != "":
		warnings = append(warnings, "The target may have changed since the call was made: "+review.Unchecked)
	}
	printWarnings(warnings)
}
