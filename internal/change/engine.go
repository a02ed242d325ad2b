package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Engine makes the steps of one call. For each it takes the lock, keeps the undo copy, checks the state again, sends, and
// compares. No other code changes WordPress for an agent.
type Engine struct {
	History *History
	Locks   *Locks
	WP      wordpress.Client // signs in as the caller, and has a Meter
	User    int
	Tool    string
	// Connection is whose work the change counts as, in a rollback.
	Connection string
	// ChangeID, if set, is the id for the undo copy of the one step that leaves one.
	ChangeID string
	// Hold is how long a write keeps its lock if this node dies. The default is as long as PHP may work on it.
	Hold time.Duration
	// Allowed is asked directly before each step. An error stops the plan.
	Allowed func(ctx context.Context) error
}

// State is how a step ended.
type State string

// The states. Only settle and verify decide between them.
const (
	Applied    State = "applied"
	NotApplied State = "not_applied"
	Unknown    State = "unknown"
)

// Outcome is what became of a step.
type Outcome struct {
	Step *Step
	// Change is the step's, with the id of a new thing and with the state that WordPress holds.
	Change

	State    State
	Err      error
	Answer   jsontext.Value // WordPress's
	ChangeID string         // of the undo copy
	Warning  string

	displaces bool // the step is an undo whose copy had no room, and takes that of the change that it reverses
}

// Outcomes are in the order of their steps.
type Outcomes []*Outcome

// Of returns the outcome of a step of the plan.
func (all Outcomes) Of(step *Step) *Outcome {
	return all[slices.IndexFunc(all, func(o *Outcome) bool { return o.Step == step })]
}

// Changed reports whether a step that stands for itself was made, or may have been. If none was, the call can be made again.
func (all Outcomes) Changed() bool {
	return slices.ContainsFunc(all, func(o *Outcome) bool { return o.State != NotApplied && !o.Step.Auxiliary })
}

// Explain adds to a plan's error what was made before it.
func (all Outcomes) Explain(err error) error {
	var made []string
	for _, o := range all {
		if o.State == Applied && o.Step.Keep == "" && o.Summary != "" {
			made = append(made, o.Summary)
		}
	}
	if err == nil || made == nil {
		return err
	}
	told := fault.From(err) // The store's errors would hide a sentence that was wrapped around them.
	told.Message = nothingMore.Replace(told.Message) + " These steps were made before that, and stay: " + strings.Join(made, "; ")
	return told
}

var nothingMore = strings.NewReplacer("Nothing was changed", "Nothing more was changed", "nothing was changed", "nothing more was changed")

// ErrConflict means that a step's target is no longer as it was when the step was planned.
var ErrConflict = fault.EditedMeanwhile.Errorf("Somebody saved the target while this call was working on it, so the change was not made. Read it again, and repeat the call.")

