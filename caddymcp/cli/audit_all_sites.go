package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
)

// gatewayTrail names to commands the trail of no site, which has the operator's acts on the whole store.
const gatewayTrail = "gateway"

// storedAs gives the name that a site, the hub or gatewayTrail has in the store.
func storedAs(name string) string {
	if name == gatewayTrail {
		return ""
	}
	return name
}

// findTrail opens the trail of a site, of the hub or of the gateway.
var findTrail = func(app *caddymcp.App, ctx context.Context, text string) (*gateway.Request, error) {
	if strings.EqualFold(strings.TrimSpace(text), gatewayTrail) {
		return app.Offline("")
	}
	return orHub((*caddymcp.App).RecordedSite)(app, ctx, text)
}

// recordsQuery is a query that can go on from another place in each site's trail.
type recordsQuery struct {
	admin.RecordQuery
	Cursors map[string]string `json:"cursors,omitempty"` // by site, in place of Cursor
}

func listRecords(ctx context.Context, req *gateway.Request, query recordsQuery) (audit.Page, error) {
	query.Cursor = cmp.Or(query.Cursors[cmp.Or(req.URL, gatewayTrail)], query.Cursor)
	return admin.ListRecords(ctx, req, query.RecordQuery)
}

var recordsOfAllSites = &allSites[recordsQuery, audit.Page]{ownTrails: true, inStore: listRecords, check: func(query recordsQuery) error { return query.Check() }}

const (
	// pageOfAllSites is smaller than audit.MaxPage, since many sites' pages are in memory at once.
	pageOfAllSites = 500
	followAllEvery = 2 * time.Second
)

// runOnAll is run for --all-sites. Each site has a trail of its own, so only the newest few are put in order of time.
func (l *auditList) runOnAll() error {
	if l.cursorFile != "" {
		cursors, err := readCursors(l.cursorFile)
		if err != nil {
			return err
		}
		return l.followAll(cursors)
	}
	var newest []audit.Record
	keepNewest := func() {
		slices.SortStableFunc(newest, func(a, b audit.Record) int { return b.Time.Compare(a.Time) })
		newest = newest[:min(len(newest), cmp.Or(l.limit, len(newest)))]
	}
	take := l.print
	if l.limit > 0 || l.follow {
		take = func(records []audit.Record) error { //nolint:unparam // It stands in for print.
			if newest = append(newest, records...); l.limit > 0 && len(newest) > 2*l.limit {
				keepNewest()
			}
			return nil
		}
	}
	cursors, p := map[string]string{}, new(progress)
	l.query.Limit = min(cmp.Or(l.limit, pageOfAllSites), pageOfAllSites)
	err := askAllSites(l.cmd, "audit list", l.query, p, func(answer siteAnswer[audit.Page]) error {
		if answer.Result == nil {
			return nil
		}
		cursors[answer.Site] = answer.Result.Newer
		return l.readOn(answer.Site, *answer.Result, p, take)
	})
	if keepNewest(); l.follow {
		slices.Reverse(newest)
	}
	if err := cmp.Or(err, l.print(newest)); err != nil {
		return err
	}
	if l.follow {
		return l.followAll(cursors)
	}
	return cmp.Or(l.finish(l.limit > 0 && len(newest) == l.limit, "There may be older records. --limit 0 shows all, site by site."), p.err())
}

// readOn hands take a site's first page, and those that follow it up to the limit.
func (l *auditList) readOn(site string, page audit.Page, p *progress, take func([]audit.Record) error) error {
	query := l.query
	for found := 0; ; {
		if err := take(page.Records); err != nil {
			return err
		}
		if found += len(page.Records); page.Older == "" || l.limit > 0 && found >= l.limit {
			return nil
		}
		query.Cursor, query.Limit = page.Older, audit.MaxPage
		body, err := send(l.cmd, "audit list", "site="+url.QueryEscape(site), query)
		if page, err = readAnswer[audit.Page](body, err); err != nil {
			p.fail(site, err.Error())
			return nil
		}
	}
}

// followAll prints what comes after each site's cursor. A site without one is new, and is read from its start.
func (l *auditList) followAll(cursors map[string]string) error {
	l.query.Follow, l.query.Limit = true, pageOfAllSites
	for failing := false; ; {
		p, more := &progress{quiet: true, repeats: failing && l.follow}, false
		var unprinted error
		err := askAllSites(l.cmd, "audit list", recordsQuery{l.query, cursors}, p, func(answer siteAnswer[audit.Page]) error {
			if page := answer.Result; page != nil {
				if unprinted = l.print(page.Records); unprinted == nil {
					cursors[answer.Site], more = page.Newer, more || len(page.Records) == pageOfAllSites
				}
			}
			return unprinted
		})
		saved, _ := json.Marshal(cursors, json.Deterministic(true)) // It has only text.
		switch stop := cmp.Or(unprinted, l.saveCursor(string(saved))); {
		case stop != nil:
			return stop
		case !l.follow && (err != nil || !more):
			return cmp.Or(err, p.err())
		case err != nil && !failing:
			printWarnings([]string{err.Error() + "; still trying"})
		}
		if failing = err != nil || p.failed > 0; err != nil || !more {
			time.Sleep(followAllEvery)
		}
	}
}

func readCursors(path string) (map[string]string, error) {
	cursors := map[string]string{}
	saved, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) || err == nil && len(saved) == 0 {
		return cursors, nil
	}
	if err == nil && (json.Unmarshal(saved, &cursors) != nil || cursors == nil) {
		err = fmt.Errorf("%s is not a cursor file of --all-sites, which keeps a cursor for each site: name another file", path)
	}
	return cursors, err
}
