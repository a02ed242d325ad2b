package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// A Resource is a kind of thing that WordPress's REST API creates, changes and deletes in the usual
// way. Its tools and the undoing of their changes take the same path, so they need the same tiers.
type Resource struct {
	Kind   string
	Route  string                                                         // of the collection, or:
	Locate func(ctx context.Context, c *Call, typ string) (string, error) // the route, by a type or taxonomy

	IDField   string   // default "id"
	State     []string // the fields that a change may set, and an undo restores
	Extra     []string // read along, for Check
	Returned  []string // given back after a change
	Created   []string // given back only for a new thing
	Single    bool     // there is one thing, at the route itself
	Personal  bool     // see Change.Personal
	Versioned bool     // a change's result has the new version

	// Shape is for a thing whose state is not its fields as WordPress gives them. It makes the state from Fields.
	Shape  func(field.Map) field.Map
	Fields []string
	// Complete, if set, adds to WordPress's answer what a read leaves out.
	Complete func(ctx context.Context, wp wordpress.Client, answer jsontext.Value) (jsontext.Value, error)

	// What each action needs. Deletion is permanent, so it needs dangerous besides.
	CreateTiers, UpdateTiers, DeleteTiers policy.Tiers
	// Check may add tiers, refuse, or adjust the request, before anything is changed.
	Check func(ctx context.Context, c *Call, e *Edit) error
	// Verify, if set, says what visitors will not see of a change that has been made, or "". stored is WordPress's answer.
	Verify func(ctx context.Context, c *Call, e *Edit, stored field.Map) string
	// Retract, if set, is the update that undoes a creation, in place of deletion.
	Retract field.Map
}

// Edit is one change of a resource on its way to WordPress.
type Edit struct {
	change.Change

	Undoing *change.Change
	Current field.Map // all that was read of the thing; nil for a new one

	Request wordpress.Request
	Body    field.Map // becomes the request's body, unless Load is set
	source  *change.Source
	// Load completes the request when the step is made.
	Load func(*wordpress.Request) error
	// Warning goes into the result.
	Warning string
	// Following are the steps that the edit brings with it.
	Following change.Steps
}

// Creating reports whether the edit makes a new thing.
func (e *Edit) Creating() bool { return e.Before == nil }

// Deleting reports whether the edit removes the thing for good.
func (e *Edit) Deleting() bool { return e.Sent == nil }

// Alters reports whether the edit gives one of the fields another value.
func (e *Edit) Alters(fields ...string) bool {
	return slices.ContainsFunc(fields, func(name string) bool { return e.Sent.Has(name) && !field.Same(e.Sent[name], e.Before[name]) })
}

// DeleteArg is for a tool that saves a thing and can also delete it.
var DeleteArg = schema.Boolean("delete", "For good. Needs confirm.").Needs(policy.Dangerous)

// DeclareResource makes the changes of a resource undoable.
func DeclareResource(r Resource) *Resource {
	if r.Shape == nil {
		r.Shape, r.Fields = field.Flatten, slices.Concat([]string{cmp.Or(r.IDField, "id")}, r.State, r.Extra, r.Returned, r.Created)
	} else {
		change.Kinds[r.Kind] = change.Kind{State: r.stateIn}
	}
	Undoers[r.Kind] = r.undo
	return &r
}

func (r *Resource) stateIn(answer jsontext.Value, scope []string) (state field.Map, saved string) {
	if state = field.Pick(r.Shape(field.Parse(answer)), scope); len(state) == 0 {
		return nil, ""
	}
	return state, ""
}

// PlanSave is the Run of a tool whose arguments are named as the resource's fields.
func (r *Resource) PlanSave(ctx context.Context, c *Call) (Plan, error) {
	return r.PlanFields(ctx, c, field.Pick(c.Args, r.State))
}

