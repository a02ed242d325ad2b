package console

import (
	"context"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
)

type connectionList struct {
	admin.ConnectionPage
	User, From   string // as the query has them
	UserID       int    // the visitor's
	AppPasswords bool   // that door is open
}

var connectionsScreen = newScreen[connectionList]("connections.html", "/connections", page.Frame{Title: "Connections"})

func (v *visit) connections(ctx context.Context) (err error) {
	query := v.r.URL.Query()
	list := connectionList{User: query.Get("user"), From: query.Get("from"), UserID: v.Caller.User.ID, AppPasswords: v.Endpoint.Doors.AppPassword}
	if list.ConnectionPage, err = admin.PageConnections(ctx, v.Request, admin.Filter{User: list.User}, list.From); err != nil {
		return err
	}
	return connectionsScreen.show(ctx, v, list)
}

func (v *visit) rotate(ctx context.Context) error {
	token, err := admin.RotateToken(ctx, v.Request, admin.Rotation{ID: v.id})
	if err != nil {
		return v.conclude(ctx, "/connections", notice{}, err)
	}
	done := withWarnings("“"+token.Name+"” has a new token. The old one has stopped working.", token.Warnings)
	return v.conclude(ctx, "/connect", notice{Text: done, Token: token.Token}, nil)
}

func (v *visit) disconnect(ctx context.Context) error {
	revoked, err := admin.Revoke(ctx, v.Request, admin.Revocation{ID: v.id})
	return v.conclude(ctx, "/connections", notice{Text: withWarnings("Disconnected.", revoked.Warnings)}, err)
}
