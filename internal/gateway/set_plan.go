package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// planned is one change of a set with its calls, each planned and authorized as if it had come alone.
type planned struct {
	*change.Item

	calls []*call
	plans []*tools.Plan
	steps change.Steps // of all the calls together; nil if they would change nothing
	waits bool         // a call needs a person's approval
}

// planner plans the calls of a set, for the call that stages, applies or undoes it.
type planner struct {
	*call

	snapshot *wordpress.Snapshot
	locks    *change.Locks
	lend     policy.Tiers // that the calls are planned with although the caller may lack them
}

// newPlanner starts one pass over items. It reads their targets in bulk, and each call sees what the earlier ones would change.
func (c *call) newPlanner(items []*change.Item) *planner {
	var ids []int
	for _, item := range items {
		_, thing, _ := strings.Cut(item.Target, ":")
		if id, err := strconv.Atoi(thing); err == nil {
			ids = append(ids, id)
		}
	}
	return &planner{call: c, snapshot: wordpress.NewSnapshot(ids)}
}

func (p *planner) planCall(ctx context.Context, invocation change.Invocation) (*planned, error) {
	inner := p.req.newCall(ctx, invocation.Tool, invocation.Arguments)
	inner.WP.Meter, inner.WP.Snapshot, inner.Locks, inner.wanted = &p.meter, p.snapshot, p.locks, p.wanted
	inner.access.Allowed, inner.access.Granted, inner.access.Trusted = p.access.Allowed|p.lend, p.access.Granted|p.lend, p.access.Trusted
	inner.AnyChange, inner.inSet = p.AnyChange, true
	one := &planned{Item: new(change.Item), calls: []*call{inner}}
	if _, err := inner.authorize(nil); err != nil {
		return one, err
	}
	plan := inner.Plan(ctx)
	waits, err := inner.authorize(plan)
	one.plans, one.steps, one.waits, one.Needs = []*tools.Plan{plan}, plan.Steps, waits, inner.Tiers()
	if err = cmp.Or(err, plan.Err); err != nil || plan.Steps == nil {
		return one, err
	}
	if step := plan.Steps.Main(); step.Source != nil && step.Keep == "" {
		if step.Send != nil { // Plugins' fields are read from where the body puts them, such as meta.
			p.snapshot.Edit(step.Source.Route, step.Body)
		}
		p.snapshot.Edit(step.Source.Route, step.Sent)
	}
	return one, nil
}

// join adds a later call for the same thing, and reports whether the two make one write.
func (one *planned) join(next *planned) bool {
	steps := next.steps
	if one.steps != nil && next.steps != nil {
		if steps = one.steps.Merge(next.steps); steps == nil {
			return false
		}
	} else if steps == nil {
		steps = one.steps
	}
	one.calls, one.plans, one.steps = append(one.calls, next.calls...), append(one.plans, next.plans...), steps
	one.waits = one.waits || next.waits
	return true
}

func (one *planned) tiers() (tiers policy.Tiers) {
	for _, inner := range one.calls {
		if inner.Tool != nil {
			tiers |= inner.Tiers()
		}
	}
	return tiers
}

// digests name the state that the plan starts from, and what it sends.
func (one *planned) digests() (base, sent string) {
	step := one.steps.Main()
	fields := maps.Clone(step.Sent)
	maps.DeleteFunc(fields, func(name string, _ jsontext.Value) bool { return slices.Contains(one.Open, name) })
	return field.Digest(step.Before) + step.Saved, step.Kind + field.Digest(fields)
}

var (
	errTargetChanged = fault.TargetChanged.Errorf("Its target has changed since this was staged. Stage it again.")
	errFollows       = fault.TargetChanged.Errorf("It was staged on top of a change of the same thing that is not made. Stage it again.")
)