// PlanFields creates a thing, or updates the one that id names.
func (r *Resource) PlanFields(ctx context.Context, c *Call, sent field.Map) (Plan, error) {
	switch deleting := c.Args.Bool(DeleteArg.Name); {
	case deleting && (!c.Args.Has("id") || len(sent) > 0):
		return Plan{}, fault.BadArgument(DeleteArg.Name, "give it with id, and with no field to change")
	case deleting:
		return r.PlanDelete(ctx, c)
	case len(sent) == 0:
		return Plan{}, ErrNothingToSave()
	}
	return r.Plan(ctx, c, &Edit{Change: change.Change{Type: c.Args.String("taxonomy"), Thing: c.Args.String("id"), Sent: sent}})
}

// PlanDelete is the Run of a tool that deletes the thing that id names.
func (r *Resource) PlanDelete(ctx context.Context, c *Call) (Plan, error) {
	return r.Plan(ctx, c, &Edit{Change: change.Change{Type: c.Args.String("taxonomy"), Thing: c.Args.String("id")}})
}

func (r *Resource) undo(ctx context.Context, c *Call, ch *change.Change) (Plan, error) {
	e := &Edit{Change: change.Change{Type: ch.Type, Thing: ch.Thing, Sent: ch.Before}, Undoing: ch}
	if ch.Before == nil {
		e.Sent = r.Retract
	}
	return r.Plan(ctx, c, e)
}

// Plan plans an edit that names its Type, Thing and Sent: one read, and one write.
func (r *Resource) Plan(ctx context.Context, c *Call, e *Edit) (Plan, error) {
	step, err := r.step(ctx, c, e)
	if err != nil {
		return Plan{}, err
	}
	return Planned(func(outcomes change.Outcomes) (Plan, error) { return r.reply(ctx, c, e, outcomes.Of(step)) }, append(change.Steps{step}, e.Following...)...)
}

func (r *Resource) step(ctx context.Context, c *Call, e *Edit) (*change.Step, error) {
	e.Kind, e.Personal, e.Scope, e.Body = r.Kind, r.Personal, r.State, field.Merge(nil, e.Sent)
	r.needTiers(c, e)
	if err := r.Address(ctx, c, e); err != nil {
		return nil, err
	}
	if e.Thing != "" {
		if err := c.Locks.Take(ctx, e.Target()); err != nil {
			return nil, err
		}
		if err := r.Read(ctx, c, e); err != nil {
			return nil, err
		}
	}
	if err := r.judge(ctx, c, e); err != nil {
		return nil, err
	}
	step := &change.Step{Change: e.Change, Source: e.source, Request: e.Request, Body: e.Body, IDField: r.IDField}
	if e.Load != nil {
		step.Body, step.Load = nil, func(_ context.Context, request *wordpress.Request) error { return e.Load(request) }
	}
	if e.Deleting() {
		step.Proof = change.ProofOfDeletion
	} else if e.Request.Method == http.MethodDelete {
		step.Proof = change.ProofOfTrashing
	}
	return step, nil
}

// unescape reverses what WordPress does to names and titles, which a visitor then sees as they were sent.
var unescape = strings.NewReplacer("&amp;", "&", "&#039;", "'", "&quot;", `"`)

func (r *Resource) reply(ctx context.Context, c *Call, e *Edit, o *change.Outcome) (Plan, error) {
	stored := r.Shape(field.Parse(o.Answer))
	returned, deleted := field.Pick(stored, r.Returned), o.Sent == nil
	if o.Before == nil {
		maps.Copy(returned, field.Pick(stored, r.Created))
	}
	if r.Versioned && !deleted {
		returned["version"] = schema.Quote(o.Version)
	}
	changed := c.Changed(o)
	changed.Warn(e.Warning)
	changed.Differences = slices.DeleteFunc(changed.Differences, func(d field.Difference) bool {
		return o.Sent.Has(d.Field) && unescape.Replace(o.Sent.String(d.Field)) == unescape.Replace(o.After.String(d.Field))
	})
	if r.Verify != nil && !changed.Unchanged {
		changed.WarnFirst(r.Verify(ctx, c, e, stored))
	}
	return Reply(struct {
		Changed
		Deleted bool      `json:"deleted,omitzero"`
		Stored  field.Map `json:",embed"`
	}{changed, deleted, returned})
}

