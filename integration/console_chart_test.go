package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// chartRecords has, for each of the last 33 days, calls in the second before midnight, and a call and a refusal at it.
func chartRecords(site string) (records []audit.Record) {
	for day := 32; day >= 0; day-- {
		midnight := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -day)
		call := audit.Record{Time: midnight.Add(-time.Second), Site: site, Event: audit.EventCall, User: "writer", Tool: "get_post", Outcome: audit.OK}
		records = append(records, slices.Repeat([]audit.Record{call}, 1+day%5)...)
		call.Time = midnight
		refusal := call
		refusal.Outcome, refusal.Reason = audit.Refused, "tool_not_granted"
		records = append(records, call, refusal)
	}
	return records
}

// chartBars words the bars that have records, of a chart whose last hour began at now.
func chartBars(records []audit.Record, now time.Time, hours, barHours int) (titles []string, calls int) {
	for ago := hours - 1; ago >= 0; ago -= barHours {
		start, count := now.Add(-time.Duration(ago)*time.Hour), map[string]int{}
		for _, r := range records {
			if since := r.Time.Sub(start); since >= 0 && since < time.Duration(barHours)*time.Hour {
				count[r.Outcome]++
			}
		}
		if calls += count[audit.OK]; len(count) > 0 {
			titles = append(titles, fmt.Sprintf("From %s UTC · calls: %d · refusals: %d", start.Format("2 Jan, 15:04"), count[audit.OK], count[audit.Refused]))
		}
	}
	return titles, calls
}

func TestConsoleChartsSeveralDaysAndMidnight(t *testing.T) {
	t.Parallel()
	site, path := rig.NewSite(t), filepath.Join(t.TempDir(), "store.db")
	// Records from before a site's users and posts would be an earlier installation's.
	site.PHP(`$wpdb->query("UPDATE $wpdb->users SET user_registered = '2020-01-01'");
		$wpdb->query("UPDATE $wpdb->posts SET post_date_gmt = '2020-01-01', post_modified_gmt = '2020-01-01'");`)
	file, records := store.NewFile(path), chartRecords(site.URL)
	keys := keyring.New(file)
	keys.SetSecrets(consoleSecret)
	trail := audit.New(file, keys)
	trail.Configure(zap.NewNop(), 0, 0)
	for _, record := range records {
		trail.Write(record)
	}
	trail.Close()
	rig.Equal(t, "the error", file.Close(), nil)
	site.Serve(rig.Config{App: consoleStore(path), Env: []string{"TZ=Asia/Kolkata"}}) // Its midnight is in the middle of an hour of UTC.
	console, b := site.URL+"/mcp/console", rig.NewBrowser(t)
	b.Open(console)
	consoleEnter(b, site.Admin)

	hour := func() time.Time { return time.Now().UTC().Truncate(time.Hour) }
	for period, span := range map[string][2]int{"day": {24, 1}, "week": {7 * 24, 6}, "month": {30 * 24, 24}} {
		var now time.Time
		var listed string
		for !now.Equal(hour()) { // The hour may end meanwhile.
			now = hour()
			b.Open(console + "?period=" + period)
			b.Follow("a:has(#calls)")
			listed = b.Text("tbody")
			b.Open(console + "?period=" + period)
		}
		titles, calls := chartBars(records, now, span[0], span[1])
		rig.Equal(t, period+": the bars", rig.Ask(b, chromedp.Evaluate[[]string](`[...document.querySelectorAll("svg g title")].map(title => title.textContent)`)), titles)
		rig.Equal(t, period+": the calls", b.Text("#calls"), strconv.Itoa(calls))
		rig.Equal(t, period+": the calls on the first page of Activity", strings.Count(listed, "get_post"), min(calls, 50))
		rig.Equal(t, period+": whether the bars stand in order, inside the chart", rig.Ask(b, chromedp.Evaluate[bool](`(frame =>
			[...document.querySelectorAll("svg g")].map(bar => bar.getBoundingClientRect()).every((box, i, all) =>
				box.height > 0 && box.top >= frame.top - 1 && box.right <= frame.right && box.left >= (all[i - 1]?.right ?? frame.left))
		)(document.querySelector("svg").getBoundingClientRect())`)), true)
		consoleLook(t, b, "console-chart-"+period)
	}
}
