package admin

import (
	"context"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

// Survey sums up what all sites hold in the store.
type Survey struct {
	StoredBytes int64
	// Fullness is the highest of any site, as store.Usage gives it.
	Fullness    float64
	FullestSite string

	WaitingApprovals int
	OldestWaiting    time.Time
}

// SurveySites reads each site's sums and waiting approvals, and no other value.
func SurveySites(ctx context.Context, node *site.Node) (Survey, error) {
	var survey Survey
	sites, err := node.Store.Sites(ctx)
	for _, where := range sites {
		usage, err := node.Store.Usage(ctx, where)
		if err != nil {
			return Survey{}, err
		}
		survey.StoredBytes += usage.Total
		if fullness := usage.Fullness(node.Store.Budget().Bytes); fullness > survey.Fullness {
			survey.Fullness, survey.FullestSite = fullness, where
		}
		waiting, err := approvals.Book{Site: where, Store: node.Store, Keys: node.Keys, Now: time.Now}.List(ctx, approvals.Filter{Waiting: true})
		if err != nil {
			return Survey{}, err
		}
		for _, request := range waiting {
			if survey.WaitingApprovals++; survey.OldestWaiting.IsZero() || request.Created.Before(survey.OldestWaiting) {
				survey.OldestWaiting = request.Created
			}
		}
	}
	return survey, err
}
