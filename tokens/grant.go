package tokens

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
)

const (
	// CodeLife is how long an approval waits for its code to be redeemed.
	CodeLife = time.Minute
	// idleLife is how long an OAuth connection lasts without a refresh.
	idleLife = 30 * 24 * time.Hour
	// graceSteps bounds the rotations that a grant remembers, however often its client refreshes.
	graceSteps = 64
)

// Grant is what a connection of the oauth or jwt door keeps beyond the others. It holds no token.
type Grant struct {
	Issuer     string `json:"issuer,omitzero"`      // of a linked subject
	SelfLinked bool   `json:"self_linked,omitzero"` // by its user, and not by the operator

	RedirectURI string `json:"redirect_uri,omitzero"` // where the code went
	// Generation counts refresh tokens, and is 0 until the code is redeemed. KeyID names the key of the newest.
	Generation int        `json:"generation,omitzero"`
	KeyID      string     `json:"key_id,omitzero"`
	Spent      []Spending `json:"spent,omitempty"` // within the grace period, oldest first
}

// Spending is when a refresh token was first used. It also stands for those that followed within a step.
type Spending struct {
	Generation int       `json:"generation"`
	At         time.Time `json:"at"`
}

// Terms are the operator's limits on OAuth connections.
type Terms struct {
	Grace  time.Duration // in which a spent refresh token still works
	MaxAge time.Duration // zero: none
}

var (
	// ErrEnded means that the connection is revoked, or has lapsed.
	ErrEnded = errors.New("the connection has ended")
	// ErrReused means that a code or a refresh token was used again, so that two parties may hold it.
	ErrReused = errors.New("it was used before")
)

// abandoned reports whether the connection is an approval that lapsed before its client came for it.
func (c *Connection) abandoned(now time.Time) bool {
	return c.Door == DoorOAuth && c.Grant.Generation == 0 && c.Ended(now)
}

// AwaitRedemption gives a new OAuth connection CodeLife, after which its password is deleted unless Advance has come.
func (m *Manager) AwaitRedemption(ctx context.Context, id string) error {
	c, err := m.Amend(ctx, id, func(c *Connection) error {
		c.Expires = time.Now().UTC().Add(CodeLife)
		return nil
	})
	if err != nil {
		return err
	}
	return m.watch(ctx, &c)
}

// Advance spends a connection's refresh token of one generation, or its code, which is generation 0. It is one
// compare-and-swap, so it holds across nodes. After ErrReused, the caller ends the connection.
func (m *Manager) Advance(ctx context.Context, id string, generation int, terms Terms) (Connection, error) {
	keyID, _, err := m.Keys.Key(ctx, refreshPurpose(m.Site))
	if err != nil {
		return Connection{}, err
	}
	c, err := m.Amend(ctx, id, func(c *Connection) error { return c.advance(time.Now().UTC(), generation, keyID, terms) })
	if err != nil {
		return c, err
	}
	_ = m.watch(ctx, &c) // The token is spent, so the client must get the next. The sweep makes up for this.
	return c, nil
}

func (c *Connection) advance(now time.Time, generation int, keyID string, terms Terms) error {
	g, limit := &c.Grant, c.Created.Add(terms.MaxAge)
	if c.Ended(now) || terms.MaxAge > 0 && !now.Before(limit) {
		return ErrEnded
	}
	g.Spent = slices.DeleteFunc(g.Spent, func(s Spending) bool { return now.Sub(s.At) >= terms.Grace })
	switch {
	case generation >= g.Generation: // It is greater when the store was put back to an older copy.
		if generation > 0 && (len(g.Spent) == 0 || now.Sub(g.Spent[len(g.Spent)-1].At) >= terms.Grace/graceSteps) {
			g.Spent = append(g.Spent, Spending{Generation: generation, At: now})
		}
		g.Generation, g.KeyID = generation+1, keyID
	case len(g.Spent) == 0 || generation < g.Spent[0].Generation:
		return ErrReused
	}
	// Refreshing does not keep alive a connection whose password was revoked in WordPress.
	if c.Suspended.IsZero() {
		c.Expires = now.Add(idleLife)
	}
	if terms.MaxAge > 0 && limit.Before(c.Expires) {
		c.Expires = limit
	}
	return nil
}

// A refresh token names its connection, generation and key, and ends in their HMAC. So a repeat gets the same
// successor although none is stored, and a spent token is told from a made-up one however old it is.
const refreshPrefix = "wpmcp_refresh"

func refreshPurpose(site string) string { return "refresh token " + site }

func (m *Manager) refreshToken(ctx context.Context, site, id string, generation int, keyID string) (string, error) {
	key, err := m.Keys.KeyByID(ctx, keyID, refreshPurpose(site))
	if err != nil {
		return "", err
	}
	body := fmt.Sprintf("%s_%s_%d_%s", refreshPrefix, id, generation, keyID)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(body))
	return fmt.Sprintf("%s_%x", body, mac.Sum(nil)), nil
}

// RefreshToken is the connection's newest.
func (m *Manager) RefreshToken(ctx context.Context, c *Connection) (string, error) {
	return m.refreshToken(ctx, m.Site, c.ID, c.Grant.Generation, c.Grant.KeyID)
}

// ReadRefreshToken returns keyring.ErrInvalid for any text that the site did not issue as a refresh token.
func (m *Manager) ReadRefreshToken(ctx context.Context, token string) (id string, generation int, err error) {
	parts := strings.SplitN(strings.TrimPrefix(token, refreshPrefix+"_"), "_", 3)
	if len(parts) < 3 || len(parts[2]) < keyring.IDLength {
		return "", 0, keyring.ErrInvalid
	}
	generation, _ = strconv.Atoi(parts[1]) // Any other spelling fails the comparison.
	return parts[0], generation, m.Keys.UnderAnyName(ctx, m.Site, func(site string) error {
		issued, err := m.refreshToken(ctx, site, parts[0], generation, parts[2][:keyring.IDLength])
		if err == nil && !hmac.Equal([]byte(issued), []byte(token)) {
			err = keyring.ErrInvalid
		}
		return err
	})
}
