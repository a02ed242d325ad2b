package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
)

var _ = operation[admin.Question, admin.Explanation]{
	name: "explain", args: "TOOL", positional: cobra.MaximumNArgs(1),
	short: "Says why a call would pass or not",
	long: "Plans a call without making it, prints the plan, and names the check that decides.\n\n" +
		"With --connection it reads the call's target from WordPress as that connection's user. " +
		"Without, it judges a made-up caller who has every capability.",
	flags: func(flags *pflag.FlagSet, q *admin.Question) {
		flags.StringVar(&q.Tool, "tool", "", "the tool's name, in place of TOOL")
		flags.StringVar(&q.Arguments, "args", "", "the call's arguments, as a JSON object")
		flags.StringVar(&q.IP, "ip", "", "the caller's address (default one that is in no range)")
		flags.StringVar(&q.Connection, "connection", "", "the id of the connection that calls")
		flags.StringSliceVar(&q.Tiers, "tiers", nil, "a made-up caller's tiers (default all)")
		flags.StringVar(&q.User, "user", "", "a made-up caller's login name, for rules")
		flags.StringSliceVar(&q.Roles, "roles", nil, "a made-up caller's roles, for rules and for the option role")
		flags.StringVar(&q.Door, "door", "", "a made-up caller's door, for rules (default token, or jwt with --claims)")
		flags.StringVar(&q.Claims, "claims", "", "the claims of the caller's JWT, as a JSON object, for groups and rules")
		flags.StringVar(&q.Client, "client", "", "a made-up caller's client, for rules")
	},
	argument: func(q *admin.Question) *string { return &q.Tool },
	prepare: func(_ *cobra.Command, q *admin.Question, _ []string) error {
		if q.Tool == "" {
			return errors.New("name the tool, as in `caddy wpmcp explain create_post`")
		}
		return nil
	},
	run: onSite(admin.Explain),
	print: func(w io.Writer, e admin.Explanation) {
		verdict := "allowed"
		if !e.Allowed {
			verdict = "refused (" + e.Reason + ")"
		}
		printRow(w, "Verdict", verdict)
		printRow(w, "Why", e.Message)
		printRow(w, "Needs", e.Needs.String())
		printRow(w, "Holds", e.Holds.String())
		printRow(w, "Trusted address", fmt.Sprint(e.Trusted))
		for _, need := range e.Because {
			printRow(w, "Needs "+need.Tiers.String(), need.Why)
		}
		for i, step := range e.Steps {
			if step.Request != "" {
				step.Summary += ": " + strings.TrimSpace(step.Request+" "+strings.Join(step.Fields, ", "))
			}
			printRow(w, fmt.Sprint("Step ", i+1), step.Summary)
		}
		for _, note := range e.Notes {
			printRow(w, "Note", note)
		}
	},
}.register()
