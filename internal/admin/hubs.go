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
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// The operations on hubs are the operator's. Each takes a request to the site store.Hubs.

// Hub is a hub as the operator sees it.
type Hub struct {
	ID          string        `json:"id"`
	Name        string        `json:"name"`
	State       string        `json:"state"`
	Connections []HubMember   `json:"connections"`
	IPs         policy.Ranges `json:"ips,omitempty"`
	RateLimit   int           `json:"rate_limit,omitzero"`
	Created     time.Time     `json:"created"`
	Expires     time.Time     `json:"expires,omitzero"`
	LastUsed    time.Time     `json:"last_used,omitzero"`

	Token    string `json:"token,omitzero"` // shown once, when it is made
	Endpoint string `json:"endpoint,omitzero"`
	Reach
}

// NewHub asks for a hub.
type NewHub struct {
	Name        string   `json:"name"`
	Connections []string `json:"connections"` // ids
	IPs         []string `json:"ips"`
	RateLimit   int      `json:"rate_limit"` // calls a minute
	ExpiresIn   int64    `json:"expires_in"` // seconds; 0 is DefaultLife
}

// HubID names a hub.
type HubID struct {
	ID string `json:"id"`
}

// HubChange names a hub, and connections of sites.
type HubChange struct {
	ID          string   `json:"id"`
	Connections []string `json:"connections"`
}

func viewHub(ctx context.Context, req *gateway.Request, c *tokens.Connection) Hub {
	return Hub{
		ID: c.ID, Name: c.Name, State: c.State(time.Now()), Connections: viewMembers(ctx, req.Node, c.Hub.Members), IPs: c.IPs, RateLimit: c.RateLimit,
		Created: c.Created.Truncate(time.Second), Expires: c.Expires.Truncate(time.Second), LastUsed: c.LastUsed,
	}
}

// findHub returns a hub, which may have ended. The id is cut, in case a whole token was given for it.
func findHub(ctx context.Context, req *gateway.Request, id string) (tokens.Connection, error) {
	c, err := req.Connections.Get(ctx, normalID(id))
	if errors.Is(err, tokens.ErrNoConnection) {
		err = noHub(id)
	}
	return c, err
}

func noHub(id string) error {
	return mistake("there is no hub %.22q; `caddy wpmcp hub list` shows the ids", id)
}

// CreateHub makes a hub and its token.
func CreateHub(ctx context.Context, req *gateway.Request, request NewHub) (Hub, error) {
	terms := NewConnection{Name: request.Name, IPs: request.IPs, RateLimit: request.RateLimit, ExpiresIn: request.ExpiresIn}
	c, err := terms.connection(tokens.DoorToken)
	if err != nil {
		return Hub{}, err
	}
	c.User, c.Hub, c.Created = store.Hubs, new(tokens.Hub), time.Now().UTC()
	members, err := findMembers(ctx, req.Node, request.Connections)
	if err == nil {
		err = addMembers(ctx, req.Node, &c, members)
	}
	if err != nil {
		return Hub{}, err
	}
	token := c.NewToken()
	err = act(ctx, req, "hub_create", "hub:"+c.ID, func(ctx context.Context, record *audit.Record) error {
		record.Connection, record.Client, record.Detail = c.ID, c.Name, fmt.Sprint(len(members), " sites")
		return req.Connections.Add(ctx, &c)
	})
	if err != nil {
		return Hub{}, err
	}
	recordOnSites(req, "hub_add", &c, members)
	req.EmitConnected(&c)
	hub := viewHub(ctx, req, &c)
	hub.Token = token
	return hub, nil
}

// ListHubs lists the hubs that are not revoked, oldest first.
func ListHubs(ctx context.Context, req *gateway.Request, _ struct{}) ([]Hub, error) {
	all, err := req.Connections.List(ctx)
	hubs := []Hub{}
	for i := range all {
		hubs = append(hubs, viewHub(ctx, req, &all[i]))
	}
	return hubs, err
}

// changeHub changes a live hub, on the record. That holds on every node from the next step of any call. change gives the
// members that it has added or removed.
func changeHub(ctx context.Context, req *gateway.Request, action, id string, change func(context.Context, *tokens.Connection) ([]tokens.Member, error)) (Hub, error) {
	c, err := findHub(ctx, req, id)
	if err != nil {
		return Hub{}, err
	}
	run := restrict
	if action == "hub_add" {
		run = act
	}
	var changed []tokens.Member
	err = run(ctx, req, action, "hub:"+c.ID, func(ctx context.Context, record *audit.Record) (err error) {
		record.Connection, record.Client = c.ID, c.Name
		c, err = req.Connections.Update(ctx, c.ID, func(c *tokens.Connection) (err error) {
			if c.Ended(time.Now()) {
				return mistake("hub %s is %s; create a new one instead", c.ID, c.State(time.Now()))
			}
			changed, err = change(ctx, c)
			return err
		})
		return err
	})
	if err != nil {
		return Hub{}, err
	}
	recordOnSites(req, action, &c, changed)
	return viewHub(ctx, req, &c), nil
}

// AddToHub lets a hub use more connections. Each takes the place of one that has ended on its site.
func AddToHub(ctx context.Context, req *gateway.Request, request HubChange) (Hub, error) {
	members, err := findMembers(ctx, req.Node, request.Connections)
	if err != nil {
		return Hub{}, err
	}
	return changeHub(ctx, req, "hub_add", request.ID, func(ctx context.Context, c *tokens.Connection) ([]tokens.Member, error) {
		return members, addMembers(ctx, req.Node, c, members)
	})
}

