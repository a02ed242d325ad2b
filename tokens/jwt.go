package tokens

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	accessLife = time.Hour
	// maxJWT holds a token that lists hundreds of groups.
	maxJWT = 16 << 10
)

// jwt lets in the bearer of one of the gateway's own access tokens, or of an identity provider's JWT.
func (k *Keeper) jwt(ctx context.Context, knock *Knock, token string) (*Caller, error) {
	if len(token) > maxJWT {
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

func (k *Keeper) enterAs(ctx context.Context, knock *Knock, b *bearer) (*Caller, error) {
	door := DoorJWT
	if b.provider == nil {
		if door = DoorOAuth; !knock.Doors.OAuth {
			return nil, closedDoor(door)
		}
	}
	caller, err := k.Enter(ctx, knock.Epoch, b.connection, func(c *Connection) bool { return c.Door == door })
	if err == nil {
		caller.Tiers &= b.tiers
	} else if errors.Is(err, ErrNoConnection) {
		err = unauthorized(door, Revoked, "This token's connection no longer exists. Connect again.")
	}
	return caller, err
}

func (k *Keeper) accessPurpose() string { return "access token " + k.Site }

// AccessToken issues a JWT as RFC 9068 describes, for some of the connection's tiers. Only the gateway reads it.
func (k *Keeper) AccessToken(ctx context.Context, c *Connection, tiers policy.Tiers, issuer, endpoint string) (token string, life time.Duration, err error) {
	keyID, key, err := k.Keys.Key(ctx, k.accessPurpose())
	if err != nil {
		return "", 0, err
	}
	now := time.Now()
	life = min(accessLife, c.Expires.Sub(now))
	unsigned := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"iss": issuer, "aud": endpoint, "sub": strconv.Itoa(c.UserID), "client_id": c.ClientID, "sid": c.ID,
		"scope": Scope(tiers), "iat": now.Unix(), "exp": now.Add(life).Unix(), "jti": rand.Text(),
	})
	unsigned.Header["typ"], unsigned.Header["kid"] = "at+jwt", keyID
	token, err = unsigned.SignedString(key)
	return token, life, err
}

// openAccessToken checks the signature alone, whose key is this site's. It returns keyring.ErrInvalid for a bad one.
func (k *Keeper) openAccessToken(ctx context.Context, token string) (jwt.MapClaims, error) {
	var keyErr error
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(token, claims, func(t *jwt.Token) (key any, _ error) {
		keyID, _ := t.Header["kid"].(string)
		key, keyErr = k.Keys.KeyByID(ctx, keyID, k.accessPurpose())
		return key, keyErr
	}, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())
	if keyErr == nil && err != nil {
		keyErr = keyring.ErrInvalid
	}
	return claims, keyErr
}

// ReadAccessToken names the connection of an access token that the site issued, however long ago.
// It returns keyring.ErrInvalid for any other text.
func (k *Keeper) ReadAccessToken(ctx context.Context, token string) (id string, err error) {
	claims, err := k.openAccessToken(ctx, token)
	return textClaim(claims, "sid"), err
}

func (k *Keeper) verifyAccessToken(ctx context.Context, knock *Knock, token string) (*bearer, error) {
	claims, err := k.openAccessToken(ctx, token)
	if errors.Is(err, keyring.ErrInvalid) {
		return nil, k.wrongGuess(ctx, knock, errBadAccessToken())
	} else if err != nil {
		return nil, err
	}
	found := &bearer{connection: textClaim(claims, "sid")}
	if jwt.NewValidator(jwt.WithExpirationRequired(), jwt.WithAudience(knock.Endpoint)).Validate(claims) != nil {
		denial := unauthorized(DoorOAuth, Expired, "The access token has expired. Refresh it.")
		denial.Connection = found.connection
		return nil, denial
	}
	expires, _ := claims.GetExpirationTime() // It has passed the validator.
	found.until = expires.Time
	found.tiers, _ = ParseScope(textClaim(claims, "scope"))
	return found, nil
}

func errBadAccessToken() *Denial {
	return unauthorized(DoorOAuth, "bad_token", "The token is not valid for this site. Connect again.")
}

func textClaim(claims jwt.MapClaims, name string) string {
	text, _ := claims[name].(string)
	return text
}
