package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	// proposalKind lists the kept values that are proposals, so that finding them reads no copy.
	proposalKind   = "proposal"
	proposalFormat = proposalKind + " %d %d"
)

// ProposalRef names one user's proposal for one post.
type ProposalRef struct {
	Post int       `json:"post"`
	User int       `json:"user"`
	Time time.Time `json:"time"` // of its last edit
}

// Name is that of the kept value.
func (r ProposalRef) Name() string { return fmt.Sprintf(proposalFormat, r.Post, r.User) }

// listProposal does nothing for a kept value of another kind.
func (s *History) listProposal(ctx context.Context, name string, edited time.Time) error {
	ref := ProposalRef{Time: edited}
	if n, _ := fmt.Sscanf(name, proposalFormat, &ref.Post, &ref.User); n < 2 {
		return nil
	}
	// The store still has the proposal, so it is listed even if it is older than Life. Whoever reads the list drops those that have ended.
	return store.Save(store.Unlimited(ctx), s.Store, s.Key(proposalKind, name), ref, max(time.Until(edited.Add(Life)), time.Hour))
}

// Proposals lists those that may still wait, newest first. Only the post can tell whether one does.
func (s *History) Proposals(ctx context.Context) ([]ProposalRef, error) {
	if _, err := memo.Remember(s.Memo, "proposals migrated", memo.Life, func() (bool, error) { return true, s.migrateProposals(ctx) }); err != nil {
		return nil, err
	}
	refs, err := store.List[ProposalRef](ctx, s.Store, s.URL, proposalKind)
	slices.SortFunc(refs, func(a, b ProposalRef) int { return b.Time.Compare(a.Time) })
	return refs, err
}

// ProposedAt gives the time of a proposal's last edit, or zero for one that is on no list.
func (s *History) ProposedAt(ctx context.Context, ref ProposalRef) (time.Time, error) {
	for _, kind := range []string{proposalKind, changeEntryKind} { // See migrateProposals.
		listed, err := store.Load[ProposalRef](ctx, s.Store, s.Key(kind, ref.Name()))
		if !errors.Is(err, store.ErrNotFound) {
			return listed.Time, err
		}
	}
	return time.Time{}, nil
}

// migrateProposals lists the proposals of format 1, each of which has an entry among the changes.
func (s *History) migrateProposals(ctx context.Context) error {
	return s.Store.Scan(ctx, s.URL, changeEntryKind, func(id string, value []byte) error {
		var entry Entry
		if !strings.HasPrefix(id, proposalKind) || json.Unmarshal(value, &entry) != nil {
			return nil //nolint:nilerr // One damaged entry must not hide the others.
		}
		_, err := s.Store.Get(ctx, s.Key(proposalKind, id))
		if errors.Is(err, store.ErrNotFound) {
			err = s.listProposal(ctx, id, entry.Time)
		}
		if err != nil {
			return err
		}
		return s.Store.Delete(ctx, s.Key(changeEntryKind, id))
	})
}

// Unlist takes a proposal that has ended off the list, unless it has been edited since ref was read.
func (s *History) Unlist(ctx context.Context, ref ProposalRef) error {
	listed, err := json.Marshal(ref)
	if err == nil {
		_, err = s.Store.Swap(ctx, s.Key(proposalKind, ref.Name()), listed, nil, 0)
	}
	return err
}

// DropProposal ends a proposal. The caller holds its post's lock.
func (s *History) DropProposal(ctx context.Context, ref ProposalRef) error {
	return errors.Join(s.drop(ctx, ref.Name()), s.Store.Delete(ctx, s.Key(proposalKind, ref.Name())))
}
