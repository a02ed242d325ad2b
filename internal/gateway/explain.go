package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// DryRun is how a call would end.
type DryRun struct {
	Plan    *tools.Plan  // empty if the call is refused before it is planned
	Tiers   policy.Tiers // that it needs, as far as it got
	Refusal *fault.Error // nil if the call would pass
	Offline bool         // planning ended at a read that nothing answered
	Notes   []string     // such as report-only rules that match
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) { return nil, tools.ErrOffline }

// DryRun plans and authorizes a call as Call does, and stops there. It charges no quota and writes no record. For a
// caller with no password it asks WordPress nothing.
func (req *Request) DryRun(ctx context.Context, name string, arguments jsontext.Value) DryRun {
	c := req.newCall(ctx, name, arguments)
	if req.Caller.Authorization == "" {
		c.WP.Transport, c.Site.Memo = offline{}, new(memo.Cache)
	}
	plan, unread := new(tools.Plan), false
	_, err := c.authorize(nil)
	if err = cmp.Or(req.seen.Refusal(site.PauseAll), err); err == nil {
		plan = c.Plan(ctx)
		unread = errors.Is(plan.Err, tools.ErrOffline)
		err = c.judge(ctx, plan)
	}
	run := DryRun{Plan: plan, Offline: unread}
	for _, rule := range c.matched {
		c.note("rule " + rule.Name + " is: " + rule.Program.String())
	}
	if run.Notes = c.notes; c.Tool != nil {
		run.Tiers = c.Tiers()
	}
	if err != nil {
		if run.Refusal = req.describe(err); run.Refusal.Reason == fault.ToolNotOffered {
			run.Refusal.Message = c.access.Explain(fault.ToolNotOffered, c.Tool.Need())
		}
	}
	return run
}

// judge authorizes the plan, and looks for the approval that it would spend.
func (c *call) judge(ctx context.Context, plan *tools.Plan) error {
	if errors.Is(plan.Err, tools.ErrOffline) {
		c.note("WordPress was not asked, so the target may need more tiers")
		if plan.Err = nil; !c.Tool.Hints.ReadOnly {
			plan.Steps = change.Steps{{Change: change.Change{Summary: c.Tool.Title}}}
		}
	}
	waits, err := c.authorize(plan)
	if !waits {
		return cmp.Or(err, plan.Err)
	}
	standing, err := c.req.Approvals().Peek(ctx, c.approvalRequest(c.preview(plan)))
	switch {
	case err != nil:
		return err
	case standing.State == approvals.Approved:
		c.note("it would spend approval " + standing.ID)
		return plan.Err
	case standing.State == "":
		return fault.ApprovalRequired.Errorf("This call would wait for a person's approval, because `require_approval` names it.")
	}
	return approvals.Answer{Request: standing}.Refusal(c.req.ApprovalURL(standing.ID))
}