// Apply makes the steps in order. It stops at the first that fails, unless that one is optional.
func (e *Engine) Apply(ctx context.Context, steps Steps) (outcomes Outcomes, err error) {
	for _, step := range steps {
		o := &Outcome{Step: step, Change: *step.Expected(), State: NotApplied}
		if err == nil {
			if o.Err = e.apply(ctx, o, outcomes); !step.Optional {
				err = o.Err
			}
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, err
}

func (e *Engine) apply(ctx context.Context, o *Outcome, earlier Outcomes) error {
	step := o.Step
	body, usable := o.fill(earlier)
	if !usable {
		return nil
	}
	request := step.Request
	if len(body) > 0 && step.Keep == "" {
		request.Body = body.JSON()
	}
	if step.Load != nil {
		if err := step.Load(ctx, &request); err != nil {
			return err
		}
	}
	entry, err := e.prepare(ctx, o)
	if err == nil {
		err = e.send(ctx, o, request, body)
	}
	if file := request.File; file != nil {
		safe.Go(func() {
			wordpress.Settled(err) // After a timeout, PHP may still be reading.
			_ = file.Close()       // It was only read.
		})
	}
	return e.conclude(context.WithoutCancel(ctx), o, entry, err)
}

// fill gives the step's body with what it uses of earlier steps. A step is of no use if one of those failed.
func (o *Outcome) fill(earlier Outcomes) (body field.Map, usable bool) {
	body, o.Sent = maps.Clone(o.Step.Body), maps.Clone(o.Sent)
	for _, use := range o.Step.Uses {
		from := earlier[use.Step]
		value := field.Parse(from.Answer)[use.From]
		if use.From == FromVersion {
			value = schema.Quote(from.Version)
		}
		if from.Err != nil || value == nil {
			return nil, false
		}
		if body[use.Into].Kind() == '[' {
			value = jsontext.Value("[" + strings.Join(append(body.Strings(use.Into), string(value)), ",") + "]")
		}
		if body[use.Into] = value; o.Sent.Has(use.Into) {
			o.Sent[use.Into], o.After[use.Into] = value, value
		}
	}
	return body, true
}

// prepare locks the target and stores the undo copy, which so survives a crash or a timeout in the middle of the write.
// The entry is nil for a step that leaves no copy.
func (e *Engine) prepare(ctx context.Context, o *Outcome) (entry *Entry, err error) {
	// Side by side, the two share one wait for the disk or the network.
	var writes errgroup.Group
	if source := o.Step.Source; source != nil {
		if !e.Locks.holds(source.Lock) {
			source.ended = time.Time{}
		}
		if err := e.Locks.Take(ctx, source.Lock); err != nil {
			return nil, err
		}
		if o.Step.Keep == "" {
			writes.Go(safe.Task(func() error { return e.hold(ctx, source.Lock) }))
		}
	}
	if !o.Step.Auxiliary && o.Step.Opaque == nil {
		entry = &Entry{ID: cmp.Or(e.ChangeID, NewID()), Time: time.Now().UTC(), User: e.User, Tool: e.Tool, Connection: e.Connection}
		err = e.saveAhead(ctx, o, entry)
	}
	return entry, cmp.Or(err, writes.Wait())
}

// saveAhead stores the copy of a change that is yet to be made. If there is no room for it, the change is not made.
func (e *Engine) saveAhead(ctx context.Context, o *Outcome, entry *Entry) error {
	change := &o.Change
	if o.Before == nil {
		change = new(o.Change)
		change.Final = "The gateway has not learnt the id of what was created, if anything was."
	}
	err := e.History.save(ctx, entry, change)
	// An agent that has filled its share must not thereby close the way back.
	if o.displaces = errors.Is(err, store.ErrFull) && o.Step.Undoes != ""; o.displaces {
		err = e.History.save(store.Unlimited(ctx), entry, change)
	}
	return err
}

// hold makes a lock last for a write that starts now.
func (e *Engine) hold(ctx context.Context, lock string) error {
	return e.Locks.extend(ctx, lock, cmp.Or(e.Hold, e.longestWrite()))
}

func (e *Engine) longestWrite() time.Duration { return e.WP.Timeout + wordpress.LateChange }

// send makes the step, and sets the outcome's State.
func (e *Engine) send(ctx context.Context, o *Outcome, request wordpress.Request, body field.Map) error {
	err := e.sendOnce(ctx, o, request, body)
	if o.State == NotApplied && errors.Is(err, wordpress.ErrOtherForm) {
		return e.sendOnce(ctx, o, request, body)
	}
	return err
}

func (e *Engine) sendOnce(ctx context.Context, o *Outcome, request wordpress.Request, body field.Map) error {
	step := o.Step
	if step.Auxiliary || step.Undoes != "" {
		ctx = store.Unlimited(ctx) // What such a step keeps belongs to a change that was given room.
	}
	if step.Keep != "" && step.Auxiliary {
		return o.settle(e.History.keep(context.WithoutCancel(ctx), step.Keep, body), false)
	}
	wp, release := e.WP, func() {}
	if !step.Local {
		var err error
		if wp, release, err = e.WP.Reserve(ctx); err != nil {
			return err
		}
	}
	defer release()
	if err := e.recheck(ctx, wp, step.Source); err != nil {
		return err
	}
	var err error
	changes := wp.Meter.Changes
	switch {
	case step.Opaque != nil:
		err = step.Opaque(ctx, wp)
	case step.Keep != "":
		err = e.History.keep(ctx, step.Keep, body)
	case step.Send != nil:
		if o.Answer, o.Warning, err = step.Send(ctx, wp, request); err == nil {
			err = o.read()
		}
	default:
		if o.Answer, err = wordpress.Fetch[jsontext.Value](ctx, wp, request); err == nil {
			err = o.read()
		}
	}
	if idle := o.noEffect(); err == nil && idle != nil {
		return idle
	}
	return o.settle(err, wp.Meter.Changes > changes)
}

// recheck makes sure that the last look at the target, and at whether the call is still allowed, come directly before the
// write. WordPress has no conditional write, so that is all that keeps a person's save from being overwritten.
func (e *Engine) recheck(ctx context.Context, wp wordpress.Client, source *Source) error {
	const moment, tries = 500 * time.Millisecond, 3
	for range tries {
		if err := e.Allowed(ctx); err != nil {
			return err
		}
		if source == nil || source.requests == wp.Meter.Requests && time.Since(source.ended) < moment {
			return nil
		}
		state, saved, err := source.read(ctx, wp)
		if err != nil {
			return err
		}
		if field.Digest(state)+saved != source.Version {
			return ErrConflict
		}
		source.Stamp(wp, state, saved)
	}
	return fault.Busy.Errorf("The gateway's store is too slow at this moment for the change to be made safely. Nothing was changed; try again.")
}

func (s *Source) read(ctx context.Context, wp wordpress.Client) (state field.Map, saved string, err error) {
	answer, err := wordpress.Get[jsontext.Value](ctx, wp, s.Route, s.Query)
	if err == nil && s.Complete != nil {
		answer, err = s.Complete(ctx, wp, answer)
	}
	state, saved = stateIn(answer, s.Kind, s.Scope)
	return state, saved, err
}

// read takes the thing's new state from WordPress's answer, which must show that the step was made.
func (o *Outcome) read() error {
	step, answer := o.Step, field.Parse(o.Answer)
	for name, value := range step.Proof {
		if !field.Same(answer[name], value) {
			return fault.NotDeleted.Errorf("WordPress's answer does not show that it deleted anything. A plugin may have stopped it, " +
				"or something in front of WordPress may drop the request's method.")
		}
	}
	if step.Sent == nil {
		return nil
	}
	state, _ := stateIn(o.Answer, step.Kind, step.Scope)
	if o.Thing = cmp.Or(o.Thing, answer.String(cmp.Or(step.IDField, "id"))); state == nil || o.Thing == "" {
		return fault.NotJSON.Errorf("WordPress's answer is not a %s. A plugin may be changing its REST API.", step.Kind)
	}
	for _, name := range Kinds[step.Kind].Texts {
		if o.Before.Has(name) && !o.Sent.Has(name) && !field.Same(o.Before[name], state[name]) {
			o.Before, o.Version = field.Merge(o.Before, field.Map{name: state[name]}), ""
		}
	}
	o.After = state
	return nil
}

// settle sets the State from how the write ended. reached says whether a request may have changed something.
func (o *Outcome) settle(err error, reached bool) error {
	refusal, refused := errors.AsType[*wordpress.Error](err)
	if existing := Kinds[o.Kind].Existing; refused && existing != nil && o.Step.Auxiliary {
		if o.Answer = existing(refusal); o.Answer != nil {
			return nil
		}
	}
	switch {
	case err == nil:
		o.State = Applied
	case wordpress.Refused(err, "rest_trash_not_supported"):
		return errNoTrash
	case reached, refused && o.Step.SavesInParts && !wordpress.Refused(err, refusedUnsaved...):
		o.State = Unknown
	}
	return err
}

// errNoTrash stands for WordPress's own refusal, which asks for a parameter that no tool takes.
var errNoTrash = fault.NoTrash.Errorf("This site has its trash switched off, so nothing was changed. To hide a post, set its status to draft; to hide a comment, " +
	"set it to hold or spam. delete_post, and moderate_comment with delete, remove one for good: they need the dangerous tier, and the person's consent.")

// refusedUnsaved are the refusals that WordPress gives before it saves anything.
var refusedUnsaved = []string{
	"rest_invalid_param", "rest_cannot_create", "rest_cannot_edit", "rest_cannot_edit_others", "rest_cannot_publish", "rest_cannot_assign_term",
	"rest_cannot_assign_sticky", "rest_invalid_author", "rest_invalid_field", "rest_post_invalid_id", "empty_content",
}

// conclude brings the undo copy into line with what became of the step.
func (e *Engine) conclude(ctx context.Context, o *Outcome, entry *Entry, err error) error {
	if o.State == Unknown {
		err = e.verify(ctx, o, entry, err)
	}
	switch {
	case entry == nil:
		o.Version = field.Digest(o.After)
	case o.State == Applied:
		o.ChangeID = entry.ID
		if e.correctCopy(ctx, entry, &o.Change) != nil {
			o.Final = "The change was made, but the gateway's store failed, so it cannot be undone."
			o.Warning = o.Final
		}
		if o.displaces {
			_ = e.History.drop(ctx, o.Step.Undoes) // If it stays, it expires.
		} else if o.Step.Undoes != "" {
			e.History.markUndone(ctx, o.Step.Undoes, entry.ID)
		}
	case o.Before != nil && o.State == Unknown:
		o.ChangeID = entry.ID
		return fmt.Errorf("%w What it would have replaced is kept as change %s", err, entry.ID)
	default:
		_ = e.History.drop(ctx, entry.ID) // A copy that stays is harmless: undoing it is refused as stale.
	}
	return err
}

// correctCopy stores the change if the stored copy expects another state than WordPress holds, or lacks a new thing's id.
// The change has been made, so a full site does not refuse this.
func (e *Engine) correctCopy(ctx context.Context, entry *Entry, change *Change) error {
	if change.Before != nil && field.Digest(change.After) == change.Version {
		return nil
	}
	return e.History.save(store.Unlimited(ctx), entry, change)
}
