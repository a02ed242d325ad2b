package gateway

import (
	"context"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Suppose lets in a made-up caller as one whose credential is good, for DryRun. Rules see the time given, unless it is zero.
func (req *Request) Suppose(ctx context.Context, caller *tokens.Caller, at time.Time) error {
	req.supposedTime = at
	req.authenticate = func(_ context.Context, auth *tokens.AuthRequest) (*tokens.Caller, error) {
		return caller, auth.Doors.Check(caller.Door)
	}
	return req.enter(ctx)
}
