package tokens

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Algorithms are those that a JWTDoor may pin. With a symmetric one, the provider's public key would sign.
var Algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// LinkPage is the console's page on which users link their own subjects, under the endpoint.
const LinkPage = "/console/link"

// clockSkew is how far the provider's clock may be from ours.
const clockSkew = 30 * time.Second

func (m *Manager) linkKey(issuer, subject string) store.Key {
	return store.Key{Site: m.Site, Kind: "link", ID: issuer + " " + subject}
}

// Link makes a connection the one for its issuer and subject, and ends the one that was, whose id it returns.
func (m *Manager) Link(ctx context.Context, c *Connection) (replaced string, err error) {
	_, err = store.Update(ctx, m.Store, m.linkKey(c.Grant.Issuer, c.Subject), func(id *string, _ bool) (time.Duration, error) {
		replaced, *id = *id, c.ID
		return 0, nil
	})
	if err != nil {
		return "", errors.Join(err, m.End(ctx, c.ID))
	}
	old, err := m.Get(ctx, replaced)
	if errors.Is(err, ErrNoConnection) || err == nil && old.Ended(time.Now()) {
		return "", nil
	}
	return replaced, m.End(ctx, replaced)
}

// LinkOf gives the connection of a subject, which may have ended, or ErrNoConnection.
func (m *Manager) LinkOf(ctx context.Context, issuer, subject string) (Connection, error) {
	id, err := store.LoadOr[string](ctx, m.Store, m.linkKey(issuer, subject), ErrNoConnection)
	if err != nil {
		return Connection{}, err
	}
	return m.Get(ctx, id)
}

// Verify checks a JWT of the identity provider's as the door does, whether or not its subject is linked.
func (m *Manager) Verify(ctx context.Context, auth *AuthRequest, token string) (Assertion, error) {
	found, err := m.verifyProviders(ctx, auth, token)
	if err != nil {
		return Assertion{}, err
	}
	return found.assertion, nil
}

// verifyLinked checks a provider's JWT, and finds its subject's connection.
func (m *Manager) verifyLinked(ctx context.Context, auth *AuthRequest, token string) (*bearer, error) {
	found, err := m.verifyProviders(ctx, auth, token)
	if err != nil {
		return nil, err
	}
	subject := found.assertion.Text("sub")
	found.connection, err = store.Load[string](ctx, m.Store, m.linkKey(found.provider.Issuer, subject))
	if errors.Is(err, store.ErrNotFound) {
		remedy := "The operator can run"
		if found.provider.SelfLink {
			remedy = "Its user can link it at " + auth.Endpoint + LinkPage + ", or the operator can run"
		}
		// Signing in again would not help, so this is no 401.
		return nil, deny(DoorJWT, fault.NotLinked, "The JWT is valid, but its subject %.255q is linked to no WordPress user. "+
			"%s `caddy wpmcp link --site %s --user LOGIN --subject SUBJECT`.", subject, remedy, m.Site)
	}
	return found, err
}

// verifyProviders checks a provider's JWT. Only a bad signature counts as a guess.
func (m *Manager) verifyProviders(ctx context.Context, auth *AuthRequest, token string) (*bearer, error) {
	door, claims := auth.Doors.JWT, jwt.MapClaims{}
	audience := cmp.Or(door.Audience, auth.Endpoint)
	parsed, err := jwt.ParseWithClaims(token, claims, door.Keys.finder(ctx), jwt.WithValidMethods(door.Algorithms),
		jwt.WithIssuer(door.Issuer), jwt.WithAudience(audience), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew))
	subject := textClaim(claims, "sub")
	switch {
	case errors.Is(err, errNoKeys):
		return nil, deny(DoorJWT, fault.ProviderDown, "The identity provider's keys could not be fetched, so the token cannot be checked. Try again shortly; the gateway's log has the cause.").After(refetchGap)
	case errors.Is(err, jwt.ErrTokenInvalidClaims), err == nil && subject == "":
		return nil, door.refuseClaims(err, audience)
	case err != nil:
		return nil, m.wrongGuess(ctx, auth, deny(DoorJWT, fault.BadToken,
			"The JWT is not signed with one of the identity provider's current keys, by %s. Get a new one.", strings.Join(door.Algorithms, " or ")))
	case parsed.Header["crit"] != nil: // RFC 7515, section 4.1.11
		return nil, deny(DoorJWT, fault.BadClaims, "The JWT's crit header names an extension, and the gateway knows none.")
	case !door.IDTokens && !isAccessToken(parsed.Header, claims):
		return nil, deny(DoorJWT, fault.NotAnAccessToken, "The JWT is marked as an ID token, or as another kind that grants no access. Send the access token. "+
			"If this is the provider's access token, the operator can add `id_tokens on` to the `jwt` block.")
	}
	// Rules read the claims as they were sent, since a float would round a large id.
	var sent map[string]jsontext.Value
	payload, _ := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1]) // It has passed the parser, as has exp.
	if json.Unmarshal(payload, &sent) != nil {
		return nil, deny(DoorJWT, fault.BadClaims, "The JWT names a claim twice, or has one that is not UTF-8.")
	}
	expires, _ := claims.GetExpirationTime()
	return &bearer{tiers: scopesOf(claims), until: expires.Add(clockSkew), provider: door, assertion: door.Assert(sent), size: len(token)}, nil
}

func (d *JWTDoor) refuseClaims(err error, audience string) *fault.Error {
	switch {
	case errors.Is(err, jwt.ErrTokenInvalidIssuer):
		return deny(DoorJWT, fault.WrongIssuer, "The JWT's iss must be exactly %q.", d.Issuer)
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		return deny(DoorJWT, fault.WrongAudience, "The JWT was issued for something else. Ask the identity provider for one whose aud is %q.", audience)
	case errors.Is(err, jwt.ErrTokenExpired):
		return deny(DoorJWT, fault.Expired, "The JWT has expired. Get a new one.")
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return deny(DoorJWT, fault.NotYetValid, "The JWT's nbf is in the future. Check the clocks of the gateway and of the identity provider.")
	}
	return deny(DoorJWT, fault.BadClaims, "The JWT needs the claims iss, aud, sub and exp, each of its standard type.")
}
