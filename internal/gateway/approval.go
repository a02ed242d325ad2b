package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/describe"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ApprovalURL is where a person decides on a request. It is empty without a console.
func (req *Request) ApprovalURL(id string) string {
	if req.Endpoint.Approval.Page == "" {
		return ""
	}
	return req.EndpointURL() + req.Endpoint.Approval.Page + id
}

// spendApproval lets the call pass if a person has approved this very plan, and otherwise asks for that.
func (c *call) spendApproval(ctx context.Context, plan *tools.Plan) error {
	req, preview := c.req, c.preview(plan)
	request := c.approvalRequest(preview)
	answer, err := req.Approvals().Ask(ctx, request, func() approvals.Details { return c.approvalDetails(c.describedPreview(ctx, plan)) })
	if err != nil {
		return err
	}
	if c.note("approval " + answer.ID); answer.State == approvals.Used {
		c.approved = answer.Tiers
		return nil
	}
	if answer.New {
		req.Emit("approval_requested", map[string]string{
			"approval_id": answer.ID, "approval_url": req.ApprovalURL(answer.ID), "connection": request.Caller,
			"user": request.User, "client": request.Client, "tool": request.Tool, "tiers": request.Tiers.String(), "target": request.Target,
		})
	}
	answer.AdminsOnly = answer.AdminsOnly || req.Endpoint.Approval.AdminsOnly // It may have been set since the request.
	return answer.Refusal(req.ApprovalURL(answer.ID))
}

const maxSummary = 300

func (c *call) approvalRequest(preview change.Preview) approvals.Request {
	caller, digest := c.req.Caller, sha256.Sum256(c.Args.Canonical())
	return approvals.Request{
		Caller: caller.ID, Door: caller.Door, Client: caller.Client, User: caller.User.Login, UserID: caller.User.ID, IP: c.req.Address.String(),
		Tool: c.Tool.Name, Digest: digest[:], Tiers: c.Tiers(), Target: blocks.Clip(c.Target, maxSummary),
		Summary: preview.Summary, Version: preview.Version, AdminsOnly: c.req.Endpoint.Approval.AdminsOnly,
	}
}

func (c *call) preview(plan *tools.Plan) change.Preview {
	preview := plan.Steps.Preview(c.req.Endpoint.Privacy.Exposure(true, true))
	preview.Summary = blocks.Clip(cmp.Or(preview.Summary, c.Tool.Title, c.Tool.Name), maxSummary)
	return preview
}

// describedPreview is preview for a person to read. It asks WordPress for names.
func (c *call) describedPreview(ctx context.Context, plan *tools.Plan) change.Preview {
	preview := describe.Preview(ctx, &c.Call, plan.Steps, c.req.Endpoint.Privacy.Exposure(true, true))
	preview.Summary = blocks.Clip(cmp.Or(preview.Summary, c.Tool.Title, c.Tool.Name), maxSummary)
	return preview
}

func (c *call) approvalDetails(preview change.Preview) approvals.Details {
	details := approvals.Details{Arguments: approvals.Show(c.Args, c.req.Endpoint.Privacy.Exposure(true, true)), Effect: approvals.EffectOf(preview), Summary: preview.Summary}
	if arguments := c.Args.JSON(); preview.Version != "" && len(arguments) <= approvals.MaxArguments {
		details.Call = &approvals.Call{Arguments: string(arguments), Held: c.access.Held()}
	}
	return details
}

// Replan finds out what a waiting call would do now. It reads as whoever asked or, if that was an application
// password, which is not kept, as the site's caller. Policy has its say when the call is repeated.
// overtaken says why the call no longer fits its target.
func (req *Request) Replan(ctx context.Context, request *approvals.Request, kept *approvals.Call) (now change.Preview, overtaken string, err error) {
	asker, err := req.asAsker(ctx, request)
	if err != nil {
		return now, "", err
	}
	c := asker.newCall(ctx, request.Tool, nil)
	if c.Tool == nil {
		return now, "", errors.New("the site no longer has this tool")
	}
	c.access = policy.Access{Allowed: kept.Held, Granted: kept.Held, Trusted: true, Capabilities: c.access.Capabilities}
	if c.Args, err = c.Tool.Input.Check(jsontext.Value(kept.Arguments)); err != nil {
		return now, "", err
	}
	plan := c.Plan(ctx)
	switch err = cmp.Or(c.checkAccess(plan), plan.Err); {
	case fault.OfTool(err):
		return now, err.Error(), nil
	case err != nil:
		return now, "", errors.New(req.describe(err).Message)
	case plan.Steps == nil:
		return now, "The call would change nothing now.", nil
	}
	return c.describedPreview(ctx, plan), "", nil
}

func (req *Request) asAsker(ctx context.Context, request *approvals.Request) (*Request, error) {
	asker := *req
	switches, err := asker.Switches(ctx)
	switch {
	case err != nil:
	case request.Door != tokens.DoorAppPassword:
		asker.Caller, err = req.Connections.Enter(ctx, switches.Epoch, request.Caller, func(*tokens.Connection) bool { return true })
	case req.Actor != Person:
		err = errors.New("the gateway keeps no password with which to look at the target")
	}
	return &asker, err
}
