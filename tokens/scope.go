package tokens

import (
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const scopePrefix = "wp:"

// Scopes names the tiers as OAuth does.
func Scopes(tiers policy.Tiers) []string {
	scopes := tiers.Names()
	for i := range scopes {
		scopes[i] = scopePrefix + scopes[i]
	}
	return scopes
}

// Scope is Scopes as one parameter.
func Scope(tiers policy.Tiers) string { return strings.Join(Scopes(tiers), " ") }

// ParseScope finds the tiers among scopes, and drops the rest. ours says whether any began with "wp:", known or not.
func ParseScope(scopes ...string) (tiers policy.Tiers, ours bool) {
	for _, scope := range policy.Words(scopes...) {
		if name, ok := strings.CutPrefix(strings.ToLower(scope), scopePrefix); ok {
			tier, _ := policy.ParseTiers(name)
			tiers, ours = tiers|tier, true
		}
	}
	return tiers, ours
}
