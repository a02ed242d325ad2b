package tokens

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// ErrCapability means that the user lacks the capability that the site asks of all who connect.
var ErrCapability = errors.New("the WordPress user lacks the capability to connect")

// Mint makes the connection's application password, and stores the connection. c has all but its user and password.
func (m *Manager) Mint(ctx context.Context, proof Proof, c Connection) (_ Connection, err error) {
	ctx = context.WithoutCancel(ctx) // Stopping halfway would leave a password behind.
	proven := m.WordPress.As(proof.Authorization)
	given, err := m.Examine(ctx, proof)
	if err != nil {
		return c, err
	}
	user, err := m.identify(ctx, proven, nil)
	if err == nil {
		c.User, c.UserID, c.Account = user.Login, user.ID, accountOf(user)
		var unlock func()
		if unlock, err = m.lockAccount(ctx, c.Account); err == nil {
			defer unlock()
		}
	}
	if proof.AppID != "" {
		// Deferred, so that it follows the minting and precedes the unlock.
		defer func() {
			if spendErr := deletePassword(ctx, proven, given.UUID); spendErr != nil && err == nil {
				// A live password in a browser's history must not come with a working connection.
				_ = m.Revoke(ctx, c.ID) // DeletePasswords finishes it.
				err = spendErr
			}
		}()
	}
	if err != nil {
		return c, err
	}
	if !policy.Capabilities(user.Capabilities).Any(proof.Capabilities...) {
		return c, fmt.Errorf("%w: %s needs %s", ErrCapability, user.Login, strings.Join(proof.Capabilities, " or "))
	}
	asked := c.Tiers
	if c.Tiers &= proof.Roles.For(user.Roles); c.Tiers == 0 && asked != 0 {
		return c, fault.TierCapped.Page("Your role does not allow this",
			fmt.Sprintf("This site does not give %s to applications of the WordPress user %s. Nothing was connected.", asked, user.Login),
			"Start again and let the application read, or ask an administrator for another role.").WithStatus(http.StatusForbidden)
	}
	err = m.mint(ctx, proven, &c, func(sealed []byte, uuid string) error {
		c.Created, c.Password, c.PasswordUUID = time.Now().UTC(), sealed, uuid
		if err := m.watch(ctx, &c); err != nil {
			return err
		}
		return m.Add(ctx, &c)
	})
	return c, err
}

// lockAccount serialises changes to a user's passwords, which WordPress rewrites as one row and so loses when
// they overlap. The lock belongs to no site, because a network's sites share their users.
func (m *Manager) lockAccount(ctx context.Context, account string) (unlock func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, 2*m.WordPress.Timeout)
	defer cancel()
	lock, err := m.Store.Acquire(waiting, store.Key{Kind: "account", ID: account})
	if err != nil {
		return nil, err
	}
	// PHP goes on with the write if the store freezes, or this node dies.
	if err := lock.Extend(ctx, m.WordPress.Timeout); err != nil {
		lock.Unlock()
		return nil, err
	}
	return lock.Unlock, nil
}

// passwordTries allows for writes to the row that the lock cannot cover, such as a person's own.
const passwordTries = 3

// mint makes a password for the connection, and hands it to keep, sealed, once it is known to work.
func (m *Manager) mint(ctx context.Context, proven wordpress.Client, c *Connection, keep func(sealed []byte, uuid string) error) error {
	for range passwordTries {
		// WordPress 6.1 refuses a repeated name.
		made, err := proven.CreatePassword(ctx, fmt.Sprintf("MCP: %.60s (%s, %s)", wordpress.PlainText(c.Name), c.ID, randomHex(2)), "")
		if err != nil {
			return err
		}
		_, err = m.WordPress.As(wordpress.Basic(c.User, made.Secret)).Introspect(ctx)
		if errors.Is(err, wordpress.ErrPassword) {
			continue
		}
		var sealed []byte
		if err == nil {
			sealed, err = m.Keys.Seal(ctx, m.purpose(c), []byte(made.Secret))
		}
		if err == nil {
			err = keep(sealed, made.UUID)
		}
		if err != nil {
			_ = proven.DeletePassword(ctx, made.UUID) // If this fails too, nobody knows the password.
		}
		return err
	}
	return errors.New("WordPress lost each application password that it made; try again when nothing else is changing this user's passwords")
}

func (m *Manager) purpose(c *Connection) string { return "password " + m.Site + " " + c.ID }

// SignIn returns a client that signs in with the connection's password.
func (m *Manager) SignIn(ctx context.Context, c *Connection) (wordpress.Client, error) {
	password, err := m.Keys.Open(ctx, m.purpose(c), c.Password)
	return m.WordPress.As(wordpress.Basic(c.User, string(password))), err
}

// deletePassword has a password delete itself, and makes sure that an overlapping write did not bring it back.
func deletePassword(ctx context.Context, self wordpress.Client, uuid string) error {
	for try := range passwordTries {
		if err := self.DeletePassword(ctx, uuid); try > 0 && errors.Is(err, wordpress.ErrPassword) {
			return nil // It had gone, and only the check failed.
		} else if err != nil {
			return err
		}
		// A plugin that has just let the password through may tell those who have none of its maintenance.
		if _, err := self.Introspect(ctx); errors.Is(err, wordpress.ErrPassword) || fault.Is(err, fault.Maintenance) {
			return nil
		}
	}
	return errors.New("the application password still works after it was deleted")
}
