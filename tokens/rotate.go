package tokens

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Rotate gives a connection a new token, which needs no help from WordPress. It also retires the connection's
// password, since any copy of the store pairs that with the old token. DeletePasswords then replaces it.
func (m *Manager) Rotate(ctx context.Context, id string) (c Connection, token string, err error) {
	c, err = m.Update(ctx, id, func(c *Connection) error {
		token = c.NewToken()
		if !slices.Contains(c.Retired, c.PasswordUUID) {
			c.Retired = append(c.Retired, c.PasswordUUID)
		}
		return nil
	})
	if err == nil {
		_ = m.watch(ctx, &c) // The old token is gone, so the caller must get the new. The sweep makes up for this.
	}
	return c, token, err
}

// replacePassword gives a live connection a new password if its own is retired, and deletes the retired ones.
func (m *Manager) replacePassword(ctx context.Context, c *Connection) error {
	self, err := m.SignIn(ctx, c)
	if err == nil && slices.Contains(c.Retired, c.PasswordUUID) {
		err = m.mint(ctx, self, c, func(sealed []byte, uuid string) error {
			// Not Update: if the announcement failed, mint would delete a password that is stored.
			stored, err := m.Amend(ctx, c.ID, func(c *Connection) error {
				c.Password, c.PasswordUUID = sealed, uuid
				return nil
			})
			if err == nil {
				*c = stored
			}
			return err
		})
	}
	if err == nil {
		err = m.Announce(ctx)
	}
	if err != nil {
		return err
	}
	return m.deleteRetired(ctx, c)
}

// deleteRetired signs in with the connection's password, and deletes those that it had before.
func (m *Manager) deleteRetired(ctx context.Context, c *Connection) error {
	self, err := m.SignIn(ctx, c)
	for _, uuid := range c.Retired {
		if err != nil || uuid == c.PasswordUUID {
			continue
		}
		if err = self.DeletePassword(ctx, uuid); err == nil {
			_, err = m.Amend(ctx, c.ID, func(c *Connection) error {
				c.Retired = slices.DeleteFunc(c.Retired, func(retired string) bool { return retired == uuid })
				return nil
			})
		}
	}
	return err
}

// settlePasswords brings WordPress into line with a connection that has ended or was rotated.
func (m *Manager) settlePasswords(ctx context.Context, c *Connection) error {
	unlock, err := m.lockAccount(ctx, c.Account)
	if err != nil {
		return err
	}
	defer unlock()
	// Another node may have done it during the wait.
	if *c, err = m.Get(ctx, c.ID); err != nil || !c.unsettled(time.Now()) {
		return err
	}
	if c.Ended(time.Now()) {
		return m.discardPassword(ctx, c)
	}
	if err := m.replacePassword(ctx, c); !refusesPassword(err) {
		return err
	}
	return nil // The sweep tries again each hour, in case WordPress is mended.
}

func (c *Connection) unsettled(now time.Time) bool {
	return c.Password != nil && (c.Ended(now) || len(c.Retired) > 0)
}

func refusesPassword(err error) bool {
	return errors.Is(err, wordpress.ErrPassword) || errors.Is(err, wordpress.ErrNotMember)
}
