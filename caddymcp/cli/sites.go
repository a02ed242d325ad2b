package cli

import (
	"io"
	"net/http"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
)

func init() {
	apiRoutes["site/list"] = func(app *caddymcp.App, w http.ResponseWriter, r *http.Request) error {
		urls, err := app.Sites(r.Context())
		if err != nil {
			return err
		}
		list, err := admin.ListSites(r.Context(), app.Node(), urls, app.Standing)
		if err != nil {
			return err
		}
		return writeAnswer(w, list)
	}
}

var _ = addCommand("site list", func() *cobra.Command {
	return &cobra.Command{
		Short: "Lists every site in the store or the configuration", Args: cobra.NoArgs,
		Long: "Lists every site in the store or the configuration, and asks nothing of WordPress.\n\n" +
			"A site is running, read-only, paused, disabled, lost (see `store accept-loss`), departed (no directive serves it) or " +
			"replaced (another installation has its URL now). STORED is what counts toward `site_storage`, so it leaves out the trail.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := ask[[]admin.SiteSummary](cmd, "site list", struct{}{})
			if err != nil {
				return err
			}
			return printResult(cmd, list, printSites)
		},
	}
})

func printSites(w io.Writer, list []admin.SiteSummary) {
	printRow(w, "SITE", "STATE", "CONNECTIONS", "LAST CALL", "STORED")
	for _, s := range list {
		printRow(w, s.ID, string(s.State), strconv.Itoa(s.Connections), when(s.LastCall, "never"), humanize.IBytes(uint64(s.StoredBytes)))
	}
}
