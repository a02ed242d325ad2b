package cli

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

func init() {
	apiRoutes["store/accept-loss"] = func(app *caddymcp.App, w http.ResponseWriter, r *http.Request) error {
		loss, err := admin.AcceptLoss(r.Context(), app.Node())
		if err != nil {
			return err
		}
		return writeAnswer(w, loss)
	}
}

var _ = addCommand("store accept-loss", func() *cobra.Command {
	return &cobra.Command{
		Short: "Starts afresh with a store that has lost data, on all nodes; deletes nothing", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			loss, err := post[site.Loss](cmd, "store accept-loss", strings.NewReader("{}"))
			if err != nil {
				return err
			}
			return printResult(cmd, loss, printLoss)
		},
	}
})

func printLoss(w io.Writer, loss site.Loss) {
	const repeat = "go on with what the store now holds. Repeat any pause, revocation or ban that should still hold."
	if at := slices.Index(loss.Sites, ""); at >= 0 {
		loss.Sites[at] = "(the list of banned clients)"
	}
	switch {
	case loss.Store:
		fmt.Fprintln(w, "All sites", repeat)
	case len(loss.Sites) > 0:
		fmt.Fprintf(w, "These sites %s\n%s\n", repeat, strings.Join(loss.Sites, "\n"))
	default:
		fmt.Fprintln(w, "No loss was found.")
	}
}
