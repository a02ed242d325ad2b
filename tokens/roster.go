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
// reads only the connections that it shows. Sign-ins to the console are on none.
const rosterKind = "roster"

func (k *Manager) rosterKey(user string) store.Key {
	return store.Key{Site: k.Site, Kind: rosterKind, ID: strings.ToLower(user)}
}

// Add stores a new connection.
func (k *Manager) Add(ctx context.Context, c *Connection) error {
	// The roster comes second, since an id without a connection is struck off.
	if err := store.Save(ctx, k.Store, k.key(c.ID), c, 0); err != nil || c.Door == DoorConsole {
		return err
	}
	return k.enrol(ctx, c.User, c.ID)
}

func (k *Manager) enrol(ctx context.Context, user string, more ...string) error {
	_, err := store.Update(ctx, k.Store, k.rosterKey(user), func(ids *[]string, _ bool) (time.Duration, error) {
		_, gone, err := k.getAll(ctx, *ids)
		*ids = append(without(*ids, slices.Concat(gone, more)), more...)
		return 0, err
	})
	return err
}

// MendRosters puts every connection of a site on its user's roster. An import leaves a roster that the store already has.
func MendRosters(ctx context.Context, s store.Store, site string) error {
	k := &Manager{Site: site, Store: s}
	all, err := k.List(ctx)
	byUser := map[string][]string{}
	for i := range all {
		if c := &all[i]; c.Door != DoorConsole {
			byUser[c.User] = append(byUser[c.User], c.ID)
		}
	}
	for user, ids := range byUser {
		if err == nil {
			err = k.enrol(ctx, user, ids...)
		}
	}
	return err
}

// OfUser returns those of List's connections that have the login name, in any letter case, but for sign-ins to the console.
func (k *Manager) OfUser(ctx context.Context, user string) ([]Connection, error) {
	ids, err := store.Load[[]string](ctx, k.Store, k.rosterKey(user))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	listed, gone, err := k.getAll(ctx, ids)
	if len(gone) > 0 {
		// If this fails, the next reader strikes them off.
		_, _ = store.Update(ctx, k.Store, k.rosterKey(user), func(ids *[]string, _ bool) (time.Duration, error) {
			if *ids = without(*ids, gone); len(*ids) == 0 {
				return -1, nil
			}
			return 0, nil
		})
	}
	return listed, err
}

var errPageFull = errors.New("the page is full")

// ByUser is OfUser for one login name after another, starting at from, until it has at least size connections.
// next is where the following page starts, or "" after the last.
func (k *Manager) ByUser(ctx context.Context, from string, size int) (page []Connection, next string, err error) {
	err = k.Store.Scan(ctx, k.Site, rosterKind, func(user string, _ []byte) error {
		if user < from {
			return nil
		}
		own, err := k.OfUser(ctx, user)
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
func (k *Manager) Live(ctx context.Context, ids []string) (map[string]bool, error) {
	listed, _, err := k.getAll(ctx, ids)
	live := make(map[string]bool, len(listed))
	for i := range listed {
		live[listed[i].ID] = !listed[i].Ended(time.Now())
	}
	return live, err
}

// getAll reads connections in one round trip, and names those that will never be listed again.
func (k *Manager) getAll(ctx context.Context, ids []string) (listed []Connection, gone []string, err error) {
	keys := make([]store.Key, len(ids))
	for i, id := range ids {
		keys[i] = k.key(id)
	}
	for i, result := range k.Store.GetMany(ctx, keys) {
		var c Connection
		if err = result.Err; err == nil {
			err = json.Unmarshal(result.Value, &c)
		}
		switch {
		case errors.Is(err, store.ErrNotFound), err == nil && !c.Revoked.IsZero():
			gone = append(gone, ids[i])
		case err != nil:
			return nil, nil, fmt.Errorf("reading connection %s: %w", ids[i], err)
		case !c.abandoned(time.Now()) && (k.Withheld == nil || !k.Withheld(&c)):
			listed = append(listed, c)
		}
	}
	return listed, gone, nil
}

func without(ids, gone []string) []string {
	return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(gone, id) })
}
