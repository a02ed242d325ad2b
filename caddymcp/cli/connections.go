package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
)

var _ = operation[admin.NewConnection, admin.Token]{
	name:  "token create",
	short: "Makes a token for one WordPress user",
	long: "Makes a token for one WordPress user.\n\nIt reads one of that user's application passwords from standard input, " +
		"uses it once to mint the connection's own, and does not keep it.",
	flags: func(flags *pflag.FlagSet, request *admin.NewConnection) {
		flags.StringVar(&request.Name, "name", "", "what the token is for (required)")
		connectionFlags(flags, request, "90d")
	},
	prepare: func(cmd *cobra.Command, request *admin.NewConnection, _ []string) error {
		if strings.TrimSpace(request.Name) == "" {
			return errors.New("give --name, such as the client that will use the token")
		}
		return prepareConnection(cmd, request)
	},
	run: onSite(admin.CreateToken), print: printToken,
}.register()

// connectionFlags are those of every command that makes a connection.
func connectionFlags(flags *pflag.FlagSet, request *admin.NewConnection, expires string) {
	flags.StringVar(&request.User, "user", "", "the WordPress user's login name (required)")
	flags.StringSliceVar(&request.Tiers, "tiers", []string{"read"}, "any of read, pii, write, publish and dangerous")
	flags.StringSliceVar(&request.Tools, "tools", nil, "tool patterns, such as list_*,get_post (default all)")
	flags.StringSliceVar(&request.IPs, "ips", nil, "the only address ranges from which it works (default anywhere)")
	flags.IntVar(&request.RateLimit, "rate-limit", 0, "calls a minute, within the site's own limits")
	flags.String("expires", expires, "a duration, a date such as 2030-06-30, or never")
}

func prepareConnection(cmd *cobra.Command, request *admin.NewConnection) (err error) {
	if strings.TrimSpace(request.User) == "" {
		return errors.New("give --user, the login name of the WordPress user whom the agent acts as")
	}
	if request.ExpiresIn, err = parseExpiry(textFlag(cmd, "expires"), time.Now()); err != nil {
		return err
	}
	request.Password, err = readPassword(request.User)
	return err
}

// readPassword reads one line of standard input, unseen on a terminal.
func readPassword(user string) (string, error) {
	const maxLine = 1024
	var line []byte
	var err error
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) {
		fmt.Fprintf(os.Stderr, "An application password of %s (WordPress: Users, Profile, Application Passwords): ", user)
		line, err = term.ReadPassword(fd)
		fmt.Fprintln(os.Stderr)
	} else if line, err = bufio.NewReader(io.LimitReader(os.Stdin, maxLine)).ReadBytes('\n'); errors.Is(err, io.EOF) {
		err = nil
	}
	// WordPress reads only the letters and digits, which also drops a byte order mark.
	password := strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' {
			return -1
		}
		return r
	}, string(line))
	if err == nil && password == "" {
		err = errors.New("standard input held no application password; make one in WordPress under Users, Profile, Application Passwords")
	}
	return password, err
}

func printToken(w io.Writer, token admin.Token) {
	printRow(w, "Token", token.Token)
	printRow(w, "Endpoint", token.Endpoint)
	printRow(w, "ID", token.ID)
	printRow(w, "User", token.User)
	printRow(w, "Tiers", token.Tiers.String())
	printRow(w, "Expires", when(token.Expires, "never"))
	fmt.Fprintln(w, "\nThe token is shown this once. `caddy wpmcp connect CLIENT --auth token` prints a client's configuration.")
	printWarnings(token.Warnings)
}

var _ = operation[admin.Rotation, admin.Token]{
	name: "token rotate", args: "ID", positional: cobra.ExactArgs(1),
	short:        "Replaces a token; the old one stops at once, and its tiers and expiry stay",
	argument:     func(request *admin.Rotation) *string { return &request.ID },
	byConnection: true, run: onSite(admin.RotateToken), print: printToken,
}.register()

var _ = operation[admin.Filter, []admin.Connection]{
	name: "connection list", short: "Lists a site's connections",
	flags: func(flags *pflag.FlagSet, filter *admin.Filter) {
		flags.StringVar(&filter.User, "user", "", "only those of this login name")
		flags.StringVar(&filter.Client, "client", "", "only those of this OAuth client's id, or with this name")
	},
	allSites: &allSites[admin.Filter, []admin.Connection]{
		inStore: admin.ListConnections,
		merge:   func(all *[]admin.Connection, _ string, more []admin.Connection) { *all = append(*all, more...) },
		print:   func(w io.Writer, _ string, all []admin.Connection) { printConnections(w, all, true) },
	},
	run:   onKeptSite(admin.ListConnections),
	print: func(w io.Writer, connections []admin.Connection) { printConnections(w, connections, false) },
}.register()

var _ = operation[admin.Revocation, admin.Revoked]{
	name: "connection revoke", args: "(ID | --user LOGIN | --client ID | --all)", positional: cobra.MaximumNArgs(1),
	short: "Ends connections, and deletes their application passwords",
	flags: func(flags *pflag.FlagSet, request *admin.Revocation) {
		flags.StringVar(&request.User, "user", "", "all connections of this login name")
		flags.BoolVar(&request.All, "all", false, "all connections of the site")
		flags.StringVar(&request.Client, "client", "", "all connections of this OAuth client's id, or with this name")
	},
	prepare: func(cmd *cobra.Command, request *admin.Revocation, _ []string) error {
		// An unset variable must not widen a revocation.
		for name, value := range map[string]string{"user": request.User, "client": request.Client} {
			if cmd.Flags().Changed(name) && strings.TrimSpace(value) == "" {
				return fmt.Errorf("--%s is empty, so nothing was revoked", name)
			}
		}
		return nil
	},
	allSites: &allSites[admin.Revocation, admin.Revoked]{
		check: admin.Revocation.CheckForAllSites, inStore: admin.RevokeIfAny, withWordPress: tidyRevoked, merge: (*admin.Revoked).Merge,
	},
	argument:     func(request *admin.Revocation) *string { return &request.ID },
	byConnection: true, run: onKeptSite(admin.Revoke),
	print: func(w io.Writer, revoked admin.Revoked) {
		fmt.Fprintf(w, "Connections revoked: %d\n", len(revoked.IDs))
		printWarnings(revoked.Warnings)
	},
}.register()

func printConnections(w io.Writer, connections []admin.Connection, withSite bool) {
	printSiteRow(w, withSite, "SITE", "ID", "NAME", "USER", "DOOR", "TIERS", "STATE", "LAST USED", "EXPIRES")
	for _, c := range connections {
		printSiteRow(w, withSite, c.Site, c.ID, c.Name, c.User, c.Door, strings.Join(c.Tiers.Names(), ","), c.State, when(c.LastUsed, "never"), when(c.Expires, "never"))
	}
}

func tidyRevoked(ctx context.Context, app *caddymcp.App, site string, _ admin.Revocation, revoked admin.Revoked) (admin.Revoked, error) {
	if len(revoked.IDs) == 0 || revoked.Pending {
		return revoked, nil
	}
	req, err := app.KeptSite(ctx, site)
	if err != nil {
		revoked.Warnings = []string{fmt.Sprint("Access has ended, and the application passwords are deleted later. Cause: ", err)}
		return revoked, nil
	}
	return admin.TidyRevoked(ctx, req, revoked), nil
}
