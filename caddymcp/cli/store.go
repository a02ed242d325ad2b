package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/term"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func init() {
	apiRoutes["store/export"], apiRoutes["store/import"] = serveExport, serveImport
}

var _ = addCommand("store export", func() *cobra.Command {
	cmd := storeCommand("Writes the state of all sites, or of one, to FILE or standard output, without the secret", runExport)
	cmd.Long = "Writes the state of all sites, or of one, to FILE or standard output, as JSON Lines in gzip.\n\n" +
		"It does not hold the secret. Importing it into an empty store takes the secret that is in use now, also after a rotation.\n\n" +
		"With --site it begins with lines that the site's owner can read, each with `about` and `data`: connections, changes with their " +
		"content, change sets, proposals, approvals and records. It holds nothing of any other site."
	cmd.Flags().String("site", "", "only this site, by its URL (default all)")
	return cmd
})

var _ = addCommand("store import", func() *cobra.Command {
	return storeCommand("Adds an export from FILE or standard input to the store, and replaces nothing", runImport)
})

func storeCommand(short string, run func(cmd *cobra.Command, path string) error) *cobra.Command {
	cmd := &cobra.Command{Use: "[FILE]", Short: short, Args: cobra.MaximumNArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(cmd, append(args, "-")[0]) }
	cmd.Flags().String("config", "", "open the store that this configuration names, instead of asking a running Caddy")
	cmd.Flags().String("adapter", "", "the adapter for --config, as for \"caddy run\"")
	return cmd
}

func serveExport(app *caddymcp.App, w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/gzip")
	body := caddyhttp.NewResponseRecorder(w, nil, nil)
	var err error
	if r.URL.Query().Has("site") {
		var req *gateway.Request
		if req, err = named((*caddymcp.App).RecordedSite)(app, r.Context(), r.URL.Query().Get("site")); err == nil {
			err = admin.ExportSite(r.Context(), req, body)
		}
	} else {
		err = admin.ExportStore(r.Context(), app.Node(), body)
	}
	if err != nil && body.Size() > 0 {
		// The status has gone out. Only a broken connection can still say that the file is not whole.
		app.Logger().Error("an export failed", zap.Error(err))
		panic(http.ErrAbortHandler)
	}
	return err
}

func serveImport(app *caddymcp.App, w http.ResponseWriter, r *http.Request) error {
	// The admin endpoint gives a request ten seconds, which is too few for a large export.
	if err := http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Hour)); err != nil {
		return err
	}
	result, err := admin.ImportStore(r.Context(), app.Node(), r.Body)
	if err != nil {
		// A client that is still sending would see a broken pipe in place of the reason.
		_, _ = io.Copy(io.Discard, r.Body)
		return err
	}
	return writeAnswer(w, result)
}

func loadConfig(cmd *cobra.Command) ([]byte, error) {
	config, _, _, err := caddycmd.LoadConfig(textFlag(cmd, "config"), textFlag(cmd, "adapter"))
	return config, err
}

// withConfiguredNode runs use on the store of --config.
func withConfiguredNode(cmd *cobra.Command, use func(*site.Node) error) error {
	config, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	return caddymcp.WithStore(config, use)
}

func runExport(cmd *cobra.Command, path string) error {
	oneSite := cmd.Flags().Changed("site")
	// An unset variable must not hand one customer the whole store.
	if oneSite && strings.TrimSpace(textFlag(cmd, "site")) == "" {
		return errors.New("--site is empty: give the site's URL, or leave the flag out to export all sites")
	}
	if path == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("an export is a gzip file: name a FILE, or redirect the output")
		}
		return export(cmd, os.Stdout)
	}
	if !replaceable(path, oneSite) {
		return fmt.Errorf("%s exists and is no earlier export of this kind, so it stays: name another file", path)
	}
	// An earlier backup is replaced only by a whole one.
	file, err := os.CreateTemp(filepath.Dir(path), ".export") // mode 0600
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(export(cmd, file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return printResult(cmd, map[string]string{"file": path}, func(w io.Writer, _ map[string]string) {
		fmt.Fprintf(w, "Exported to %s. Importing it takes the secret that is in use now, which it does not hold: keep that after a rotation.\n", path)
		if oneSite {
			fmt.Fprintln(w, "It holds the site's drafts and other content in plain text, for its owner.")
		}
	})
}

func replaceable(path string, oneSite bool) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return err != nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	exported, isExport := store.ExportedSite(file)
	return info.Size() == 0 || isExport && oneSite == (exported != "")
}

func export(cmd *cobra.Command, w io.Writer) error {
	if textFlag(cmd, "config") != "" {
		return withConfiguredNode(cmd, func(node *site.Node) error { return exportOffline(node, textFlag(cmd, "site"), w) })
	}
	answer, err := callRoute(cmd, "store export", siteQuery(cmd), bytes.NewReader(nil))
	if err != nil {
		return err
	}
	defer answer.Close()
	if _, err := io.Copy(w, answer); err != nil {
		return fmt.Errorf("the export is not whole: %w; see Caddy's log", err)
	}
	return nil
}

func exportOffline(node *site.Node, siteURL string, w io.Writer) error {
	if siteURL == "" {
		return admin.ExportStore(context.Background(), node, w)
	}
	if canonical, err := site.CanonicalURL(siteURL); err == nil {
		siteURL = canonical
	}
	req, err := gateway.Offline(node, new(site.Endpoint), siteURL)
	if err != nil {
		return err
	}
	return admin.ExportSite(context.Background(), req, w)
}

func runImport(cmd *cobra.Command, path string) (err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	} else if term.IsTerminal(int(file.Fd())) {
		return errors.New("name the FILE that `caddy wpmcp store export` made")
	}
	result, err := importFrom(cmd, file)
	if err != nil {
		return err
	}
	if result.Kept > 0 {
		printWarnings([]string{fmt.Sprintf("the store already held %d of the values in another state, and kept its own", result.Kept)})
	}
	return printResult(cmd, result, func(w io.Writer, result store.Imported) {
		fmt.Fprintf(w, "Imported. Sites: %d. Values added: %d, expired since the export: %d. Audit chains: %d.\n", len(result.Sites), result.Added, result.Expired, result.Chains)
	})
}

func importFrom(cmd *cobra.Command, file io.Reader) (result store.Imported, err error) {
	if textFlag(cmd, "config") == "" {
		return readAnswer[store.Imported](callRoute(cmd, "store import", "", file))
	}
	err = withConfiguredNode(cmd, func(node *site.Node) (err error) {
		result, err = admin.ImportStore(context.Background(), node, file)
		return err
	})
	return result, err
}
