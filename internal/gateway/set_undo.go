package gateway

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func undoArguments(changeID string, confirm bool) field.Map {
	return field.Map{"change_id": schema.Quote(changeID), tools.ConfirmArg.Name: []byte(strconv.FormatBool(confirm))}
}

func undoItem(position int, changeID, target, summary string, confirm bool) *change.Item {
	return &change.Item{
		Position: position,
		Calls:    []change.Invocation{{Tool: tools.UndoChange, Arguments: undoArguments(changeID, confirm).JSON()}},
		Target:   target, Lock: target, Summary: summary, State: change.ItemPending,
	}
}

// undone reports whether the target of an undo holds the old values, now or already.
func undone(item *change.Item) bool {
	return item.State == change.ItemApplied || item.Reason == string(fault.AlreadyUndone)
}

// undoReport counts what was undone before as undone.
func undoReport(id string, undos []*change.Item, limit int) SetReport {
	for _, item := range undos {
		if undone(item) {
			item.State = change.ItemApplied
		}
	}
	report := reportOf(&change.Set{ID: id, Items: undos}, limit)
	report.Undone, report.Applied = report.Applied, nil
	return report
}

// PlanUndoing implements tools.Sets. It undoes the set's changes, the last first, and keeps what has been edited since.
func (c *call) PlanUndoing(ctx context.Context, id string) (tools.Plan, error) {
	set, err := c.openSet(ctx, id)
	switch {
	case err != nil:
		return tools.Plan{}, err
	case set.State == change.SetUndone || set.State == change.SetDiscarded:
		return tools.Plan{}, fault.AlreadyUndone.Errorf("This set has been %s.", set.State)
	case set.State == change.SetStaged:
		return c.planDiscarding(set)
	}
	c.AnyChange = true // Whoever may see the set may see its changes, whoever applied it.
	if c.Need(set.Needs&^policy.Dangerous, "The set has changes that need this."); !c.Holds(c.Tiers()) {
		return tools.Plan{}, nil // authorize says which tier is lacking.
	}
	var made, undos []*change.Item
	for _, item := range slices.Backward(set.Items) {
		if item.State == change.ItemApplied || item.State == change.ItemUnknown {
			made, undos = append(made, item), append(undos, undoItem(item.Position, item.ChangeID, item.Target, item.Summary, c.Args.Bool(tools.ConfirmArg.Name)))
		}
	}
	if err := c.awaitWrites(ctx, made); err != nil {
		return tools.Plan{}, err
	}
	run := &setRun{call: c, set: set, items: undos, connection: c.Caller}
	if run.plans, err = c.check(ctx, undos); err != nil {
		return tools.Plan{}, err
	}
	run.save = func(ctx context.Context) error {
		for i, item := range made {
			if undone(undos[i]) {
				item.State, item.Warning = change.ItemUndone, ""
			}
		}
		set.Settle()
		return c.Site.SaveSet(ctx, set)
	}
	return run.plan("Undo", func(ctx context.Context) (SetReport, error) {
		before := set.Counts[change.ItemUndone]
		err := run.all(ctx)
		report := undoReport(set.ID, undos, maxListed)
		if *report.Undone += before; *report.Undone == 0 && err == nil {
			report.Reason, report.Error = fault.SetConflicts, "Nothing was undone. conflicts and failed say why."
		}
		return report, err
	})
}

func (c *call) planDiscarding(set *change.Set) (tools.Plan, error) {
	step := &change.Step{Change: change.Change{Summary: "Discard a change set"}, Local: true, Harmless: true}
	return tools.Opaque(step, func(ctx context.Context, _ wordpress.Client) (tools.Result, error) {
		set.Discard(c.User.Login)
		if err := c.Site.SaveSet(ctx, set); err != nil {
			return tools.Result{}, err
		}
		reply, err := tools.Reply(field.Map{"set_id": schema.Quote(set.ID), "discarded": []byte("true")})
		return reply.Result, err
	})
}

const rollbackTool = "rollback"

// Rollback undoes changes for the request's person, in the order given. With dryRun it only plans: the items then say
// which would be undone.
func (req *Request) Rollback(ctx context.Context, entries []*change.Entry, dryRun bool) (undos []*change.Item, report SetReport, err error) {
	if err := req.enterAsPerson(ctx); err != nil {
		return nil, report, err
	}
	c := req.newCall(ctx, rollbackTool, nil)
	c.AnyChange = true
	for _, entry := range entries {
		undos = append(undos, undoItem(len(undos)+1, entry.ID, entry.Target, c.Site.Summary(ctx, entry), true))
	}
	run := &setRun{call: c, set: &change.Set{ID: rollbackTool}, items: undos, connection: c.Caller, save: func(context.Context) error { return nil }}
	if run.plans, err = c.check(ctx, undos); err != nil || dryRun {
		return undos, report, err
	}
	c.Tool = &tools.Tool{Name: rollbackTool, Tier: policy.Write, Input: schema.Object(), Run: func(context.Context, *tools.Call) (tools.Plan, error) {
		return run.plan("Undo", func(ctx context.Context) (SetReport, error) {
			err := run.all(ctx)
			return undoReport("", undos, math.MaxInt), err
		})
	}}
	report, err = personsResult[SetReport](c.finish(c.run(ctx)))
	return undos, report, err
}
