package oauth

import (
	"context"
	"errors"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// revokedAfter is how long WordPress must refuse a password before clients are told to throw their tokens away.
// It gives the same answer when the password is revoked as when its web server drops the Authorization header.
const revokedAfter = 10 * time.Minute

// checkPassword refuses a refresh whose tokens could not work, since with those the client would fail and never ask for a
// new sign-in. The official TypeScript clients ask for one after either error, and discard their tokens only after invalid_grant.
func checkPassword(ctx context.Context, req *gateway.Request, c *tokens.Connection) error {
	switch {
	case c.Ended(time.Now()) || !errors.Is(req.Connections.Check(ctx, c), wordpress.ErrPassword):
		return nil
	case time.Since(c.Suspended) < revokedAfter:
		return fault.ServerError.Errorf("WordPress refuses this connection's application password at present. If it was revoked there, connect again. If not, try again later.").Of(c.Credential())
	}
	return fault.InvalidGrant.Errorf("WordPress refuses this connection's application password, which may have been revoked there. Connect again.").Of(c.Credential())
}
