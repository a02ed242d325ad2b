package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Connection is a connection as people see it. It holds no secret.
type Connection struct {
	ID        string          `json:"id"`
	Site      string          `json:"site"`
	Name      string          `json:"name"`
	User      string          `json:"user"`
	UserID    int             `json:"user_id"`
	Door      string          `json:"door"`
	ClientID  string          `json:"client_id,omitzero"`
	Subject   string          `json:"subject,omitzero"`
	State     string          `json:"state"`
	Tiers     policy.Tiers    `json:"tiers"`
	Tools     policy.Patterns `json:"tools,omitempty"`
	IPs       policy.Ranges   `json:"ips,omitempty"`
	RateLimit int             `json:"rate_limit,omitzero"`
	Created   time.Time       `json:"created"`
	Expires   time.Time       `json:"expires,omitzero"`
	LastUsed  time.Time       `json:"last_used,omitzero"`
	Hubs      []string        `json:"-"` // the names of those that use it; only PageConnections gives them
}

func view(req *gateway.Request, c *tokens.Connection) Connection {
	state := c.State(time.Now())
	if state == tokens.Active && req.Banned(c.ClientID, c.Grant.RedirectURI) {
		state = "banned"
	}
	return Connection{
		ID: c.ID, Site: req.URL, Name: c.Name, User: c.User, UserID: c.UserID, Door: c.Door, ClientID: c.ClientID, Subject: c.Subject,
		State: state, Tiers: c.Tiers, Tools: c.Tools, IPs: c.IPs, RateLimit: c.RateLimit,
		Created: c.Created.Truncate(time.Second), Expires: c.Expires.Truncate(time.Second), LastUsed: c.LastUsed,
	}
}

// Filter narrows a list of connections.
type Filter struct {
	User   string `json:"user"`            // a login name, in any letter case
	Client string `json:"client,omitzero"` // as in tokens.Selector; PageConnections ignores it
	// Check has PageConnections ask WordPress, as the signed-in person, whether the passwords are still there.
	Check bool `json:"-"`
}

// ListConnections lists the connections that are not revoked, oldest first. Sign-ins to the console are not among them.
func ListConnections(ctx context.Context, req *gateway.Request, filter Filter) ([]Connection, error) {
	all, err := visible(ctx, req, filter)
	views := []Connection{}
	for i := range all {
		if all[i].Door != tokens.DoorConsole {
			views = append(views, view(req, &all[i]))
		}
	}
	return views, err
}

func visible(ctx context.Context, req *gateway.Request, filter Filter) ([]tokens.Connection, error) {
	all, err := req.Connections.List(ctx)
	selector := tokens.Selector{User: strings.TrimSpace(filter.User), Client: strings.TrimSpace(filter.Client)}
	return slices.DeleteFunc(all, func(c tokens.Connection) bool {
		return !Sees(req, c.UserID, c.Created) || !selector.IsOf(&c)
	}), err
}

// storedConnections reads a site's connections without opening the site.
func storedConnections(node *site.Node, where string) *tokens.Manager {
	return &tokens.Manager{Site: where, Store: node.Store}
}

func normalID(id string) string { return strings.ToLower(strings.TrimSpace(id)) }

// find returns a connection that whoever is asking may see.
func find(ctx context.Context, req *gateway.Request, id string) (tokens.Connection, error) {
	c, err := req.Connections.Get(ctx, normalID(id))
	if errors.Is(err, tokens.ErrNoConnection) || err == nil && !Sees(req, c.UserID, c.Created) {
		return tokens.Connection{}, noConnection(req, id)
	}
	return c, err
}

// noConnection cuts the id, in case a whole token was given for it.
func noConnection(req *gateway.Request, id string) error {
	return mistake("%s has no connection %.22q; `caddy wpmcp connection list` shows the ids", req.URL, id)
}

// Revocation picks connections, by ID or by the rest. Client narrows User or All, or stands alone.
type Revocation struct {
	ID     string `json:"id"`
	User   string `json:"user"`
	Client string `json:"client,omitzero"`
	All    bool   `json:"all"`
}

// Revoked is what a revocation did.
type Revoked struct {
	IDs []string `json:"revoked"` // may lack some while Pending
	Reach
}

// tidyFor is how long a revocation goes on deleting passwords before it leaves the rest to the background.
const tidyFor = 20 * time.Second

