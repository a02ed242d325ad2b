package gateway

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// OvertakenError says why a waiting call no longer fits its target.
type OvertakenError string

func (e OvertakenError) Error() string { return string(e) }

// Review finds out what a waiting call would do now. It reads as whoever asked or, if that was an application
// password, which is not kept, as the site's caller. Nothing is changed, decided or recorded.
func (s *Site) Review(ctx context.Context, request *approvals.Request, rehearsal *approvals.Rehearsal) (tools.Preview, error) {
	stage, err := s.asAsker(ctx, request)
	if err != nil {
		return tools.Preview{}, err
	}
	r := stage.newRun(request.Tool)
	// Policy has its say when the call is repeated. Here the tool only has to take the way that it took.
	r.access = policy.Access{Allowed: rehearsal.Held, Granted: rehearsal.Held, Trusted: true, Capabilities: r.access.Capabilities}
	r.rehearsal, r.approved = true, policy.All
	if r.call.Tool = stage.findTool(ctx, request.Tool); r.call.Tool == nil {
		return tools.Preview{}, errors.New("the site no longer has this tool")
	}
	if r.call.Args, err = r.call.Tool.Input.Check(jsontext.Value(rehearsal.Arguments)); err != nil {
		return tools.Preview{}, err
	}
	if _, err = r.execute(ctx); r.call.Preview != nil {
		return r.preview(), nil
	} else if err == nil {
		return tools.Preview{}, OvertakenError("The call would change nothing now.")
	}
	failure, _ := s.describe(err, false)
	if _, own := errors.AsType[*tools.Error](err); own && failure.Reason != "busy" {
		return tools.Preview{}, OvertakenError(failure.Message)
	}
	return tools.Preview{}, failure
}

func (s *Site) asAsker(ctx context.Context, request *approvals.Request) (*Site, error) {
	stage := *s
	switches, err := stage.Switches(ctx)
	switch {
	case err != nil:
	case request.Door != tokens.DoorAppPassword:
		stage.Caller, err = s.Connections.Enter(ctx, switches.Epoch, request.Caller, func(*tokens.Connection) bool { return true })
	case s.Caller == nil:
		err = errors.New("the gateway keeps no password with which to look at the target")
	}
	return &stage, err
}
