package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
)

var _ = addCommand("audit list", newAuditList)

func init() {
	apiRoutes["audit/list"] = operation[recordsQuery, audit.Page]{run: on(findTrail, listRecords), allSites: recordsOfAllSites}.serve
}

var _ = operation[struct{}, audit.Report]{
	name: "audit verify", short: "Looks for records that were edited, removed or reordered",
	run: on(findTrail, admin.VerifyRecords),
	allSites: &allSites[struct{}, audit.Report]{ownTrails: true, inStore: admin.VerifyRecords, print: func(w io.Writer, site string, report audit.Report) {
		for _, problem := range report.Problems {
			printRow(w, site, "ALTERED", problem)
		}
		if len(report.Problems) == 0 {
			printRow(w, site, "intact", fmt.Sprintf("Records: %d. Newest: %s.", report.Records, cmp.Or(report.Head, "none")))
		}
	}},
	print: func(w io.Writer, report audit.Report) {
		for _, problem := range report.Problems {
			printRow(w, problem)
		}
		if len(report.Problems) == 0 {
			fmt.Fprintf(w, "The trail is intact. Records: %d. Newest: %s.\n", report.Records, cmp.Or(report.Head, "none"))
		}
	},
	failure: func(report audit.Report) error {
		if len(report.Problems) == 0 {
			return nil
		}
		return errors.New("the trail has been altered: compare it with the audit log or a backup, and find out who can write to the store")
	},
}.register()

// auditList is one run of `audit list`.
type auditList struct {
	cmd        *cobra.Command
	query      admin.RecordQuery
	format     string
	limit      int
	follow     bool
	cursorFile string

	out     *bufio.Writer
	array   *jsontext.Encoder // on out, for the json format
	started bool
}

const (
	screenful   = 50
	followEvery = 500 * time.Millisecond
)

func newAuditList() *cobra.Command {
	l := &auditList{out: bufio.NewWriter(os.Stdout)}
	l.array = jsontext.NewEncoder(l.out)
	l.cmd = &cobra.Command{Short: "Lists, follows or exports a site's records, the newest first", Args: cobra.NoArgs, RunE: l.run}
	addSiteFlag(l.cmd)
	addAllSitesFlag(l.cmd)
	l.cmd.Long = l.cmd.Short + ".\n\n--site hub gives those of the hub's endpoint, and --site gateway the acts on the whole store. --all-sites has both. " +
		"With a limit it gives the newest of all sites, and without one it goes site by site."
	flags := l.cmd.Flags()
	addPeriodFlags(flags)
	flags.StringVar(&l.query.User, "user", "", "only this login name")
	flags.StringVar(&l.query.Connection, "connection", "", "only this connection id")
	flags.StringVar(&l.query.Tool, "tool", "", "only this tool or administrative act")
	flags.StringVar(&l.query.Outcome, "outcome", "", "ok, error or refused")
	flags.StringVar(&l.query.IP, "ip", "", "only this address")
	flags.StringVar(&l.query.Event, "event", "", "call, request, sign_in or admin")
	flags.StringVar(&l.query.RequestID, "request-id", "", "only this request")
	flags.StringVar(&l.query.Client, "client", "", "only the agent with this name")
	flags.StringVar(&l.query.Target, "target", "", "only records of this thing, such as post:7 or user:3, and the reads that returned it")
	flags.BoolVar(&l.query.Changes, "changes", false, "only calls that changed something")
	flags.StringVar(&l.format, "format", "", "table, json, jsonl or csv (default table)")
	flags.IntVar(&l.limit, "limit", 0, "at most this many, or 0 for all (default 50 in a table or with --follow, else all)")
	flags.BoolVarP(&l.follow, "follow", "f", false, "print the newest last, and go on with records as they come")
	flags.StringVar(&l.cursorFile, "cursor-file", "", "print, oldest first, all records after the one that this file names, and keep it up to date")
	l.cmd.MarkFlagsMutuallyExclusive("cursor-file", "limit")
	return l.cmd
}

func (l *auditList) prepare() (err error) {
	if l.format = strings.ToLower(strings.TrimSpace(l.format)); l.format == "" && wantsJSON(l.cmd) {
		l.format = "json"
	}
	switch l.format = cmp.Or(l.format, "table"); {
	case !slices.Contains([]string{"table", "json", "jsonl", "csv"}, l.format):
		return fmt.Errorf("there is no format %q: use table, json, jsonl or csv", l.format)
	case l.limit < 0:
		return fmt.Errorf("--limit %d is negative: give a count, or 0 for all", l.limit)
	case (l.follow || l.cursorFile != "") && l.format == "json":
		l.format = "jsonl" // An array would never end.
	}
	if !l.cmd.Flags().Changed("limit") && (l.follow || l.format == "table") {
		l.limit = screenful
	}
	l.query.Since, l.query.Until, err = parsePeriod(textFlag(l.cmd, "since"), textFlag(l.cmd, "until"), time.Now())
	return err
}

