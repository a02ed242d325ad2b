package tokens

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// MaxJWT holds a token that lists hundreds of groups.
const MaxJWT = 16 << 10

// jwt lets in the bearer of one of the gateway's own access tokens, or of an identity provider's JWT.
func (m *Manager) jwt(ctx context.Context, auth *AuthRequest, token string) (*Caller, error) {
	if len(token) > MaxJWT {
		return nil, m.wrongGuess(ctx, auth, errBadAccessToken)
	}
	digest := sha256.Sum256([]byte(token))
	if found := m.Cache.bearers.find(digest, auth); found != nil {
		// A subject may have been linked anew since.
		if caller, err := m.enterAs(ctx, auth, found); err == nil || found.provider == nil {
			return caller, err
		}
	}
	verify := m.verifyAccessToken
	// A provider's algorithms are never symmetric. Whichever is picked here checks everything again.
	if unverified, _, err := jwt.NewParser().ParseUnverified(token, jwt.MapClaims{}); err == nil && unverified.Method != jwt.SigningMethodHS256 && auth.Doors.JWT != nil {
		verify = m.verifyLinked
	}
	found, err := verify(ctx, auth, token)
	if err != nil {
		return nil, err
	}
	caller, err := m.enterAs(ctx, auth, found)
	if err == nil {
		found.endpoint = auth.Endpoint
		if soon := time.Now().Add(recheckEvery); soon.Before(found.until) {
			found.until = soon
		}
		m.Cache.bearers.add(digest, found)
	}
	return caller, err
}

func (m *Manager) enterAs(ctx context.Context, auth *AuthRequest, b *bearer) (*Caller, error) {
	door := DoorJWT
	if b.provider == nil {
		if door = DoorOAuth; !auth.Doors.OAuth {
			return nil, closedDoor(door)
		}
	}
	caller, err := m.Enter(ctx, auth.Epoch, b.connection, func(c *Connection) bool { return c.Door == door })
	if err == nil {
		caller.Tiers, caller.JWT = caller.Tiers&b.tiers, b.assertion
	} else if errors.Is(err, ErrNoConnection) {
		err = deny(door, fault.Revoked, "This token's connection no longer exists. %s", reconnect(door))
	}
	return caller, err
}

func textClaim(claims jwt.MapClaims, name string) string {
	text, _ := claims[name].(string)
	return text
}