// Revoke ends connections on every node from the next request, and deletes their application passwords.
func Revoke(ctx context.Context, req *gateway.Request, request Revocation) (Revoked, error) {
	result, err := endConnections(ctx, req, request)
	if err != nil {
		return result, err
	}
	return TidyRevoked(ctx, req, result), nil
}

// TidyRevoked deletes the application passwords of revoked connections, and withdraws their proposals.
func TidyRevoked(ctx context.Context, req *gateway.Request, result Revoked) Revoked {
	if result.Pending {
		return result
	}
	ctx, ids := store.Urgent(context.WithoutCancel(ctx)), result.IDs
	if req.IsOffline() && len(ids) > 0 {
		result.Warnings = []string{"Access has ended. The site's WordPress is out of reach, so the application passwords stay there until a directive serves it again."}
		return result
	}
	began := time.Now()
	for i, id := range ids {
		withdrawProposals(ctx, req, id)
		err := req.Connections.DeletePasswords(ctx, id)
		if err == nil && i+1 < len(ids) && time.Since(began) > tidyFor {
			err = errors.New("there are too many to wait for")
		}
		if err != nil {
			result.Warnings = []string{fmt.Sprintf("Access has ended, but not every application password is deleted in WordPress yet. The gateway keeps trying. Cause: %v", err)}
		}
		if err != nil && (!errors.Is(err, wordpress.ErrUserPasswordsOff) || time.Since(began) > tidyFor) {
			break
		}
	}
	return result
}

// endConnections is the part of Revoke that needs no WordPress.
func endConnections(ctx context.Context, req *gateway.Request, request Revocation) (Revoked, error) {
	selector := tokens.Selector{ID: normalID(request.ID), User: strings.TrimSpace(request.User), Client: strings.TrimSpace(request.Client)}
	if request.ID == "" {
		selector.Before = time.Now().UTC()
	}
	ids, target, failed := request.pick(ctx, req)
	// Only the operator may revoke what cannot be looked up.
	if failed != nil && (!errors.Is(failed, store.ErrUnavailable) || !IsOperator(req)) {
		return Revoked{}, failed
	}
	result := Revoked{IDs: ids}
	err := restrict(ctx, req, "connection_revoke", target, func(ctx context.Context, record *audit.Record) error {
		record.Detail = fmt.Sprint(len(ids), " revoked")
		if failed == nil {
			failed = req.Connections.Revoke(ctx, ids...)
		}
		if failed != nil && (request.ID != "" || Manages(req)) {
			result.Reach = hold(req, record, site.Hold{Revoked: []tokens.Selector{selector}}, failed)
			return nil
		}
		return failed
	})
	return result, err
}

func (r Revocation) check() error {
	byID, byUser, byClient := r.ID != "", strings.TrimSpace(r.User) != "", strings.TrimSpace(r.Client) != ""
	if byID == (byUser || byClient || r.All) || byUser && r.All {
		return mistake("say what to revoke in one way: an id, --user LOGIN, --client ID or --all")
	}
	return nil
}

// candidates lists the connections that a revocation without an id takes.
func (r Revocation) candidates(ctx context.Context, req *gateway.Request) ([]tokens.Connection, error) {
	all, err := visible(ctx, req, Filter{User: r.User, Client: r.Client})
	if err == nil {
		// A store that is lost lists too few.
		if _, lost := req.Switches(ctx); errors.Is(lost, store.ErrLost) {
			err = lost
		}
	}
	return all, err
}

func (r Revocation) pick(ctx context.Context, req *gateway.Request) (ids []string, target string, err error) {
	if err := r.check(); err != nil {
		return nil, "", err
	}
	if r.ID != "" {
		id := normalID(r.ID)
		if !tokens.IsID(id) {
			return nil, "", noConnection(req, r.ID)
		}
		_, err := find(ctx, req, id)
		return []string{id}, "connection:" + id, err
	}
	all, err := r.candidates(ctx, req)
	for i := range all {
		ids = append(ids, all[i].ID)
	}
	switch client := strings.TrimSpace(r.Client); {
	case client != "" && (len(all) > 0 || err != nil):
		return ids, "client:" + client, err
	case client != "":
		return nil, "", mistake("%s has no such connection of the client %.200q; `caddy wpmcp connection list --json` shows each client_id and name", req.URL, client)
	case r.All || err != nil:
		return ids, "site", err
	case len(all) == 0:
		return nil, "", mistake("%s has no connection of the login name %q; `caddy wpmcp connection list` shows the users", req.URL, r.User)
	}
	return ids, fmt.Sprint("user:", all[0].UserID), nil
}