// planItem plans a stored item again. It fails unless that gives what was staged, so what a person saw is what is applied.
// Later items are not planned on top of one that will not be made.
func (p *planner) planItem(ctx context.Context, item *change.Item) (one *planned, err error) {
	one = &planned{Item: item}
	if err := p.checkPrevious(ctx, item); err != nil {
		return one, err
	}
	rewind := p.snapshot.Checkpoint()
	defer func() {
		if err != nil || item.State == change.ItemLeftOut {
			rewind()
		}
	}()
	for _, invocation := range item.Calls {
		next, err := p.planCall(ctx, invocation)
		if err != nil {
			one.calls = append(one.calls, next.calls...)
			return one, err
		}
		if !one.join(next) {
			return one, errTargetChanged
		}
	}
	if item.Sent == "" { // An undo, which checks its target itself.
		if one.steps == nil {
			return one, change.ErrAlreadyUndone
		}
		return one, nil
	}
	if one.steps == nil || (one.tiers()&^item.Needs)&(policy.Publish|policy.Dangerous) != 0 {
		return one, errTargetChanged
	}
	if base, sent := one.digests(); sent != item.Sent || item.Base != "" && base != item.Base {
		return one, errTargetChanged
	}
	return one, nil
}

// checkPrevious stands in for the Base of an item that follows another: that one is yet to be made, or nobody has edited it since.
func (p *planner) checkPrevious(ctx context.Context, item *change.Item) error {
	switch previous := item.Previous; {
	case previous == nil || previous.State == change.ItemPending || !item.Due():
	case previous.State != change.ItemApplied:
		return errFollows
	default:
		if err := p.tryUndo(ctx, previous.ChangeID); fault.Is(err, fault.EditedSince) {
			return errTargetChanged
		} else if err != nil && !change.OwnFault(err) {
			return err
		}
	}
	return nil
}

// tryUndo plans the undo of a change, to learn whether its target holds what the change left. Nobody is shown the plan.
func (p *planner) tryUndo(ctx context.Context, changeID string) error {
	undo := p.req.newCall(ctx, tools.UndoChange, nil)
	undo.WP.Snapshot, undo.AnyChange, undo.Args = p.snapshot, true, undoArguments(changeID, true)
	undo.access = policy.Access{Allowed: policy.All, Granted: policy.All, Trusted: true}
	return undo.Plan(ctx).Err
}

// mark ends an item with an error.
func mark(item *change.Item, state change.ItemState, err error) {
	const maxError = 400
	shown := fault.From(err)
	item.State, item.Reason, item.Error = state, string(shown.Reason), blocks.Clip(shown.Message, maxError)
}

// check plans the items that are due, and marks those that cannot be made as they were staged.
func (c *call) check(ctx context.Context, items []*change.Item) (map[*change.Item]*planned, error) {
	items = slices.DeleteFunc(slices.Clone(items), func(item *change.Item) bool { return !item.Due() })
	p, plans := c.newPlanner(items), map[*change.Item]*planned{}
	for _, item := range items {
		one, err := p.planItem(ctx, item)
		switch {
		case err == nil:
			item.State, item.Reason, item.Error, plans[item] = change.ItemPending, "", "", one
		case change.OwnFault(err):
			mark(item, change.ItemConflict, err)
		default:
			return nil, err
		}
	}
	return plans, nil
}

// PlanItems plans some items of a set again, for a person to look at, and marks those that are in conflict. It gives
// nothing for an item that cannot be planned at all.
func (req *Request) PlanItems(ctx context.Context, items []*change.Item) (map[*change.Item]change.Change, error) {
	if err := req.enterAsPerson(ctx); err != nil {
		return nil, err
	}
	p, changes := req.newCall(ctx, tools.ApplyChanges, nil).newPlanner(items), map[*change.Item]change.Change{}
	for _, item := range items {
		one, err := p.planItem(ctx, item)
		switch {
		case err != nil && !change.OwnFault(err):
			return nil, err
		case err != nil && item.Due():
			mark(item, change.ItemConflict, err)
		case item.State == change.ItemConflict:
			item.State, item.Reason, item.Error = change.ItemPending, "", ""
		}
		if one.steps != nil {
			changes[item] = *one.steps.Main().Expected()
		}
	}
	return changes, nil
}
