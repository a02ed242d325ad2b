package tokens

import (
	"context"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// identify asks WordPress whom the client signs in as. Every caller's user comes from here.
func (k *Manager) identify(ctx context.Context, self wordpress.Client, by *Connection) (*wordpress.User, error) {
	user, err := self.Me(ctx)
	if err == nil && k.Recognize != nil {
		err = k.Recognize(ctx, self, user, by)
	}
	return user, err
}

// Registered is the date of the user's registration, as it was when the connection was made.
func (c *Connection) Registered() string { return c.Account[strings.LastIndexByte(c.Account, ' ')+1:] }

// All is List with the connections that are revoked.
func (k *Manager) All(ctx context.Context) ([]Connection, error) {
	all, err := store.List[Connection](ctx, k.Store, k.Site, connectionKind)
	slices.SortStableFunc(all, func(a, b Connection) int { return a.Created.Compare(b.Created) })
	return all, err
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

// Clear forgets every credential, so that WordPress is asked about each again.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
}
