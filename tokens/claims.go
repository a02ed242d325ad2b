package tokens

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var (
	// Besides scope and scp: Entra's roles, Auth0's permissions and "https://example.com/roles", Cognito's
	// "cognito:groups", and Keycloak's roles under realm_access and resource_access.
	grantingClaim = regexp.MustCompile(`(?i)(^scp|scopes?|roles?|permissions?|groups?|entitlements?|authorities)$`)
	// Providers put the API's name first: "api/wp:read", "api://2f0c/wp:read", "mcp.wp:read".
	qualifier = regexp.MustCompile(`(?i)^.*/(wp:.*)$|^.*[^a-z0-9](wp:(?:read|pii|write|publish|dangerous))$`)
)

// scopesOf is the most that a JWT allows. Each claim that names any of the gateway's scopes is a ceiling of its own:
// scope is what the client was given, and roles or permissions are what its user may have.
func scopesOf(claims map[string]any) policy.Tiers {
	most := policy.All
	for name, claim := range claims {
		if inner, nested := claim.(map[string]any); nested {
			most &= scopesOf(inner)
		} else if tiers, ours := ParseScope(scopesIn(claim)...); ours && grantingClaim.MatchString(name) {
			most &= tiers
		}
	}
	return most
}

// Scopes is the most that the claims allow.
func (a Assertion) Scopes() policy.Tiers {
	var claims map[string]any
	raw, _ := json.Marshal(a.Claims) // Each is JSON.
	_ = json.Unmarshal(raw, &claims)
	return scopesOf(claims)
}

// scopesIn reads a text or a list of texts, and drops the qualifiers.
func scopesIn(claim any) (scopes []string) {
	list, _ := claim.([]any)
	for _, item := range slices.Concat(list, []any{claim}) {
		text, _ := item.(string)
		for _, word := range policy.Words(text) {
			scopes = append(scopes, qualifier.ReplaceAllString(word, "$1$2"))
		}
	}
	return scopes
}

// Types of JWT that prove something else than access, as providers write them in typ or token_use.
var otherTypes = regexp.MustCompile(`(?i)^(application/)?(id([_-]?token)?|refresh|offline|logout|secevent)(\+jwt)?$`)

// isAccessToken tells an access token from an ID token, or another JWT that its provider signs with the same key.
// One with no mark of either is taken, since few providers follow RFC 9068.
func isAccessToken(header map[string]any, claims jwt.MapClaims) bool {
	types := []string{textClaim(header, "typ"), textClaim(claims, "typ"), textClaim(claims, "token_use"), textClaim(claims, "token_type")}
	has := func(name string) bool { return claims[name] != nil }
	switch {
	case slices.ContainsFunc(types, otherTypes.MatchString), slices.ContainsFunc([]string{"at_hash", "c_hash", "s_hash", "events"}, has):
		return false
	case has("nonce"): // Keycloak before 25 copies it into access tokens.
		return has("scope") || has("scp") || strings.EqualFold(textClaim(claims, "typ"), "Bearer")
	}
	return true
}
