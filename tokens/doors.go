package tokens

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// Doors are the ways in that a site has open, and the lockouts that guard them.
type Doors struct {
	Token, OAuth, AppPassword bool
	JWT                       *JWTDoor // nil: closed

	IPLockout   ratelimit.Limit // zero: off
	UserLockout ratelimit.Limit // per user name and address
}

// Check refuses a door that is closed.
func (d *Doors) Check(door string) error {
	if open := map[string]bool{DoorToken: d.Token, DoorOAuth: d.OAuth, DoorJWT: d.JWT != nil, DoorAppPassword: d.AppPassword, DoorConsole: true}; !open[door] {
		return closedDoor(door)
	}
	return nil
}

// AuthRequest is a request for a way in.
type AuthRequest struct {
	Doors         *Doors
	Authorization string // the header's value
	Address       policy.Address
	Endpoint      string // the endpoint's URL
	// Epoch names the state of the site's connections that the request may rely on. See Manager.Announce.
	Epoch string
}

// Caller is whoever a credential proved to be.
type Caller struct {
	Door       string
	ID         string      // the connection's id, or "app:" and the application password's uuid
	Client     string      // the name of the connection or of the application password
	Connection *Connection // shared, so read only; nil for the app_password door
	Tiers      policy.Tiers
	User       *wordpress.User
	JWT        Assertion // empty for other doors
	// Authorization signs in to WordPress. It is never what a client sent, but for the app_password door.
	Authorization string

	entry *entry
}

// Invalidate makes the next request ask WordPress about the credential again.
func (c *Caller) Invalidate() {
	if c.entry != nil {
		c.entry.verdict.Store(nil)
	}
}

// deny makes the refusal of a credential that came by the door.
func deny(door string, reason fault.Reason, format string, args ...any) *fault.Error {
	return reason.Errorf(format, args...).Of(fault.Credential{Door: door})
}

func closedDoor(door string) *fault.Error {
	return deny(door, fault.DoorClosed, "This site does not accept the %s door. Use another kind of credential, or ask the operator to add it to `auth`.", door)
}

// Authenticate finds the caller. A refusal is fault.Denied. Any other error is the store's or WordPress's,
// and WordPress's has a Credential if only the user of a good one could not be checked.
func (m *Manager) Authenticate(ctx context.Context, auth *AuthRequest) (*Caller, error) {
	scheme, credential, _ := strings.Cut(strings.TrimSpace(auth.Authorization), " ")
	credential = strings.TrimSpace(credential)
	switch {
	case scheme == "":
		return nil, deny("", fault.NoCredential, "This endpoint needs a credential in the Authorization header.")
	case strings.EqualFold(scheme, "Basic"):
		return m.appPassword(ctx, auth, credential)
	case !strings.EqualFold(scheme, "Bearer"):
		return nil, deny("", fault.BadScheme, `The Authorization header must be "Bearer", a space and the token, or "Basic" with an application password.`)
	case unexpanded(credential):
		return nil, deny(DoorToken, fault.UnsetVariable, "The Authorization header holds no token: it is empty, or the name of an environment variable that was sent as text. Set the variable where the client starts.")
	case strings.Count(credential, ".") == 2:
		return m.jwt(ctx, auth, credential)
	}
	return m.token(ctx, auth, credential)
}

func unexpanded(token string) bool {
	return token == "" || token == "undefined" || token == "null" || strings.ContainsAny(token[:1], "$%{<")
}

var errBadToken = deny(DoorToken, fault.BadToken, "The token is not valid for this site. Check that it was copied whole, or ask for a new one.")

func (m *Manager) token(ctx context.Context, auth *AuthRequest, token string) (*Caller, error) {
	id, ok := idOf(token)
	if ok && !auth.Doors.Token {
		return nil, closedDoor(DoorToken)
	}
	err := ErrNoConnection
	var caller *Caller
	if ok {
		digest := sha256.Sum256([]byte(token))
		caller, err = m.Enter(ctx, auth.Epoch, id, func(c *Connection) bool {
			return c.Door == DoorToken && subtle.ConstantTimeCompare(c.Digest, digest[:]) == 1
		})
	}
	if errors.Is(err, ErrNoConnection) {
		return nil, m.wrongGuess(ctx, auth, errBadToken)
	}
	return caller, err
}

// Resume checks again a caller whose request is over, for work that runs later. Its access token may have lapsed since.
func (m *Manager) Resume(ctx context.Context, auth *AuthRequest, was *Caller) (*Caller, error) {
	if was.Connection == nil {
		auth.Authorization = was.Authorization
		return m.Authenticate(ctx, auth)
	}
	if err := auth.Doors.Check(was.Door); err != nil {
		return nil, err
	}
	caller, err := m.Enter(ctx, auth.Epoch, was.ID, func(c *Connection) bool {
		return c.Door != DoorToken || bytes.Equal(c.Digest, was.Connection.Digest)
	})
	if errors.Is(err, ErrNoConnection) {
		return nil, was.Connection.denial(fault.Revoked, "The credential was rotated or removed.")
	}
	if err == nil {
		if caller.Tiers &= was.Tiers; was.Door == DoorJWT {
			caller.JWT = auth.Doors.JWT.Assert(was.JWT.Claims) // A reload may have named another claim for groups.
		}
	}
	return caller, err
}

