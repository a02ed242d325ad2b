package posts

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// settleStatus makes the write send the status that WordPress will store, so that summaries, approvals and rules see it.
// At each save, WordPress publishes a scheduled post whose date is less than a minute away, and schedules a published
// one whose date is further.
func (w *postWrite) settleStatus(ctx context.Context, c *tools.Call) error {
	status := cmp.Or(w.sent.String("status"), w.post.Status)
	redated := w.sent.Has("date") || w.sent.Has("date_gmt")
	if status != statusFuture && (status != statusPublish || !redated && !w.sent.Has("status")) {
		return nil
	}
	date, utc := w.date()
	ahead, err := isAhead(ctx, c, date, utc)
	if err != nil {
		return err
	}
	// The call's own status is not sent where the post already has it.
	scheduling := w.sent.String("status") == statusFuture || c.Args.String("status") == statusFuture
	switch {
	case scheduling && date == "":
		return fault.BadArgument("date", "status future needs a date; without one WordPress would publish the post now.")
	case scheduling && !ahead:
		now, zone, err := siteTime(ctx, c)
		if err != nil {
			return err
		}
		if utc {
			date += "Z"
		}
		return fault.BadArgument("date", "%s has passed or is less than a minute away, so WordPress would publish the post now. The site's time is %s (%s). "+
			"Nothing was saved: give a later date, or the status publish.", date, now.Format(schema.LocalTime), zone)
	case ahead && status == statusPublish && w.post.Status == statusFuture && !redated:
		return fault.BadArgument("date", "the post is scheduled for %s, and WordPress keeps it so whatever the status. To publish it now, also pass today's date.", w.post.Date)
	case ahead && status == statusPublish:
		w.sent["status"] = schema.Quote(statusFuture)
		w.dateWarning = "The post's date is in the future, so it is scheduled, and visitors cannot see it until then."
	case !ahead && status == statusFuture:
		w.sent["status"] = schema.Quote(statusPublish)
		w.dateWarning = "The post's date has passed, so it is no longer scheduled: it is published now."
	}
	return nil
}

// date is the post's date after the write, in the site's time zone or in UTC. It is "" for a post that takes the present.
func (w *postWrite) date() (date string, utc bool) {
	known := func(name string) string {
		if w.sent[name].Kind() != '"' {
			return ""
		}
		return w.sent.String(name)
	}
	switch stored := w.post.Others.String("date_gmt"); {
	case w.sent.Has("date"):
		return known("date"), false
	case w.sent.Has("date_gmt"):
		return known("date_gmt"), true
	case w.before == nil || w.post.undated():
		return "", false
	case stored != "":
		return stored, true
	}
	return w.post.Date, false
}

// isAhead asks for the site's time zone only where the answer depends on it. WordPress publishes a post whose date is
// less than a minute away.
func isAhead(ctx context.Context, c *tools.Call, date string, utc bool) (ahead bool, err error) {
	const furthestZone = 15 * time.Hour
	moment, _ := time.Parse(schema.LocalTime, date) // No date gives the year 1, which has passed.
	now := time.Now()
	if !utc && moment.Sub(now).Abs() < furthestZone {
		now, _, err = siteTime(ctx, c)
	}
	return moment.Sub(now) >= time.Minute, err
}

// siteTime is what the site's clock shows, as a time in UTC, and the name of its zone.
func siteTime(ctx context.Context, c *tools.Call) (now time.Time, zone string, err error) {
	index, err := c.WP.Index(ctx)
	hours, _ := strconv.ParseFloat(strings.Trim(string(index.GMTOffset), `"`), 64) // WordPress takes anything else for 0 too.
	return time.Now().UTC().Add(time.Duration(hours * float64(time.Hour))), tools.Timezone(index), err
}
