package gateway

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// run is one call on its way through the gate. It is the call's tools.Gate and its client's wordpress.Watcher.
type run struct {
	site   *Site
	call   tools.Call
	access policy.Access
	name   string // as the client gave it
	began  time.Time

	ruled    policy.Tiers  // the tiers with which the rules have seen the call
	notes    []string      // for the record's detail
	approved policy.Tiers  // those for which a person has approved the call
	retry    *retry        // set when the call has an idempotency key
	judged   bool          // the call has come to Commit
	intent   *audit.Intent // set once the record is stored
	changed  bool          // WordPress may have changed

	rehearsal bool                            // stop before anything changes
	recheck   func(ctx context.Context) error // a job's last look before it changes anything
}

// Call runs a tool for the site's caller, and records it. A tool's failure is a result. An error is for
// the whole request: the tool is unknown, the site is paused, or the store is down.
func (s *Site) Call(ctx context.Context, name string, arguments jsontext.Value) (tools.Result, error) {
	r := s.newRun(name)
	if err := r.check(ctx, arguments); err != nil {
		return r.finish(tools.Result{}, err)
	}
	if !r.call.Tool.Hints.ReadOnly {
		// A change that has begun is finished and recorded, even if its client hangs up.
		ctx = context.WithoutCancel(ctx)
	}
	return r.finish(r.once(ctx))
}

func (s *Site) newRun(name string) *run {
	r := &run{site: s, name: name, access: s.Access(s.Caller), began: time.Now()}
	r.call = tools.Call{Site: s.Tools(), WP: s.WordPress.As(s.Caller.Authorization), User: s.Caller.User, Caller: s.Caller.ID, Access: &r.access, Gate: r}
	r.call.WP.Watcher = r
	return r
}

// check finds the tool, decides, checks its arguments, and shows them to guards and rules.
func (r *run) check(ctx context.Context, arguments jsontext.Value) (err error) {
	tool := r.site.findTool(ctx, r.name)
	if tool == nil {
		return &unknownToolError{name: r.name, reason: "unknown_tool"}
	}
	r.call.Tool = tool
	reason := r.access.Decide(tool.Need())
	if reason == policy.NotOffered {
		return &unknownToolError{name: r.name, reason: string(reason)}
	}
	// A caller who may not use the tool is told so, and not what is wrong with its arguments.
	if reason != "" {
		return tools.Refuse(string(reason), "%s", r.access.Explain(reason, tool.Need()))
	}
	if r.call.Args, err = tool.Input.Check(arguments); err != nil {
		return tools.Fail(tools.ReasonBadArguments, "%v", err)
	}
	r.takeIdempotencyKey()
	if tool.Confirm {
		if err := r.call.Confirm(); err != nil {
			return err
		}
	}
	if err := r.applyGuards(); err != nil {
		return err
	}
	return r.applyRules()
}

// execute runs the tool. One that changes something passes Commit first. One that reads has its result
// withheld if the tiers that it found it needed do not pass.
func (r *run) execute(ctx context.Context) (result tools.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	reads := r.call.Tool.Hints.ReadOnly
	if reads {
		if err := r.approve(ctx); err != nil {
			return result, err
		}
	}
	if result, err = r.call.Tool.Run(ctx, &r.call); err != nil {
		return result, r.screen(err)
	}
	if err = r.applyRules(); err == nil && reads {
		err = r.approve(ctx)
	}
	return result, err
}

// screen holds a tool's error to the rules and approvals that guard private data. An error that comes before Commit
// has passed neither, and may quote the target, as that of a stale version does.
func (r *run) screen(err error) error {
	own, isOwn := errors.AsType[*tools.Error](err)
	tiers := r.call.Tiers()
	private := (tiers &^ r.call.Tool.Tier).Has(policy.PII)
	if !isOwn || !private || r.judged || r.access.Lacks(tiers) != "" || own.Reason == tools.ReasonNotConfirmed {
		return err
	}
	if denied := r.applyRules(); denied != nil {
		return denied
	}
	if !r.site.Config.Approval.Tiers.Has(policy.PII) || r.approved.Has(policy.PII) || r.approvesItself() {
		return err
	}
	return &tools.Error{Reason: own.Reason, Refused: own.Refused, Message: "The call failed, and nothing was changed. The details are withheld, " +
		"since they may quote private data and this site asks a person's approval for that. Check the arguments against `reason`, or read the target first."}
}

// Commit stands before every change.
func (r *run) Commit(ctx context.Context) error {
	if r.Committed() {
		return nil
	}
	r.judged = true
	if r.recheck != nil {
		if err := r.recheck(ctx); err != nil {
			return err
		}
	}
	if err := r.site.seen.refuse(PauseWrites); err != nil {
		return err
	}
	return r.begin(ctx)
}

// begin is Commit without the look at the pause.
func (r *run) begin(ctx context.Context) error {
	if err := r.applyRules(); err != nil {
		return err
	}
	if err := r.approve(ctx); err != nil {
		return err
	}
	if r.rehearsal {
		return errRehearsed
	}
	if err := r.claim(ctx); err != nil {
		return err
	}
	intent, err := r.site.Trail.Begin(ctx, r.record())
	if err == nil {
		r.intent = &intent
	}
	return err
}

// Committed reports whether the call's record is stored.
func (r *run) Committed() bool { return r.intent != nil }

// Changing keeps any change from being sent before Commit has passed.
func (r *run) Changing(ctx context.Context) error { return r.Commit(ctx) }

// Changed notes that WordPress may have changed.
func (r *run) Changed() { r.changed = true }

// SignedOut has the credential checked again at its next use.
func (r *run) SignedOut() { r.site.Caller.Doubt() }
