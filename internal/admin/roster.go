package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ConnectionPage is a part of what ListConnections gives, in order of login name. No user is on two pages.
type ConnectionPage struct {
	Connections []Connection
	Next        string // the next page's from, or "" after the last
}

// PageConnections reads no connection but those that it returns, so it stays quick on a site with thousands.
func PageConnections(ctx context.Context, req *gateway.Request, filter Filter, from string) (page ConnectionPage, err error) {
	const size = 50
	user := strings.TrimSpace(filter.User)
	if !Manages(req) {
		user = req.Caller.User.Login
	}
	var found []tokens.Connection
	if user == "" {
		found, page.Next, err = req.Connections.ByUser(ctx, from, size)
	} else {
		found, err = req.Connections.OfUser(ctx, user)
	}
	// A login name may have belonged to a user who was deleted.
	found = slices.DeleteFunc(found, func(c tokens.Connection) bool { return !Sees(req, c.UserID, c.Created) })
	if filter.Check {
		checkPasswords(ctx, req, found)
	}
	for i := range found {
		page.Connections = append(page.Connections, view(req, &found[i]))
	}
	return page, cmp.Or(err, nameHubs(ctx, req, page.Connections))
}
