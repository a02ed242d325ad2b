package gateway

import (
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// checkBans refuses a good credential of a banned client. Signing in again would not help, so that is no 401.
func (req *Request) checkBans(caller *tokens.Caller) error {
	if c := caller.Connection; caller.Door == tokens.DoorOAuth && req.Banned(c.ClientID, c.Grant.RedirectURI) ||
		caller.Door == tokens.DoorJWT && req.Banned(caller.JWT.ClientID) {
		return req.forbidden(fault.ClientBanned, "The operator has banned this application. Use another, or ask them why.")
	}
	return nil
}
