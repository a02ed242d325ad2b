package admin

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// SetFilter picks change sets. With neither field, it picks those that wait for a person.
type SetFilter struct {
	ID  string `json:"id"`
	All bool   `json:"all"`
}

// viewer is nil for the operator, who sees all.
func viewer(req *gateway.Request) *wordpress.User {
	if IsOperator(req) {
		return nil
	}
	return req.Caller.User
}

// ListSets lists change sets, newest first. One that is asked for by its id has its items.
func ListSets(ctx context.Context, req *gateway.Request, filter SetFilter) ([]change.Set, error) {
	history := req.History()
	if filter.ID != "" {
		set, err := history.LoadSet(ctx, viewer(req), filter.ID)
		if err != nil {
			return nil, err
		}
		return []change.Set{*set}, nil
	}
	sets, err := history.Sets(ctx)
	return slices.DeleteFunc(sets, func(set change.Set) bool { return !Sees(req, set.UserID, set.Created) || !filter.All && !set.Waits() }), err
}

// SetReview is a set with one page of its changes.
type SetReview struct {
	change.Set

	Page []SetItem
}

// SetItem is one change of a set. Until it is made, Before is what is live now, and After what would be. Afterwards they are
// what it replaced and what it left. Both are masked, and nil where they are not known.
type SetItem struct {
	change.Item

	Index         int
	Before, After field.Map
}

// ReviewSet shows a person count changes of a set, from the one at an index.
func ReviewSet(ctx context.Context, req *gateway.Request, id string, from, count int) (SetReview, error) {
	history := req.History()
	set, err := history.LoadSet(ctx, viewer(req), id)
	if err != nil {
		return SetReview{}, err
	}
	if set.State == change.SetApplying {
		// If nobody holds its lock, its run has died, and opening it finds out how far that came.
		if settled, err := req.ChangeSet(ctx, id, 200*time.Millisecond, func(*change.Set) error { return nil }); err == nil {
			set = settled
		}
	}
	from = min(max(from, 0), len(set.Items))
	items := set.Items[from:min(from+count, len(set.Items))]
	unmade := slices.DeleteFunc(slices.Clone(items), func(item *change.Item) bool {
		return item.Calls == nil || set.State == change.SetApplying || !item.Due() && item.State != change.ItemLeftOut
	})
	planned, err := req.PlanItems(ctx, unmade)
	if err != nil {
		return SetReview{}, err
	}
	set.Tally()
	review := SetReview{Set: *set}
	for i, item := range items {
		shown, known := planned[item]
		if !known && item.ChangeID != "" {
			if _, made, err := history.Load(ctx, nil, item.ChangeID); err == nil {
				shown = *made.Shown()
			}
		}
		one := SetItem{Item: *item, Index: from + i}
		one.Before, one.After = MaskChange(req, &shown, known && set.Waits())
		review.Page = append(review.Page, one)
	}
	return review, nil
}

// LeaveOut takes changes that are not yet made out of a set, or with out false puts them back.
func LeaveOut(ctx context.Context, req *gateway.Request, id string, indexes []int, out bool) (*change.Set, error) {
	return alterSet(ctx, req, "set_edit", id, func(set *change.Set) error {
		if !set.Waits() {
			return fault.SetClosed.Errorf("This set is %s, so its changes can no longer be chosen.", set.State)
		}
		for _, index := range indexes {
			if index < 0 || index >= len(set.Items) {
				return mistake("the set has no change %d", index+1)
			} else if item := set.Items[index]; out && item.Due() {
				item.State, item.Reason, item.Error = change.ItemLeftOut, "", ""
			} else if !out && item.State == change.ItemLeftOut {
				item.State = change.ItemPending
			}
		}
		set.Settle()
		return nil
	})
}

// SetAction names a set to act on.
type SetAction struct {
	ID string `json:"id"`
	// Version, if given, is that of the set which the person saw. Another is not applied.
	Version       string `json:"version"`
	SkipConflicts bool   `json:"skip_conflicts"`
}

// DiscardSet ends a set. Of one that was applied in part, it leaves out the rest.
func DiscardSet(ctx context.Context, req *gateway.Request, action SetAction) (*change.Set, error) {
	return alterSet(ctx, req, "set_discard", action.ID, func(set *change.Set) error {
		if !set.Waits() && set.State != change.SetDiscarded {
			return fault.SetClosed.Errorf("This set is %s, so it cannot be discarded. One that was applied can be undone.", set.State)
		}
		by := ""
		if !IsOperator(req) {
			by = req.Caller.User.Login
		}
		set.Discard(by)
		return nil
	})
}

func alterSet(ctx context.Context, req *gateway.Request, action, id string, alter func(*change.Set) error) (set *change.Set, err error) {
	err = act(ctx, req, action, "set:"+blocks.Clip(normalID(id), 64), func(ctx context.Context, _ *audit.Record) error {
		set, err = req.ChangeSet(ctx, id, 5*time.Second, alter)
		return err
	})
	return set, err
}

// ApplySet makes a set's changes as the request's person. With an error, the report still says how far that came.
func ApplySet(ctx context.Context, req *gateway.Request, action SetAction) (gateway.SetReport, error) {
	if req.Actor == gateway.Person && !MayApprove(req) {
		return gateway.SetReport{}, mistake("on this site only a user with manage_options can apply a change set")
	}
	return gateway.CallAsPerson[gateway.SetReport](ctx, req, tools.ApplyChanges,
		field.Map{"set_id": schema.Quote(action.ID), "version": schema.Quote(action.Version), "skip_conflicts": []byte(strconv.FormatBool(action.SkipConflicts))})
}

// UndoSet undoes a set's changes as the request's person. One that was never applied is discarded.
func UndoSet(ctx context.Context, req *gateway.Request, action SetAction) (gateway.SetReport, error) {
	return gateway.CallAsPerson[gateway.SetReport](ctx, req, tools.UndoChange, undoArguments(action.ID))
}

// UndoChange undoes one change as the request's person. The result's differences are what WordPress stored otherwise.
func UndoChange(ctx context.Context, req *gateway.Request, id string) (tools.Changed, error) {
	return gateway.CallAsPerson[tools.Changed](ctx, req, tools.UndoChange, undoArguments(id))
}

func undoArguments(id string) field.Map {
	return field.Map{"change_id": schema.Quote(id), tools.ConfirmArg.Name: []byte("true")}
}