func (r *Resource) needTiers(c *Call, e *Edit) {
	c.Target = e.Target()
	tiers, verb := r.UpdateTiers, "change"
	switch {
	case e.Deleting():
		tiers, verb = r.DeleteTiers|policy.Dangerous, "permanently delete"
		e.Final = "WordPress cannot bring back what was deleted for good; list_changes shows what it held."
	case e.Thing == "":
		tiers, verb = r.CreateTiers, "create"
	}
	thing := "a " + r.Kind
	if e.Thing != "" {
		thing = r.Kind + " " + e.Thing
	}
	thing = strings.ReplaceAll(thing, "_", " ")
	e.Summary = cmp.Or(e.Summary, strings.ToUpper(verb[:1])+verb[1:]+" "+thing)
	c.Need(tiers, fmt.Sprintf("This would %s %s.", verb, thing))
	if tiers.Has(policy.Dangerous) {
		c.NeedConfirm()
	}
}

// Address sets the edit's request: its method, route and query.
func (r *Resource) Address(ctx context.Context, c *Call, e *Edit) (err error) {
	e.Request = wordpress.Request{Method: http.MethodPost, Route: r.Route, Query: r.query()}
	if r.Locate != nil {
		e.Request.Route, err = r.Locate(ctx, c, e.Type)
	}
	if e.Thing != "" && !r.Single {
		e.Request.Route += "/" + e.Thing
	}
	if e.Deleting() {
		e.Request.Method, e.Request.Query = http.MethodDelete, url.Values{"force": {"true"}, "_fields": {"deleted"}}
	}
	return err
}

func (r *Resource) query() url.Values {
	return url.Values{"context": {"edit"}, "_fields": {strings.Join(r.Fields, ",")}}
}

// Read sets the edit's Current and Before from WordPress. It refuses an undo whose target has been edited since.
func (r *Resource) Read(ctx context.Context, c *Call, e *Edit) error {
	current, err := wordpress.Get[field.Map](ctx, c.WP, e.Request.Route, r.query())
	if err == nil && r.Complete != nil {
		var whole jsontext.Value
		whole, err = r.Complete(ctx, c.WP, current.JSON())
		current = field.Parse(whole)
	}
	if err != nil {
		return err
	}
	e.Current = r.Shape(current)
	e.Before = field.Pick(e.Current, r.State)
	e.source = (&change.Source{Kind: r.Kind, Lock: e.Target(), Route: e.Request.Route, Query: r.query(), Scope: r.State, Complete: r.Complete}).Stamp(c.WP, e.Before, "")
	if e.Undoing == nil {
		return nil
	}
	if err := e.Undoing.Rewind(e.Before); err != nil {
		return err
	}
	for name := range e.Undoing.Deltas {
		e.Sent[name], e.Body[name] = e.Undoing.Before[name], e.Undoing.Before[name]
	}
	return nil
}

func (r *Resource) judge(ctx context.Context, c *Call, e *Edit) error {
	if r.Check != nil {
		if err := r.Check(ctx, c, e); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Sent)) {
		NeedInert(c, blocks.NewActiveJSON(name, e.Before[name], e.Sent[name]))
	}
	if state := field.Merge(e.Sent, e.Before); !r.Personal {
		if name := cmp.Or(state.String("name"), state.String("title")); name != "" {
			e.Summary += fmt.Sprintf(" (%s)", blocks.Clip(name, 80))
		}
	}
	return nil
}

// ErrNothingToSave refuses a call that gives no field.
func ErrNothingToSave() error {
	return fault.BadArguments.Errorf("There is nothing to save: give at least one field to change.")
}

// An undoer reverses a stored change. It reads the thing, checks it with Change.Rewind, and
// plans the reverse change as a tool would.
type undoer func(ctx context.Context, c *Call, ch *change.Change) (Plan, error)

// Undoers go by a change's kind. Each resource adds its own.
var Undoers = map[string]undoer{}
