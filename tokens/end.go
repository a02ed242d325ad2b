package tokens

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Revoke ends connections on every node, with no help from WordPress. DeletePasswords then deletes their passwords.
func (k *Manager) Revoke(ctx context.Context, ids ...string) error {
	// The first failure starts no more, since each would wait out a store that is frozen. Those under way finish.
	all, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	all.SetLimit(256) // Writes that come together share a commit, or a trip to Redis.
	for _, id := range ids {
		if failed.Err() != nil {
			break
		}
		all.Go(safe.Task(func() error {
			c, err := k.Amend(ctx, id, func(c *Connection) error {
				if c.Revoked.IsZero() {
					c.Revoked = time.Now().UTC()
				}
				return nil
			})
			if err != nil {
				return err
			}
			return k.watch(ctx, &c)
		}))
	}
	// Those that did end must stop working, whatever became of the others.
	return cmp.Or(all.Wait(), k.Announce(ctx))
}

// End revokes a connection and deletes its password. If WordPress fails, the deletion is tried again later.
func (k *Manager) End(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	if err := k.Revoke(ctx, id); err != nil {
		return err
	}
	_ = k.DeletePasswords(ctx, id) // The connection is on the list of those that are due.
	return nil
}

// Due is a connection whose password is soon to be deleted. The few of all sites are in one list, which is cheap
// to look through often; a connection that ends by age is found by Lapsed.
type Due struct {
	Site string    `json:"site"`
	ID   string    `json:"id"`
	At   time.Time `json:"at"`
	// Tries counts those that failed because the user's application passwords are off.
	Tries int `json:"tries,omitzero"`
}

const (
	dueKind = "due"
	// SweepEvery is how often Lapsed must be called for every site.
	SweepEvery = time.Hour
	retryAfter = 30 * time.Second
)

func dueKey(site, id string) store.Key { return store.Key{Kind: dueKind, ID: site + " " + id} }

// watch puts a connection on the list if it was rotated or has ended, or will end before the next sweep.
func (k *Manager) watch(ctx context.Context, c *Connection) error {
	now := time.Now()
	switch {
	case c.Hub != nil: // It has no password.
	case c.Ended(now), len(c.Retired) > 0:
		return Postpone(ctx, k.Store, Due{Site: k.Site, ID: c.ID}, retryAfter)
	case c.Ended(now.Add(SweepEvery)):
		return Postpone(ctx, k.Store, Due{Site: k.Site, ID: c.ID}, c.Expires.Sub(now))
	}
	return nil
}

// Postpone makes a connection due after a wait. An entry that nothing settles lapses, and leaves the rest to the sweep.
func Postpone(ctx context.Context, s store.Store, due Due, wait time.Duration) error {
	due.At = time.Now().Add(wait)
	return store.Save(ctx, s, dueKey(due.Site, due.ID), due, wait+SweepEvery)
}

// AllDue lists the connections of every site that are waiting for DeletePasswords.
func AllDue(ctx context.Context, s store.Store) ([]Due, error) {
	return store.List[Due](ctx, s, "", dueKind)
}

// Lapsed puts on the list every connection of the site that still has a password that must go, or soon must.
func Lapsed(ctx context.Context, s store.Store, site string) error {
	k := &Manager{Site: site, Store: s}
	all, err := store.List[Connection](ctx, s, site, connectionKind)
	for i := range all {
		if err == nil && all[i].Password != nil {
			err = k.watch(ctx, &all[i])
		}
	}
	return err
}

// DeletePasswords deletes the password of a connection that has ended, and replaces one that is retired. It leaves any other alone.
func (k *Manager) DeletePasswords(ctx context.Context, id string) error {
	c, err := k.Get(ctx, id)
	if err == nil && c.unsettled(time.Now()) {
		err = k.settlePasswords(ctx, &c)
	}
	if err != nil && !errors.Is(err, ErrNoConnection) {
		return err
	}
	return k.Store.Delete(ctx, dueKey(k.Site, id))
}

func (k *Manager) discardPassword(ctx context.Context, c *Connection) error {
	self, err := k.SignIn(ctx, c)
	if err != nil {
		return err
	}
	if err = k.deleteRetired(ctx, c); err == nil {
		err = deletePassword(ctx, self, c.PasswordUUID)
	}
	if errors.Is(err, wordpress.ErrPassword) {
		err = self.WhyRefused(ctx, c.UserID)
	}
	// Any other password that WordPress refuses is gone already, or cannot delete itself.
	if err != nil && !refusesPassword(err) {
		return err
	}
	_, err = k.Amend(ctx, c.ID, func(c *Connection) error {
		c.Password = nil
		return nil
	})
	return err
}
