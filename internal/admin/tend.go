package admin

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// TidyDue deletes the application passwords of connections that have ended. One that fails is due again in a minute.
func TidyDue(ctx context.Context, n *gateway.Node) error {
	all, err := tokens.AllDue(ctx, n.Store)
	bySite := map[string][]tokens.Due{}
	for _, due := range all {
		if !time.Now().Before(due.At) {
			bySite[due.Site] = append(bySite[due.Site], due)
		}
	}
	var sites errgroup.Group
	sites.SetLimit(8) // A slow site does not hold up the others.
	for url, list := range bySite {
		sites.Go(safe.Task(func() error { return tidySite(ctx, n, url, list) }))
	}
	return errors.Join(err, sites.Wait())
}

func tidySite(ctx context.Context, n *gateway.Node, url string, list []tokens.Due) error {
	s, err := n.Locate(ctx, url)
	if errors.Is(err, gateway.ErrNoSite) || err == nil && s.URL != url {
		return nil // Another node may serve it.
	}
	for _, due := range list {
		if err == nil {
			err = s.Connections.Tidy(ctx, due.ID)
		}
		if err != nil && ctx.Err() == nil {
			_ = tokens.Postpone(ctx, n.Store, due, time.Minute) // If this fails, it is due at once.
		}
	}
	return err
}

// FindLapsed looks through every site for connections that have ended by age, and makes them due.
func FindLapsed(ctx context.Context, n *gateway.Node) error {
	sites, err := n.Store.Sites(ctx)
	for _, site := range sites {
		if err == nil {
			err = tokens.Lapsed(ctx, n.Store, site)
		}
	}
	return err
}
