package admin

import (
	"context"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Grantable is the most that the request's person may give to an agent of their own.
func Grantable(req *gateway.Request) policy.Tiers {
	return req.Endpoint.Allow & req.Endpoint.Roles.For(req.Caller.User.Roles)
}

// cappedTiers are those of a connection that its user's role keeps from it now. If WordPress does not say, they are none.
func cappedTiers(ctx context.Context, req *gateway.Request, c *tokens.Connection) policy.Tiers {
	if len(req.Endpoint.Roles.Tiers) == 0 {
		return 0
	}
	self, err := req.Connections.SignIn(ctx, c)
	if err != nil {
		return 0
	}
	user, err := self.Me(ctx)
	if err != nil {
		return 0
	}
	return c.Tiers &^ req.Endpoint.Roles.For(user.Roles)
}
