package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
)

func proposalEntry(p *posts.Proposal) entry {
	e := entry{
		Kind: "Proposal", Title: "Edit " + p.Label, Path: "/proposals/" + admin.ProposalID(p.ProposalRef),
		Client: p.Client, User: cmp.Or(p.Login, fmt.Sprint("user ", p.User)), Time: p.Time, State: "waiting", waits: true,
	}
	if p.PassedOver {
		e.State = "passed_over"
	}
	return e
}

type proposalView struct {
	entry
	ID, Version          string
	Diff                 diff.Diff
	Links                links
	PassedOver, MayApply bool
}

var proposalScreen = newScreen[proposalView]("proposal.html", "/approvals", page.Frame{Title: "Proposal"})

func (v *visit) proposal(ctx context.Context) error {
	p, err := admin.ReviewProposal(ctx, v.Request, v.id)
	if err != nil {
		return err
	}
	target := fmt.Sprint("post:", p.Post)
	data := proposalView{
		entry: proposalEntry(p), ID: v.id, Version: p.Version(), Diff: diff.Compare(field.Text(p.Before), field.Text(p.After)),
		Links: v.linksOf(target, v.names(ctx, target)), PassedOver: p.PassedOver, MayApply: admin.MayApprove(v.Request),
	}
	data.Links.Preview = v.link("/preview/proposals/" + v.id)
	return proposalScreen.show(ctx, v, data)
}

const autosaveStays = "The block editor may still offer it as an autosave, until the post is next saved."

func (v *visit) decideProposal(ctx context.Context) error {
	action, back := admin.ProposalAction{ID: v.id, Version: v.r.PostForm.Get("version")}, "/proposals/"+url.PathEscape(v.id)
	var err error
	switch v.r.PostForm.Get("do") {
	case "apply":
		var set string
		var report gateway.SetReport
		if set, report, err = admin.ApplyProposal(ctx, v.Request, action); err == nil {
			return v.conclude(ctx, "/sets/"+set, v.reportNotice(ctx, &report), nil)
		}
	case "discard":
		var withdrawn bool
		if withdrawn, err = admin.DiscardProposal(ctx, v.Request, action); err == nil && withdrawn {
			return v.conclude(ctx, "/approvals", notice{Text: "The proposal is discarded."}, nil)
		} else if err == nil {
			return v.conclude(ctx, "/approvals", notice{Text: "The proposal is discarded. " + autosaveStays}, nil)
		}
	default:
		return errForm
	}
	if _, gone := admin.ReviewProposal(ctx, v.Request, v.id); gone != nil {
		back = "/approvals"
	}
	return v.conclude(ctx, back, notice{}, forPerson(err))
}
