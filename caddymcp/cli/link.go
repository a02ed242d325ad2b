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

var _ = operation[admin.NewLink, admin.Linked]{
	name:  "link",
	short: "Links a subject of the identity provider to a WordPress user",
	long: "Links a subject of the identity provider to a WordPress user, in place of any link that it has.\n\n" +
		"It reads one of that user's application passwords from standard input, uses it once to mint the connection's own, and does not keep it.",
	flags: func(flags *pflag.FlagSet, request *admin.NewLink) {
		flags.StringVar(&request.Subject, "subject", "", "the sub of the person's JWTs, exactly (required)")
		flags.StringVar(&request.Name, "name", "", "what lists and records call the link (default the subject)")
		connectionFlags(flags, &request.NewConnection, "never")
	},
	prepare: func(cmd *cobra.Command, request *admin.NewLink, _ []string) error {
		if strings.TrimSpace(request.Subject) == "" {
			return errors.New("give --subject, the sub of the person's JWTs")
		}
		return prepareConnection(cmd, &request.NewConnection)
	},
	run: onSite(admin.Link),
	print: func(w io.Writer, link admin.Linked) {
		printRow(w, "ID", link.ID)
		printRow(w, "Issuer", link.Issuer)
		printRow(w, "Subject", link.Subject)
		printRow(w, "User", link.User)
		printRow(w, "Tiers", link.Tiers.String())
		printRow(w, "Expires", when(link.Expires, "never"))
		fmt.Fprintln(w, "\n`caddy wpmcp connection revoke "+link.ID+"` removes the link.")
		printWarnings(link.Warnings)
	},
}.register()
