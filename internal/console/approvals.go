package console

import (
	"context"
	"net/url"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

type approvalView struct {
	admin.Approval
	MayApprove bool
	TargetName string
	Post       string // where WordPress shows the target, if that is a post
	GoesLive   bool   // the status changes, so the diff is not all that there is to judge
	Partial    bool   // an argument is not shown whole
}

var approvalScreen = newScreen[approvalView]("approval.html", "/approvals", page.Frame{Title: "Request for approval"})

func (v *visit) approval(ctx context.Context) error {
	approval, err := admin.ReviewApproval(ctx, v.Request, v.id)
	if err != nil {
		return err
	}
	data := approvalView{Approval: approval, MayApprove: admin.MayApprove(v.Request)}
	data.TargetName = v.names(ctx, approval.Target).Of(approval.Target).Name
	if id, isPost := strings.CutPrefix(approval.Target, "post:"); isPost {
		data.Post = v.URL + "/?preview=true&p=" + url.QueryEscape(id)
	}
	for _, argument := range approval.Review.Arguments {
		data.GoesLive = data.GoesLive || argument.Name == "status" && approval.Tiers.Has(policy.Publish)
		data.Partial = data.Partial || argument.Masked || argument.Cut
	}
	return approvalScreen.show(ctx, v, data)
}

func (v *visit) decide(ctx context.Context) (err error) {
	decision := admin.Decision{ID: v.id, Seen: v.r.PostForm.Get("seen")}
	switch v.r.PostForm.Get("decision") {
	case "approve":
		_, err = admin.Approve(ctx, v.Request, decision)
	case "deny":
		_, err = admin.Deny(ctx, v.Request, decision)
	default:
		return errForm
	}
	return v.conclude(ctx, "/approvals/"+url.PathEscape(v.id), notice{}, err)
}
