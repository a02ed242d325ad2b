package admin

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// checkPasswords finds the connections that were ended in WordPress and have not been used since, or that work again.
// It reads each user's list of passwords, since signing in with each one would count as its use, or as a failed login.
func checkPasswords(ctx context.Context, req *gateway.Request, connections []tokens.Connection) {
	ctx, cancel := context.WithTimeout(ctx, req.Connections.CheckTimeout()) // The list must open while WordPress hangs.
	defer cancel()
	byUser := map[int][]*tokens.Connection{}
	for i := range connections {
		if c := &connections[i]; !c.Ended(time.Now()) {
			byUser[c.UserID] = append(byUser[c.UserID], c)
		}
	}
	const atOnce = 2                                                                                                  // The site's other slots stay free for agents.
	_ = inParallel(ctx, atOnce, maps.All(byUser), func(_ context.Context, user int, own []*tokens.Connection) error { // None fails.
		held, err := req.Connections.WordPress.As(req.Caller.Authorization).Passwords(ctx, user)
		if err != nil && !wordpress.Refused(err, "application_passwords_disabled_for_user", "rest_user_invalid_id") {
			return nil
		}
		for _, c := range own {
			if listed := slices.ContainsFunc(held, func(p wordpress.Password) bool { return p.UUID == c.PasswordUUID }); listed != c.Suspended.IsZero() {
				_ = req.Connections.Check(ctx, c) // Without an answer, the connection is shown as it is stored.
			}
		}
		return nil
	})
}
