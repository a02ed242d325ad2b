package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
)

var _ = operation[admin.ConnectionQuery, admin.ConnectionReport]{
	name: "connection show", args: "ID", positional: cobra.ExactArgs(1),
	short: "Sums up what a connection did: its addresses, its first and last use, what it read and what it changed",
	long: "Sums up what a connection did: its addresses, its first and last use, what it read and what it changed.\n\n" +
		"It reads only the store, so it works after the connection has ended and while WordPress is down. " +
		"For an application password, ID is the `connection` of its records, app:UUID.",
	flags:    func(flags *pflag.FlagSet, _ *admin.ConnectionQuery) { addPeriodFlags(flags) },
	argument: func(query *admin.ConnectionQuery) *string { return &query.ID },
	prepare: func(cmd *cobra.Command, query *admin.ConnectionQuery, _ []string) (err error) {
		query.Since, query.Until, err = parsePeriod(textFlag(cmd, "since"), textFlag(cmd, "until"), time.Now())
		return err
	},
	byConnection: true, run: on((*caddymcp.App).RecordedSite, admin.ShowConnection), print: printConnectionReport,
}.register()

func printConnectionReport(w io.Writer, report admin.ConnectionReport) {
	const lineBytes = 600
	things := func(count int, targets audit.Targets) string {
		if count == 0 {
			return "nothing"
		}
		return fmt.Sprintf("%d: %s", count, targets.Clip(lineBytes))
	}
	printRow(w, "Connection", report.ID)
	printRow(w, "Site", report.Site)
	if c := report.Connection; c != nil {
		printRow(w, "Name", c.Name)
		printRow(w, "User", c.User)
		printRow(w, "Door", c.Door)
		printRow(w, "Tiers", c.Tiers.String())
		printRow(w, "State", strings.TrimSpace(c.State+" "+exactly(report.Revoked)))
		printRow(w, "Created", exactly(c.Created))
	} else {
		printRow(w, "Name", report.Client)
		printRow(w, "User", report.User)
		printRow(w, "Door", report.Door)
	}
	printRow(w, "First use", exactly(report.First))
	printRow(w, "Last use", exactly(report.Last))
	printRow(w, "Calls", counts(report.Calls, report.Tools))
	printRow(w, "Refused", counts(report.Refused, report.Refusals))
	printRow(w, "Read", things(report.ReadCount, report.Read))
	printRow(w, "Calls with reveal", strconv.Itoa(report.Reveals))
	printRow(w, "Revealed", things(report.RevealedCount, report.Revealed))
	printRow(w, "Changes", things(report.ChangeCount, report.Changed))

	if len(report.Addresses) > 0 {
		fmt.Fprintln(w)
		printRow(w, "ADDRESS", "FIRST USE", "LAST USE", "CALLS", "REFUSED")
	}
	for _, a := range report.Addresses {
		printRow(w, a.IP, exactly(a.First), exactly(a.Last), strconv.Itoa(a.Calls), strconv.Itoa(a.Refused))
	}
	if len(report.Changes) > 0 {
		fmt.Fprintln(w)
		printRow(w, "CHANGED", "IP", "TOOL", "TARGET", "OUTCOME", "CHANGE")
	}
	for _, r := range report.Changes[:min(len(report.Changes), screenful)] {
		printRow(w, exactly(r.Time), r.IP, r.Tool, r.Target, cmp.Or(r.Reason, r.Outcome), r.Change)
	}
	if report.ChangeCount > screenful || max(len(report.Read), len(report.Revealed), len(report.Changed)) > lineBytes {
		fmt.Fprintf(w, "\nLong lists are cut. --json has every id, and `caddy wpmcp audit list --connection %s --limit 0` every record.\n", report.ID)
	}
}

// counts writes a total with its parts, the largest first.
func counts(total int, parts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(parts), func(a, b string) int { return cmp.Or(parts[b]-parts[a], cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprint(name, " ", parts[name])
	}
	return strings.TrimSuffix(fmt.Sprint(total, ": ", strings.Join(names, ", ")), ": ")
}
