package tokens

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// A roster holds the ids of one user's connections, oldest first, under the login name in lower case. With it a page
// reads only the connections that it shows. Sign-ins to the console and hubs are on none.
const rosterKind = "roster"

func (m *Manager) rosterKey(user string) store.Key {
	return store.Key{Site: m.Site, Kind: rosterKind, ID: strings.ToLower(user)}
}

// Add stores a new connection.
func (m *Manager) Add(ctx context.Context, c *Connection) error {
	// The roster comes second, since an id without a connection is struck off.
	if err := store.Save(ctx, m.Store, m.key(c.ID), c, c.ttl()); err != nil || c.Door == DoorConsole || c.Hub != nil {
		return err
	}
	return m.updateRoster(ctx, c.User, c.ID)
}

// updateRoster strikes off the ids whose connections are gone, and puts others at the end.
func (m *Manager) updateRoster(ctx context.Context, user string, more ...string) error {
	_, err := store.Update(ctx, m.Store, m.rosterKey(user), func(ids *[]string, _ bool) (time.Duration, error) {
		_, gone, err := m.getAll(ctx, *ids)
		*ids = slices.DeleteFunc(*ids, func(id string) bool { return slices.Contains(gone, id) || slices.Contains(more, id) })
		if *ids = append(*ids, more...); len(*ids) == 0 {
			return -1, err
		}
		return 0, err
	})
	return err
}

// MendRosters puts every connection of a site on its user's roster. An import leaves a roster that the store already has.
func MendRosters(ctx context.Context, s store.Store, site string) error {
	m := &Manager{Site: site, Store: s}
	all, err := m.List(ctx)
	byUser := map[string][]string{}
	for i := range all {
		if c := &all[i]; c.Door != DoorConsole {
			byUser[c.User] = append(byUser[c.User], c.ID)
		}
	}
	for user, ids := range byUser {
		if err == nil {
			err = m.updateRoster(ctx, user, ids...)
		}
	}
	return err
}

// OfUser returns those of List's connections that have the login name, in any letter case, but for sign-ins to the console.
func (m *Manager) OfUser(ctx context.Context, user string) ([]Connection, error) {
	ids, err := store.LoadOr[[]string](ctx, m.Store, m.rosterKey(user), nil)
	if len(ids) == 0 {
		return nil, err
	}
	listed, gone, err := m.getAll(ctx, ids)
	if len(gone) > 0 {
		_ = m.updateRoster(ctx, user) // If this fails, the next reader strikes them off.
	}
	return listed, err
}

var errPageFull = errors.New("the page is full")

// ByUser is OfUser for one login name after another, starting at from, until it has at least size connections.
// next is where the following page starts, or "" after the last.
func (m *Manager) ByUser(ctx context.Context, from string, size int) (page []Connection, next string, err error) {
	err = m.Store.Scan(ctx, m.Site, rosterKind, func(user string, _ []byte) error {
		if user < from {
			return nil
		}
		own, err := m.OfUser(ctx, user)
		if len(page) >= size && len(own) > 0 {
			next = user
			return errPageFull
		}
		page = append(page, own...)
		return err
	})
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return page, next, err
}

// Live reports which of the connections have not ended, in one round trip.
func (m *Manager) Live(ctx context.Context, ids []string) (map[string]bool, error) {
	listed, _, err := m.getAll(ctx, ids)
	live := make(map[string]bool, len(listed))
	for i := range listed {
		live[listed[i].ID] = !listed[i].Ended(time.Now())
	}
	return live, err
}

// getAll reads connections in one round trip, and names those that will never be listed again.
func (m *Manager) getAll(ctx context.Context, ids []string) (listed []Connection, gone []string, err error) {
	values, err := store.LookupEach(ctx, m.Store, ids, m.key)
	for i, value := range values {
		var c Connection
		switch err := json.Unmarshal(value, &c); {
		case value == nil, err == nil && !c.Revoked.IsZero():
			gone = append(gone, ids[i])
		case err != nil:
			return nil, nil, fmt.Errorf("reading connection %s: %w", ids[i], err)
		case !c.abandoned(time.Now()) && (m.Withheld == nil || !m.Withheld(&c)):
			listed = append(listed, c)
		}
	}
	return listed, gone, err
}
