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
func (m *Manager) Revoke(ctx context.Context, ids ...string) error {
	// The first failure starts no more, since each would wait out a store that is frozen. Those under way finish.
	all, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	all.SetLimit(256) // Writes that come together share a commit, or a trip to Redis.
	for _, id := range ids {
		if failed.Err() != nil {
			break
		}
		all.Go(safe.Task(func() error {
			c, err := m.Amend(ctx, id, func(c *Connection) error {
				if c.Revoked.IsZero() {
					c.Revoked = time.Now().UTC()
				}
				return nil
			})
			if err != nil {
				return err
			}
			return m.watch(ctx, &c)
		}))
	}
	// Those that did end must stop working, whatever became of the others.
	return cmp.Or(all.Wait(), m.Announce(ctx))
}

// End revokes a connection and deletes its password. If WordPress fails, the deletion is tried again later.
func (m *Manager) End(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	if err := m.Revoke(ctx, id); err != nil {
		return err
	}
	_ = m.DeletePasswords(ctx, id) // The connection is on the list of those that are due.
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
func (m *Manager) watch(ctx context.Context, c *Connection) error {
	now := time.Now()
	switch {
	case c.Hub != nil: // It has no password.
	case c.Ended(now), len(c.Retired) > 0:
		return Postpone(ctx, m.Store, Due{Site: m.Site, ID: c.ID}, retryAfter)
	case c.Ended(now.Add(SweepEvery)):
		return Postpone(ctx, m.Store, Due{Site: m.Site, ID: c.ID}, c.Expires.Sub(now))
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

// ForgetDue takes a site's connections off the list of those that wait for DeletePasswords.
func ForgetDue(ctx context.Context, s store.Store, site string) error {
	all, err := AllDue(ctx, s)
	for _, due := range all {
		if err == nil && due.Site == site {
			err = s.Delete(ctx, dueKey(site, due.ID))
		}
	}
	return err
}

// Lapsed puts on the list every connection of the site that still has a password that must go, or soon must.
func Lapsed(ctx context.Context, s store.Store, site string) error {
	m := &Manager{Site: site, Store: s}
	all, err := m.All(ctx)
	for i := range all {
		if err == nil && all[i].Password != nil {
			err = m.watch(ctx, &all[i])
		}
	}
	return err
}

// DeletePasswords deletes the password of a connection that has ended, and replaces one that is retired. It leaves any other alone.
func (m *Manager) DeletePasswords(ctx context.Context, id string) error {
	c, err := m.Get(ctx, id)
	if err == nil && c.unsettled(time.Now()) {
		err = m.settlePasswords(ctx, &c)
	}
	if err != nil && !errors.Is(err, ErrNoConnection) {
		return err
	}
	return m.Store.Delete(ctx, dueKey(m.Site, id))
}

func (m *Manager) discardPassword(ctx context.Context, c *Connection) error {
	self, err := m.SignIn(ctx, c)
	if err != nil {
		return err
	}
	if err = m.deleteRetired(ctx, c); err == nil {
		err = deletePassword(ctx, self, c.PasswordUUID)
	}
	if errors.Is(err, wordpress.ErrPassword) {
		err = self.WhyRefused(ctx, c.UserID)
	}
	// Any other password that WordPress refuses is gone already, or cannot delete itself.
	if err != nil && !refusesPassword(err) {
		return err
	}
	_, err = m.Amend(ctx, c.ID, func(c *Connection) error {
		c.Password = nil
		return nil
	})
	return err
}
