package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// DefaultLife is how long a token lasts unless told otherwise.
const DefaultLife = 90 * 24 * time.Hour

// Never is the ExpiresIn of a connection that does not expire.
const Never = -1

// NewConnection asks for a connection. In the console it is always the signed-in person's own.
type NewConnection struct {
	User     string `json:"user"`     // login name or email address
	Password string `json:"password"` // one of the user's application passwords, which is used once and not kept
	Name     string `json:"name"`
	Client   string `json:"-"` // the ID of the Client that the console sets up with the token

	Tiers     []string `json:"tiers"` // default: read
	Tools     []string `json:"tools"`
	IPs       []string `json:"ips"`
	RateLimit int      `json:"rate_limit"` // calls a minute
	ExpiresIn int64    `json:"expires_in"` // seconds; 0 is DefaultLife
}

// Token is a connection with its token, which is shown this once.
type Token struct {
	Connection
	Token    string   `json:"token"`
	Endpoint string   `json:"endpoint"`
	Warnings []string `json:"warnings,omitempty"`
	Client   string   `json:"-"` // the ID of the Client that a rotated token is for, if that is known
}

const (
	maxName   = 100
	maxListed = 200 // tool patterns, and address ranges
	maxLife   = 100 * 365 * 24 * 60 * 60
)

func (n *NewConnection) connection(door string) (c tokens.Connection, err error) {
	c = tokens.Connection{ID: tokens.NewID(), Door: door, Name: strings.Join(strings.Fields(n.Name), " "), RateLimit: n.RateLimit, Setup: n.Client}
	var tiersErr, toolsErr, rangesErr error
	c.Tiers, tiersErr = policy.ParseTiers(n.Tiers...)
	c.Tools, toolsErr = policy.ParsePatterns(n.Tools...)
	c.IPs, rangesErr = policy.ParseRanges(n.IPs...)
	c.Tiers = cmp.Or(c.Tiers, policy.Read)
	switch err := cmp.Or(tiersErr, toolsErr, rangesErr); {
	case err != nil:
		return c, mistake("%v", err)
	case c.Name == "" || utf8.RuneCountInString(c.Name) > maxName || strings.ContainsFunc(c.Name, unicode.IsControl):
		return c, mistake("the connection needs a name of 1 to %d printable characters, such as the client that will use it", maxName)
	case len(c.Tools) > maxListed || len(c.IPs) > maxListed:
		return c, mistake("a connection has at most %d tool patterns and %d address ranges", maxListed, maxListed)
	case n.RateLimit < 0:
		return c, mistake("the rate limit is %d: give a number of calls a minute, or leave it out", n.RateLimit)
	case n.ExpiresIn < Never || n.ExpiresIn > maxLife:
		return c, mistake("the expiry must be in the next hundred years, or never")
	case n.ExpiresIn != Never:
		c.Expires = time.Now().UTC().Add(cmp.Or(time.Duration(n.ExpiresIn)*time.Second, DefaultLife))
	}
	return c, nil
}

// mint makes the connection, on the record.
func (n *NewConnection) mint(ctx context.Context, req *gateway.Request, action string, c *tokens.Connection) error {
	user, password := strings.TrimSpace(n.User), strings.TrimSpace(n.Password)
	proof := tokens.Proof{Authorization: wordpress.Basic(user, password), Capabilities: req.Endpoint.Capabilities}
	switch {
	case !IsOperator(req) && !req.Endpoint.Allow.Has(c.Tiers):
		return mistake("this site does not allow %s", c.Tiers&^req.Endpoint.Allow)
	case !IsOperator(req) && !Grantable(req).Has(c.Tiers):
		return mistake("this site does not give %s to agents of your role", c.Tiers&^Grantable(req))
	case !IsOperator(req):
		proof.Authorization = req.Caller.Authorization
	case user == "" || password == "":
		return mistake("a user and one of that user's application passwords are needed; make one in WordPress under Users, Profile, Application Passwords")
	}
	return act(ctx, req, action, "connection:"+c.ID, func(ctx context.Context, record *audit.Record) (err error) {
		*c, err = req.Connections.Mint(ctx, proof, *c)
		switch {
		case errors.Is(err, wordpress.ErrPassword):
			return mistake("WordPress does not accept this application password for %q. An account's own password never works: make an application password "+
				"under Users, Profile. If it is right, a server in front of PHP may be dropping the Authorization header; `caddy wpmcp doctor` checks that", user)
		case errors.Is(err, tokens.ErrCapability):
			return mistake("%v; give the user a role that has it, or choose another user", err)
		case errors.Is(err, wordpress.ErrNotMember):
			return mistake("%v; add the user to it under Users, or choose another user", err)
		case err != nil:
			return err
		}
		record.User, record.Connection, record.Client, record.Tiers = c.User, c.ID, c.Name, c.Tiers.Names()
		req.EmitConnected(c)
		return nil
	})
}

