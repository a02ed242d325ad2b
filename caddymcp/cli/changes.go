package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// listedSet is a set with its changes, if it was asked for by its id.
type listedSet struct {
	change.Set

	ReviewURL string         `json:"review_url,omitzero"`
	List      []*change.Item `json:"items,omitempty"`
}

var _ = operation[admin.SetFilter, []listedSet]{
	name: "change list", args: "[ID]", positional: cobra.MaximumNArgs(1),
	short: "Lists the change sets that wait for a person, or the changes of one",
	flags: func(flags *pflag.FlagSet, filter *admin.SetFilter) {
		flags.BoolVar(&filter.All, "all", false, "also those that were applied, undone or discarded")
	},
	argument: func(filter *admin.SetFilter) *string { return &filter.ID },
	run: onKeptSite(func(ctx context.Context, req *gateway.Request, filter admin.SetFilter) ([]listedSet, error) {
		sets, err := admin.ListSets(ctx, req, filter)
		listed := make([]listedSet, len(sets))
		for i, set := range sets {
			listed[i] = listedSet{set, req.ReviewURL(set.ID), set.Items}
		}
		return listed, err
	}),
	print: func(w io.Writer, sets []listedSet) {
		printRow(w, "ID", "STATE", "CHANGES", "NEEDS", "USER", "CLIENT", "CREATED", "TITLE")
		for _, set := range sets {
			printRow(w, set.ID, string(set.State), strconv.Itoa(set.Changes), set.Needs.String(), set.User, set.Client, when(set.Created, ""), set.Title)
			if set.List != nil {
				fmt.Fprintln(w)
				printRow(w, "TARGET", "STATE", "CHANGE", "PROBLEM")
			}
			for _, item := range set.List {
				printRow(w, item.Target, string(item.State), item.Summary, item.Error+item.Warning)
			}
			if set.List != nil && set.Omitted != nil {
				fmt.Fprintf(w, "\nNot covered:\n")
				for _, sentence := range set.Omitted {
					fmt.Fprintf(w, "  %s\n", printable(sentence))
				}
			}
		}
	},
}.register()

var _ = operation[admin.SetAction, *change.Set]{
	name: "change discard", args: "ID", positional: cobra.ExactArgs(1),
	short:    "Discards a change set, or what is not yet made of one",
	argument: func(action *admin.SetAction) *string { return &action.ID },
	run:      onKeptSite(admin.DiscardSet),
	print: func(w io.Writer, set *change.Set) {
		fmt.Fprintf(w, "%s is %s: %s\n", set.ID, set.State, printable(set.Title))
	},
}.register()

// asUser is a request that a WordPress user makes through a command.
type asUser[T any] struct {
	Request  T      `json:",embed"`
	User     string `json:"user"`
	Password string `json:"password"`
}

func (u *asUser[T]) flags(flags *pflag.FlagSet) {
	flags.StringVar(&u.User, "user", "", "the WordPress user to act as; one of their application passwords is read from standard input")
}

func (u *asUser[T]) readPassword() (err error) {
	if u.User == "" {
		return errors.New("name the WordPress user to act as with --user")
	}
	u.Password, err = readPassword(u.User)
	return err
}

func (u *asUser[T]) signIn(ctx context.Context, req *gateway.Request) error {
	return req.SignIn(ctx, wordpress.Basic(u.User, u.Password))
}

var _ = setOperation("change apply", "Makes the changes of a set, as a WordPress user", admin.ApplySet).register()

var _ = setOperation("change undo", "Undoes the changes of a set, as a WordPress user", admin.UndoSet).register()

