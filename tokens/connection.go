// Package tokens keeps a site's connections, and lets callers in through the four doors.
package tokens

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// The doors. A person's sign-in to the console is kept as a connection too, which no door of the endpoint opens.
const (
	DoorToken       = "token"
	DoorOAuth       = "oauth"
	DoorJWT         = "jwt"
	DoorAppPassword = "app_password"
	DoorConsole     = "console"
)

// Connection joins a client to one WordPress user, through an application password that only the gateway knows.
type Connection struct {
	ID       string `json:"id"`
	Door     string `json:"door"`
	Name     string `json:"name"`               // the token's name, or what the client calls itself
	ClientID string `json:"client_id,omitzero"` // of an OAuth client
	Subject  string `json:"subject,omitzero"`   // of a linked JWT
	Setup    string `json:"setup,omitzero"`     // the client whose configuration the console showed with the token

	User    string `json:"user"` // the login name
	UserID  int    `json:"user_id"`
	Account string `json:"account"` // names the user alike on every site of a network

	Tiers     policy.Tiers    `json:"tiers"`
	Tools     policy.Patterns `json:"tools,omitempty"`     // none: all
	IPs       policy.Ranges   `json:"ips,omitempty"`       // none: anywhere
	RateLimit int             `json:"rate_limit,omitzero"` // calls a minute, within the site's own limits

	Created   time.Time `json:"created"`
	Expires   time.Time `json:"expires,omitzero"`   // zero: never
	LastUsed  time.Time `json:"last_used,omitzero"` // to the minute
	Suspended time.Time `json:"suspended,omitzero"` // since when WordPress refuses the password
	Revoked   time.Time `json:"revoked,omitzero"`

	Digest       []byte `json:"digest,omitzero"`   // SHA-256 of the client's secret
	Password     []byte `json:"password,omitzero"` // sealed; gone once it is deleted in WordPress
	PasswordUUID string `json:"password_uuid"`
	// Retired holds the uuids of passwords that a rotation has yet to replace or to delete.
	Retired []string `json:"retired,omitempty"`

	Grant Grant `json:"grant,omitzero"` // of the oauth and jwt doors
	Hub   *Hub  `json:"hub,omitzero"`   // of a connection of store.Hubs
}

// The states of a connection.
const (
	Active    = "active"
	Suspended = "suspended"
	Expired   = "expired"
	Revoked   = "revoked"
)

// State says whether the connection works.
func (c *Connection) State(now time.Time) string {
	switch {
	case !c.Revoked.IsZero():
		return Revoked
	case !c.Expires.IsZero() && !now.Before(c.Expires):
		return Expired
	case !c.Suspended.IsZero():
		return Suspended
	}
	return Active
}

// Ended reports whether the connection will never work again.
func (c *Connection) Ended(now time.Time) bool {
	state := c.State(now)
	return state == Revoked || state == Expired
}

// remembered is how long an ended connection is kept, so that its client is told why and is not taken for a guesser.
const remembered = 30 * 24 * time.Hour

// ttl runs from the deletion of the password or, for a hub, which has none, from its end.
func (c *Connection) ttl() time.Duration {
	switch {
	case c.Hub == nil && c.Password == nil, c.Hub != nil && !c.Revoked.IsZero():
		return remembered
	case c.Hub != nil && !c.Expires.IsZero():
		return remembered + max(time.Until(c.Expires), 0)
	}
	return 0
}

// Manager works on one site's connections.
type Manager struct {
	Site      string
	Store     store.Store
	Keys      *keyring.Ring
	Limiter   ratelimit.Limiter
	WordPress wordpress.Client // anonymous
	Cache     *Cache
	// Announce makes every node drop what it has cached of the site's connections.
	Announce func(ctx context.Context) error
	// Recognize, if set, is shown each user for whom WordPress vouches, and a client that signs in as that user.
	// by is the connection whose password that is, or nil.
	Recognize func(ctx context.Context, self wordpress.Client, user *wordpress.User, by *Connection) error
	// Withheld, if set, reports whether this node holds a revocation of c that the store has not taken yet.
	Withheld func(c *Connection) bool
	// Missing, if set, may give a fault of the store as the reason why it has no such connection.
	Missing func(ctx context.Context, cached bool) error
}

const connectionKind = "connection"

// ErrNoConnection means that the site has no such connection.
var ErrNoConnection = errors.New("there is no such connection")

func (m *Manager) key(id string) store.Key {
	return store.Key{Site: m.Site, Kind: connectionKind, ID: id}
}

// Get returns a connection, which may have ended.
func (m *Manager) Get(ctx context.Context, id string) (Connection, error) {
	c, err := store.Load[Connection](ctx, m.Store, m.key(id))
	if errors.Is(err, store.ErrNotFound) {
		if err = ErrNoConnection; m.Missing != nil {
			err = cmp.Or(m.Missing(ctx, m.Cache.find(id) != nil), err)
		}
	} else if err == nil {
		m.overlay(&c)
	}
	return c, err
}

// overlay shows a revocation that the store has not taken yet.
func (m *Manager) overlay(c *Connection) {
	if m.Withheld != nil && c.Revoked.IsZero() && m.Withheld(c) {
		c.Revoked = time.Now().UTC()
	}
}

// All returns every connection, oldest first.
func (m *Manager) All(ctx context.Context) ([]Connection, error) {
	all, err := store.List[Connection](ctx, m.Store, m.Site, connectionKind)
	slices.SortStableFunc(all, func(a, b Connection) int { return a.Created.Compare(b.Created) })
	return all, err
}

// List is All without the connections that are revoked.
func (m *Manager) List(ctx context.Context) ([]Connection, error) {
	all, err := m.All(ctx)
	return slices.DeleteFunc(all, func(c Connection) bool {
		m.overlay(&c)
		return !c.Revoked.IsZero() || c.abandoned(time.Now())
	}), err
}

// Update changes a connection, and the change holds on every node from the next request. change may run more than once.
func (m *Manager) Update(ctx context.Context, id string, change func(*Connection) error) (Connection, error) {
	c, err := m.Amend(ctx, id, change)
	if err != nil {
		return c, err
	}
	return c, m.Announce(ctx)
}

// Amend is Update for a change that other nodes may learn of up to a minute late.
func (m *Manager) Amend(ctx context.Context, id string, change func(*Connection) error) (Connection, error) {
	return store.Update(ctx, m.Store, m.key(id), func(c *Connection, found bool) (time.Duration, error) {
		if !found {
			return 0, ErrNoConnection
		}
		err := change(c)
		return c.ttl(), err
	})
}

// A token is the prefix, its connection's id, and a secret.
const (
	tokenPrefix = "wpmcp_"
	idBytes     = 8
	secretBytes = 24
	tokenLength = len(tokenPrefix) + 2*idBytes + 2*secretBytes
)

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // It never fails.
	return hex.EncodeToString(random)
}

// NewID makes a connection's id.
func NewID() string { return randomHex(idBytes) }

// NewToken gives the connection a new token, in place of any other, and returns it.
func (c *Connection) NewToken() string {
	token := tokenPrefix + c.ID + randomHex(secretBytes)
	digest := sha256.Sum256([]byte(token))
	c.Digest = digest[:]
	return token
}

// idOf returns the id of the connection that a token names.
func idOf(token string) (id string, ok bool) {
	if len(token) != tokenLength || !strings.HasPrefix(token, tokenPrefix) {
		return "", false
	}
	return token[len(tokenPrefix):][:2*idBytes], true
}
