package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// entry is a change set, a proposal or a request for approval, as the list for review has it.
type entry struct {
	Kind, Title, Path string
	Client, User      string
	Tiers             policy.Tiers
	Time              time.Time
	State             string
	waits             bool
}

type reviewList struct {
	Waiting, Decided []entry
	Required         []string
}

var reviewScreen = newScreen[reviewList]("approvals.html", "/approvals", page.Frame{Title: "Review"})

// glance is how long a page waits for what only adds to it. The console must open while WordPress hangs.
const glance = 10 * time.Second

func (v *visit) review(ctx context.Context) error {
	const maxDecided = 50
	all, err := v.entries(ctx, true)
	if err != nil {
		return err
	}
	proposals, err := v.proposalEntries(ctx)
	if err != nil {
		return err
	}
	all = append(all, proposals...)
	slices.SortStableFunc(all, func(a, b entry) int { return b.Time.Compare(a.Time) })
	list := reviewList{Required: v.Endpoint.Approval.Describe()}
	for _, e := range all {
		if e.waits {
			list.Waiting = append(list.Waiting, e)
		} else if len(list.Decided) < maxDecided {
			list.Decided = append(list.Decided, e)
		}
	}
	return reviewScreen.show(ctx, v, list)
}

// countWaiting asks only the store.
func (v *visit) countWaiting(ctx context.Context) (int, error) {
	waiting, err := v.entries(ctx, false)
	if err != nil {
		return 0, err
	}
	proposals, err := admin.ProposalRefs(ctx, v.Request)
	return len(waiting) + len(proposals), err
}

// entries lists the requests and the sets that wait, or all of them.
func (v *visit) entries(ctx context.Context, all bool) (list []entry, err error) {
	requests, err := admin.ListApprovals(ctx, v.Request, admin.ApprovalFilter{All: all})
	if err != nil {
		return nil, err
	}
	sets, err := admin.ListSets(ctx, v.Request, admin.SetFilter{All: all})
	for i := range sets {
		list = append(list, setEntry(&sets[i]))
	}
	for _, r := range requests {
		list = append(list, entry{
			Kind: "Call", Title: r.Summary, Path: "/approvals/" + r.ID, Client: r.Client, User: r.User, Tiers: r.Tiers,
			Time: cmp.Or(r.Decided, r.Created), State: string(r.State), waits: r.State == approvals.Waiting,
		})
	}
	return list, err
}

// proposalEntries also takes those that have ended out of the count. If WordPress does not answer, they go by number.
func (v *visit) proposalEntries(ctx context.Context) (list []entry, err error) {
	brief, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	proposals, err := admin.ListProposals(brief, v.Request)
	if err != nil {
		refs, err := admin.ProposalRefs(ctx, v.Request)
		for _, ref := range refs {
			list = append(list, proposalEntry(&posts.Proposal{ProposalRef: ref, Label: fmt.Sprint("post ", ref.Post)}))
		}
		return list, err
	}
	for i := range proposals {
		list = append(list, proposalEntry(&proposals[i]))
	}
	return list, nil
}
