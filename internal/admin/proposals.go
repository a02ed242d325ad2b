package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ProposalID names a proposal in an address.
func ProposalID(ref change.ProposalRef) string { return fmt.Sprintf("%d-%d", ref.Post, ref.User) }

// ProposalRefs lists the proposals that the person may see. It does not ask WordPress, so some may have ended.
func ProposalRefs(ctx context.Context, req *gateway.Request) ([]change.ProposalRef, error) {
	refs, err := req.Reader().Site.Proposals(ctx)
	return slices.DeleteFunc(refs, func(ref change.ProposalRef) bool { return !Sees(req, ref.User, ref.Time) }), err
}

// ListProposals lists those that wait, newest first.
func ListProposals(ctx context.Context, req *gateway.Request) ([]posts.Proposal, error) {
	refs, err := ProposalRefs(ctx, req)
	if err != nil {
		return nil, err
	}
	return posts.ReadProposals(ctx, req.Reader(), refs)
}

// ReviewProposal shows one against its post as that is now.
func ReviewProposal(ctx context.Context, req *gateway.Request, id string) (*posts.Proposal, error) {
	refs, err := ProposalRefs(ctx, req)
	if err != nil {
		return nil, err
	}
	found, err := posts.ReadProposals(ctx, req.Reader(), slices.DeleteFunc(refs, func(ref change.ProposalRef) bool { return ProposalID(ref) != id }))
	if len(found) > 0 {
		return &found[0], nil
	} else if err == nil {
		err = mistake("no such proposal waits for you; it may have been applied or discarded, or have ended with its connection")
	}
	return nil, err
}

// ProposalAction names a proposal, and the Version of it that the person saw.
type ProposalAction struct{ ID, Version string }

func (a ProposalAction) find(ctx context.Context, req *gateway.Request) (*posts.Proposal, error) {
	proposal, err := ReviewProposal(ctx, req, a.ID)
	if err == nil && proposal.Version() != a.Version {
		err = mistake("the proposal or its post changed while you were looking; read it again, and then decide")
	}
	return proposal, err
}

// ApplyProposal makes a proposal a change set of one post, and applies that as the person. It returns the set's id.
func ApplyProposal(ctx context.Context, req *gateway.Request, action ProposalAction) (id string, report gateway.SetReport, err error) {
	if !MayApprove(req) {
		return "", report, mistake("on this site only a user with manage_options can apply a proposal")
	}
	proposal, err := action.find(ctx, req)
	if err != nil {
		return "", report, err
	}
	target := field.Map{"id": []byte(strconv.Itoa(proposal.Post)), "type": schema.Quote(proposal.Type), "version": schema.Quote(proposal.PostVersion)}
	edit := change.Invocation{Tool: "update_post", Arguments: field.Merge(proposal.After, target).JSON()}
	set, err := req.Stage(ctx, cmp.Or(proposal.Client, "An agent")+"'s proposal for "+proposal.Label, []change.Invocation{edit})
	if err != nil {
		return "", report, err
	}
	ctx = context.WithoutCancel(ctx)
	report, err = ApplySet(ctx, req, SetAction{ID: set.ID, Version: set.Version})
	if unmade := slices.Concat(report.Conflicts, report.Failed); len(unmade) > 0 {
		err = fault.Reason(unmade[0].Reason).Errorf("%s", unmade[0].Error)
	}
	if err != nil {
		_, _ = DiscardSet(ctx, req, SetAction{ID: set.ID}) // The proposal still waits, and must not be listed twice.
	} else if len(report.Unknown) == 0 {
		_ = proposal.End(ctx, req.Reader()) // If it stays, the post's new texts outdate it.
	}
	return set.ID, report, err
}

// DiscardProposal ends a proposal. withdrawn reports whether the block editor has lost its copy too.
func DiscardProposal(ctx context.Context, req *gateway.Request, action ProposalAction) (withdrawn bool, err error) {
	proposal, err := action.find(ctx, req)
	if err != nil {
		return false, err
	}
	err = act(ctx, req, "proposal_discard", fmt.Sprint("proposal:", proposal.Post), func(ctx context.Context, _ *audit.Record) error {
		return proposal.End(ctx, req.Reader())
	})
	if errors.Is(err, change.ErrConflict) {
		return false, mistake("the agent has just edited the proposal; read it again, and then decide")
	}
	return err == nil && withdraw(ctx, req, proposal), err
}

// withdraw clears a proposal's autosave, which only its own user can write.
func withdraw(ctx context.Context, req *gateway.Request, proposal *posts.Proposal) bool {
	if req.Caller.User.ID == proposal.User {
		return proposal.WithdrawAutosave(ctx, req.WordPress.As(req.Caller.Authorization))
	}
	return slices.ContainsFunc(proposal.Connections, func(id string) bool {
		wp, _, err := signInAs(ctx, req, id)
		return err == nil && proposal.WithdrawAutosave(ctx, wp)
	})
}

func signInAs(ctx context.Context, req *gateway.Request, connection string) (wp wordpress.Client, user int, err error) {
	c, err := req.Connections.Get(ctx, connection)
	if err == nil {
		wp, err = req.Connections.SignIn(ctx, &c)
	}
	return wp, c.UserID, err
}

// withdrawProposals clears the autosaves of a revoked connection's proposals, while its password still works.
// The proposals have ended either way, so a failure must not hold up the revocation.
func withdrawProposals(ctx context.Context, req *gateway.Request, connection string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	history := req.History()
	refs, _ := history.Proposals(ctx)
	if len(refs) == 0 {
		return
	}
	wp, user, err := signInAs(ctx, req, connection)
	if err != nil {
		return
	}
	owner := *req
	owner.Caller = &tokens.Caller{User: &wordpress.User{ID: user}}
	c := owner.Reader()
	c.WP = wp.ReadOnly()
	for _, proposal := range posts.EndedProposals(ctx, c, slices.DeleteFunc(refs, func(ref change.ProposalRef) bool { return ref.User != user })) {
		proposal.WithdrawAutosave(ctx, wp)
	}
}
