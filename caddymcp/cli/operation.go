package cli

import (
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// operation is a command and its route of the admin API, declared once.
type operation[Request, Response any] struct {
	name, args  string // "token rotate", "ID"
	short, long string
	positional  cobra.PositionalArgs // default: none
	flags       func(*pflag.FlagSet, *Request)
	// argument is the field that takes the words after the command's name.
	argument func(*Request) *string
	// prepare completes the request, in the command's process.
	prepare func(cmd *cobra.Command, request *Request, args []string) error
	// byConnection means that argument is a connection's id, which names the site when --site does not.
	byConnection bool
	// noSite leaves out --site, for an operation that is on no single site.
	noSite bool
	run    runner[Request, Response]
	// allSites, if set, adds --all-sites.
	allSites *allSites[Request, Response]
	// print writes for a person. Tabs line up.
	print func(io.Writer, Response)
	// failure, if it returns an error, makes the command exit non-zero after printing.
	failure func(Response) error
}

func (op operation[Request, Response]) register() bool {
	apiRoutes[strings.ReplaceAll(op.name, " ", "/")] = op.serve
	return addCommand(op.name, func() *cobra.Command {
		var request Request
		cmd := &cobra.Command{Use: op.args, Short: op.short, Long: op.long, Args: op.positional}
		if cmd.Args == nil {
			cmd.Args = cobra.NoArgs
		}
		if !op.noSite {
			addSiteFlag(cmd)
		}
		if op.allSites != nil {
			addAllSitesFlag(cmd)
		}
		if op.flags != nil {
			op.flags(cmd.Flags(), &request)
		}
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if op.argument != nil && len(args) > 0 {
				*op.argument(&request) = strings.Join(args, " ")
			}
			if op.prepare != nil {
				if err := op.prepare(cmd, &request, args); err != nil {
					return err
				}
			}
			if wantsAllSites(cmd) {
				return op.executeOnAll(cmd, request)
			}
			return op.execute(cmd, request)
		}
		return cmd
	})
}

func (op operation[Request, Response]) serve(app *caddymcp.App, w http.ResponseWriter, r *http.Request) error {
	request, err := readRequest[Request](r)
	if err != nil {
		return err
	}
	siteURL := r.URL.Query().Get("site")
	if all := r.URL.Query().Get("all_sites"); all == "true" && siteURL == "" && op.allSites != nil {
		return op.allSites.serve(r.Context(), app, w, request)
	} else if all != "" {
		return fault.BadRequest.Errorf("all_sites=true stands in place of site, and only for the commands that take --all-sites")
	}
	if siteURL == "" && op.byConnection {
		if siteURL, err = admin.SiteOf(r.Context(), app.Node(), *op.argument(&request)); err != nil {
			return err
		}
	}
	response, err := op.run(r.Context(), app, siteURL, request)
	if err != nil {
		return err
	}
	return writeAnswer(w, response)
}

func (op operation[Request, Response]) execute(cmd *cobra.Command, request Request) error {
	response, err := ask[Response](cmd, op.name, request)
	if err == nil {
		err = printResult(cmd, response, op.print)
	}
	if err == nil && op.failure != nil {
		err = op.failure(response)
	}
	return err
}
