package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ApprovalConfig names the calls that wait for a person.
type ApprovalConfig struct {
	Tiers      policy.Tiers // a call that needs any of them
	Tools      policy.Patterns
	AdminsOnly bool // the connection's own user cannot approve without manage_options
	// Page is the path, under the endpoint, to which a request's id is added. It is empty without a console.
	Page string
}

// Describe lists the tiers and tool patterns.
func (c ApprovalConfig) Describe() []string { return append(c.Tiers.Names(), c.Tools...) }

// Covers reports whether a call of the tool with these tiers must wait.
func (c ApprovalConfig) Covers(tool string, tiers policy.Tiers) bool {
	return c.Tiers&tiers != 0 || c.Tools.Match(tool)
}

// Approves reports whether the user, in the console, may approve the requests that they see.
func (c ApprovalConfig) Approves(user *wordpress.User) bool {
	return !c.AdminsOnly || user.Can("manage_options")
}

// Approvals is the site's requests for approval.
func (s *Site) Approvals() approvals.Book {
	return approvals.Book{Site: s.URL, Store: s.Store, Keys: s.Keys, Now: time.Now}
}

// ApprovalURL is where a person decides on a request. It is empty without a console.
func (s *Site) ApprovalURL(id string) string {
	if s.Config.Approval.Page == "" {
		return ""
	}
	return s.Endpoint() + s.Config.Approval.Page + id
}

// spendApproval lets the call pass if a person has approved this very plan, and otherwise asks for that.
func (c *call) spendApproval(ctx context.Context, plan *tools.Plan) error {
	s, preview := c.site, c.preview(plan)
	request := c.approvalRequest(preview)
	answer, err := s.Approvals().Ask(ctx, request, func() approvals.Details { return c.approvalDetails(preview) })
	if errors.Is(err, approvals.ErrTooMany) {
		return fault.TooManyApprovals.Errorf("This call needs a person's approval, and %v. Ask the person to approve or deny those first.", err)
	} else if err != nil {
		return err
	}
	if c.note("approval " + answer.ID); answer.State == approvals.Used {
		c.approved = answer.Tiers
		return nil
	}
	if answer.New {
		s.Emit("approval_requested", map[string]string{
			"approval_id": answer.ID, "approval_url": s.ApprovalURL(answer.ID), "connection": request.Caller,
			"user": request.User, "client": request.Client, "tool": request.Tool, "tiers": request.Tiers.String(), "target": request.Target,
		})
	}
	return s.notApproved(answer)
}

const maxSummary = 300

func (c *call) approvalRequest(preview change.Preview) approvals.Request {
	caller, digest := c.site.Caller, sha256.Sum256(c.Args.Canonical())
	return approvals.Request{
		Caller: caller.ID, Door: caller.Door, Client: caller.Client, User: caller.User.Login, UserID: caller.User.ID, IP: c.site.Address.String(),
		Tool: c.Tool.Name, Digest: digest[:], Tiers: c.Tiers(), Target: blocks.Clip(c.Target, maxSummary),
		Summary: preview.Summary, Version: preview.Version, AdminsOnly: c.site.Config.Approval.AdminsOnly,
	}
}

func (c *call) preview(plan *tools.Plan) change.Preview {
	preview := plan.Steps.Preview(c.site.Config.Privacy.Exposure(true, true))
	preview.Summary = blocks.Clip(cmp.Or(preview.Summary, c.Tool.Title, c.Tool.Name), maxSummary)
	return preview
}

func (c *call) approvalDetails(preview change.Preview) approvals.Details {
	details := approvals.Details{Arguments: approvals.Show(c.Args, c.site.Config.Privacy.Exposure(true, true)), Effect: approvals.EffectOf(preview)}
	if arguments := c.Args.JSON(); preview.Version != "" && len(arguments) <= approvals.MaxArguments {
		details.Call = &approvals.Call{Arguments: string(arguments), Held: c.access.Held()}
	}
	return details
}

// OvertakenError says why a waiting call no longer fits its target.
type OvertakenError string

func (e OvertakenError) Error() string { return string(e) }

// Replan finds out what a waiting call would do now. It reads as whoever asked or, if that was an application
// password, which is not kept, as the site's caller. Policy has its say when the call is repeated.
func (s *Site) Replan(ctx context.Context, request *approvals.Request, kept *approvals.Call) (change.Preview, error) {
	asker, err := s.asAsker(ctx, request)
	if err != nil {
		return change.Preview{}, err
	}
	c := asker.newCall(ctx, request.Tool, nil)
	if c.Tool == nil {
		return change.Preview{}, errors.New("the site no longer has this tool")
	}
	c.access = policy.Access{Allowed: kept.Held, Granted: kept.Held, Trusted: true, Capabilities: c.access.Capabilities}
	if c.Args, err = c.Tool.Input.Check(jsontext.Value(kept.Arguments)); err != nil {
		return change.Preview{}, err
	}
	plan := c.Plan(ctx)
	switch err = cmp.Or(c.checkAccess(plan), plan.Err); {
	case err == nil && plan.Steps == nil:
		return change.Preview{}, OvertakenError("The call would change nothing now.")
	case err == nil:
		return c.preview(plan), nil
	}
	failure, _ := s.describe(err, false)
	if _, own := errors.AsType[*fault.Error](err); own {
		return change.Preview{}, OvertakenError(failure.Message)
	}
	return change.Preview{}, failure
}

func (s *Site) asAsker(ctx context.Context, request *approvals.Request) (*Site, error) {
	asker := *s
	switches, err := asker.Switches(ctx)
	switch {
	case err != nil:
	case request.Door != tokens.DoorAppPassword:
		asker.Caller, err = s.Connections.Enter(ctx, switches.Epoch, request.Caller, func(*tokens.Connection) bool { return true })
	case s.Caller == nil:
		err = errors.New("the gateway keeps no password with which to look at the target")
	}
	return &asker, err
}

func (s *Site) notApproved(answer approvals.Answer) *fault.Error {
	fields := map[string]string{"approval_id": answer.ID}
	ask := "Ask the site's operator to run `caddy wpmcp approval approve " + answer.ID + "`."
	if url := s.ApprovalURL(answer.ID); url != "" {
		fields["approval_url"], ask = url, "Ask the person to open approval_url and decide."
		if s.Config.Approval.AdminsOnly {
			ask = "Ask an administrator of the site to open approval_url and decide."
		}
	}
	why := "This call needs a person's approval, so it has not been run."
	if answer.Replaces {
		why = "This call has not been run: its target or the tiers that it needs have changed since the earlier request, so it needs a new approval."
	}
	refusal := fault.ApprovalRequired.Errorf("%s %s Once it is approved, repeat the call with exactly the same arguments, before %s.",
		why, ask, answer.Expires.Format(time.RFC3339))
	if answer.State == approvals.Denied {
		refusal = fault.ApprovalDenied.Errorf("A person denied this call, so it has not been run. Do not repeat it or seek another way to the same end; ask what they want instead.")
	}
	refusal.Fields = fields
	return refusal
}
