package tokens

import (
	"context"
	"fmt"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Proof is one of a user's application passwords, with which a connection's own is minted.
type Proof struct {
	Authorization string // as wordpress.Basic gives it
	// AppID marks a password that came through a browser. It must have been made for this id, and it is deleted
	// whether or not a connection comes of it.
	AppID string
	// Capabilities are those of which the user needs one.
	Capabilities []string
	// Roles narrows the connection's tiers, where they were chosen before the user was known.
	Roles policy.Ceiling
}

// Examine describes the proof's password. One that was made for another sign-in is a wrong password.
func (m *Manager) Examine(ctx context.Context, proof Proof) (wordpress.Password, error) {
	given, err := m.WordPress.As(proof.Authorization).Introspect(ctx)
	if err == nil && proof.AppID != "" && !strings.EqualFold(given.AppID, proof.AppID) {
		return given, fmt.Errorf("%w: it was made for another sign-in", wordpress.ErrPassword)
	}
	return given, err
}

// Discard deletes a password that Examine passed, and of which no connection is to come.
func (m *Manager) Discard(ctx context.Context, proof Proof, given wordpress.Password) error {
	proven := m.WordPress.As(proof.Authorization)
	user, err := proven.Me(ctx)
	if err != nil {
		return err
	}
	// The password is in a browser's history, so it goes even while the store is down and gives no lock.
	if unlock, err := m.lockAccount(ctx, accountOf(user)); err == nil {
		defer unlock()
	}
	return deletePassword(ctx, proven, given.UUID)
}

func accountOf(user *wordpress.User) string {
	return fmt.Sprint(user.ID, " ", user.Login, " ", user.Registered)
}

// Registered is the date of the user's registration, as it was when the connection was made.
func (c *Connection) Registered() string { return c.Account[strings.LastIndexByte(c.Account, ' ')+1:] }