// RemoveFromHub takes connections out of a hub. They go on working with their own tokens.
func RemoveFromHub(ctx context.Context, req *gateway.Request, request HubChange) (Hub, error) {
	ids, err := connectionIDs(request.Connections)
	if err != nil {
		return Hub{}, err
	}
	return changeHub(ctx, req, "hub_remove", request.ID, func(_ context.Context, c *tokens.Connection) (removed []tokens.Member, _ error) {
		for _, id := range ids {
			at := slices.IndexFunc(c.Hub.Members, func(m tokens.Member) bool { return m.Connection == id })
			if at < 0 {
				return nil, mistake("hub %s has no connection %s, so none was removed; `caddy wpmcp hub list` shows its connections", c.ID, id)
			}
			removed = append(removed, c.Hub.Members[at])
			c.Hub.Members = slices.Delete(c.Hub.Members, at, at+1)
		}
		c.Tiers = tiersOf(c.Hub)
		return removed, nil
	})
}

// RotateHub replaces a hub's token. Its connections and its expiry stay.
func RotateHub(ctx context.Context, req *gateway.Request, request HubID) (Hub, error) {
	var token string
	hub, err := changeHub(ctx, req, "hub_rotate", request.ID, func(_ context.Context, c *tokens.Connection) ([]tokens.Member, error) {
		token = c.NewToken()
		return nil, nil
	})
	if err == nil {
		hub.Token = token
	}
	return hub, err
}

// RevokeHub ends a hub's token, even while the store is down. Its connections go on working with their own tokens.
func RevokeHub(ctx context.Context, req *gateway.Request, request HubID) (Hub, error) {
	hub := Hub{ID: normalID(request.ID), State: tokens.Revoked, Connections: []HubMember{}}
	if !tokens.IsID(hub.ID) {
		return Hub{}, noHub(request.ID)
	}
	c, failed := findHub(ctx, req, hub.ID)
	if failed != nil && !errors.Is(failed, store.ErrUnavailable) {
		return Hub{}, failed
	}
	err := restrict(ctx, req, "hub_revoke", "hub:"+hub.ID, func(ctx context.Context, record *audit.Record) error {
		record.Connection, record.Client, hub.Name = hub.ID, c.Name, c.Name
		if failed == nil {
			failed = req.Connections.Revoke(ctx, hub.ID)
		}
		if failed != nil {
			hub.Reach = hold(req, record, site.Hold{Revoked: []tokens.Selector{{ID: hub.ID}}}, failed)
			return nil
		}
		hub.Connections = viewMembers(ctx, req.Node, c.Hub.Members)
		if !c.Ended(time.Now()) {
			recordOnSites(req, "hub_remove", &c, c.Hub.Members)
		}
		return nil
	})
	return hub, err
}

// recordOnSites tells each site's trail, and so its owner, of a change to a hub.
func recordOnSites(req *gateway.Request, action string, hub *tokens.Connection, members []tokens.Member) {
	for _, member := range members {
		record := newRecord(req, action, "connection:"+member.Connection)
		record.Site, record.Connection, record.Outcome = member.Site, member.Connection, audit.OK
		record.Detail = fmt.Sprintf("hub %s (%s)", hub.Name, hub.ID)
		req.Record(record)
	}
}

// MoveHubMembers makes every hub follow a site to its new URL or, if that is empty, drop it.
func MoveHubMembers(ctx context.Context, node *site.Node, from, to string) error {
	hubs, all, err := allHubs(ctx, node)
	for i := range all {
		if _, _, found := all[i].Hub.Find(from); !found || err != nil {
			continue
		}
		_, err = hubs.Update(store.Urgent(ctx), all[i].ID, func(c *tokens.Connection) error {
			if member, at, found := c.Hub.Find(from); found {
				if c.Hub.Members, member.Site = slices.Delete(c.Hub.Members, at, at+1), to; to != "" {
					c.Hub.Put(member)
				}
			}
			c.Tiers = tiersOf(c.Hub)
			return nil
		})
	}
	return err
}

// nameHubs says of each of a site's connections which hubs use it.
func nameHubs(ctx context.Context, req *gateway.Request, connections []Connection) error {
	if len(connections) == 0 {
		return nil
	}
	_, all, err := allHubs(ctx, req.Node)
	for i := range all {
		member, _, _ := all[i].Hub.Find(req.URL)
		if at := slices.IndexFunc(connections, func(c Connection) bool { return c.ID == member.Connection }); at >= 0 && !all[i].Ended(time.Now()) {
			connections[at].Hubs = append(connections[at].Hubs, all[i].Name)
		}
	}
	return err
}

// connectionIDs reads a list of ids, each once.
func connectionIDs(texts []string) (ids []string, err error) {
	for _, id := range policy.Words(strings.ToLower(strings.Join(texts, " "))) {
		if !tokens.IsID(id) {
			return nil, mistake("%.22q is not a connection's id; `caddy wpmcp connection list --all-sites` shows the ids", id)
		}
		ids = append(ids, id)
	}
	if slices.Sort(ids); len(ids) == 0 {
		return nil, mistake("name at least one connection with --connection ID; `caddy wpmcp connection list --all-sites` shows the ids")
	}
	return slices.Compact(ids), nil
}
