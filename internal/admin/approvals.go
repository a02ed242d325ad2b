package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Approval is a request for approval as people see it.
type Approval struct {
	approvals.Request
	Site string `json:"site"`
	URL  string `json:"approval_url,omitzero"`
	// Ended means that the request's connection has, so no call can spend it.
	Ended bool `json:"connection_ended,omitzero"`
	// Review is there when one request was asked for.
	Review *Review `json:"review,omitzero"`
}

// Review is what the call would do.
type Review struct {
	Arguments []approvals.Argument `json:"arguments"`
	approvals.Effect
	// Changed means that the target is not as it was when the call was made. Effect is then on the target as it is now,
	// unless Overtaken says why the call no longer fits it.
	Changed   bool   `json:"target_changed"`
	Overtaken string `json:"overtaken,omitzero"`
	// Seen names the state of the target that Effect is on.
	Seen string `json:"seen,omitzero"`
	// Unchecked says why the target could not be looked at again.
	Unchecked string `json:"unchecked,omitzero"`
}

// ApprovalFilter picks requests. With neither field, it picks those that are waiting.
type ApprovalFilter struct {
	ID  string `json:"id"`
	All bool   `json:"all"`
}

// ListApprovals lists the requests of the last day, newest first.
func ListApprovals(ctx context.Context, req *gateway.Request, filter ApprovalFilter) ([]Approval, error) {
	if filter.ID != "" {
		one, err := ReviewApproval(ctx, req, filter.ID)
		return []Approval{one}, err
	}
	pick := approvals.Filter{Waiting: !filter.All}
	if !Manages(req) {
		pick.UserID = req.Caller.User.ID
	}
	requests, err := req.Approvals().List(ctx, pick)
	if err != nil {
		return nil, err
	}
	return visibleApprovals(ctx, req, requests...)
}

// visibleApprovals also leaves out the undecided requests of connections that have ended, since no call could spend them.
func visibleApprovals(ctx context.Context, req *gateway.Request, requests ...approvals.Request) ([]Approval, error) {
	callers := make([]string, len(requests))
	for i := range requests {
		callers[i] = requests[i].Caller
	}
	slices.Sort(callers)
	live, err := req.Connections.Live(ctx, slices.Compact(callers))
	if err != nil {
		return nil, err
	}
	list := []Approval{}
	for _, request := range requests {
		approval := viewApproval(req, request)
		approval.Ended = !live[request.Caller] && request.Door != tokens.DoorAppPassword
		if Sees(req, request.UserID, request.Created) && (!approval.Ended || !request.Decided.IsZero()) {
			list = append(list, approval)
		}
	}
	return list, nil
}

func viewApproval(req *gateway.Request, request approvals.Request) Approval {
	request.Digest = nil // It would let a password among the arguments be guessed.
	return Approval{Request: request, Site: req.URL, URL: req.ApprovalURL(request.ID)}
}

func findApproval(ctx context.Context, req *gateway.Request, id string) (Approval, approvals.Details, error) {
	var found []Approval
	request, details, err := req.Approvals().Find(ctx, normalID(id))
	if err == nil {
		found, err = visibleApprovals(ctx, req, request)
	}
	if len(found) > 0 {
		return found[0], details, nil
	}
	if err == nil || errors.Is(err, approvals.ErrNotFound) {
		err = mistake("%s has no request %.30q that you may see; a request expires after 24 hours, and ends with its connection", req.URL, id)
	}
	return Approval{}, approvals.Details{}, err
}

