package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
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

// approve lets the call pass if it needs no approval, or has one, which it then spends.
func (r *run) approve(ctx context.Context) error {
	s, tiers := r.site, r.call.Tiers()
	if r.approved.Has(tiers) || !s.Config.Approval.Covers(r.call.Tool.Name, tiers) || r.approvesItself() {
		return nil
	}
	call, preview := r.request()
	if r.rehearsal {
		return r.rehearseApproval(ctx, call)
	}
	answer, err := s.Approvals().Ask(ctx, call, func() approvals.Details { return r.details(preview) })
	if errors.Is(err, approvals.ErrTooMany) {
		return tools.Refuse("too_many_approvals", "This call needs a person's approval, and %v. Ask the person to approve or deny those first.", err)
	} else if err != nil {
		return err
	}
	r.notes = append(r.notes, "approval "+answer.ID)
	if answer.State == approvals.Used {
		r.approved = answer.Tiers
		return nil
	}
	if answer.New {
		s.Emit("approval_requested", map[string]string{
			"approval_id": answer.ID, "approval_url": s.ApprovalURL(answer.ID), "connection": call.Caller,
			"user": call.User, "client": call.Client, "tool": call.Tool, "tiers": tiers.String(), "target": call.Target,
		})
	}
	return s.notApproved(answer)
}

// approvesItself reports whether the call is a person's in the console, for whom pressing the button was the approval.
func (r *run) approvesItself() bool {
	return r.site.Caller.Door == tokens.DoorConsole && r.site.Config.Approval.Approves(r.site.Caller.User)
}

const maxSummary = 300

// request describes the call as it stands.
func (r *run) request() (approvals.Request, tools.Preview) {
	caller, tool, preview := r.site.Caller, r.call.Tool, r.preview()
	digest := sha256.Sum256(r.call.Args.Canonical())
	return approvals.Request{
		Caller: caller.ID, Door: caller.Door, Client: caller.Client, User: caller.User.Login, UserID: caller.User.ID, IP: r.site.Address.String(),
		Tool: tool.Name, Digest: digest[:], Tiers: r.call.Tiers(), Target: blocks.Clip(r.call.Target, maxSummary),
		Summary: preview.Summary, Version: preview.Version,
	}, preview
}

func (r *run) preview() (preview tools.Preview) {
	if r.call.Preview != nil {
		preview = r.call.Preview()
	}
	preview.Summary = blocks.Clip(cmp.Or(preview.Summary, r.call.Tool.Title, r.call.Tool.Name), maxSummary)
	if preview.Before == "" && !strings.Contains(r.call.Target, ":") {
		preview.Version = "" // A thing that does not exist yet cannot change.
	}
	return preview
}

func (r *run) details(preview tools.Preview) approvals.Details {
	details := approvals.Details{Arguments: approvals.Show(r.call.Args, r.site.Config.Privacy.Exposure(true, true))}
	if r.call.Tool.Source == "" {
		// The preview of a plugin's tool only repeats its arguments, with their secrets.
		details.Effect = approvals.EffectOf(preview)
	}
	if preview.Version == "" {
		return details
	}
	if arguments := r.call.Args.JSON(); len(arguments) <= approvals.MaxRehearsed {
		details.Rehearsal = &approvals.Rehearsal{Arguments: string(arguments), Held: r.access.Held()}
	}
	return details
}

func (r *run) rehearseApproval(ctx context.Context, call approvals.Request) error {
	standing, err := r.site.Approvals().Peek(ctx, call)
	switch {
	case err != nil:
		return err
	case standing.State == approvals.Approved:
		r.approved, r.notes = standing.Tiers, append(r.notes, "it would spend approval "+standing.ID)
		return nil
	case standing.State == "":
		return tools.Refuse(reasonAwaitsApproval, "This call would wait for a person's approval, because `require_approval` names it.")
	}
	return r.site.notApproved(approvals.Answer{Request: standing})
}

const reasonAwaitsApproval = "approval_required"

func (s *Site) notApproved(answer approvals.Answer) *tools.Error {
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
	refusal := tools.Refuse(reasonAwaitsApproval, "%s %s Once it is approved, repeat the call with exactly the same arguments, before %s.",
		why, ask, answer.Expires.Format(time.RFC3339))
	if answer.State == approvals.Denied {
		refusal = tools.Refuse("approval_denied", "A person denied this call, so it has not been run. Do not repeat it or seek another way to the same end; ask what they want instead.")
	}
	refusal.Fields = fields
	return refusal
}
