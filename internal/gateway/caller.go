package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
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

// Scope is what a quota counts by.
type Scope string

// The scopes.
const (
	PerCredential Scope = "credential"
	PerUser       Scope = "user"
	PerSite       Scope = "site"
)

// Quota limits tool calls in a rolling window.
type Quota struct {
	Scope Scope
	Limit ratelimit.Limit
}

const reasonOverQuota = "rate_limited"

// quotas are those that a message counts against. Handshakes and lists count against none.
func (s *Site) quotas(call bool) []ratelimit.Counter {
	if !call {
		return nil
	}
	counters := make([]ratelimit.Counter, 0, len(s.Config.Quotas)+1)
	for _, quota := range s.Config.Quotas {
		name := "site"
		switch quota.Scope {
		case PerCredential:
			name = "credential " + s.Caller.ID
		case PerUser:
			name = "user " + strconv.Itoa(s.Caller.User.ID)
		case PerSite:
		}
		counters = append(counters, ratelimit.Counter{Name: name, Limit: quota.Limit})
	}
	if c := s.Caller.Connection; c != nil && c.RateLimit > 0 {
		counters = append(counters, ratelimit.Counter{Name: "connection " + c.ID, Limit: ratelimit.Limit{Count: c.RateLimit, Window: time.Minute}})
	}
	return counters
}

func describeQuota(counter ratelimit.Counter) string {
	scope, _, _ := strings.Cut(counter.Name, " ")
	return fmt.Sprintf("%d calls in %g seconds for this %s", counter.Limit.Count, counter.Limit.Window.Seconds(), scope)
}

func overQuota(verdict ratelimit.Verdict) *mcp.Error {
	seconds := tokens.Seconds(verdict.Wait)
	err := mcp.Refusal(http.StatusTooManyRequests, reasonOverQuota, fmt.Sprintf("The rate limit of %s is spent. Try again in %d seconds.", describeQuota(verdict.Counter), seconds))
	err.Data.RetryAfter = seconds
	return err
}

// Overview describes the gateway to the caller.
func (r *run) Overview(ctx context.Context) tools.Overview {
	s := r.site
	limits := tools.Limits{Calls: []string{}, RequestBytes: s.bodyLimit(), TimeoutSeconds: s.Config.Timeout.Seconds()}
	for _, counter := range s.quotas(true) {
		limits.Calls = append(limits.Calls, describeQuota(counter))
	}
	return tools.Overview{
		Door: s.Caller.Door, Catalogue: s.Catalogue(ctx), Limits: limits,
		Approval: s.Config.Approval.Describe(), ReadOnly: s.seen.refuse(PauseWrites) != nil,
	}
}
