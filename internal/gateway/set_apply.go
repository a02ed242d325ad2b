package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// SetReport says what became of the changes of a set, or of their undoing.
type SetReport struct {
	Error  string       `json:"error,omitzero"`
	Reason fault.Reason `json:"reason,omitzero"`

	SetID     string    `json:"set_id,omitzero"`
	Applied   *int      `json:"applied,omitzero"` // in all, also by earlier calls
	Undone    *int      `json:"undone,omitzero"`
	Conflicts []Problem `json:"conflicts"`
	Failed    []Problem `json:"failed"`
	Unknown   []Problem `json:"unknown"`
	Unlisted  int       `json:"unlisted,omitzero"`  // further problems, which the review page shows
	Remaining int       `json:"remaining,omitzero"` // not yet tried
	Warnings  []string  `json:"warnings,omitempty"`
	JobID     string    `json:"job_id,omitzero"`
	Note      string    `json:"note,omitzero"`
}

func reportOf(set *change.Set, limit int) SetReport {
	set.Tally()
	report := SetReport{SetID: set.ID, Applied: new(set.Counts[change.ItemApplied]), Remaining: set.Counts[change.ItemPending]}
	lists := map[change.ItemState]*[]Problem{change.ItemConflict: &report.Conflicts, change.ItemFailed: &report.Failed, change.ItemUnknown: &report.Unknown}
	for _, item := range set.Items {
		if list := lists[item.State]; list != nil && len(*list) < limit {
			*list = append(*list, Problem{Target: item.Target, Summary: item.Summary, Reason: item.Reason, Error: item.Error})
		} else if list != nil {
			report.Unlisted++
		}
		if item.Warning != "" && len(report.Warnings) < limit {
			report.Warnings = append(report.Warnings, item.Target+": "+item.Warning)
		}
	}
	return report
}

func (r SetReport) reply() (tools.Plan, error) {
	plan, err := tools.Reply(r)
	plan.IsError = r.Reason != ""
	return plan, err
}

// openSet locks a set for the rest of the call, and finds out what a run that died had made of it.
func (c *call) openSet(ctx context.Context, id string) (*change.Set, error) {
	set, err := c.Site.LoadSet(ctx, c.User, id)
	if err != nil {
		return nil, err
	}
	c.Target = "set:" + set.ID
	if c.Locks == nil {
		return set, nil
	}
	if err := c.Locks.Take(ctx, c.Target); err != nil {
		return nil, err
	}
	if set, err = c.Site.LoadSet(ctx, c.User, id); err != nil || set.State != change.SetApplying && set.Counts[change.ItemSending] == 0 {
		return set, err
	}
	return set, c.recoverSet(ctx, set)
}

// PlanApplying implements tools.Sets. It checks every target, and its one step then makes the changes.
func (c *call) PlanApplying(ctx context.Context, id, version string, skipConflicts bool) (tools.Plan, error) {
	set, err := c.openSet(ctx, id)
	if err != nil {
		return tools.Plan{}, err
	}
	if set.State == change.SetDiscarded || set.State == change.SetUndone || set.Counts[change.ItemUndone] > 0 {
		return tools.Plan{}, fault.SetClosed.Errorf("This set has been undone or discarded. Stage its changes again.")
	}
	switch c.Need(set.Needs, "The set has changes that need this."); {
	case version != "" && version != set.Version:
		return tools.Plan{}, fault.StaleVersion.Errorf("The set has changed since it was shown, so nothing was applied. Look at it again.")
	case !c.Holds(set.Needs):
		return tools.Plan{}, nil // authorize says which tier is lacking.
	}
	plans, err := c.check(ctx, set.Items)
	if err != nil {
		return tools.Plan{}, err
	}
	report := reportOf(set, maxListed)
	if conflicts := set.Counts[change.ItemConflict]; conflicts > 0 && !skipConflicts {
		report.Reason, report.Error = fault.SetConflicts, fmt.Sprintf("Nothing was sent, because %d of the set's changes can no longer be made as they were staged. "+
			"Pass skip_conflicts: true to make the others.", conflicts)
	}
	if report.Reason != "" || len(plans) == 0 {
		return report.reply()
	}
	run := &setRun{call: c, set: set, items: set.Items, plans: plans, connection: set.Connection}
	run.save = func(ctx context.Context) error { return c.Site.SaveSet(ctx, set) }
	return run.plan("Apply", func(ctx context.Context) (SetReport, error) {
		set.State, set.Decided, set.DecidedBy = change.SetApplying, time.Now().UTC(), c.User.Login
		err := run.all(ctx)
		set.Settle()
		return reportOf(set, maxListed), err
	})
}