// ReviewApproval shows one request. For one that is waiting, it looks at the target again.
func ReviewApproval(ctx context.Context, req *gateway.Request, id string) (Approval, error) {
	approval, details, err := findApproval(ctx, req, id)
	if err != nil {
		return Approval{}, err
	}
	review := &Review{Arguments: details.Arguments, Effect: details.Effect, Seen: approval.Version}
	approval.Review = review
	if approval.State != approvals.Waiting || approval.Version == "" {
		return approval, nil
	}
	if details.Call == nil {
		review.Unchecked = "the call is too large to keep whole"
		return approval, nil
	}
	now, overtaken, err := req.Replan(ctx, &approval.Request, details.Call)
	switch {
	case overtaken != "":
		review.Changed, review.Overtaken = true, overtaken
	case err != nil:
		review.Unchecked = err.Error()
	case now.Version != approval.Version:
		review.Changed, review.Seen, review.Effect, approval.Summary = true, now.Version, approvals.EffectOf(now), now.Summary
	}
	return approval, nil
}

// Decision names a request.
type Decision struct {
	ID string `json:"id"`
	// Seen is the Review's. Approving needs it once the target has changed.
	Seen string `json:"seen"`
}

// MayApprove reports whether whoever is asking may approve the requests that they see.
func MayApprove(req *gateway.Request) bool {
	return IsOperator(req) || req.Endpoint.Approval.Approves(req.Caller.User)
}

// Approve lets the call run once, on the target as it was seen.
func Approve(ctx context.Context, req *gateway.Request, decision Decision) (Approval, error) {
	approval, err := ReviewApproval(ctx, req, decision.ID)
	if err != nil {
		return Approval{}, err
	}
	if approval.State == approvals.Approved { // by a first click
		return approval, nil
	}
	decided, err := decide(ctx, req, "approval_approve", approval.Request, func(request *approvals.Request) error {
		seen := cmp.Or(decision.Seen, request.Version)
		switch {
		case !MayApprove(req) || request.AdminsOnly && !Manages(req):
			return mistake("on this site only a user with manage_options can approve")
		case approval.Review.Overtaken != "":
			return mistake("the target has changed, and the call no longer fits it; deny it, and let the agent ask again")
		case approval.Review.Unchecked != "" || seen == approval.Review.Seen:
			request.State, request.Version = approvals.Approved, seen
			return nil
		case IsOperator(req):
			return mistake("the target has changed since the call was made; `caddy wpmcp approval list %s` shows what the call would do now, and how to approve that", request.ID)
		}
		return mistake("the target changed while you were looking; read the request again, and then decide")
	})
	if err == nil && approval.Review.Changed {
		err = req.Approvals().Revise(ctx, &decided.Request, approval.Review.Effect)
	}
	return decided, err
}

// Deny refuses a call that is waiting, or takes back an approval that has not been used.
func Deny(ctx context.Context, req *gateway.Request, decision Decision) (Approval, error) {
	approval, _, err := findApproval(ctx, req, decision.ID)
	if err != nil {
		return Approval{}, err
	}
	if approval.State == approvals.Denied {
		return approval, nil
	}
	return decide(ctx, req, "approval_deny", approval.Request, func(request *approvals.Request) error {
		request.State = approvals.Denied
		return nil
	})
}

func decide(ctx context.Context, req *gateway.Request, action string, request approvals.Request, judge func(*approvals.Request) error) (Approval, error) {
	id, wanted := request.ID, approvals.State("")
	err := act(ctx, req, action, "approval:"+request.ID, func(ctx context.Context, record *audit.Record) (err error) {
		record.Tiers, record.Detail = request.Tiers.Names(), request.Tool
		if err := judge(&request); err != nil {
			return err
		}
		wanted = request.State
		if request.DecidedBy = ""; !IsOperator(req) {
			request.DecidedBy = req.Caller.User.Login
		}
		request, err = req.Approvals().Decide(ctx, request)
		if fault.Is(err, fault.BadRequest) {
			return mistake("%v, so nothing was changed", err)
		}
		return err
	})
	// Two clicks may also arrive side by side.
	if fault.Is(err, fault.BadRequest) && wanted != "" {
		if now, _, _ := findApproval(ctx, req, id); now.State == wanted {
			return now, nil
		}
	}
	return viewApproval(req, request), err
}
