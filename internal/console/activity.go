package console

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/describe"
)

type activity struct {
	audit.Filter
	Period, Show     string
	Periods          []period
	Outcomes, Events []string
	Filtered         bool

	Records                  []audit.Record
	Names                    describe.Names
	Newest, Older, CSV, JSON string // links
}

var activityScreen = newScreen[activity]("activity.html", "/activity", page.Frame{Title: "Activity"})

// filter reads the query's filter, and returns the part of the query that makes it.
func (v *visit) filter() (audit.Filter, url.Values) {
	query, used := v.r.URL.Query(), url.Values{}
	take := func(name string) string {
		value := strings.TrimSpace(query.Get(name))
		if value != "" {
			used.Set(name, value)
		}
		return value
	}
	filter := audit.Filter{
		User: take("user"), Connection: strings.ToLower(take("connection")), Tool: take("tool"), Outcome: take("outcome"),
		IP: take("ip"), Event: take("event"), RequestID: strings.ToLower(take("request_id")),
		Client: take("client"), Target: take("target"), Changes: take("show") == "changes", Served: take("show") == "served",
	}
	if tool := strings.ToLower(filter.Tool); builtin.Catalogue().Find(tool) != nil {
		filter.Tool = tool // A plugin's tool may have capitals.
	}
	for _, p := range periods {
		if p.ID == take("period") {
			filter.Since = time.Now().Truncate(time.Hour).Add(-time.Duration(p.hours-1) * time.Hour) // as the overview counts
		}
	}
	return filter, used
}

func (v *visit) activity(ctx context.Context) error {
	filter, query := v.filter()
	link := func(path string) string { return strings.TrimSuffix(v.link(path)+"?"+query.Encode(), "?") }
	data := activity{
		Filter: filter, Period: query.Get("period"), Show: query.Get("show"), Periods: periods, Filtered: len(query) > 0, CSV: link("/export/csv"), JSON: link("/export/jsonl"),
		Outcomes: []string{audit.OK, audit.Refused, audit.Error}, Events: []string{audit.EventCall, audit.EventSignIn, audit.EventAdmin, audit.EventRequest},
	}
	cursor := v.r.URL.Query().Get("cursor")
	found, err := admin.ListRecords(ctx, v.Request, admin.RecordQuery{Filter: filter, Cursor: cursor})
	if mistake, ok := mistakeIn(err); ok {
		return activityScreen.showWith(ctx, v, mistake, http.StatusBadRequest, data)
	} else if err != nil {
		return err
	}
	var targets []string
	for i := range found.Records {
		targets = append(targets, found.Records[i].Target)
	}
	data.Names = v.names(ctx, targets...)
	if data.Records = found.Records; cursor != "" {
		data.Newest = link("/activity")
	}
	if found.Older != "" {
		query.Set("cursor", found.Older)
		data.Older = link("/activity")
	}
	return activityScreen.show(ctx, v, data)
}
