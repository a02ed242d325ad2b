package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// maxVisits bounds the pages at which one run looks, to learn whether visitors get its changes.
const maxVisits = 20

var errVisitsSpent = fault.RateLimited.Errorf("The set has looked at as many pages as it may.")

// warning is what the results of a change's calls would have warned of, had they been made alone.
func (r *setRun) warning(one *planned, outcomes change.Outcomes, main *change.Outcome) string {
	meter := &wordpress.Meter{Permit: func(context.Context) error {
		if r.visits++; r.visits > maxVisits {
			return errVisitsSpent
		}
		return nil
	}}
	var warnings []string
	for i, plan := range one.plans {
		if plan.Steps == nil {
			continue
		}
		// Several calls may have become one write, which then answers for each.
		own := *main
		own.Step = plan.Steps.Main()
		one.calls[i].WP.Snapshot, one.calls[i].WP.Meter = nil, meter
		all := slices.Clone(outcomes)
		all[slices.Index(all, main)] = &own
		reply, _ := plan.Reply(all)
		if warning := field.Parse(reply.JSON).String("warning"); !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	r.meter.Requests += meter.Requests
	return strings.TrimSpace(strings.Join(append(warnings, main.Caveat(outcomes)), " "))
}
