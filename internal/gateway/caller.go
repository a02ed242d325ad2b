package gateway

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// checkCaller refuses a good credential whose user or address may not connect.
func (req *Request) checkCaller(caller *tokens.Caller) error {
	if caller.Connection != nil {
		if err := req.checkRanges(caller.Connection); err != nil {
			return err
		}
	}
	if policy.Capabilities(caller.User.Capabilities).Any(req.Endpoint.Capabilities...) || req.Actor == Person && caller.User.Can("manage_options") {
		return nil
	}
	return req.forbidden(fault.MissingCapability, "The WordPress user lacks the capability %s, which this site asks of all who connect. Connect as a user whose role has it.",
		strings.Join(req.Endpoint.Capabilities, " or "))
}

func (req *Request) checkRanges(c *tokens.Connection) error {
	switch {
	case len(c.IPs) == 0 || req.Address.In(c.IPs):
		return nil
	case req.Address.Unreliable != "":
		return req.forbidden(fault.WrongAddress, "This credential works only from certain addresses, and %s.", req.Address.Unreliable)
	}
	return req.forbidden(fault.WrongAddress, "This credential works only from certain addresses, and %s is not one of them.", req.Address)
}

func (req *Request) forbidden(reason fault.Reason, format string, args ...any) error {
	return reason.Errorf(format, args...).WithStatus(http.StatusForbidden).
		Of(fault.Credential{Door: req.Caller.Door, User: req.Caller.User.Login, Connection: req.Caller.ID})
}

// Access gathers all that bears on what the caller may do from the site's Address. Switches or Resume comes first.
func (req *Request) Access(caller *tokens.Caller) policy.Access {
	access := policy.Access{
		Allowed: req.Endpoint.Allow, SiteTools: req.Endpoint.Tools, SwitchedOff: req.seen.ToolsOff,
		Granted: caller.Tiers, Capabilities: policy.Capabilities(caller.User.Capabilities),
		Address: req.Address, Trusted: req.Endpoint.Trusts(req.Address, caller.Connection),
	}
	if caller.Connection != nil {
		access.CredentialTools = caller.Connection.Tools
	}
	access.Cap(req.Endpoint.Roles, caller.User.Roles)
	if provider := req.Endpoint.Doors.JWT; provider != nil && caller.Door == tokens.DoorJWT {
		access.Cap(provider.Groups, caller.JWT.Groups)
	}
	return access
}

// accessTo is Access for a call of the tool. Tiers bind agents: a person has all that their WordPress user may do, and can
// apply and undo whichever tools agents are offered.
func (req *Request) accessTo(tool string) policy.Access {
	access := req.Access(req.Caller)
	if req.Actor != Person {
		return access
	}
	access.Allowed, access.Granted, access.Trusted = policy.All, policy.All, true
	if slices.Contains([]string{tools.StageChanges, tools.ApplyChanges, tools.UndoChange, rollbackTool}, tool) {
		access.SiteTools, access.SwitchedOff = policy.Switch{}, nil
	}
	return access
}

// Resume lets in, under all the checks of a request, a caller that was found earlier or in another way. Call may follow.
func (req *Request) Resume(ctx context.Context, was *tokens.Caller) error {
	if req.Endpoint.Disabled {
		return site.ErrNoSite
	}
	if was.Door == tokens.DoorConsole {
		req.Actor = Person
	}
	req.authenticate = func(ctx context.Context, knock *tokens.AuthRequest) (*tokens.Caller, error) {
		return req.Connections.Resume(ctx, knock, was)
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

// Overview describes the gateway to the caller.
func (c *call) Overview(ctx context.Context) tools.Overview {
	req := c.req
	limits := tools.Limits{Calls: []string{}, RequestBytes: req.bodyLimit(), TimeoutSeconds: req.Endpoint.Timeout.Seconds()}
	for _, counter := range req.quotas(true) {
		limits.Calls = append(limits.Calls, describeQuota(counter))
	}
	return tools.Overview{
		Door: req.Caller.Door, Catalogue: req.Catalogue(ctx), Limits: limits,
		Approval: req.Endpoint.Approval.Describe(), ReadOnly: req.seen.Refusal(site.PauseWrites) != nil,
	}
}