// plan makes the run the one step of its call's plan. A person who must approve that is shown the list of changes.
func (r *setRun) plan(verb string, do func(ctx context.Context) (SetReport, error)) (tools.Plan, error) {
	var list strings.Builder
	var shown []int
	for _, item := range r.items {
		if one := r.plans[item]; one != nil {
			r.Need(one.tiers(), "The set has changes that need this.")
			r.innerWaits = r.innerWaits || one.waits
			list.WriteString(item.Summary + "\n")
			shown = append(shown, item.Position)
		}
	}
	work := strings.Join([]string{verb, r.set.Version, r.Caller}, " ")
	slices.Sort(shown)
	r.continues = r.set.Approved == work && !slices.ContainsFunc(shown, func(position int) bool { return !r.wasShown(position) })
	step := &change.Step{Local: true, Change: change.Change{
		Kind: "set", Thing: r.set.ID, Summary: fmt.Sprintf("%s the change set %q", verb, r.set.Title), Saved: r.set.Version + field.Digest(field.Map{"shown": schema.Quote(fmt.Sprint(shown))}),
		Before: field.Map{}, Sent: field.Map{"changes": schema.Quote(list.String()), "review": schema.Quote(r.req.ReviewURL(r.set.ID))},
	}}
	return tools.Opaque(step, func(ctx context.Context, _ wordpress.Client) (tools.Result, error) {
		if r.approved != 0 {
			r.set.Approved, r.set.Shown = work, shown
		}
		report, err := do(ctx)
		if saveErr := r.save(ctx); err == nil {
			err = saveErr
		}
		if err == errContinue { //nolint:errorlint // It is never wrapped.
			err = r.continueAsJob(ctx, &report)
		}
		if err != nil {
			shown := r.req.describe(err)
			report.Reason, report.Error = shown.Reason, shown.Message+" The work stopped there, and this result says how far it came. Repeat the call to go on."
		}
		if r.sent > 0 && r.Tiers().Has(policy.Publish) {
			if warning := r.Verify(ctx, tools.Expectation{Shared: true}); warning != "" {
				report.Warnings = slices.Insert(report.Warnings, 0, warning)
			}
		}
		reply, err := report.reply()
		return reply.Result, err
	})
}

func (r *setRun) wasShown(position int) bool {
	_, found := slices.BinarySearch(r.set.Shown, position)
	return found
}

func (r *setRun) continueAsJob(ctx context.Context, report *SetReport) error {
	job, err := r.StartJob(ctx, r.Tool.Name, r.Args.JSON())
	if r.Target = "set:" + r.set.ID; err == nil {
		report.JobID, report.Note = field.Parse(job.JSON).String("id"), "The rest goes on as a job. job_status with wait: true gives the final result."
	}
	return err
}

// recoverSet settles the items that were being sent when a node died, by what WordPress holds now.
func (c *call) recoverSet(ctx context.Context, set *change.Set) error {
	sending := slices.DeleteFunc(slices.Clone(set.Items), func(item *change.Item) bool { return item.State != change.ItemSending })
	if len(sending) > 0 && c.req.Caller == nil {
		return fault.BadRequest.Errorf("a node stopped while it applied this set; run `change apply` or `change undo` with --user, which find out how far it came")
	}
	if err := c.awaitWrites(ctx, sending); err != nil {
		return err
	}
	p := c.newPlanner(sending)
	for _, item := range sending {
		switch err := p.tryUndo(ctx, item.ChangeID); {
		case err == nil:
			item.State = change.ItemApplied
		case fault.Is(err, fault.ChangeNotFound, fault.AlreadyUndone):
			c.Site.Forget(ctx, item.ChangeID)
			item.State, item.ChangeID = change.ItemPending, ""
		case change.OwnFault(err):
			mark(item, change.ItemUnknown, fault.OutcomeUnknown.Errorf("The gateway stopped while this change was sent, and cannot tell whether WordPress made it."))
		default:
			return err
		}
	}
	set.Settle()
	return c.Site.SaveSet(ctx, set)
}

// awaitWrites waits until PHP can no longer be at work on the items. Their locks last that long, also those of a dead node.
func (c *call) awaitWrites(ctx context.Context, items []*change.Item) error {
	locks := c.newLocks()
	defer locks.Release()
	for _, item := range items {
		if item.Lock == "" || item.State != change.ItemSending && item.State != change.ItemUnknown {
			continue
		}
		if err := locks.Take(ctx, item.Lock); err != nil {
			return err
		}
	}
	return nil
}

// ChangeSet locks a set, lets a person or the operator alter it, and stores it.
func (req *Request) ChangeSet(ctx context.Context, id string, wait time.Duration, alter func(*change.Set) error) (*change.Set, error) {
	c := &call{req: req, Call: tools.Call{Site: req.Tools()}}
	if req.Actor == Person {
		if err := req.enterAsPerson(ctx); err != nil {
			return nil, err
		}
		c = req.newCall(ctx, tools.ApplyChanges, nil)
	}
	c.Locks = &change.Locks{History: &c.Site.History, Wait: wait}
	defer c.Locks.Release()
	set, err := c.openSet(ctx, id)
	if err == nil {
		err = alter(set)
	}
	if err != nil {
		return nil, err
	}
	return set, c.Site.SaveSet(ctx, set)
}
