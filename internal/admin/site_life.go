package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Erasure confirms that a site is to be erased.
type Erasure struct {
	Yes bool `json:"yes"`
}

// Erased is what Erase did.
type Erased struct {
	Site string `json:"site"`
	// Earlier names the earlier installations at the URL, which went with it.
	Earlier   []string       `json:"earlier,omitempty"`
	Deleted   int            `json:"passwords_deleted"`
	Remaining []LeftPassword `json:"remaining"`
}

// LeftPassword is an application password that the gateway made and may not have deleted. Its name in WordPress holds Connection.
type LeftPassword struct {
	Site       string `json:"site"`
	User       string `json:"user"`
	Connection string `json:"connection"`
	Name       string `json:"name"`
	UUID       string `json:"uuid"`
	Cause      string `json:"cause"`
}

// Erase ends a site's connections, deletes their application passwords where it can, and removes all that is kept of the site.
func Erase(ctx context.Context, req *gateway.Request, request Erasure) (Erased, error) {
	if !request.Yes {
		return Erased{}, mistake("this would end every connection of %s, and erase its history and its trail for good. "+
			"`caddy wpmcp store export --site` saves them; add --yes to go ahead", req.URL)
	}
	// A store that is lost lists too few.
	if err := req.CheckIdentity(ctx); err != nil {
		return Erased{}, err
	}
	result := Erased{Site: req.URL, Remaining: []LeftPassword{}}
	// The record is the host's own, since the site's trail is about to go.
	record := newRecord(req, "site_erase", "site:"+req.URL)
	record.Site = ""
	err := perform(store.Urgent(ctx), req, audit.Intent{}, record, func(ctx context.Context, record *audit.Record) (err error) {
		if err := result.deletePasswords(ctx, req); err != nil {
			return err
		}
		if err := result.listEarlier(ctx, req); err != nil {
			return err
		}
		record.Detail = fmt.Sprint(len(result.Remaining), " passwords remain")
		if err := MoveHubMembers(ctx, req.Node, req.URL, ""); err != nil {
			return err
		}
		result.Earlier, err = req.Erase(ctx, req.URL)
		return err
	})
	return result, err
}

func (e *Erased) deletePasswords(ctx context.Context, req *gateway.Request) error {
	all, err := req.Connections.All(ctx)
	if err != nil {
		return err
	}
	ids := make([]string, len(all))
	for i := range all {
		ids[i] = all[i].ID
	}
	// A site that has lost its switches is closed as it is.
	if err := req.Connections.Revoke(ctx, ids...); err != nil && !errors.Is(err, store.ErrLost) {
		return err
	}
	var down error // After one failure, each further try would wait out the timeout too.
	if req.IsOffline() {
		down = errors.New("no directive leads to this site's WordPress")
	}
	for i := range all {
		c, err := &all[i], down
		if c.Password == nil {
			continue
		}
		if err == nil {
			err = req.Connections.Check(ctx, c)
		}
		if err == nil {
			withdrawProposals(ctx, req, c.ID)
			err = req.Connections.DeletePasswords(ctx, c.ID)
		}
		switch {
		case err == nil:
			e.Deleted++
		case errors.Is(err, wordpress.ErrPassword), errors.Is(err, wordpress.ErrNotMember):
			e.leave(req.URL, c, "WordPress refuses it, so it is deleted already or switched off")
		default:
			e.leave(req.URL, c, err.Error())
			down = err
		}
	}
	return nil
}

func (e *Erased) listEarlier(ctx context.Context, req *gateway.Request) error {
	earlier, err := req.Earlier(ctx, req.URL)
	for _, name := range earlier {
		all, err := storedConnections(req.Node, name).All(ctx)
		if err != nil {
			return err
		}
		for i := range all {
			if all[i].Password != nil {
				e.leave(name, &all[i], "it is of an earlier WordPress at this URL")
			}
		}
	}
	return err
}

func (e *Erased) leave(where string, c *tokens.Connection, cause string) {
	for i, uuid := range append([]string{c.PasswordUUID}, c.Retired...) {
		if i == 0 || uuid != c.PasswordUUID {
			e.Remaining = append(e.Remaining, LeftPassword{Site: where, User: c.User, Connection: c.ID, Name: c.Name, UUID: uuid, Cause: cause})
		}
	}
}

// Renaming names a site's new URL.
type Renaming struct {
	To string `json:"to"`
}

// Renamed is what Rename did.
type Renamed struct {
	From        string   `json:"from"`
	Site        string   `json:"site"`
	Connections int      `json:"connections"`
	Warnings    []string `json:"warnings,omitempty"`
}

// Rename moves a site's connections, history and trail to another URL.
func Rename(ctx context.Context, req *gateway.Request, request Renaming) (Renamed, error) {
	to, err := site.CanonicalURL(request.To)
	switch {
	case err != nil:
		return Renamed{}, mistake("--to: %v", err)
	case to == req.URL:
		return Renamed{}, mistake("the site is at %s already", to)
	}
	if err := checkKept(ctx, req); err != nil {
		return Renamed{}, err
	}
	// The record goes where the trail is afterwards. One of a failure must not make a site of a mistyped URL.
	record := newRecord(req, "site_rename", "site")
	record.Detail = req.URL + " to " + to
	err = perform(ctx, req, audit.Intent{}, record, func(ctx context.Context, record *audit.Record) error {
		return req.Rename(ctx, req.URL, to, func() error {
			record.Site = to
			return MoveHubMembers(ctx, req.Node, req.URL, to)
		})
	})
	if err != nil {
		return Renamed{}, err
	}
	moved := SiteSummary{ID: to}
	err = moved.countConnections(ctx, req.Node)
	return Renamed{From: req.URL, Site: to, Connections: moved.Connections}, err
}

// checkKept refuses a site of which the store has nothing.
func checkKept(ctx context.Context, req *gateway.Request) error {
	if err := req.Check(ctx); err != nil {
		return err
	}
	if kept, err := req.Keeps(ctx, req.URL); err != nil || kept {
		return err
	}
	return mistake("the store keeps nothing of %s; `caddy wpmcp site list` shows what it keeps", req.URL)
}
