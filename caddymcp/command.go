package caddymcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "wpmcp",
		Short: "Manages the WordPress MCP gateway",
		Long:  "Manages the WordPress MCP gateway of a running Caddy, through its admin endpoint.",
		CobraFunc: func(root *cobra.Command) {
			root.PersistentFlags().String("address", "", "Caddy's admin endpoint, also taken from $CADDY_ADMIN (default "+caddy.DefaultAdminListen+")")
			root.PersistentFlags().Bool("json", false, "print JSON")
			needSubcommand(root)
			for _, add := range commands {
				add(root)
			}
		},
	})
}

var commands []func(root *cobra.Command)

func needSubcommand(group *cobra.Command) {
	group.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, cmd := range group.Commands() {
			names = append(names, cmd.Name())
		}
		choices := strings.Join(names, ", ")
		if group.Name() == "token" {
			choices += "; `caddy wpmcp connection` lists and revokes tokens"
		}
		return fmt.Errorf("`%s` has no command %q: choose one of %s", group.CommandPath(), args[0], choices)
	}
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

// withUsage rewords a check of the arguments. Cobra calls a stray word an unknown command, and does not say what is missing.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case check(cmd, args) == nil:
			return nil
		case len(args) == 0:
			return fmt.Errorf("write it as: %s", cmd.UseLine())
		}
		return fmt.Errorf("%q is a word too many for `%s`: put quotes around a value with spaces, commas in a list, and --site before a site",
			args[len(args)-1], cmd.UseLine())
	}
}

// addCommand adds `caddy wpmcp <name>`. A name of two words, such as "token create", puts the command in a group.
func addCommand(name string, build func() *cobra.Command) bool {
	commands = append(commands, func(parent *cobra.Command) {
		if word, rest, grouped := strings.Cut(name, " "); grouped {
			at := slices.IndexFunc(parent.Commands(), func(c *cobra.Command) bool { return c.Name() == word })
			if at >= 0 {
				parent = parent.Commands()[at]
				parent.Short += ", " + rest
			} else {
				group := &cobra.Command{Use: word, Short: "Subcommands: " + rest}
				needSubcommand(group)
				parent.AddCommand(group)
				parent = group
			}
		}
		cmd := build()
		cmd.Use = strings.TrimSpace(name[strings.LastIndex(name, " ")+1:] + " " + cmd.Use)
		cmd.Args = withUsage(cmd.Args)
		parent.AddCommand(cmd)
	})
	return true
}

// operation is a command and its route of the admin API, declared once.
type operation[Request, Response any] struct {
	name, args  string // "token rotate", "ID"
	short, long string
	positional  cobra.PositionalArgs // default: none
	flags       func(*pflag.FlagSet, *Request)
	// prepare completes the request, in the command's process.
	prepare func(cmd *cobra.Command, request *Request, args []string) error
	// siteOf names the site when --site does not. It may return "".
	siteOf func(context.Context, *gateway.Node, Request) (string, error)
	// find opens the site. Default: App.site.
	find func(*App, context.Context, string) (*gateway.Site, error)
	run  func(context.Context, *gateway.Site, Request) (Response, error)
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
		addSiteFlag(cmd)
		if op.flags != nil {
			op.flags(cmd.Flags(), &request)
		}
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if op.prepare != nil {
				if err := op.prepare(cmd, &request, args); err != nil {
					return err
				}
			}
			return op.execute(cmd, request)
		}
		return cmd
	})
}

func addSiteFlag(cmd *cobra.Command) {
	cmd.Flags().String("site", "", "the site's public URL; may be left out when there is one site")
}

func (op operation[Request, Response]) serve(app *App, w http.ResponseWriter, r *http.Request) error {
	request, err := readRequest[Request](r)
	if err != nil {
		return err
	}
	siteURL := r.URL.Query().Get("site")
	if siteURL == "" && op.siteOf != nil {
		if siteURL, err = op.siteOf(r.Context(), app.shared.node, request); err != nil {
			return err
		}
	}
	if op.find == nil {
		op.find = (*App).site
	}
	site, err := op.find(app, r.Context(), siteURL)
	if err != nil {
		return err
	}
	response, err := op.run(r.Context(), site, request)
	if err != nil {
		return err
	}
	return writeAnswer(w, response)
}

func readRequest[Request any](r *http.Request) (request Request, err error) {
	const maxRequest = 8 << 20
	if err := json.UnmarshalRead(io.LimitReader(r.Body, maxRequest), &request, json.RejectUnknownMembers(true)); err != nil {
		return request, &admin.Mistake{Message: "the body is not this operation's JSON object: " + err.Error()}
	}
	return request, nil
}

func writeAnswer[Response any](w http.ResponseWriter, response Response) error {
	w.Header().Set("Content-Type", "application/json")
	return json.MarshalWrite(w, response, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

func (op operation[Request, Response]) execute(cmd *cobra.Command, request Request) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	answer, err := callAPI(cmd, op.name, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer answer.Close()
	raw, err := io.ReadAll(answer)
	var response Response
	if err := cmp.Or(err, json.Unmarshal(raw, &response)); err != nil {
		return fmt.Errorf("reading the answer of Caddy's admin endpoint: %w. Check that --address is that endpoint and not a site", err)
	}
	if wantsJSON(cmd) {
		_, err = os.Stdout.Write(append(raw, '\n'))
	} else {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		op.print(table, response)
		err = table.Flush()
	}
	if err == nil && op.failure != nil {
		err = op.failure(response)
	}
	return err
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json")
	return wanted
}

// answerBody is a whole page when --address is a site's.
var answerBody = regexp.MustCompile(`(?s)(HTTP \d+): .*`)

// callAPI posts to the route of the named command, for the command's --site if it has one.
func callAPI(cmd *cobra.Command, name string, body io.Reader) (io.ReadCloser, error) {
	address, _ := cmd.Flags().GetString("address")
	address = cmp.Or(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(address), "http://"), "/"), caddy.DefaultAdminListen)
	if strings.HasPrefix(address, "/") {
		address = "unix/" + address
	}
	target := apiPrefix + strings.ReplaceAll(name, " ", "/")
	if site, _ := cmd.Flags().GetString("site"); site != "" {
		target += "?site=" + url.QueryEscape(site)
	}
	resp, err := caddycmd.AdminAPIRequest(address, http.MethodPost, target, nil, body)
	if err == nil {
		return resp.Body, nil
	}
	// Caddy gives the answer's body only as part of its error's text.
	var refusal struct {
		Error string `json:"error"`
	}
	if _, text, ok := strings.Cut(err.Error(), "{"); ok && json.Unmarshal([]byte("{"+text), &refusal) == nil {
		return nil, errors.New(printable(refusal.Error))
	}
	if strings.HasSuffix(err.Error(), "permission denied") {
		return nil, fmt.Errorf("this user may not open Caddy's admin endpoint %s: run the command with sudo, or as Caddy's user", address)
	}
	cause := answerBody.ReplaceAllString(err.Error(), "$1")
	return nil, fmt.Errorf("no gateway answers at Caddy's admin endpoint %s: %s. Check that a Caddy with this module is running, and give its admin endpoint with --address", address, cause)
}

// printable keeps text that clients wrote from steering a terminal or breaking a table.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

// printRow prints one row of a table.
func printRow(w io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(printable(cell), "-")
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
}

func printWarnings(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "Warning:", printable(warning))
	}
}

// when spells a time for a table.
func when(t time.Time, zero string) string {
	if t.IsZero() {
		return zero
	}
	return t.UTC().Format("2006-01-02 15:04Z")
}
