package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

// addNodeRoute serves an operation that is on no single site.
func addNodeRoute[Request, Response any](name string, run func(context.Context, *site.Node, Request) (Response, error)) bool {
	apiRoutes[strings.ReplaceAll(name, " ", "/")] = func(app *caddymcp.App, w http.ResponseWriter, r *http.Request) error {
		request, err := readRequest[Request](r)
		if err != nil {
			return err
		}
		response, err := run(r.Context(), app.Node(), request)
		if err != nil {
			return err
		}
		return writeAnswer(w, response)
	}
	return true
}

var _ = addNodeRoute("client ban", admin.Ban) && addCommand("client ban", func() *cobra.Command {
	cmd := banCommand("client ban", "is banned. Connections shut out")
	cmd.Short = "Keeps an OAuth client out of every site, on all nodes"
	cmd.Long = cmd.Short + ", from its next request.\n\n" +
		"ID is a pre-registered id, the URL of a metadata document, the id that an identity provider's JWTs name, or a redirect URI. " +
		"A client that registers itself has a new id each time, so ban its redirect URI. A URL may end in /*.\n\n" +
		"The client's connections stay, and work again after `client unban`. If its tokens were stolen, revoke them too."
	cmd.Flags().String("reason", "", "why, for \"client list\" and the record")
	return cmd
})

var _ = addNodeRoute("client unban", admin.Unban) && addCommand("client unban", func() *cobra.Command {
	cmd := banCommand("client unban", "is no longer banned. Connections let in again")
	cmd.Short = "Lifts the ban on an OAuth client, on all nodes"
	return cmd
})

func banCommand(name, done string) *cobra.Command {
	return &cobra.Command{Use: "ID", Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		reason, _ := cmd.Flags().GetString("reason")
		changed, err := ask[admin.BanChanged](cmd, name, admin.Banning{ID: args[0], Reason: reason})
		if err != nil {
			return err
		}
		return printResult(cmd, changed, func(w io.Writer, changed admin.BanChanged) {
			fmt.Fprintf(w, "%s %s: %d. Sites: %d.\n", changed.ID, done, changed.Connections, changed.Sites)
			printWarnings(changed.Warnings)
		})
	}}
}

var _ = addNodeRoute("client list", admin.ListBans) && addCommand("client list", func() *cobra.Command {
	return &cobra.Command{Short: "Lists the banned OAuth clients", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		bans, err := ask[[]site.Ban](cmd, "client list", struct{}{})
		if err != nil {
			return err
		}
		return printResult(cmd, bans, func(w io.Writer, bans []site.Ban) {
			printRow(w, "BANNED CLIENT", "SINCE", "REASON")
			for _, ban := range bans {
				printRow(w, ban.ID, when(ban.Since, ""), ban.Reason)
			}
		})
	}}
})
