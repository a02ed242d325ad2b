package console

import (
	"context"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

type overview struct {
	Endpoint    string
	Switches    gateway.Switches
	Allowed     policy.Tiers
	Approval    []string
	Address     policy.Address
	Trusted     bool
	LastCall    time.Time
	Connections int
	Periods     []period
	Chart       chart
}

var overviewScreen = newScreen[overview]("overview.html", "", page.Frame{Title: "Overview"})

func (v *visit) overview(ctx context.Context) error {
	shown := periods[max(slices.IndexFunc(periods, func(p period) bool { return p.ID == v.r.URL.Query().Get("period") }), 0)]
	user := ""
	if !admin.Manages(v.Site) {
		user = v.Caller.User.Login
	}
	activity, err := v.Trail.Activity(ctx, v.URL, user, shown.hours)
	if err != nil {
		return err
	}
	connections, err := admin.ListConnections(ctx, v.Site, admin.Filter{})
	if err != nil {
		return err
	}
	return overviewScreen.show(ctx, v, overview{
		Endpoint: v.Endpoint(), Switches: v.switches, Allowed: v.Config.Allow, Approval: v.Config.Approval.Describe(),
		Address: v.Address, Trusted: v.Config.Trusts(v.Address, nil), LastCall: activity.LastCall,
		Connections: len(slices.DeleteFunc(connections, func(c admin.Connection) bool { return c.State != tokens.Active })),
		Periods:     periods, Chart: drawChart(shown, activity.Hours),
	})
}

func (v *visit) pause(ctx context.Context) (err error) {
	var done notice
	switch v.r.PostForm.Get("state") {
	case "running":
		done.Text = "Your pause is lifted."
		_, err = admin.Resume(ctx, v.Site, struct{}{})
	case "read-only":
		_, err = admin.Pause(ctx, v.Site, admin.Pausing{Writes: true})
	case "paused":
		_, err = admin.Pause(ctx, v.Site, admin.Pausing{})
	default:
		return errForm
	}
	return v.conclude(ctx, "", done, err)
}

// period is a span of time that ends now.
type period struct {
	ID, Title, Half string
	hours, barHours int
}

var periods = []period{
	{ID: "day", Title: "24 hours", Half: "12 hours", hours: 24, barHours: 1},
	{ID: "week", Title: "7 days", Half: "3½ days", hours: 7 * 24, barHours: 6},
	{ID: "month", Title: "30 days", Half: "15 days", hours: 30 * 24, barHours: 24},
}

type chart struct {
	Period          period
	Bars            []bar
	Calls, Refusals int
	Top, Middle     int // of the scale
}

// bar has its refusals on top of its calls. Its measures are percentages of the chart, from the top left.
type bar struct {
	audit.Hour
	X, Width                  float64
	CallsY, CallsHeight       float64
	RefusalsY, RefusalsHeight float64
}

func drawChart(p period, hours []audit.Hour) chart {
	c, most := chart{Period: p}, 0
	for span := range slices.Chunk(hours, p.barHours) {
		b := bar{Hour: audit.Hour{Start: span[0].Start}}
		for _, hour := range span {
			b.Calls, b.Refusals = b.Calls+hour.Calls, b.Refusals+hour.Refusals
		}
		c.Bars, c.Calls, c.Refusals, most = append(c.Bars, b), c.Calls+b.Calls, c.Refusals+b.Refusals, max(most, b.Calls+b.Refusals)
	}
	c.Top = roundUp(most)
	c.Middle = c.Top / 2
	slot := 100 / float64(len(c.Bars))
	height := func(count int) float64 {
		if count == 0 {
			return 0
		}
		return max(100*float64(count)/float64(c.Top), 1) // One among thousands still shows.
	}
	for i := range c.Bars {
		b := &c.Bars[i]
		b.X, b.Width, b.CallsHeight, b.RefusalsHeight = (float64(i)+0.15)*slot, 0.7*slot, height(b.Calls), height(b.Refusals)
		b.CallsY = 100 - b.CallsHeight
		b.RefusalsY = b.CallsY - b.RefusalsHeight
	}
	return c
}

// roundUp gives the least even, round number that is not below n.
func roundUp(n int) int {
	for power := 1; ; power *= 10 {
		for _, digit := range []int{2, 4, 6, 8, 10} {
			if digit*power >= n {
				return digit * power
			}
		}
	}
}
