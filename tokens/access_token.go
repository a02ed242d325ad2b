package tokens

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const accessLife = time.Hour

func accessPurpose(site string) string { return "access token " + site }

// AccessToken issues a JWT with the type and claims of RFC 9068, for some of the connection's tiers. Only the gateway reads it.
func (m *Manager) AccessToken(ctx context.Context, c *Connection, tiers policy.Tiers, issuer, endpoint string) (token string, life time.Duration, err error) {
	keyID, key, err := m.Keys.Key(ctx, accessPurpose(m.Site))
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
// issuedAt is the URL that the site had then.
func (m *Manager) openAccessToken(ctx context.Context, token string) (claims jwt.MapClaims, issuedAt string, err error) {
	if _, _, err := jwt.NewParser().ParseUnverified(token, jwt.MapClaims{}); err != nil {
		return nil, "", keyring.ErrInvalid // Junk must not cost a look for former names.
	}
	err = m.Keys.UnderAnyName(ctx, m.Site, func(site string) (keyErr error) {
		claims, issuedAt = jwt.MapClaims{}, site
		_, err := jwt.ParseWithClaims(token, claims, func(t *jwt.Token) (key any, _ error) {
			keyID, _ := t.Header["kid"].(string)
			key, keyErr = m.Keys.KeyByID(ctx, keyID, accessPurpose(site))
			return key, keyErr
		}, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())
		if keyErr == nil && err != nil {
			keyErr = keyring.ErrInvalid
		}
		return keyErr
	})
	return claims, issuedAt, err
}

// ReadAccessToken names the connection of an access token that the site issued, however long ago.
// It returns keyring.ErrInvalid for any other text.
func (m *Manager) ReadAccessToken(ctx context.Context, token string) (id string, err error) {
	claims, _, err := m.openAccessToken(ctx, token)
	return textClaim(claims, "sid"), err
}

func (m *Manager) verifyAccessToken(ctx context.Context, auth *AuthRequest, token string) (*bearer, error) {
	claims, issuedAt, err := m.openAccessToken(ctx, token)
	if errors.Is(err, keyring.ErrInvalid) {
		return nil, m.wrongGuess(ctx, auth, errBadAccessToken)
	} else if err != nil {
		return nil, err
	}
	found := &bearer{connection: textClaim(claims, "sid")}
	audience := jwt.WithAudience(auth.Endpoint, strings.Replace(auth.Endpoint, m.Site, issuedAt, 1))
	if jwt.NewValidator(jwt.WithExpirationRequired(), audience).Validate(claims) != nil {
		denial := deny(DoorOAuth, fault.Expired, "The access token has expired. Refresh it.")
		denial.Credential.Connection = found.connection
		return nil, denial
	}
	expires, _ := claims.GetExpirationTime() // It has passed the validator.
	found.until = expires.Time
	found.tiers, _ = ParseScope(textClaim(claims, "scope"))
	return found, nil
}

var errBadAccessToken = deny(DoorOAuth, fault.BadToken, "The token is not valid for this site. Connect again.")
