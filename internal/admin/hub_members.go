package admin

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// HubMember is one of a hub's connections.
type HubMember struct {
	ID      string       `json:"id"`
	Site    string       `json:"site"`
	User    string       `json:"user"`
	Tiers   policy.Tiers `json:"tiers"`
	State   string       `json:"state"` // "unknown" if the store did not say
	Expires time.Time    `json:"expires,omitzero"`
}

// readsAtOnce lets reads of many sites share their trips to Redis.
const readsAtOnce = 64

// allHubs lists the hubs that are not revoked.
func allHubs(ctx context.Context, node *site.Node) (*tokens.Manager, []tokens.Connection, error) {
	opened, err := node.OpenSite(store.Hubs)
	if err != nil {
		return nil, nil, err
	}
	hubs := opened.Manager(wordpress.Client{})
	all, err := hubs.List(ctx)
	return &hubs, all, err
}

func viewMember(ctx context.Context, node *site.Node, member tokens.Member) HubMember {
	view := HubMember{ID: member.Connection, Site: member.Site, Tiers: member.Tiers, State: "unknown"}
	if c, err := storedConnections(node, member.Site).Get(ctx, member.Connection); err == nil {
		view.User, view.State, view.Expires = c.User, c.State(time.Now()), c.Expires.Truncate(time.Second)
	} else if errors.Is(err, tokens.ErrNoConnection) {
		view.State = tokens.Revoked
	}
	return view
}

func viewMembers(ctx context.Context, node *site.Node, members []tokens.Member) []HubMember {
	views := make([]HubMember, len(members))
	_ = inParallel(ctx, readsAtOnce, slices.All(members), func(ctx context.Context, i int, member tokens.Member) error { // None fails.
		views[i] = viewMember(ctx, node, member)
		return nil
	})
	return views
}

// findMembers finds the sites of connections that a hub may use, with one pass over the sites.
func findMembers(ctx context.Context, node *site.Node, texts []string) ([]tokens.Member, error) {
	ids, err := connectionIDs(texts)
	if err != nil {
		return nil, err
	}
	sites, err := node.Store.Sites(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	members := make([]tokens.Member, len(ids))
	err = inParallel(ctx, readsAtOnce, slices.All(sites), func(ctx context.Context, _ int, where string) error {
		connections, err := storedConnections(node, where).List(ctx)
		mu.Lock()
		defer mu.Unlock()
		for i := range connections {
			if at, wanted := slices.BinarySearch(ids, connections[i].ID); wanted && err == nil {
				members[at], err = asMember(where, &connections[i], members[at])
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if at := slices.Index(members, tokens.Member{}); at >= 0 {
		return nil, mistake("no site has a connection %s that is not revoked; `caddy wpmcp connection list --all-sites` shows the ids", ids[at])
	}
	return members, nil
}

// asMember takes only the token door. A connection of another is for the one client that its user approved, or lasts only
// as long as an identity provider says, and a hub would get round that.
func asMember(where string, c *tokens.Connection, twin tokens.Member) (tokens.Member, error) {
	switch {
	case c.Door != tokens.DoorToken:
		return twin, mistake("connection %s came through the %s door, and a hub takes only tokens; make one with `caddy wpmcp token create --site %s`", c.ID, c.Door, where)
	case c.Ended(time.Now()):
		return twin, mistake("connection %s of %s is %s; make a new one with `caddy wpmcp token create`", c.ID, where, c.State(time.Now()))
	case twin.Site != "":
		return twin, mistake("both %s and %s hold connection %s, as after an unfinished `site rename`; finish that first", twin.Site, where, c.ID)
	}
	return tokens.Member{Site: where, Connection: c.ID, Tiers: c.Tiers}, nil
}

func addMembers(ctx context.Context, node *site.Node, c *tokens.Connection, members []tokens.Member) error {
	for _, member := range members {
		if old, _, found := c.Hub.Find(member.Site); found && old.Connection != member.Connection {
			if state := viewMember(ctx, node, old).State; state != tokens.Revoked && state != tokens.Expired {
				return mistake("a hub has one connection for each site, and %s and %s are both of %s; leave one out, or first take it out with `caddy wpmcp hub remove`",
					old.Connection, member.Connection, member.Site)
			}
		}
		if c.Hub.Put(member); len(c.Hub.Members) > tools.MaxHubSites {
			return mistake("a hub has at most %d sites; make another for the rest", tools.MaxHubSites)
		}
	}
	c.Tiers = tiersOf(c.Hub)
	return nil
}

// tiersOf gives a hub the tiers of all its connections, which decide how large a request to it may be.
func tiersOf(hub *tokens.Hub) (tiers policy.Tiers) {
	for _, member := range hub.Members {
		tiers |= member.Tiers
	}
	return tiers
}
