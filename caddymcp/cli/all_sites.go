package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// allSites gives an operation --all-sites, which is ?all_sites=true on its route. The answer is then JSON Lines: the
// number of sites, and an item for each as it ends.
type allSites[Request, Response any] struct {
	// check refuses a request that would fail on every site.
	check func(Request) error
	// first does what is for the gateway as a whole, before the sites are listed.
	first func(context.Context, *gateway.Request, Request) error
	// takes picks the sites. Default: all in the store or the configuration.
	takes func(ctx context.Context, app *caddymcp.App, site string) bool
	// ownTrails adds the hub and the gateway itself, once they have a trail.
	ownTrails bool
	// inStore does what needs only the store. It never waits for withWordPress on another site, so a pause or a
	// revocation reaches every site however many are down.
	inStore siteFunc[Request, Response]
	// withWordPress does the rest, for a few sites at a time.
	withWordPress func(ctx context.Context, app *caddymcp.App, site string, request Request, sofar Response) (Response, error)

	// merge makes one response of all, as for a list. Without it the command gives an item for each site.
	merge func(all *Response, site string, one Response)
	// print is for the merged response, or for that of one site. Default: the operation's.
	print func(w io.Writer, site string, response Response)
}

// How many sites are worked on at once. Those in the store share their trips to Redis, and their commits to the file.
const (
	inStoreAtOnce       = 64
	withWordPressAtOnce = 8
)

// siteAnswer is a line of the answer.
type siteAnswer[Response any] struct {
	Sites  *int      `json:"sites,omitzero"` // in the first line alone
	Site   string    `json:"site,omitzero"`
	Result *Response `json:"result,omitzero"`
	Error  string    `json:"error,omitzero"`
}

const allSitesFlag = "all-sites"

func addAllSitesFlag(cmd *cobra.Command) {
	cmd.Flags().Bool(allSitesFlag, false, "do it for every site; one that fails does not stop the rest, and makes the command exit non-zero")
	cmd.MarkFlagsMutuallyExclusive("site", allSitesFlag)
}

func wantsAllSites(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool(allSitesFlag)
	return wanted
}