func setOperation(name, short string, run siteFunc[admin.SetAction, gateway.SetReport]) operation[asUser[admin.SetAction], gateway.SetReport] {
	type request = asUser[admin.SetAction]
	return operation[request, gateway.SetReport]{
		name: name, args: "ID", positional: cobra.ExactArgs(1), short: short,
		flags: func(flags *pflag.FlagSet, r *request) {
			if r.flags(flags); name == "change apply" {
				flags.BoolVar(&r.Request.SkipConflicts, "skip-conflicts", false, "make the other changes if some targets have changed")
				flags.StringVar(&r.Request.Version, "version", "", "apply the set only if it still has this version, from \"change list --json\"")
			}
		},
		argument: func(r *request) *string { return &r.Request.ID },
		prepare:  func(_ *cobra.Command, r *request, _ []string) error { return r.readPassword() },
		run: onSite(func(ctx context.Context, req *gateway.Request, r request) (report gateway.SetReport, err error) {
			if !change.IsSetID(r.Request.ID) {
				return report, fault.BadRequest.Errorf("%.40q is not the id of a change set; `caddy wpmcp change list --all` shows them", r.Request.ID)
			}
			if err = r.signIn(ctx, req); err == nil {
				report, err = run(ctx, req, r.Request)
			}
			if report.SetID != "" {
				err = nil // The report has the error, and what was made before it.
			}
			return report, err
		}),
		print: printSetReport,
		failure: func(report gateway.SetReport) error {
			if report.Reason != "" || len(report.Failed)+len(report.Unknown) > 0 || report.Undone != nil && len(report.Conflicts) > 0 {
				// The message was written for an agent, which has an argument where the command has a flag.
				return errors.New(cmp.Or(strings.Replace(report.Error, "skip_conflicts: true", "--skip-conflicts", 1), "not all of the set's changes were made"))
			}
			return nil
		},
	}
}

func printSetReport(w io.Writer, report gateway.SetReport) {
	switch {
	case report.Applied != nil:
		fmt.Fprintf(w, "%s: %d applied, %d not yet tried.\n", report.SetID, *report.Applied, report.Remaining)
	case report.Undone != nil:
		fmt.Fprintf(w, "%s: %d undone, %d not yet tried.\n", report.SetID, *report.Undone, report.Remaining)
	default:
		fmt.Fprintf(w, "%s was never applied, and is now discarded.\n", report.SetID)
	}
	printProblems(w, "In conflict", report.Conflicts)
	printProblems(w, "Failed", report.Failed)
	printProblems(w, "Outcome unknown", report.Unknown)
	if report.Unlisted > 0 {
		fmt.Fprintf(w, "\nThere are %d more. `caddy wpmcp change list %s` shows all.\n", report.Unlisted, report.SetID)
	}
	printWarnings(report.Warnings)
}

func printProblems(w io.Writer, title string, changes []gateway.Problem) {
	if len(changes) > 0 {
		fmt.Fprintf(w, "\n%s (%d):\n", title, len(changes))
	}
	for _, one := range changes {
		printRow(w, "", one.Target, one.Summary, one.Error)
	}
}

type rollbackRequest = asUser[admin.RollbackRequest]

var _ = operation[rollbackRequest, admin.RollbackReport]{
	name: "rollback", short: "Undoes all that one connection changed, as a WordPress user",
	long: "Undoes all that one connection changed since a time, the newest change first. It works after the connection was revoked, and while " +
		"the site is paused. It keeps what people have edited since, and lists what cannot come back.\n\nRun it with --dry-run first, to see the plan.",
	flags: func(flags *pflag.FlagSet, r *rollbackRequest) {
		r.flags(flags)
		flags.StringVar(&r.Request.Connection, "connection", "", "the connection's id")
		flags.String("since", "", "a time, such as 2h or 2027-01-04 (default: all 30 days that are kept)")
		flags.BoolVar(&r.Request.DryRun, "dry-run", false, "show the plan, and change nothing")
	},
	byConnection: true, argument: func(r *rollbackRequest) *string { return &r.Request.Connection },
	prepare: func(cmd *cobra.Command, r *rollbackRequest, _ []string) (err error) {
		if r.Request.Since, _, err = parsePeriod(textFlag(cmd, "since"), "", time.Now()); err != nil {
			return err
		}
		return r.readPassword()
	},
	run: onSite(func(ctx context.Context, req *gateway.Request, r rollbackRequest) (admin.RollbackReport, error) {
		if err := r.signIn(ctx, req); err != nil {
			return admin.RollbackReport{}, err
		}
		return admin.Rollback(ctx, req, r.Request)
	}),
	print: func(w io.Writer, report admin.RollbackReport) {
		undone, kept := "Undone", "Kept"
		if report.DryRun {
			undone, kept = "Would be undone", "Would be kept"
		}
		fmt.Fprintf(w, "%s: %d. Undone before: %d.\n", undone, len(report.Undone), report.AlreadyUndone)
		printProblems(w, undone, report.Undone)
		printProblems(w, kept, report.Kept)
		printProblems(w, "Cannot come back", report.Irreversible)
	},
	failure: func(report admin.RollbackReport) error {
		if report.Stopped != "" {
			return errors.New(report.Stopped)
		}
		return nil
	},
}.register()
