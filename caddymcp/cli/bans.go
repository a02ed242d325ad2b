package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

var _ = operation[admin.Banning, admin.BanChanged]{
	name: "client ban", args: "ID", positional: cobra.ExactArgs(1),
	short: "Keeps an OAuth client out of every site, on all nodes",
	long: "Keeps an OAuth client out of every site, on all nodes, from its next request.\n\n" +
		"ID is a pre-registered id, the URL of a metadata document, the id that an identity provider's JWTs name, or a redirect URI. " +
		"A client that registers itself has a new id each time, so ban its redirect URI. A URL may end in /*.\n\n" +
		"The client's connections stay, and work again after `client unban`. If its tokens were stolen, revoke them too.",
	flags: func(flags *pflag.FlagSet, request *admin.Banning) {
		flags.StringVar(&request.Reason, "reason", "", "why, for \"client list\" and the record")
	},
	argument: bannedID, noSite: true, run: onNode(admin.Ban), print: printBan("is banned. Connections shut out"),
}.register()

var _ = operation[admin.Banning, admin.BanChanged]{
	name: "client unban", args: "ID", positional: cobra.ExactArgs(1),
	short:    "Lifts the ban on an OAuth client, on all nodes",
	argument: bannedID, noSite: true, run: onNode(admin.Unban), print: printBan("is no longer banned. Connections let in again"),
}.register()

func bannedID(request *admin.Banning) *string { return &request.ID }

func printBan(done string) func(io.Writer, admin.BanChanged) {
	return func(w io.Writer, changed admin.BanChanged) {
		fmt.Fprintf(w, "%s %s: %d. Sites: %d.\n", changed.ID, done, changed.Connections, changed.Sites)
		printWarnings(changed.Warnings)
	}
}

var _ = operation[struct{}, []site.Ban]{
	name: "client list", short: "Lists the banned OAuth clients",
	noSite: true, run: onNode(admin.ListBans),
	print: func(w io.Writer, bans []site.Ban) {
		printRow(w, "BANNED CLIENT", "SINCE", "REASON")
		for _, ban := range bans {
			printRow(w, ban.ID, when(ban.Since, ""), ban.Reason)
		}
	},
}.register()