// CreateToken makes a connection for the token door.
func CreateToken(ctx context.Context, req *gateway.Request, request NewConnection) (Token, error) {
	c, err := request.connection(tokens.DoorToken)
	if err != nil {
		return Token{}, err
	}
	if !req.Endpoint.Doors.Token {
		return Token{}, mistake("%s does not accept tokens: add token to its `auth` option", req.URL)
	}
	token := c.NewToken()
	if err := request.mint(ctx, req, "token_create", &c); err != nil {
		return Token{}, err
	}
	return Token{Connection: view(req, &c), Token: token, Endpoint: req.EndpointURL(), Warnings: warnings(ctx, req, &c)}, nil
}

// warnings names what a connection was granted and will not get.
func warnings(ctx context.Context, req *gateway.Request, c *tokens.Connection) (warnings []string) {
	if missing := c.Tiers &^ req.Endpoint.Allow; missing != 0 {
		warnings = append(warnings, fmt.Sprintf("The site does not allow %s, so the connection cannot use that until `allow` names it.", missing))
	}
	if capped := cappedTiers(ctx, req, c); capped != 0 {
		warnings = append(warnings, fmt.Sprintf("The site does not give %s to the role of %s, so the connection cannot use that until `role` does.", capped, c.User))
	}
	if !c.Tiers.Has(policy.Read) {
		warnings = append(warnings, "No tier implies another, so without read this connection cannot list or get posts.")
	}
	for _, pattern := range c.Tools {
		if !req.Catalogue(ctx).Matches(policy.Patterns{pattern}) {
			warnings = append(warnings, fmt.Sprintf("No tool matches %q at present.", pattern))
		}
	}
	return warnings
}

// Rotation names a token.
type Rotation struct {
	ID string `json:"id"`
}

// RotateToken replaces a connection's token and password. In the console only its own user may, since the new token acts as that user.
func RotateToken(ctx context.Context, req *gateway.Request, request Rotation) (Token, error) {
	c, err := find(ctx, req, request.ID)
	switch {
	case err != nil:
		return Token{}, err
	case !IsOperator(req) && c.UserID != req.Caller.User.ID:
		return Token{}, mistake("only %s can rotate this token; you can disconnect it", c.User)
	case c.Door != tokens.DoorToken:
		return Token{}, mistake("connection %s came through the %s door and has no token to rotate; revoke it instead", c.ID, c.Door)
	case c.Ended(time.Now()):
		return Token{}, mistake("connection %s is %s; create a new token instead", c.ID, c.State(time.Now()))
	case !req.Endpoint.Doors.Token:
		return Token{}, mistake("%s does not accept tokens, so a new one would not work: add token to its `auth` option, or end the connection", req.URL)
	}
	// If WordPress does not answer, a token that has leaked must still be replaced.
	if _ = req.Connections.Check(ctx, &c); !c.Suspended.IsZero() {
		return Token{}, mistake("WordPress refuses the application password of connection %s, so a new token would not work either. "+
			"Nothing was changed: end the connection, and make a new token", c.ID)
	}
	var token string
	err = act(ctx, req, "token_rotate", "connection:"+c.ID, func(ctx context.Context, _ *audit.Record) (err error) {
		c, token, err = req.Connections.Rotate(ctx, c.ID)
		return err
	})
	if err != nil {
		return Token{}, err
	}
	rotated := Token{Connection: view(req, &c), Token: token, Endpoint: req.EndpointURL()}
	if client, err := findClient(cmp.Or(c.Setup, c.Name)); err == nil {
		rotated.Client = client.ID
	}
	if err := req.Connections.DeletePasswords(context.WithoutCancel(ctx), c.ID); err != nil {
		rotated.Warnings = []string{fmt.Sprintf("The old token has stopped, but the connection's application password could not be replaced: %v "+
			"The gateway tries again each minute. Until then, restoring an earlier backup would bring the old token back.", err)}
	}
	return rotated, nil
}

// SiteOf finds the site that holds a connection. It returns "" if none does.
func SiteOf(ctx context.Context, n *site.Node, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	sites, _ := n.Store.Sites(ctx)
	for _, where := range sites {
		if _, err := storedConnections(n, where).Get(ctx, normalID(id)); err == nil {
			return where, nil
		} else if !errors.Is(err, tokens.ErrNoConnection) {
			break
		}
	}
	// While the store is down, the site is the only one or must be named.
	return "", nil
}
