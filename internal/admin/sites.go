package admin

import (
	"context"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Standing is a site's state in a list of sites.
type Standing string

// What the configuration makes of a site.
const (
	Served   Standing = "running"
	Disabled Standing = "disabled"
	Departed Standing = "departed" // no directive serves it
	Replaced Standing = "replaced" // another installation has its URL now
)

// SiteSummary is one line of the list of sites.
type SiteSummary struct {
	ID          string    `json:"id"` // the URL
	State       Standing  `json:"state"`
	Connections int       `json:"connections"` // that have not ended
	LastCall    time.Time `json:"last_call,omitzero"`
	StoredBytes int64     `json:"stored_bytes"` // as `site_storage` counts them
}

// sitesAtOnce is how many sites' reads share a trip to Redis.
const sitesAtOnce = 128

// ListSites describes the sites from the store alone.
func ListSites(ctx context.Context, node *site.Node, urls []string, standing func(context.Context, string) Standing) ([]SiteSummary, error) {
	if err := node.CheckIdentity(ctx); err != nil {
		return nil, err
	}
	node.Trail.Flush()
	switches, err := node.StoredSwitches(ctx, urls)
	if err != nil {
		return nil, err
	}
	list := make([]SiteSummary, len(urls))
	return list, inParallel(ctx, sitesAtOnce, slices.All(urls), func(ctx context.Context, i int, url string) error {
		list[i] = SiteSummary{ID: url, State: stateOf(standing(ctx, url), switches[url])}
		return list[i].count(ctx, node)
	})
}

func stateOf(standing Standing, switches site.Switches) Standing {
	switch {
	case standing != Served:
		return standing
	case switches.Lost:
		return "lost"
	case switches.Refusal(site.PauseAll) != nil:
		return "paused"
	case switches.Refusal(site.PauseWrites) != nil:
		return "read-only"
	}
	return Served
}

func (s *SiteSummary) countConnections(ctx context.Context, node *site.Node) error {
	connections, err := storedConnections(node, s.ID).List(ctx)
	for i := range connections {
		if c := &connections[i]; c.Door != tokens.DoorConsole && !c.Ended(time.Now()) {
			s.Connections++
		}
	}
	return err
}

func (s *SiteSummary) count(ctx context.Context, node *site.Node) error {
	if err := s.countConnections(ctx, node); err != nil {
		return err
	}
	usage, err := node.Store.Usage(ctx, s.ID)
	if err != nil {
		return err
	}
	last, err := node.Trail.LastCall(ctx, s.ID)
	s.StoredBytes, s.LastCall = usage.Total, last.Truncate(time.Second)
	return err
}
