package gateway

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// setRun makes the changes of a set, or the undos of many changes.
type setRun struct {
	*call

	set        *change.Set
	items      []*change.Item
	plans      map[*change.Item]*planned // from the last check
	connection string                    // whose work the changes count as
	// save stores the items' states.
	save func(ctx context.Context) error

	made    map[string]*change.Outcome
	sent    int
	visits  int
	noBatch bool
}

// clientPatience is how long a direct call works on a set before the rest goes on as a job. Clients give up after a minute.
const clientPatience = 20 * time.Second

var errContinue = errors.New("the rest of the set goes on as a job")

// all goes in rounds. Each makes the first change that is left of every thing, so the next is planned on what WordPress holds.
func (r *setRun) all(ctx context.Context) error {
	r.made = map[string]*change.Outcome{}
	left := slices.DeleteFunc(slices.Clone(r.items), func(item *change.Item) bool { return !item.Due() })
	for first := true; len(left) > 0; first = false {
		var round, later []*change.Item
		seen := map[string]bool{}
		for _, item := range left {
			if seen[item.Target] && item.Lock != "" {
				later = append(later, item)
			} else {
				round, seen[item.Target] = append(round, item), true
			}
		}
		var err error
		if left = later; !first {
			if r.plans, err = r.check(ctx, round); err != nil {
				return err
			}
		}
		if err := r.round(ctx, round); err != nil {
			return err
		}
	}
	return nil
}

func (r *setRun) round(ctx context.Context, items []*change.Item) error {
	var batch []*planned
	for i, item := range items {
		var err error
		switch one := r.plans[item]; {
		case one == nil:
		case r.noBatch || !one.steps.Batchable():
			err = r.alone(ctx, item)
		default:
			batch = append(batch, one)
		}
		if err == nil && len(batch) > 0 && (len(batch) == wordpress.MaxBatch || i == len(items)-1) {
			err, batch = r.batch(ctx, batch), nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pace stands before each request that makes some changes. Every 25 count as one call of the quota.
func (r *setRun) pace(ctx context.Context, changes int) error {
	direct := r.wanted == nil && r.Tool.Name != rollbackTool && (r.req.Actor == Agent || r.req.Caller.Connection != nil)
	if direct && r.sent > 0 && time.Since(r.began) > clientPatience {
		return errContinue
	}
	for owed := (r.sent+changes-1)/wordpress.MaxBatch - max(r.sent-1, 0)/wordpress.MaxBatch; owed > 0; {
		err := r.req.admit(ctx, true)
		switch {
		case err == nil:
			owed--
		case !fault.Is(err, fault.RateLimited):
			return err
		case direct:
			return errContinue
		default:
			time.Sleep(min(fault.From(err).Wait, time.Second))
			if err := r.wanted(ctx); err != nil {
				return err
			}
		}
	}
	r.sent += changes
	return nil
}

// begin stores the records of the changes, and that they are being sent.
func (r *setRun) begin(ctx context.Context, changes []*planned) error {
	var writes errgroup.Group
	for _, one := range changes {
		one.State, one.ChangeID = change.ItemSending, change.NewID()
		for _, inner := range one.calls {
			inner.note(r.set.ID)
			inner.began, inner.idempotency = time.Now(), nil
			writes.Go(safe.Task(func() error { return inner.recordIntent(ctx) }))
		}
	}
	writes.Go(safe.Task(func() error { return r.save(ctx) }))
	return writes.Wait()
}

func (r *setRun) engineFor(one *planned, locks *change.Locks) *change.Engine {
	engine := one.calls[0].newEngine(locks, func(ctx context.Context) error {
		for i, inner := range one.calls {
			if err := inner.authorizeAgain(ctx, one.plans[i]); err != nil {
				return err
			}
		}
		return nil
	})
	// After a crash the set must not stay locked for long, so a write holds its lock only for the endpoint's timeout.
	engine.WP.Meter, engine.Connection, engine.ChangeID, engine.Hold = &r.meter, r.connection, one.ChangeID, r.req.Endpoint.Timeout
	return engine
}

// alone makes a change as a direct call does: it is planned under its lock, so that its read is the last.
func (r *setRun) alone(ctx context.Context, item *change.Item) error {
	if err := r.pace(ctx, 1); err != nil {
		return err
	}
	p := r.newPlanner(nil)
	p.locks = r.newLocks()
	defer p.locks.Release()
	one, err := p.planItem(ctx, item)
	if err != nil && ownFault(err) {
		mark(item, change.ItemConflict, err)
		return nil
	} else if err != nil {
		return err
	}
	var outcomes change.Outcomes
	if err = r.begin(ctx, []*planned{one}); err == nil {
		outcomes, err = r.engineFor(one, p.locks).Apply(ctx, one.steps)
	}
	return r.end(ctx, one, outcomes, err)
}

func (r *setRun) batch(ctx context.Context, changes []*planned) error {
	if err := r.pace(ctx, len(changes)); err != nil {
		return err
	}
	locks := r.newLocks()
	defer locks.Release()
	stop := r.begin(ctx, changes)
	members := make([]*change.Member, len(changes))
	for i, one := range changes {
		members[i] = &change.Member{Engine: r.engineFor(one, locks), Steps: one.steps, Err: stop}
	}
	if stop == nil {
		change.Batch(ctx, members, r.made)
	}
	var refused []*change.Item
	for i, m := range members {
		if errors.Is(m.Err, wordpress.ErrNoBatch) {
			refused, m.Err = append(refused, changes[i].Item), errNoBatch
		}
		if err := r.end(ctx, changes[i], m.Outcomes, m.Err); stop == nil {
			stop = err
		}
	}
	locks.Release()
	r.noBatch, r.sent = len(refused) == len(changes) && len(changes) > 1, r.sent-len(refused)
	for _, item := range refused {
		if item.State = change.ItemPending; stop == nil {
			stop = r.alone(ctx, item)
		}
	}
	return stop
}

var errNoBatch = fault.WordPressRefused.Errorf("WordPress takes no batch here, so the change is sent alone.")

// end records what became of a change. It returns an error that stops the set.
func (r *setRun) end(ctx context.Context, one *planned, outcomes change.Outcomes, err error) error {
	for _, inner := range one.calls {
		inner.outcomes = outcomes
		_, _ = inner.finish(tools.Result{}, err) // The item keeps the error.
	}
	main := &change.Outcome{State: change.NotApplied}
	if at := slices.IndexFunc(outcomes, func(o *change.Outcome) bool { return !o.Step.Auxiliary }); at >= 0 {
		main = outcomes[at]
	}
	switch one.ChangeID = main.ChangeID; {
	case main.State == change.Applied:
		one.State, one.Target, one.Reason, one.Error = change.ItemApplied, main.Target(), "", ""
		one.Warning = r.warning(ctx, one, outcomes, main)
	case main.State == change.Unknown:
		mark(one.Item, change.ItemUnknown, err)
	case errors.Is(err, change.ErrConflict):
		mark(one.Item, change.ItemConflict, errTargetChanged)
	case ownFault(err):
		mark(one.Item, change.ItemFailed, err)
	default:
		one.State = change.ItemPending
	}
	if err == nil || ownFault(err) {
		return nil
	}
	return err
}
