package gateway

import (
	"cmp"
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
	perTurn int // how many changes WordPress has lately made in a change.Turn
}

// clientPatience is how long a direct call works on a set before the rest goes on as a job. Clients give up after a minute.
const clientPatience = 20 * time.Second

var errContinue = errors.New("the rest of the set goes on as a job")

// all makes the changes in their order, in rounds. A round ends where a thing comes up again, so that its next change is
// planned on what WordPress then holds.
func (r *setRun) all(ctx context.Context) (err error) {
	r.made = map[string]*change.Outcome{}
	left := slices.DeleteFunc(slices.Clone(r.items), func(item *change.Item) bool { return !item.Due() })
	for first := true; len(left) > 0; first = false {
		end := 0
		for seen := map[string]bool{}; end < len(left) && (!seen[left[end].Target] || left[end].Lock == ""); end++ {
			seen[left[end].Target] = true
		}
		if !first {
			if r.plans, err = r.check(ctx, left[:end]); err != nil {
				return err
			}
		}
		if err := r.round(ctx, left[:end]); err != nil {
			return err
		}
		left = left[end:]
	}
	return nil
}

func (r *setRun) round(ctx context.Context, items []*change.Item) error {
	var changes []*planned
	for _, item := range items {
		if one := r.plans[item]; one == nil {
			continue
		} else if err := r.checkShown(one); err != nil {
			mark(item, change.ItemConflict, err)
		} else {
			changes = append(changes, one)
		}
	}
	for len(changes) > 0 {
		size, way := r.nextGroup(changes)
		var err error
		if way == change.Alone {
			err = r.alone(ctx, changes[0].Item)
		} else {
			err = r.batch(ctx, changes[:size])
		}
		if err != nil {
			return err
		}
		changes = changes[size:]
	}
	return nil
}

// nextGroup says how many of the first changes are made together, and in which way.
func (r *setRun) nextGroup(changes []*planned) (size int, way change.Bulk) {
	const firstTurn = 4
	most := wordpress.MaxBatch
	switch way = changes[0].steps.Bulk(); {
	case way == change.Alone || way == change.InBatch && r.noBatch:
		return 1, change.Alone
	case way == change.InTurn:
		most = min(cmp.Or(r.perTurn, firstTurn), most)
	}
	for size < min(len(changes), most) && changes[size].steps.Bulk() == way {
		size++
	}
	return size, way
}

// pace stands before each request that makes some changes. Every 25 count as one call of the quota.
func (r *setRun) pace(ctx context.Context, changes int) error {
	direct := r.wanted == nil && r.Tool.Name != rollbackTool && (r.req.Actor == Agent || r.req.Caller.Connection != nil)
	if direct && r.sent > 0 && time.Since(r.began) > clientPatience {
		return errContinue
	}
	for range (r.sent+changes-1)/wordpress.MaxBatch - max(r.sent-1, 0)/wordpress.MaxBatch {
		if err := r.chargeCall(ctx); fault.Is(err, fault.RateLimited) {
			return errContinue
		} else if err != nil {
			return err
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
	if err == nil {
		err = r.checkShown(one)
	}
	if err != nil && change.OwnFault(err) {
		mark(item, change.ItemConflict, err)
		return nil
	} else if err != nil {
		return err
	}
	var outcomes change.Outcomes
	if err = r.begin(ctx, []*planned{one}); err == nil {
		outcomes, err = r.engineFor(one, p.locks).Apply(ctx, one.steps)
	}
	return r.end(one, outcomes, err)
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
	if began := time.Now(); stop == nil {
		r.noBatch = change.Batch(ctx, members, r.made) || r.noBatch
		if changes[0].steps.Bulk() == change.InTurn {
			r.perTurn = max(int(change.Turn*time.Duration(len(changes))/(time.Since(began)+1)), 1)
		}
	}
	for i, m := range members {
		if err := r.end(changes[i], m.Outcomes, m.Err); stop == nil || err != nil && errors.Is(stop, change.ErrNotSent) {
			stop = err
		}
	}
	return stop
}

// end records what became of a change. It returns an error that stops the set.
func (r *setRun) end(one *planned, outcomes change.Outcomes, err error) error {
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
		one.Warning = r.warning(one, outcomes, main)
	case main.State == change.Unknown:
		mark(one.Item, change.ItemUnknown, err)
	case errors.Is(err, change.ErrConflict):
		mark(one.Item, change.ItemConflict, errTargetChanged)
	case change.OwnFault(err):
		mark(one.Item, change.ItemFailed, err)
	default:
		one.State = change.ItemPending
	}
	if err == nil || change.OwnFault(err) {
		return nil
	}
	return err
}
