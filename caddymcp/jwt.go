package caddymcp

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// JWT names the operator's identity provider. Its texts may hold {env.*} and {file.*}.
type JWT struct {
	// Issuer is the iss of its JWTs, exactly.
	Issuer string `json:"issuer"`
	// Audience must be in their aud. Default: the site's endpoint.
	Audience string `json:"audience,omitempty"`
	// JWKS is the URL of its keys. Default: the one in the issuer's OpenID metadata.
	JWKS string `json:"jwks,omitempty"`
	// Algorithms are the only ones taken. Default: RS256, ES256 and EdDSA.
	Algorithms []string `json:"algorithms,omitempty"`
	// IDTokens on takes JWTs that are marked as ID tokens, as Dex's access tokens are. Default: off.
	IDTokens Setting `json:"id_tokens,omitempty"`
	// Header holds the JWT where a proxy adds it, as Cloudflare Access does. Default: only Authorization.
	Header string `json:"header,omitempty"`
	// Scopes are what clients are told to ask the provider for. Default: wp:<tier>, for each tier that the site allows.
	Scopes []string `json:"scopes,omitempty"`
	// ScopePrefix goes before each wp: scope that clients are told of, as in api://<id>/. Default: none.
	ScopePrefix string `json:"scope_prefix,omitempty"`
	// GroupsClaim names the claim that lists the user's groups. Dots lead into objects. Default: groups.
	GroupsClaim string `json:"groups_claim,omitempty"`
	// Groups caps tiers by those groups. Once one is named, other users have read alone. Default: no cap.
	Groups Ceilings `json:"groups,omitempty"`
	// SelfLink off keeps users from linking their own subjects in the console. Default: on.
	SelfLink Setting `json:"self_link,omitempty"`
}

// keySets holds one for each provider, for all sites and across reloads, so that a reload while a provider is down
// shuts nobody out.
var keySets sync.Map

// door checks the options. The door has no keys yet.
func (j *JWT) door(v *values) (door *tokens.JWTDoor, jwks string) {
	door = &tokens.JWTDoor{Issuer: v.text("jwt: issuer", j.Issuer), Audience: v.text("jwt: audience", j.Audience)}
	door.IDTokens = v.on("jwt: id_tokens", j.IDTokens, false)
	jwks = v.text("jwt: jwks", j.JWKS)
	if source := cmp.Or(jwks, door.Issuer); door.Issuer == "" {
		v.failf("jwt: it needs `issuer`, the iss of the identity provider's JWTs")
	} else if !globalPlaceholder.MatchString(source) {
		v.check("jwt", tokens.CheckProviderURL(source))
	}
	for _, name := range policy.Words(j.Algorithms...) {
		if at := slices.IndexFunc(tokens.Algorithms, func(known string) bool { return strings.EqualFold(known, name) }); at >= 0 {
			door.Algorithms = append(door.Algorithms, tokens.Algorithms[at])
		} else {
			v.failf("jwt: the algorithm %q cannot be used: choose from %s", name, strings.Join(tokens.Algorithms, ", "))
		}
	}
	if len(door.Algorithms) == 0 {
		door.Algorithms = []string{"RS256", "ES256", "EdDSA"}
	}
	door.SelfLink = v.on("jwt: self_link", j.SelfLink, true)
	j.compileAdvice(v, door)
	j.compileGroups(v, door)
	return door, jwks
}

// scopeShape is RFC 6749, section 3.3, without the braces of a placeholder.
var scopeShape = regexp.MustCompile(`^[!#-\[\]-z|~]+$`)

// compileAdvice checks how a JWT is asked for and sent.
func (j *JWT) compileAdvice(v *values, door *tokens.JWTDoor) {
	door.Header = strings.TrimSuffix(v.known("jwt: header", Setting(j.Header)), ":")
	if strings.EqualFold(door.Header, "Authorization") {
		door.Header = ""
	} else if door.Header != "" && !httpguts.ValidHeaderFieldName(door.Header) {
		v.failf("jwt: header %q is no header's name: write one like Cf-Access-Jwt-Assertion", door.Header)
	}
	// A JWT's scopes are known for the gateway's by the mark before wp:.
	door.ScopePrefix = v.known("jwt: scope_prefix", Setting(j.ScopePrefix))
	if prefix := door.ScopePrefix; prefix != "" && (!scopeShape.MatchString(prefix) || strings.TrimRight(prefix, "/.:_-") == prefix || strings.HasSuffix(prefix, "wp:")) {
		v.failf("jwt: scope_prefix %q goes before wp:read and the like, and must end in one of / . : _ -, as api://<id>/ does", prefix)
	}
	for _, text := range j.Scopes {
		for _, scope := range policy.Words(v.known("jwt: scopes", Setting(text))) {
			tier, ours := tokens.ParseScope(scope)
			switch {
			case !scopeShape.MatchString(scope):
				v.failf("jwt: scopes: %q is not a scope: write them like openid or wp:read", scope)
			case ours && tier == 0:
				v.failf("jwt: scopes: %q names no tier: the gateway's own are %s", scope, tokens.Scope(policy.All))
			case ours:
				scope = tokens.Scope(tier)
			}
			door.Scopes = append(door.Scopes, scope)
		}
	}
}

func (j *JWT) compileGroups(v *values, door *tokens.JWTDoor) {
	door.GroupsClaim = cmp.Or(v.known("jwt: groups_claim", Setting(j.GroupsClaim)), "groups")
	door.Groups = j.Groups.compile(v, "group")
	switch {
	case Setting(door.GroupsClaim).varies():
		v.failf("jwt: groups_claim %q is the same for all sites: write the claim's name", door.GroupsClaim)
	case j.GroupsClaim != "" && len(j.Groups) == 0:
		v.failf("jwt: groups_claim caps nobody by itself: add lines such as `group editors write publish`")
	}
}

func sharedKeySet(issuer, jwks string) *tokens.KeySet {
	shared, _ := keySets.LoadOrStore([2]string{issuer, jwks}, tokens.NewKeySet(issuer, jwks))
	keys, _ := shared.(*tokens.KeySet)
	return keys
}
