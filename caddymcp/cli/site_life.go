package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
)

var _ = operation[admin.Erasure, admin.Erased]{
	name: "site erase", short: "Removes all that is kept of a site, for good",
	long: "Removes all that is kept of a site, for good: connections, history, trail, pauses and lockouts, also those of earlier " +
		"installations at its URL. --site is required.\n\nIt first deletes the connections' application passwords, and lists those that it " +
		"could not. So run it while the site is still served. Logs and earlier exports keep what they hold.",
	flags: func(flags *pflag.FlagSet, request *admin.Erasure) {
		flags.BoolVar(&request.Yes, "yes", false, "go ahead (required)")
	},
	run: on(named((*caddymcp.App).KeptSite), admin.Erase), print: printErased,
}.register()

func printErased(w io.Writer, erased admin.Erased) {
	fmt.Fprintf(w, "Erased %s. Application passwords deleted: %d.\n", strings.Join(append([]string{erased.Site}, erased.Earlier...), " and "), erased.Deleted)
	if len(erased.Remaining) == 0 {
		return
	}
	fmt.Fprint(w, "\nThese may remain in WordPress. Revoke them under Users, Profile, Application Passwords, where each name holds its connection.\n\n")
	printRow(w, "USER", "CONNECTION", "NAME", "UUID", "CAUSE")
	for _, left := range erased.Remaining {
		printRow(w, left.User, left.Connection, left.Name, left.UUID, left.Cause)
	}
}

var _ = operation[admin.Renaming, admin.Renamed]{
	name: "site rename", short: "Moves a site's connections, history and trail to a new URL",
	long: "Moves a site's connections, history, trail and pauses to a new URL, on all nodes. --site is required.\n\n" +
		"Tokens go on working at the new endpoint, and no longer at the old one. It refuses a URL at which another site is kept. " +
		"If it is cut short, the site stays closed at its old URL: run it again.\n\n" +
		"To bring back an installation that `site list` shows as replaced, give its name as --site and its URL as --to.",
	flags: func(flags *pflag.FlagSet, request *admin.Renaming) {
		flags.StringVar(&request.To, "to", "", "the site's new public URL, with its scheme (required)")
	},
	prepare: func(_ *cobra.Command, request *admin.Renaming, _ []string) error {
		if strings.TrimSpace(request.To) == "" {
			return errors.New("give --to, the site's new URL")
		}
		return nil
	},
	run: rename,
	print: func(w io.Writer, renamed admin.Renamed) {
		fmt.Fprintf(w, "%s is now %s. Connections: %d. Give their clients the new endpoint.\n", renamed.From, renamed.Site, renamed.Connections)
		printWarnings(renamed.Warnings)
	},
}.register()

func rename(ctx context.Context, app *caddymcp.App, siteURL string, request admin.Renaming) (admin.Renamed, error) {
	// People paste the endpoint for the site.
	request.To = strings.TrimSuffix(strings.TrimRight(request.To, "/ "), "/mcp")
	renamed, err := on(named((*caddymcp.App).RecordedSite), admin.Rename)(ctx, app, siteURL, request)
	if err == nil && app.Standing(ctx, renamed.Site) == admin.Departed {
		renamed.Warnings = []string{"no wordpress_mcp directive serves " + renamed.Site + " yet. If that URL is wrong, rename the site again"}
	}
	return renamed, err
}
