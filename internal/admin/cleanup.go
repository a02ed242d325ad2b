package admin

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// DeleteDuePasswords deletes the application passwords of connections that have ended. One that fails is due again in a minute.
func DeleteDuePasswords(ctx context.Context, n *site.Node, locate func(ctx context.Context, url string) (*gateway.Request, error)) error {
	all, err := tokens.AllDue(ctx, n.Store)
	bySite := map[string][]tokens.Due{}
	for _, due := range all {
		if !time.Now().Before(due.At) {
			bySite[due.Site] = append(bySite[due.Site], due)
		}
	}
	const atOnce = 8 // A slow site does not hold up the others.
	return errors.Join(err, inParallel(ctx, atOnce, maps.All(bySite), func(_ context.Context, url string, list []tokens.Due) error {
		return deleteDueOf(ctx, n, locate, url, list)
	}))
}

func deleteDueOf(ctx context.Context, n *site.Node, locate func(context.Context, string) (*gateway.Request, error), url string, list []tokens.Due) error {
	req, err := locate(ctx, url)
	if errors.Is(err, site.ErrNoSite) || err == nil && req.URL != url {
		return nil // Another node may serve it.
	}
	for _, due := range list {
		if err == nil {
			err = req.Connections.DeletePasswords(ctx, due.ID)
		}
		// If postponing fails, it is due at once.
		if errors.Is(err, wordpress.ErrUserPasswordsOff) {
			// That holds up no other user. It may last, and security plugins count each try as a failed login.
			due.Tries, err = due.Tries+1, nil
			_ = tokens.Postpone(ctx, n.Store, due, time.Duration(due.Tries)*time.Minute)
		} else if err != nil && ctx.Err() == nil {
			_ = tokens.Postpone(ctx, n.Store, due, time.Minute)
		}
	}
	return err
}

// FindLapsed looks through every site for connections that have ended by age, and makes them due.
func FindLapsed(ctx context.Context, n *site.Node) error {
	sites, err := n.Store.Sites(ctx)
	for _, where := range sites {
		if err == nil {
			err = tokens.Lapsed(ctx, n.Store, where)
		}
	}
	return err
}
