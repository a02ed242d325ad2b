package gateway

import (
	"context"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Resume lets in, under all the checks of a request, a caller that was found earlier or in another way. Call may follow.
func (req *Request) Resume(ctx context.Context, was *tokens.Caller) error {
	if req.Endpoint.Disabled {
		return site.ErrNoSite
	}
	if was.Door == tokens.DoorConsole {
		req.Actor = Person
	}
	req.authenticate = func(ctx context.Context, auth *tokens.AuthRequest) (*tokens.Caller, error) {
		return req.Connections.Resume(ctx, auth, was)
	}
	if err := req.enter(ctx); err != nil {
		return err
	}
	return req.admit(ctx, false)
}

// refreshRoles is for a job, which outlasts what WordPress said of its user. A WordPress that is busy with the job stops nothing.
func (req *Request) refreshRoles(ctx context.Context) error {
	if len(req.Endpoint.Roles.Tiers) == 0 {
		return nil
	}
	if err := req.enter(ctx); fault.ReasonOf(err).Kind() != fault.Upstream {
		return err
	}
	return nil
}

// Suppose lets in a made-up caller as one whose credential is good, for DryRun. Rules see the time given, unless it is zero.
func (req *Request) Suppose(ctx context.Context, caller *tokens.Caller, at time.Time) error {
	req.supposedTime = at
	req.authenticate = func(_ context.Context, auth *tokens.AuthRequest) (*tokens.Caller, error) {
		return caller, auth.Doors.Check(caller.Door)
	}
	return req.enter(ctx)
}