func (all *allSites[Request, Response]) serve(ctx context.Context, app *caddymcp.App, w http.ResponseWriter, request Request) error {
	if all.check != nil {
		if err := all.check(request); err != nil {
			return err
		}
	}
	if all.first != nil {
		req, err := app.Offline("")
		if err == nil {
			err = all.first(ctx, req, request)
		}
		if err != nil {
			return err
		}
	}
	if all.ownTrails {
		app.Node().Trail.Flush() // A trail whose first record is still queued would not be listed.
	}
	// Without the store there are still the sites of the configuration, which the operator must be able to pause.
	sites, unlisted := app.Sites(ctx)
	if all.takes != nil {
		sites = slices.DeleteFunc(sites, func(site string) bool { return !all.takes(ctx, app, site) })
	}
	if all.ownTrails {
		sites = append(sites, slices.DeleteFunc([]string{gatewayTrail, store.Hubs}, func(name string) bool {
			kept, err := app.Node().Keeps(ctx, storedAs(name))
			return !kept && err == nil
		})...)
	}
	answers, total := make(chan siteAnswer[Response], inStoreAtOnce), len(sites)
	if unlisted != nil {
		answers <- siteAnswer[Response]{Site: "(others)", Error: fmt.Sprint("sites that the configuration does not name could not be listed: ", unlisted)}
		total++
	}
	safe.Go(func() { all.runAll(ctx, app, sites, request, answers) })

	w.Header().Set("Content-Type", "application/jsonl")
	lines := jsontext.NewEncoder(w, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	// A command that has gone ends ctx. The work under way is still waited for, since it holds the node.
	_ = json.MarshalEncode(lines, siteAnswer[Response]{Sites: &total})
	for range total {
		if len(answers) == 0 {
			_ = http.NewResponseController(w).Flush()
		}
		_ = json.MarshalEncode(lines, <-answers)
	}
	return nil
}

// runAll sends one answer for each site.
func (all *allSites[Request, Response]) runAll(ctx context.Context, app *caddymcp.App, sites []string, request Request, answers chan<- siteAnswer[Response]) {
	inStore, withWordPress := make(chan struct{}, inStoreAtOnce), make(chan struct{}, withWordPressAtOnce)
	for _, site := range sites {
		inStore <- struct{}{}
		safe.Go(func() {
			var response Response
			err := safe.Do(func() error {
				req, err := app.Offline(storedAs(site))
				if err = cmp.Or(ctx.Err(), err); err == nil && all.inStore != nil {
					response, err = all.inStore(ctx, req, request)
				}
				return err
			})
			// A slot is kept until its answer is taken, so a slow reader does not make answers pile up.
			slot := inStore
			if err == nil && all.withWordPress != nil {
				<-inStore
				slot = withWordPress
				slot <- struct{}{}
				err = safe.Do(func() (err error) {
					if err = ctx.Err(); err == nil {
						response, err = all.withWordPress(ctx, app, site, request, response)
					}
					return err
				})
			}
			if err != nil {
				answers <- siteAnswer[Response]{Site: site, Error: err.Error()}
			} else {
				answers <- siteAnswer[Response]{Site: site, Result: &response}
			}
			<-slot
		})
	}
}

// progress tells a person on standard error how far a command has come, and which sites have failed.
type progress struct {
	total, done, failed int
	quiet               bool // about all but failures
	repeats             bool // the last round failed too, and has said why
	shown               time.Time
}

var stderrIsTerminal = term.IsTerminal(int(os.Stderr.Fd()))

// clear takes the line of progress off a terminal.
func (p *progress) clear() {
	if stderrIsTerminal {
		fmt.Fprint(os.Stderr, "\r\033[K")
	}
}

func (p *progress) fail(site, message string) {
	if p.failed++; p.repeats {
		return
	}
	p.clear()
	fmt.Fprintf(os.Stderr, "Failed: %s: %s\n", printable(site), printable(message))
}

func (p *progress) step() {
	every, end := 2*time.Second, "\n"
	if stderrIsTerminal {
		every, end = 100*time.Millisecond, ""
	}
	if p.done++; !p.quiet && (time.Since(p.shown) >= every || p.done == p.total) {
		p.clear()
		if p.shown = time.Now(); p.done == p.total {
			end = "\n"
		}
		fmt.Fprintf(os.Stderr, "Sites: %d of %d, %d failed%s", p.done, p.total, p.failed, end)
	}
}

func (p *progress) err() error {
	if p.failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d sites failed, as named above; the others are done", p.failed, p.total)
}

// askAllSites sends a request for all sites to the route of the named command. It hands each answer to take, and leaves the
// failures of sites to p. An error from take ends it.
func askAllSites[Response, Request any](cmd *cobra.Command, name string, request Request, p *progress, take func(siteAnswer[Response]) error) error {
	body, err := send(cmd, name, "all_sites=true", request)
	if err != nil {
		return err
	}
	defer body.Close()
	lines := jsontext.NewDecoder(body)
	var head siteAnswer[Response]
	if err := json.UnmarshalDecode(lines, &head); err != nil || head.Sites == nil {
		return errors.New("the running Caddy does not know --all-sites: restart it with this release")
	}
	for p.total, p.shown = *head.Sites, time.Now(); p.done < p.total; p.step() {
		var answer siteAnswer[Response]
		if err := json.UnmarshalDecode(lines, &answer); err != nil {
			return fmt.Errorf("the answer broke off after %d of %d sites, so run the command again: %w", p.done, p.total, err)
		}
		if answer.Result == nil {
			p.fail(answer.Site, answer.Error)
		}
		if err := take(answer); err != nil {
			return err
		}
	}
	return nil
}

// executeOnAll is execute for --all-sites. It prints in order of site, and also what it has got when the answer breaks off.
func (op operation[Request, Response]) executeOnAll(cmd *cobra.Command, request Request) error {
	answers, p := []siteAnswer[Response]{}, new(progress)
	failed := askAllSites(cmd, op.name, request, p, func(answer siteAnswer[Response]) error {
		if answers = append(answers, answer); answer.Result != nil && op.failure != nil {
			if err := op.failure(*answer.Result); err != nil {
				p.fail(answer.Site, err.Error())
			}
		}
		return nil
	})
	if failed != nil && len(answers) == 0 {
		return failed
	}
	slices.SortFunc(answers, func(a, b siteAnswer[Response]) int { return cmp.Compare(a.Site, b.Site) })
	each := func(visit func(site string, response Response)) {
		for _, answer := range answers {
			if answer.Result != nil {
				visit(answer.Site, *answer.Result)
			}
		}
	}
	show := op.allSites.print
	if show == nil {
		show = func(w io.Writer, _ string, response Response) { op.print(w, response) }
	}
	var err error
	if merge := op.allSites.merge; merge != nil {
		var merged Response
		each(func(site string, response Response) { merge(&merged, site, response) })
		err = printResult(cmd, merged, func(w io.Writer, merged Response) { show(w, "", merged) })
	} else {
		err = printResult(cmd, answers, func(w io.Writer, _ []siteAnswer[Response]) {
			each(func(site string, response Response) { show(w, site, response) })
		})
	}
	return cmp.Or(failed, err, p.err())
}
