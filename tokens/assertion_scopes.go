package tokens

import (
	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Scopes is the most that the claims allow.
func (a Assertion) Scopes() policy.Tiers {
	var claims map[string]any
	raw, _ := json.Marshal(a.Claims) // Each is JSON.
	_ = json.Unmarshal(raw, &claims)
	return scopesOf(claims)
}
