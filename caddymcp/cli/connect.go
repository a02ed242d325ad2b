package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
)

var _ = operation[admin.Connecting, admin.Setup]{
	name: "connect", args: "[CLIENT]", positional: cobra.ArbitraryArgs,
	short: "Prints a client's configuration, and the file that it belongs in",
	long: "Prints a client's configuration, the file that it belongs in, and a prompt with which an assistant connects itself.\n\n" +
		"The clients are " + clientIDs() + ".",
	flags: func(flags *pflag.FlagSet, request *admin.Connecting) {
		flags.StringVar(&request.Door, "auth", "", "token or oauth (default oauth, where the site has it)")
	},
	argument: func(request *admin.Connecting) *string { return &request.Client },
	run:      onSite(admin.Connect), print: printSetup,
}.register()

func clientIDs() string {
	ids := make([]string, len(admin.Clients))
	for i, client := range admin.Clients {
		ids[i] = client.ID
	}
	return strings.Join(ids, ", ")
}

func printSetup(w io.Writer, setup admin.Setup) {
	if setup.Client == "" {
		fmt.Fprintf(w, "Name a client for its configuration: %s.\n\n", clientIDs())
	}
	if setup.File != "" {
		fmt.Fprintf(w, "Add this to %s:\n\n%s\n\n", setup.File, setup.Config)
	}
	if setup.Command != "" {
		fmt.Fprintf(w, "Or run:\n\n%s\n\n", setup.Command)
	}
	if len(setup.Steps) > 0 {
		fmt.Fprintf(w, "%s\n\n", strings.Join(setup.Steps, "\n"))
	}
	if setup.Caddyfile != "" {
		fmt.Fprintf(w, "%s\n\n", setup.Caddyfile)
	}
	fmt.Fprintf(w, "An assistant that can edit its own configuration connects itself with this prompt:\n\n%s\n", setup.Prompt)
}
