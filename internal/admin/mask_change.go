package admin

import (
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// MaskChange gives the states before and after a change, as a person may see them. A nil state stays nil.
//
// Whoever has yet to decide a change of content must be able to read it, as in a request for approval, so personal data in it is
// revealed unless privacy is strict. Where a mask would hide that a field changes, the later value says so.
func MaskChange(req *gateway.Request, ch *change.Change, undecided bool) (before, after field.Map) {
	exposure := req.Endpoint.Privacy.Exposure(true, undecided && !ch.Personal)
	if ch.Before != nil {
		before = field.Mask(ch.Before, exposure, ch.Personal)
	}
	if ch.After != nil {
		after = field.Mask(ch.After, exposure, ch.Personal)
	}
	_, changed := field.Differing(ch.Before, ch.After)
	for name := range changed {
		if field.Same(before[name], after[name]) {
			after[name] = schema.Quote("[changed, but masked]")
		}
	}
	return before, after
}
