package builtin

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// A model pays for the catalogue in every conversation.
func TestTheCatalogueStaysSmall(t *testing.T) {
	const envelope = 200 // the reply around the list
	administrator := policy.Capabilities{}
	for _, tool := range Catalogue().All() {
		for _, name := range tool.Capabilities {
			administrator[name] = true
		}
	}
	for tiers, limit := range map[policy.Tiers]int{policy.Read | policy.Write: 28_000, policy.All: 45_000} {
		size := envelope
		for declaration := range Catalogue().Declarations(&policy.Access{Allowed: tiers, Granted: tiers, Trusted: true, Capabilities: administrator}) {
			size += len(declaration) + len(",")
		}
		if t.Logf("tools/list for %s: %d bytes", tiers, size); size > limit {
			t.Errorf("that is over %d: shorten descriptions, or say what tools share in the server's instructions", limit)
		}
	}
}