// Enter makes a caller of a connection. fits says whether the client's credential is this connection's; if it
// is not, the error is ErrNoConnection.
func (m *Manager) Enter(ctx context.Context, epoch, id string, fits func(*Connection) bool) (*Caller, error) {
	e, c, err := m.connection(ctx, epoch, id, fits)
	if err != nil {
		return nil, err
	}
	if v := e.verdict.Load(); v != nil && v.password.UUID != c.PasswordUUID { // It was replaced.
		e.verdict.CompareAndSwap(v, nil)
	}
	v := e.current(func() verdict {
		v := m.recheck(context.WithoutCancel(ctx), c)
		v.password.UUID = c.PasswordUUID
		return v
	})
	switch {
	case errors.Is(v.err, wordpress.ErrPassword):
		// A revocation on another node deletes the password, and this node may not have heard of it yet.
		e.stored.Store(nil)
		if _, _, err := m.connection(ctx, epoch, id, fits); err != nil {
			return nil, err
		}
		return nil, c.denial(fault.Suspended, "WordPress refuses this connection's application password, so the connection is suspended. "+
			"It resumes when WordPress is mended, unless the password was revoked or its user deleted. If so: "+reconnect(c.Door))
	case fault.ReasonOf(v.err).Kind() == fault.Upstream:
		return nil, fault.From(v.err).Of(c.Credential())
	case v.err != nil:
		return nil, v.err
	}
	return &Caller{Door: c.Door, ID: c.ID, Client: c.Name, Connection: c, Tiers: c.Tiers, User: v.user, Authorization: v.authorization, entry: e}, nil
}

// connection returns a live connection. Only a yes comes from the cache: every no is the store's.
func (m *Manager) connection(ctx context.Context, epoch, id string, fits func(*Connection) bool) (*entry, *Connection, error) {
	now := time.Now()
	if e := m.Cache.find(id); e != nil {
		if s := e.stored.Load(); s != nil && s.epoch == epoch && now.Before(s.until) && !s.Ended(now) && fits(&s.Connection) {
			return e, &s.Connection, nil
		}
	}
	c, err := m.Get(ctx, id)
	switch {
	case err != nil:
		return nil, nil, err
	case !fits(&c):
		return nil, nil, ErrNoConnection
	case c.State(now) == Revoked:
		return nil, nil, c.denial(fault.Revoked, "This connection was revoked. "+reconnect(c.Door))
	case c.State(now) == Expired:
		return nil, nil, c.denial(fault.Expired, "This connection expired on "+c.Expires.UTC().Format(time.DateTime)+" UTC. "+reconnect(c.Door))
	}
	e, s := m.Cache.add(c.ID), &stored{Connection: c, epoch: epoch, until: now.Add(recheckEvery)}
	e.stored.Store(s)
	return e, &s.Connection, nil
}

// reconnect says how to replace a connection of the door.
func reconnect(door string) string {
	switch door {
	case DoorToken:
		return "Ask for a new token."
	case DoorJWT:
		return "Link the subject again in the console, or ask the operator to do so with `caddy wpmcp link`."
	}
	return "Sign out in the client, and connect again."
}

func (c *Connection) denial(reason fault.Reason, message string) error {
	return reason.Errorf("%s", message).Of(fault.Credential{Door: c.Door, User: c.User, Connection: c.ID})
}

// Credential names the connection in an error.
func (c *Connection) Credential() fault.Credential {
	return fault.Credential{Door: c.Door, User: c.User, Connection: c.ID, Client: c.Name, Tiers: c.Tiers.Names()}
}

// recheck asks WordPress about the connection's user, and notes the use and any suspension.
func (m *Manager) recheck(ctx context.Context, c *Connection) verdict {
	if c.Hub != nil { // There is no WordPress to ask.
		_ = m.noteUse(ctx, c.ID, false)
		return verdict{user: &wordpress.User{Login: c.User}}
	}
	self, err := m.SignIn(ctx, c)
	if err != nil {
		return verdict{err: err}
	}
	user, err := m.identify(ctx, self, c)
	if errors.Is(err, wordpress.ErrPassword) {
		// Only this route tells a password that WordPress refused from one that it never looked at.
		if _, why := self.Introspect(ctx); fault.Is(why, fault.PasswordsOff) {
			err = why
		}
	}
	if err != nil && !errors.Is(err, wordpress.ErrPassword) {
		return verdict{err: err}
	}
	if noted := m.noteUse(ctx, c.ID, err != nil); errors.Is(noted, ErrNoConnection) { // It has just been set aside with its installation.
		return verdict{err: noted}
	}
	return verdict{user: user, authorization: self.Authorization, err: err}
}

// noteUse stores the time of a use, or of a first refusal. They are for people to read, so a failure need refuse nobody.
func (m *Manager) noteUse(ctx context.Context, id string, refused bool) error {
	_, err := m.Amend(ctx, id, func(c *Connection) error {
		if now := time.Now().UTC().Truncate(time.Second); !refused {
			c.LastUsed, c.Suspended = now, time.Time{}
		} else if c.Suspended.IsZero() {
			c.Suspended = now
		}
		return nil
	})
	return err
}

// identify asks WordPress whom the client signs in as. Every caller's user comes from here.
func (m *Manager) identify(ctx context.Context, self wordpress.Client, by *Connection) (*wordpress.User, error) {
	user, err := self.Me(ctx)
	if err == nil && m.Recognize != nil {
		err = m.Recognize(ctx, self, user, by)
	}
	return user, err
}
