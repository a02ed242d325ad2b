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
func (k *Manager) jwt(ctx context.Context, knock *AuthRequest, token string) (*Caller, error) {
	if len(token) > MaxJWT {
		return nil, k.wrongGuess(ctx, knock, errBadAccessToken())
	}
	digest := sha256.Sum256([]byte(token))
	if found := k.Cache.bearers.find(digest, knock); found != nil {
		// A subject may have been linked anew since.
		if caller, err := k.enterAs(ctx, knock, found); err == nil || found.provider == nil {
			return caller, err
		}
	}
	verify := k.verifyAccessToken
	// A provider's algorithms are never symmetric. Whichever is picked here checks everything again.
	if unverified, _, err := jwt.NewParser().ParseUnverified(token, jwt.MapClaims{}); err == nil && unverified.Method != jwt.SigningMethodHS256 && knock.Doors.JWT != nil {
		verify = k.verifyLinked
	}
	found, err := verify(ctx, knock, token)
	if err != nil {
		return nil, err
	}
	caller, err := k.enterAs(ctx, knock, found)
	if err == nil {
		found.endpoint = knock.Endpoint
		if soon := time.Now().Add(recheckEvery); soon.Before(found.until) {
			found.until = soon
		}
		k.Cache.bearers.add(digest, found)
	}
	return caller, err
}

func (k *Manager) enterAs(ctx context.Context, knock *AuthRequest, b *bearer) (*Caller, error) {
	door := DoorJWT
	if b.provider == nil {
		if door = DoorOAuth; !knock.Doors.OAuth {
			return nil, closedDoor(door)
		}
	}
	caller, err := k.Enter(ctx, knock.Epoch, b.connection, func(c *Connection) bool { return c.Door == door })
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
