package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// call is one call on its way through the gateway.
type call struct {
	tools.Call

	req       *Request
	name      string // as the client gave it
	arguments jsontext.Value
	access    policy.Access
	began     time.Time
	meter     wordpress.Meter
	// The call is one of a change set, or one that a hub makes on many sites.
	inSet, manySites bool

	ruled       policy.Tiers // the tiers with which the rules have seen the call
	approved    policy.Tiers // those for which a person has approved the call
	matched     []*site.Rule
	notes       []string // for the record's detail
	charged     int      // units of quota, beyond the call's first
	idempotency *idempotency
	intent      *audit.Intent // set once the record is stored
	outcomes    change.Outcomes
	// Of a call that works on a change set: one of its steps needs approval; a person has approved this very work before.
	innerWaits, continues bool
	// wanted fails once the job that the call runs in is cancelled. It is nil for a direct call.
	wanted func(ctx context.Context) error
}

// Call runs a tool for the site's caller, and records it. A tool's failure is a result. An error is for
// the whole request: the tool is unknown, the site is paused, or the store is down.
func (req *Request) Call(ctx context.Context, name string, arguments jsontext.Value) (tools.Result, error) {
	c := req.newCall(ctx, name, arguments)
	return c.finish(c.run(ctx))
}

func (req *Request) newCall(ctx context.Context, name string, arguments jsontext.Value) *call {
	c := &call{req: req, name: name, arguments: arguments, access: req.accessTo(name), began: time.Now()}
	c.Call = tools.Call{
		Site: req.Tools(), Tool: req.findTool(ctx, name), WP: req.WordPress.As(req.Caller.Authorization).ReadOnly(),
		User: req.Caller.User, Caller: req.Caller.ID, Access: &c.access, Gateway: c,
	}
	c.WP.Meter = &c.meter
	return c
}

// run is the one way of every call, direct or in a job: authorize what is known, plan, authorize the plan, record, apply.
func (c *call) run(ctx context.Context) (result tools.Result, err error) {
	ctx = store.WithOwner(ctx, strconv.Itoa(c.User.ID))
	if err := c.pass(ctx, nil); err != nil {
		return result, err
	}
	c.Locks = c.newLocks()
	defer c.Locks.Release()
	if replayed, err := c.replay(ctx); replayed != nil || err != nil {
		return *cmp.Or(replayed, &result), err
	}
	// A target that somebody saved meanwhile is planned anew, and so judged as it now is.
	for range 3 {
		err = safe.Do(func() (err error) {
			result, err = c.attempt(ctx)
			return err
		})
		if !errors.Is(err, change.ErrConflict) || c.outcomes.Changed() {
			break
		}
	}
	if err == nil {
		result, err = c.Limit(ctx, result, c.outcomes.Changed() && !c.Tool.Hints.ReadOnly)
	}
	c.keepResult(context.WithoutCancel(ctx), result, err)
	return result, c.outcomes.Explain(err)
}

func (c *call) attempt(ctx context.Context) (tools.Result, error) {
	c.meter.Permit = c.permitRead
	plan := c.Plan(ctx)
	c.meter.Permit = nil
	if err := cmp.Or(c.pass(ctx, plan), plan.Err); err != nil || plan.Steps == nil {
		return plan.Result, err
	}
	if err := c.chargeRequests(ctx, c.meter.Requests+len(plan.Steps)); err != nil {
		return tools.Result{}, err
	}
	if !c.Tool.Hints.ReadOnly {
		// A change that has begun is finished and recorded, even if its client hangs up.
		ctx = context.WithoutCancel(ctx)
		if err := c.recordIntent(ctx); err != nil {
			return tools.Result{}, err
		}
	}
	engine := c.newEngine(c.Locks, func(ctx context.Context) error { return c.authorizeAgain(ctx, plan) })
	outcomes, err := engine.Apply(ctx, plan.Steps)
	if c.outcomes = append(c.outcomes, outcomes...); err != nil {
		return tools.Result{}, err
	}
	reply, err := plan.Reply(c.outcomes)
	return reply.Result, err
}

func (c *call) newLocks() *change.Locks {
	return &change.Locks{History: &c.Site.History, Wait: c.WP.Timeout + time.Second}
}

// newEngine is the only place where a call gets a client that can write.
func (c *call) newEngine(locks *change.Locks, allowed func(context.Context) error) *change.Engine {
	wp := c.req.WordPress.As(c.req.Caller.Authorization)
	wp.Meter = &c.meter
	return &change.Engine{History: &c.Site.History, Locks: locks, WP: wp, User: c.User.ID, Tool: c.Tool.Name, Connection: c.Caller, Allowed: allowed}
}

// pass authorizes the call, and spends or asks for the approval that it waits on.
func (c *call) pass(ctx context.Context, plan *tools.Plan) error {
	waits, err := c.authorize(plan)
	if !waits || c.Tool.Hints.ReadOnly && c.approved.Has(c.Tiers()) {
		return err
	}
	return c.spendApproval(ctx, cmp.Or(plan, new(tools.Plan)))
}

// permitRead ends the planning of a call that is bound to be refused, and makes one that reads much pay for it.
func (c *call) permitRead(ctx context.Context) error {
	if !c.Holds(c.Tiers()) {
		return errors.New("the call needs a tier that its caller lacks") // authorize says which.
	}
	return c.chargeRequests(ctx, c.meter.Requests+1)
}

// authorizeAgain stands directly before each write. A call may have waited for a lock or for PHP since it was authorized,
// and a pause or a revocation that has returned must hold.
func (c *call) authorizeAgain(ctx context.Context, plan *tools.Plan) error {
	if c.wanted != nil {
		if err := cmp.Or(c.wanted(ctx), c.req.refreshRoles(ctx)); err != nil {
			return err
		}
	}
	if err := c.req.admit(ctx, false); err != nil {
		return err
	}
	c.access = c.req.accessTo(c.name)
	_, err := c.authorize(plan)
	return err
}

// recordIntent stores the call's record, and spends its idempotency key. No change is sent before that.
func (c *call) recordIntent(ctx context.Context) error {
	if c.intent != nil {
		return nil
	}
	if err := c.reserveKey(ctx); err != nil {
		return err
	}
	intent, err := c.req.Trail.Begin(ctx, c.record())
	if err == nil {
		c.intent = &intent
	}
	return err
}

func (c *call) note(text string) {
	if !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}
