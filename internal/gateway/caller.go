package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// checkCaller refuses a good credential whose user or address may not connect.
func (s *Site) checkCaller(caller *tokens.Caller) error {
	if caller.Connection != nil {
		if err := s.checkRanges(caller.Connection); err != nil {
			return err
		}
	}
	if policy.Capabilities(caller.User.Capabilities).Any(s.Config.Capabilities...) {
		return nil
	}
	return s.forbidden("missing_capability", fmt.Sprintf("The WordPress user lacks the capability %s, which this site asks of all who connect. Connect as a user whose role has it.",
		strings.Join(s.Config.Capabilities, " or ")))
}

func (s *Site) checkRanges(c *tokens.Connection) error {
	switch {
	case len(c.IPs) == 0 || s.Address.In(c.IPs):
		return nil
	case s.Address.Doubt != "":
		return s.forbidden("wrong_address", "This credential works only from certain addresses, and "+s.Address.Doubt+".")
	}
	return s.forbidden("wrong_address", fmt.Sprintf("This credential works only from certain addresses, and %s is not one of them.", s.Address))
}

func (s *Site) forbidden(reason, message string) *tokens.Denial {
	return &tokens.Denial{Status: http.StatusForbidden, Reason: reason, Message: message, Door: s.Caller.Door, User: s.Caller.User.Login, Connection: s.Caller.ID}
}

// Access gathers all that bears on what the caller may do from the site's Address. Switches or Resume comes first.
func (s *Site) Access(caller *tokens.Caller) policy.Access {
	access := policy.Access{
		Allowed: s.Config.Allow, SiteTools: s.Config.Tools, SwitchedOff: s.seen.ToolsOff,
		Granted: caller.Tiers, Capabilities: policy.Capabilities(caller.User.Capabilities),
		Address: s.Address, Trusted: s.Config.Trusts(s.Address, caller.Connection),
	}
	if caller.Connection != nil {
		access.CredentialTools = caller.Connection.Tools
	}
	return access
}

// Resume lets in, under all the checks of a request, a caller that was found earlier or in another way. Call may follow.
func (s *Site) Resume(ctx context.Context, was *tokens.Caller) error {
	if s.Config.Disabled {
		return ErrNoSite
	}
	s.authenticate = func(ctx context.Context, knock *tokens.Knock) (*tokens.Caller, error) {
		return s.Connections.Resume(ctx, knock, was)
	}
	if err := s.enter(ctx); err != nil {
		return err
	}
	return s.admit(ctx, false)
}

// Overview describes the gateway to the caller.
func (c *call) Overview(ctx context.Context) tools.Overview {
	s := c.site
	limits := tools.Limits{Calls: []string{}, RequestBytes: s.bodyLimit(), TimeoutSeconds: s.Config.Timeout.Seconds()}
	for _, counter := range s.quotas(true) {
		limits.Calls = append(limits.Calls, describeQuota(counter))
	}
	return tools.Overview{
		Door: s.Caller.Door, Catalogue: s.Catalogue(ctx), Limits: limits,
		Approval: s.Config.Approval.Describe(), ReadOnly: s.seen.refuse(PauseWrites) != nil,
	}
}
