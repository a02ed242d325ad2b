package sources

import (
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// literalMasks lets through text that only looks masked, such as the CSS selector [hidden].
var literalMasks = schema.Boolean("literal_masks", "Set only after a masked_value error, if that text was not copied from a masked result.")

// refuseMasks keeps an agent from saving a masked result over the values that it hides.
func refuseMasks(args schema.Args) error {
	if mask := policy.FindMask(string(args.JSON())); mask != "" {
		return fault.MaskedValue.Errorf("The arguments hold %q, which the gateway writes in place of personal data or a secret. Saving it would destroy the real value, "+
			"so nothing was sent. Change only the parts that are not masked. If this text is meant as it stands, repeat the call with literal_masks: true.", mask)
	}
	return nil
}
