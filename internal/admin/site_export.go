package admin

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// ExportSite writes all that is kept of one site to w: first in a form that its owner can read, and then as it is stored.
func ExportSite(ctx context.Context, req *gateway.Request, w io.Writer) error {
	if err := checkKept(ctx, req); err != nil {
		return err
	}
	req.Trail.Flush()
	record := newRecord(req, "site_export", "site")
	err := store.ExportSite(ctx, req.Store, w, req.URL, func(out *store.Notes) error {
		for _, part := range []func(context.Context, *gateway.Request, *store.Notes) error{noteConnections, noteChanges, noteWaiting, noteRecords} {
			if err := part(ctx, req, out); err != nil {
				return err
			}
		}
		return nil
	})
	req.Trail.Write(finished(record, err))
	return err
}

func noteConnections(ctx context.Context, req *gateway.Request, out *store.Notes) error {
	all, err := req.Connections.All(ctx)
	for i := range all {
		store.Note(out, "connection", view(req, &all[i]))
	}
	return err
}

// exportedChange is a change with what it replaced.
type exportedChange struct {
	ID         string         `json:"id"`
	Time       time.Time      `json:"time"`
	UserID     int            `json:"user_id"`
	Connection string         `json:"connection"`
	Tool       string         `json:"tool"`
	UndoneBy   string         `json:"undone_by,omitzero"`
	Change     *change.Change `json:"change"`
}

func noteChanges(ctx context.Context, req *gateway.Request, out *store.Notes) error {
	history := req.History()
	entries, err := history.Entries(ctx)
	for _, e := range entries {
		if !e.VisibleTo(nil) {
			continue
		}
		copied, err := history.Copy(ctx, e)
		if err != nil && !errors.Is(err, store.ErrNotFound) { // It may have expired meanwhile.
			return err
		}
		store.Note(out, "change", exportedChange{e.ID, e.Time, e.User, e.Connection, e.Tool, e.UndoneBy, copied})
	}
	return err
}

// exportedSet is a change set with the calls that it stands for.
type exportedSet struct {
	*change.Set
	List  []*change.Item      `json:"items"`
	Calls []change.Invocation `json:"calls"`
}

type exportedProposal struct {
	change.ProposalRef
	Proposal *field.Map `json:"proposal"`
}

// noteWaiting adds what waits, or has waited, for a person.
func noteWaiting(ctx context.Context, req *gateway.Request, out *store.Notes) error {
	history := req.History()
	sets, err := history.Sets(ctx)
	if err != nil {
		return err
	}
	for i := range sets {
		set, err := history.LoadSet(ctx, nil, sets[i].ID)
		if err != nil {
			return err
		}
		exported := exportedSet{Set: set, List: set.Items}
		for _, item := range set.Items {
			exported.Calls = append(exported.Calls, item.Calls...)
		}
		store.Note(out, "set", exported)
	}
	refs, err := history.Proposals(ctx)
	if err != nil {
		return err
	}
	for _, ref := range refs {
		kept, err := change.LoadKept[field.Map](ctx, &history, ref.Name())
		if err != nil {
			return err
		}
		store.Note(out, "proposal", exportedProposal{ref, kept})
	}
	requests, err := req.Approvals().List(ctx, approvals.Filter{})
	for i := range requests {
		store.Note(out, "approval", requests[i])
	}
	return err
}

func noteRecords(ctx context.Context, req *gateway.Request, out *store.Notes) error {
	for query := (audit.Query{Site: req.URL, Filter: audit.Filter{OwnOnly: true}, Limit: audit.MaxPage}); ; {
		page, err := req.Trail.List(ctx, query)
		for i := range page.Records {
			store.Note(out, "record", page.Records[i])
		}
		if query.Cursor = page.Older; err != nil || page.Older == "" {
			return err
		}
	}
}
