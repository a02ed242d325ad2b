package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const hubConnectionsHelp = "the id of a token of one site; repeat the flag, or give a list"

var _ = operation[admin.NewHub, admin.Hub]{
	name: "hub create", args: "--name NAME --connection ID…", positional: cobra.ArbitraryArgs,
	short: "Makes one token for several sites",
	long: "Makes one token for several sites, which works at the endpoint of wordpress_mcp_hub.\n\n" +
		"It stands for the connections given, at most one for each site and 1,000 in all, and can do nothing that they cannot.",
	flags: func(flags *pflag.FlagSet, request *admin.NewHub) {
		flags.StringVar(&request.Name, "name", "", "what the hub is for, which the sites' owners see (required)")
		flags.StringSliceVar(&request.Connections, "connection", nil, hubConnectionsHelp)
		flags.StringSliceVar(&request.IPs, "ips", nil, "the only address ranges from which it works (default anywhere)")
		flags.IntVar(&request.RateLimit, "rate-limit", 0, "calls a minute, beside each site's own limits")
		flags.String("expires", "90d", "a duration, a date such as 2030-06-30, or never")
	},
	prepare: func(cmd *cobra.Command, request *admin.NewHub, args []string) (err error) {
		if strings.TrimSpace(request.Name) == "" {
			return errors.New("give --name, such as the agency or the client that will use the token")
		}
		request.Connections = append(request.Connections, args...)
		request.ExpiresIn, err = parseExpiry(textFlag(cmd, "expires"), time.Now())
		return err
	},
	noSite: true, run: withEndpoint(admin.CreateHub), print: printHub,
}.register()

var (
	_ = changeHub("hub add", "Lets a hub use more connections; each replaces one of its site that has ended", admin.AddToHub).register()
	_ = changeHub("hub remove", "Takes connections out of a hub; their own tokens go on working", admin.RemoveFromHub).register()
)

func changeHub(name, short string, run siteFunc[admin.HubChange, admin.Hub]) operation[admin.HubChange, admin.Hub] {
	return operation[admin.HubChange, admin.Hub]{
		name: name, args: "HUB --connection ID…", positional: cobra.MinimumNArgs(1), short: short,
		flags: func(flags *pflag.FlagSet, request *admin.HubChange) {
			flags.StringSliceVar(&request.Connections, "connection", nil, hubConnectionsHelp)
		},
		prepare: func(_ *cobra.Command, request *admin.HubChange, args []string) error {
			request.ID, request.Connections = args[0], append(request.Connections, args[1:]...)
			return nil
		},
		noSite: true, run: onHubs(run), print: printHub,
	}
}

var _ = operation[admin.HubID, admin.Hub]{
	name: "hub rotate", args: "HUB", positional: cobra.ExactArgs(1),
	short:    "Replaces a hub's token; the old one stops at once, and its connections and expiry stay",
	argument: func(request *admin.HubID) *string { return &request.ID },
	noSite:   true, run: withEndpoint(admin.RotateHub), print: printHub,
}.register()

var _ = operation[admin.HubID, admin.Hub]{
	name: "hub revoke", args: "HUB", positional: cobra.ExactArgs(1),
	short:    "Ends a hub's token; its connections go on working with their own",
	argument: func(request *admin.HubID) *string { return &request.ID },
	noSite:   true, run: onHubs(admin.RevokeHub),
	print: func(w io.Writer, hub admin.Hub) {
		fmt.Fprintf(w, "Hub %s is revoked. Its connections stay, and `caddy wpmcp connection revoke` ends those.\n", hub.ID)
		printWarnings(hub.Warnings)
	},
}.register()

var _ = operation[struct{}, []admin.Hub]{
	name: "hub list", short: "Lists the hubs, each with its connections",
	noSite: true, run: onHubs(admin.ListHubs),
	print: func(w io.Writer, hubs []admin.Hub) {
		printRow(w, "ID", "NAME", "SITES", "STATE", "LAST USED", "EXPIRES")
		for _, hub := range hubs {
			printRow(w, hub.ID, hub.Name, strconv.Itoa(len(hub.Connections)), hub.State, when(hub.LastUsed, "never"), when(hub.Expires, "never"))
		}
		printMembers(w, hubs...)
	},
}.register()

// withEndpoint says where a new token works.
func withEndpoint[Request any](run siteFunc[Request, admin.Hub]) runner[Request, admin.Hub] {
	return func(ctx context.Context, app *caddymcp.App, _ string, request Request) (admin.Hub, error) {
		hub, err := onHubs(run)(ctx, app, "", request)
		if hub.Endpoint = app.HubEndpoint(); hub.Endpoint == "" {
			hub.Warnings = append(hub.Warnings, "This Caddy has no wordpress_mcp_hub directive, so the token works nowhere on it until you add one.")
		}
		return hub, err
	}
}

func printHub(w io.Writer, hub admin.Hub) {
	if hub.Token != "" {
		printRow(w, "Token", hub.Token)
		printRow(w, "Endpoint", hub.Endpoint)
	}
	printRow(w, "ID", hub.ID)
	printRow(w, "Expires", when(hub.Expires, "never"))
	printMembers(w, hub)
	if hub.Token != "" {
		fmt.Fprintln(w, "\nThe token is shown this once. A client sends it as `Authorization: Bearer TOKEN`.")
	}
	printWarnings(hub.Warnings)
}

func printMembers(w io.Writer, hubs ...admin.Hub) {
	if len(hubs) == 0 {
		return
	}
	fmt.Fprintln(w)
	printRow(w, "HUB", "SITE", "CONNECTION", "USER", "TIERS", "STATE", "EXPIRES")
	for _, hub := range hubs {
		for _, m := range hub.Connections {
			expires := when(m.Expires, "never")
			if m.State == tokens.Revoked {
				expires = ""
			}
			printRow(w, hub.ID, m.Site, m.ID, m.User, strings.Join(m.Tiers.Names(), ","), m.State, expires)
		}
	}
}
