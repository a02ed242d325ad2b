package console

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
)

type activity struct {
	audit.Filter
	Period           string
	Periods          []period
	Outcomes, Events []string
	Filtered         bool

	Records                  []audit.Record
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
	}
	for _, p := range periods {
		if p.ID == take("period") {
			filter.Since = time.Now().Add(-time.Duration(p.hours) * time.Hour)
		}
	}
	return filter, used
}

func (v *visit) activity(ctx context.Context) error {
	filter, query := v.filter()
	link := func(path string) string { return strings.TrimSuffix(v.link(path)+"?"+query.Encode(), "?") }
	data := activity{
		Filter: filter, Period: query.Get("period"), Periods: periods, Filtered: len(query) > 0, CSV: link("/export/csv"), JSON: link("/export/jsonl"),
		Outcomes: []string{audit.OK, audit.Refused, audit.Error}, Events: []string{audit.EventCall, audit.EventSignIn, audit.EventAdmin, audit.EventRequest},
	}
	cursor := v.r.URL.Query().Get("cursor")
	found, err := admin.ListRecords(ctx, v.Site, admin.RecordQuery{Filter: filter, Cursor: cursor})
	if mistake, ok := errors.AsType[*admin.Mistake](err); ok {
		return activityScreen.showWith(ctx, v, notice{Text: sentence(mistake.Message), Bad: true}, http.StatusBadRequest, data)
	} else if err != nil {
		return err
	}
	if data.Records = found.Records; cursor != "" {
		data.Newest = link("/activity")
	}
	if found.Older != "" {
		query.Set("cursor", found.Older)
		data.Older = link("/activity")
	}
	return activityScreen.show(ctx, v, data)
}

var exports = map[string]struct {
	contentType, header string
	write               func(io.Writer, []audit.Record) error
}{
	"csv":   {"text/csv; charset=utf-8", audit.CSVHeader, audit.WriteCSV},
	"jsonl": {"application/jsonl", "", audit.WriteJSONLines},
}

// export sends all the records that the filter matches, a page at a time.
func (v *visit) export(ctx context.Context) error {
	format, known := exports[v.id]
	if !known {
		return errNoPage
	}
	query := admin.RecordQuery{Limit: audit.MaxPage}
	query.Filter, _ = v.filter()
	found, err := admin.ListRecords(ctx, v.Site, query)
	if err != nil {
		return err
	}
	header := v.w.Header()
	header.Set("Content-Type", format.contentType)
	header.Set("Content-Disposition", `attachment; filename="activity-`+time.Now().UTC().Format(time.DateOnly)+"."+v.id+`"`)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	_, err = io.WriteString(v.w, format.header)
	for err == nil {
		if err = format.write(v.w, found.Records); err == nil && found.Older == "" {
			return nil
		} else if err == nil {
			query.Cursor = found.Older
			found, err = admin.ListRecords(ctx, v.Site, query)
		}
	}
	// A broken connection is the only way left to say that the file is not whole.
	panic(http.ErrAbortHandler)
}
