package console

import (
	"context"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

type overview struct {
	Endpoint    string
	Switches    site.Switches
	Allowed     policy.Tiers
	Approval    []string
	Address     policy.Address
	Trusted     bool
	LastCall    time.Time
	Connections admin.ConnectionPage
	Periods     []period
	Chart       chart
}

var overviewScreen = newScreen[overview]("overview.html", "", page.Frame{Title: "Overview"})

func (v *visit) overview(ctx context.Context) error {
	shown := periods[max(slices.IndexFunc(periods, func(p period) bool { return p.ID == v.r.URL.Query().Get("period") }), 0)]
	user, since := "", time.Time{}
	if !admin.Manages(v.Request) {
		user, since = admin.OwnRecords(v.Request)
	}
	activity, err := v.Trail.Activity(ctx, v.URL, user, shown.hours)
	if err != nil {
		return err
	}
	for i, hour := range activity.Hours {
		if hour.Start.Add(time.Hour).Before(since) {
			activity.Hours[i] = audit.Hour{Start: hour.Start}
		}
	}
	if activity.LastCall.Before(since) {
		activity.LastCall = time.Time{}
	}
	connections, err := admin.PageConnections(ctx, v.Request, admin.Filter{}, "")
	if err != nil {
		return err
	}
	if _, err := v.proposalEntries(ctx); err != nil { // So that the count leaves out those that have ended.
		return err
	}
	return overviewScreen.show(ctx, v, overview{
		Endpoint: v.EndpointURL(), Switches: v.switches, Allowed: v.Endpoint.Allow, Approval: v.Endpoint.Approval.Describe(),
		Address: v.Address, Trusted: v.Endpoint.Trusts(v.Address, nil), LastCall: activity.LastCall,
		Connections: connections, Periods: periods, Chart: drawChart(shown, activity.Hours),
	})
}

func (v *visit) pause(ctx context.Context) (err error) {
	var done notice
	var set admin.Pauses
	switch v.r.PostForm.Get("state") {
	case "running":
		done.Text = "Your pause is lifted."
		_, err = admin.Resume(ctx, v.Request, struct{}{})
	case "read-only":
		set, err = admin.Pause(ctx, v.Request, admin.Pausing{Writes: true})
	case "paused":
		set, err = admin.Pause(ctx, v.Request, admin.Pausing{})
	default:
		return errForm
	}
	if set.Pending {
		done.Text = withWarnings("Your pause is set.", set.Warnings)
	}
	return v.conclude(ctx, "", done, err)
}
