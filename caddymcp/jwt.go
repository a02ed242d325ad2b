package caddymcp

import (
	"cmp"
	"slices"
	"strings"
	"sync"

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
	return door, jwks
}

func sharedKeySet(issuer, jwks string) *tokens.KeySet {
	shared, _ := keySets.LoadOrStore([2]string{issuer, jwks}, tokens.NewKeySet(issuer, jwks))
	keys, _ := shared.(*tokens.KeySet)
	return keys
}
