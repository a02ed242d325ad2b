package console

import (
	"context"
	"net/url"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
)

type connectionList struct {
	admin.ConnectionPage
	User, From string // as the query has them
	UserID     int    // the visitor's
	// Tokens and AppPasswords say whether those doors are open.
	Tokens, AppPasswords bool
}

var connectionsScreen = newScreen[connectionList]("connections.html", "/connections", page.Frame{Title: "Connections"})

func (v *visit) connections(ctx context.Context) (err error) {
	query := v.r.URL.Query()
	list := connectionList{User: query.Get("user"), From: query.Get("from"), UserID: v.Caller.User.ID}
	list.Tokens, list.AppPasswords = v.Endpoint.Doors.Token, v.Endpoint.Doors.AppPassword
	if list.ConnectionPage, err = admin.PageConnections(ctx, v.Request, admin.Filter{User: list.User, Check: true}, list.From); err != nil {
		return err
	}
	return connectionsScreen.show(ctx, v, list)
}

// sameList is the path of the list that a form came from, with its filter and its page.
func (v *visit) sameList() string {
	query := url.Values{}
	for _, name := range []string{"user", "from"} {
		if value := v.r.PostForm.Get(name); value != "" {
			query.Set(name, value)
		}
	}
	return strings.TrimSuffix("/connections?"+query.Encode(), "?")
}

func (v *visit) rotate(ctx context.Context) error {
	token, err := admin.RotateToken(ctx, v.Request, admin.Rotation{ID: v.id})
	if err != nil {
		return v.conclude(ctx, v.sameList(), notice{}, err)
	}
	done := withWarnings("“"+token.Name+"” has a new token. The old one has stopped working.", token.Warnings)
	return v.conclude(ctx, "/connect?client="+token.Client, notice{Text: done, Token: token.Token}, nil)
}

func (v *visit) disconnect(ctx context.Context) error {
	revoked, err := admin.Revoke(ctx, v.Request, admin.Revocation{ID: v.id})
	return v.conclude(ctx, v.sameList(), notice{Text: withWarnings("Disconnected.", revoked.Warnings), Bad: len(revoked.Warnings) > 0}, err)
}
