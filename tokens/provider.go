package tokens

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// JWTDoor takes JWTs from the operator's identity provider.
type JWTDoor struct {
	Issuer     string
	Audience   string // empty: the site's endpoint
	Algorithms []string
	IDTokens   bool // are taken too, for a provider whose access tokens look the same
	Keys       *KeySet

	Header      string   // in which a proxy sends the JWT; empty: only Authorization
	Scopes      []string // that clients are told to ask for; none: the gateway's own
	ScopePrefix string   // goes before each of the gateway's own

	GroupsClaim string
	Groups      policy.Ceiling
	SelfLink    bool // users may link their own subjects in the console
}

// Assertion is what the identity provider says of a caller. Callers share it, so it is read only.
type Assertion struct {
	Claims   map[string]jsontext.Value
	Groups   []string
	ClientID string // of the application that the JWT was issued to, if it says
}

// Assert reads a JWT's claims.
func (d *JWTDoor) Assert(claims map[string]jsontext.Value) Assertion {
	a := Assertion{Claims: claims, Groups: textsAt(claims, d.GroupsClaim)}
	// RFC 9068, OpenID Connect, Okta, and Entra's first version.
	for _, name := range []string{"client_id", "azp", "cid", "appid"} {
		a.ClientID = cmp.Or(a.ClientID, a.Text(name))
	}
	if a.ClientID == "" && d.IDTokens { // Its audience is the client, as in Dex's.
		a.ClientID = d.Audience
	}
	return a
}

// Text is a claim that is a text, or else empty.
func (a Assertion) Text(name string) (text string) {
	_ = json.Unmarshal(a.Claims[name], &text)
	return text
}

// textsAt reads a text or a list of texts. Dots in the path lead into objects, as in Keycloak's realm_access.roles,
// unless they are a part of a claim's name, as in Auth0's https://example.com/groups.
func textsAt(object map[string]jsontext.Value, path string) (texts []string) {
	value, found := object[path]
	if !found {
		for at, char := range path {
			var inner map[string]jsontext.Value
			if char == '.' && json.Unmarshal(object[path[:at]], &inner) == nil {
				return textsAt(inner, path[at+1:])
			}
		}
		return nil
	}
	items := []jsontext.Value{value}
	if value.Kind() == '[' {
		_ = json.Unmarshal(value, &items) // It is a part of valid JSON.
	}
	for _, item := range items {
		if text, err := jsontext.AppendUnquote(nil, item); err == nil {
			texts = append(texts, string(text))
		}
	}
	return texts
}

// AdvertisedScopes are those that a client of a site with these tiers should ask for. It is all of them, since most clients
// ask for exactly this list, and the person then chooses.
func (d *Doors) AdvertisedScopes(allowed policy.Tiers) []string {
	scopes := Scopes(allowed)
	if d.JWT == nil {
		return scopes
	}
	if len(d.JWT.Scopes) > 0 {
		scopes = slices.DeleteFunc(slices.Clone(d.JWT.Scopes), func(scope string) bool {
			tier, _ := ParseScope(scope)
			return !allowed.Has(tier)
		})
	}
	for i, scope := range scopes {
		if _, ours := ParseScope(scope); ours {
			scopes[i] = d.JWT.ScopePrefix + scope
		}
	}
	return scopes
}

// ownTokenStart is `{"alg":"HS256"`, as far as base64 spells it alike in all of the gateway's access tokens.
const ownTokenStart = "eyJhbGciOiJIUzI1Ni" //nolint:gosec // No secret.

// Authorization gives a request's credential, as a value of that header. A proxy adds its JWT to every request, and may pass
// on a token that was meant for itself. So its header counts unless the client sent a credential of another open door.
func (d *Doors) Authorization(header http.Header) string {
	sent, asserted := header.Get("Authorization"), d.JWT.FromProxy(header)
	if asserted == "" {
		return sent
	}
	token := BareToken(sent)
	if d.Token && strings.HasPrefix(token, tokenPrefix) || d.OAuth && strings.HasPrefix(token, ownTokenStart) ||
		d.AppPassword && strings.HasPrefix(strings.ToLower(token), "basic ") {
		return sent
	}
	return "Bearer " + asserted
}

// FromProxy gives the JWT in the door's own header, if there is a door and it has one.
func (d *JWTDoor) FromProxy(header http.Header) string {
	if d == nil || d.Header == "" {
		return ""
	}
	return BareToken(header.Get(d.Header))
}

// BareToken drops any "Bearer" before a token.
func BareToken(text string) string {
	text = strings.TrimSpace(text)
	if scheme, token, _ := strings.Cut(text, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return text
}
