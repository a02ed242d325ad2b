package cli

import (
	"context"
	"io"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
)

var _ = operation[struct{}, []admin.SiteSummary]{
	name: "site list", short: "Lists every site in the store or the configuration",
	long: "Lists every site in the store or the configuration, and asks nothing of WordPress.\n\n" +
		"A site is running, read-only, paused, disabled, lost (see `store accept-loss`), departed (no directive serves it) or " +
		"replaced (another installation has its URL now). STORED is what counts toward `site_storage`, so it leaves out the trail.",
	noSite: true, run: listSites, print: printSites,
}.register()

func listSites(ctx context.Context, app *caddymcp.App, _ string, _ struct{}) ([]admin.SiteSummary, error) {
	urls, err := app.Sites(ctx)
	if err != nil {
		return nil, err
	}
	return admin.ListSites(ctx, app.Node(), urls, app.Standing)
}

func printSites(w io.Writer, list []admin.SiteSummary) {
	printRow(w, "SITE", "STATE", "CONNECTIONS", "LAST CALL", "STORED")
	for _, s := range list {
		printRow(w, s.ID, string(s.State), strconv.Itoa(s.Connections), when(s.LastCall, "never"), humanize.IBytes(uint64(s.StoredBytes)))
	}
}
