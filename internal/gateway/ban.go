package gateway

import (
	"context"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// checkBans refuses a good credential of a banned client. Signing in again would not help, so that is no 401.
func (req *Request) checkBans(ctx context.Context, caller *tokens.Caller) error {
	if !req.isBanned(caller) {
		return nil
	}
	// No later step would learn that the ban is lifted.
	if _, err := req.ReadSwitches(ctx); err != nil || !req.isBanned(caller) {
		return err
	}
	return req.forbidden(fault.ClientBanned, "The operator has banned this application. Use another, or ask them why.")
}

func (req *Request) isBanned(caller *tokens.Caller) bool {
	c := caller.Connection
	return caller.Door == tokens.DoorOAuth && req.Banned(c.ClientID, c.Grant.RedirectURI) || caller.Door == tokens.DoorJWT && req.Banned(caller.JWT.ClientID)
}