func (l *auditList) run(*cobra.Command, []string) error {
	if err := l.prepare(); err != nil {
		return err
	}
	if l.cursorFile != "" {
		// Records that were printed with no place to note it would come again each time.
		if err := cmp.Or(os.WriteFile(l.cursorFile+".new", nil, 0o600), os.Remove(l.cursorFile+".new")); err != nil {
			return fmt.Errorf("--cursor-file cannot be written, so nothing was printed: %w", err)
		}
	}
	if wantsAllSites(l.cmd) {
		return l.runOnAll()
	}
	if l.cursorFile != "" {
		return l.resume()
	}
	var backlog []audit.Record
	newer := ""
	for found := 0; ; {
		if l.query.Limit = audit.MaxPage; l.limit > 0 {
			l.query.Limit = min(l.limit-found, audit.MaxPage)
		}
		page, err := l.ask()
		if err != nil {
			return err
		}
		if found == 0 {
			newer = page.Newer
		}
		if found += len(page.Records); l.follow {
			backlog = append(backlog, page.Records...)
		} else if err := l.print(page.Records); err != nil {
			return err
		}
		if l.query.Cursor = page.Older; page.Older == "" || found == l.limit {
			break
		}
	}
	if l.follow {
		slices.Reverse(backlog)
		return l.keepFollowing(audit.Page{Records: backlog, Newer: newer})
	}
	return l.finish(l.query.Cursor != "", "There are older records. --limit 0 shows all.")
}

// keepFollowing outlasts a restart of Caddy or an outage of the store, and misses nothing over it.
func (l *auditList) keepFollowing(page audit.Page) error {
	l.query.Follow, l.query.Limit = true, audit.MaxPage
	for failing := false; ; {
		if err := l.print(page.Records); err != nil {
			return err
		}
		if err := l.advance(page.Newer); err != nil {
			return err
		}
		if len(page.Records) < audit.MaxPage {
			if !l.follow {
				return nil
			}
			time.Sleep(followEvery)
		}
		var err error
		if page, err = l.ask(); err != nil && !l.follow {
			return err
		} else if err != nil && !failing {
			printWarnings([]string{err.Error() + "; still trying"})
		}
		failing = err != nil
	}
}

// resume goes on from the cursor file, or without one from the oldest record.
func (l *auditList) resume() error {
	cursor, err := os.ReadFile(l.cursorFile)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	l.query.Cursor, l.query.Follow, l.query.Limit = strings.TrimSpace(string(cursor)), true, audit.MaxPage
	page, err := l.ask()
	if err != nil {
		return err
	}
	return l.keepFollowing(page)
}

// advance moves past records that have been printed. An interruption before it repeats them, and loses none.
func (l *auditList) advance(cursor string) error {
	if cursor == "" || cursor == l.query.Cursor {
		return nil
	}
	l.query.Cursor = cursor
	return l.saveCursor(cursor)
}

func (l *auditList) saveCursor(cursor string) error {
	if l.cursorFile == "" {
		return nil
	}
	_ = os.Stdout.Sync() // Only a file can be synced.
	if err := os.WriteFile(l.cursorFile+".new", []byte(cursor+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(l.cursorFile+".new", l.cursorFile)
}

func (l *auditList) ask() (audit.Page, error) { return ask[audit.Page](l.cmd, "audit list", l.query) }

// print writes one page, and before the first whatever the format starts with.
func (l *auditList) print(records []audit.Record) (err error) {
	first := !l.started
	l.started = true
	switch l.format {
	case "jsonl":
		err = audit.WriteJSONLines(l.out, records)
	case "csv":
		if first {
			fmt.Fprint(l.out, audit.CSVHeader)
		}
		err = audit.WriteCSV(l.out, records)
	case "json":
		if first {
			err = l.array.WriteToken(jsontext.BeginArray)
		}
		for i := range records {
			err = cmp.Or(err, json.MarshalEncode(l.array, &records[i]))
		}
	default:
		err = printRecords(l.out, records, first, wantsAllSites(l.cmd))
	}
	return cmp.Or(err, l.out.Flush())
}

// finish closes the JSON array or, if the limit has cut the list, gives a person the hint.
func (l *auditList) finish(cut bool, hint string) error {
	if l.format == "json" {
		return cmp.Or(l.array.WriteToken(jsontext.EndArray), l.out.Flush())
	}
	if cut {
		fmt.Fprintln(os.Stderr, hint)
	}
	return nil
}

func printRecords(w io.Writer, records []audit.Record, first, withSite bool) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if first {
		printSiteRow(table, withSite, "SITE", "TIME", "EVENT", "USER", "IP", "TOOL", "TARGET", "OUTCOME", "REQUEST")
	}
	for _, r := range records {
		outcome := strings.TrimSpace(r.Outcome + " " + r.Reason)
		if r.Count > 1 {
			outcome += fmt.Sprintf(" (%d times)", r.Count)
		}
		printSiteRow(table, withSite, r.Site, exactly(r.Time), r.Event, r.User, r.IP, r.Tool, targetCell(&r), outcome, r.RequestID)
	}
	return table.Flush()
}

// targetCell gives a read's things in place of its target, and with a change of policy what changed.
func targetCell(r *audit.Record) string {
	const width = 40
	switch {
	case r.Tool == audit.PolicyChange && r.Event == audit.EventAdmin:
		return r.Target + " " + r.Detail
	case len(r.Returned) > width:
		return fmt.Sprintf("%s (%d)", r.Returned.Clip(width), r.ReturnedCount)
	}
	return cmp.Or(string(r.Returned), r.Target)
}
