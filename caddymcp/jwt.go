package caddymcp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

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
}

// keySets holds one for each provider, for all sites and across reloads, so that a reload while a provider is down
// shuts nobody out.
var keySets sync.Map

// door checks the options. The door has no keys yet.
func (j *JWT) door(expand expander) (door *tokens.JWTDoor, jwks string, err error) {
	door = &tokens.JWTDoor{Algorithms: policy.Words(j.Algorithms...)}
	var issuerErr, audienceErr, jwksErr error
	door.Issuer, issuerErr = expand("issuer", j.Issuer)
	door.Audience, audienceErr = expand("audience", j.Audience)
	jwks, jwksErr = expand("jwks", j.JWKS)
	err = cmp.Or(issuerErr, audienceErr, jwksErr)
	if source := cmp.Or(jwks, door.Issuer); err == nil && door.Issuer == "" {
		err = errors.New("it needs `issuer`, the iss of the identity provider's JWTs")
	} else if err == nil && !globalPlaceholder.MatchString(source) {
		err = tokens.CheckProviderURL(source)
	}
	for i, name := range door.Algorithms {
		if at := slices.IndexFunc(tokens.Algorithms, func(known string) bool { return strings.EqualFold(known, name) }); at >= 0 {
			door.Algorithms[i] = tokens.Algorithms[at]
		} else {
			err = cmp.Or(err, fmt.Errorf("the algorithm %q cannot be used: choose from %s", name, strings.Join(tokens.Algorithms, ", ")))
		}
	}
	if len(door.Algorithms) == 0 {
		door.Algorithms = []string{"RS256", "ES256", "EdDSA"}
	}
	if err != nil {
		return nil, "", fmt.Errorf("jwt: %w", err)
	}
	return door, jwks, nil
}

func (j *JWT) open(log *zap.Logger) (*tokens.JWTDoor, error) {
	door, jwks, err := j.door(expandSecret)
	if err != nil {
		return nil, err
	}
	shared, _ := keySets.LoadOrStore([2]string{door.Issuer, jwks}, tokens.NewKeySet(door.Issuer, jwks))
	door.Keys, _ = shared.(*tokens.KeySet)
	door.Keys.LogTo(log)
	return door, nil
}
