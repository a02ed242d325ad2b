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
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// A resource is a kind of thing that WordPress's REST API creates, changes and deletes in the usual
// way. Its tools and the undoing of their changes take the same path, so they need the same tiers.
type resource struct {
	kind   string
	route  string                                                         // of the collection, or:
	locate func(ctx context.Context, c *Call, typ string) (string, error) // the route, by a type or taxonomy

	idField   string   // default "id"
	state     []string // the fields that a change may set, and an undo restores
	extra     []string // read along, for check
	returned  []string // given back after a change
	created   []string // given back only for a new thing
	single    bool     // there is one thing, at the route itself
	personal  bool     // see Change.Personal
	versioned bool     // a change's result has the new version

	// What each action needs. Deletion is permanent, so it needs dangerous besides.
	create, update, remove policy.Tiers
	// check may add tiers, refuse, or adjust the request, before anything is changed.
	check func(ctx context.Context, c *Call, e *resourceEdit) error
	// retract, if set, is the update that undoes a creation, in place of deletion.
	retract Fields
}

// resourceEdit is one change of a resource on its way to WordPress.
type resourceEdit struct {
	Change

	undoing *Change
	current Fields // all that was read of the thing; nil for a new one

	request wordpress.Request
	body    Fields // becomes the request's body, unless load is set
	source  *Source
	// load completes the request when the step is made.
	load func(*wordpress.Request) error
	// following are the steps that the edit brings with it.
	following Steps
}

func (e *resourceEdit) creating() bool { return e.Before == nil }
func (e *resourceEdit) deleting() bool { return e.Sent == nil }

// alters reports whether the edit gives one of the fields another value.
func (e *resourceEdit) alters(fields ...string) bool {
	return slices.ContainsFunc(fields, func(name string) bool { return e.Sent.Has(name) && !sameValue(e.Sent[name], e.Before[name]) })
}

// deleteArg is for a tool that saves a thing and can also delete it.
var deleteArg = schema.Boolean("delete", "Delete it for good. Needs the dangerous tier and confirm.")

func declareResource(r resource) *resource {
	undoers[r.kind] = r.undo
	return &r
}

// save is the Run of a tool whose arguments are named as the resource's fields.
func (r *resource) save(ctx context.Context, c *Call) (Result, error) {
	return r.saveFields(ctx, c, pickFields(c.Args, r.state))
}

// saveFields creates a thing, or updates the one that id names.
func (r *resource) saveFields(ctx context.Context, c *Call, sent Fields) (Result, error) {
	switch deleting := c.Args.Bool(deleteArg.Name); {
	case deleting && (!c.Args.Has("id") || len(sent) > 0):
		return Result{}, BadArgument(deleteArg.Name, "give it with id, and with no field to change")
	case deleting:
		return r.delete(ctx, c)
	case len(sent) == 0:
		return Result{}, errNothingToSave()
	}
	return r.change(ctx, c, &resourceEdit{Change: Change{Type: c.Args.String("taxonomy"), Thing: c.Args.String("id"), Sent: sent}})
}

// delete is the Run of a tool that deletes the thing that id names.
func (r *resource) delete(ctx context.Context, c *Call) (Result, error) {
	return r.change(ctx, c, &resourceEdit{Change: Change{Type: c.Args.String("taxonomy"), Thing: c.Args.String("id")}})
}

func (r *resource) undo(ctx context.Context, c *Call, change *Change) (Result, error) {
	e := &resourceEdit{Change: Change{Type: change.Type, Thing: change.Thing, Sent: change.Before}, undoing: change}
	if change.Before == nil {
		e.Sent = r.retract
	}
	return r.change(ctx, c, e)
}

// change plans an edit that names its Type, Thing and Sent: one read, and one write.
func (r *resource) change(ctx context.Context, c *Call, e *resourceEdit) (Result, error) {
	step, err := r.step(ctx, c, e)
	if err != nil {
		return Result{}, err
	}
	return Planned(func(outcomes Outcomes) (Result, error) { return r.reply(c, outcomes.Of(step)) }, append(Steps{step}, e.following...)...)
}

func (r *resource) step(ctx context.Context, c *Call, e *resourceEdit) (*Step, error) {
	e.Kind, e.Personal, e.Scope, e.body = r.kind, r.personal, r.state, mergeFields(nil, e.Sent)
	r.needTiers(c, e)
	if err := r.address(ctx, c, e); err != nil {
		return nil, err
	}
	if e.Thing != "" {
		if err := c.Locks.Take(ctx, e.Target()); err != nil {
			return nil, err
		}
		if err := r.read(ctx, c, e); err != nil {
			return nil, err
		}
	}
	if err := r.judge(ctx, c, e); err != nil {
		return nil, err
	}
	step := &Step{Change: e.Change, Source: e.source, Request: e.request, Body: e.body, IDField: r.idField}
	if e.load != nil {
		step.Body, step.Load = nil, func(_ context.Context, request *wordpress.Request) error { return e.load(request) }
	}
	if e.deleting() {
		step.Proof = proofOfDeletion
	} else if e.request.Method == http.MethodDelete {
		step.Proof = proofOfTrashing
	}
	return step, nil
}

var (
	proofOfDeletion = Fields{"deleted": jsontext.Value("true")}
	proofOfTrashing = Fields{"status": schema.Quote("trash")}
)

func (r *resource) reply(c *Call, o *Outcome) (Result, error) {
	stored := flattenFields(FieldsOf(o.Answer))
	returned, deleted := pickFields(stored, r.returned), o.Sent == nil
	if o.Before == nil {
		maps.Copy(returned, pickFields(stored, r.created))
	}
	if r.versioned && !deleted {
		returned["version"] = schema.Quote(o.Version)
	}
	return Reply(struct {
		Changed
		Deleted bool   `json:"deleted,omitzero"`
		Stored  Fields `json:",embed"`
	}{c.changed(o), deleted, returned})
}

func (r *resource) needTiers(c *Call, e *resourceEdit) {
	c.Target = e.Target()
	tiers, verb := r.update, "change"
	switch {
	case e.deleting():
		tiers, verb = r.remove|policy.Dangerous, "permanently delete"
		e.Final = "WordPress cannot bring back what was deleted for good; list_changes shows what it held."
	case e.Thing == "":
		tiers, verb = r.create, "create"
	}
	thing := "a " + r.kind
	if e.Thing != "" {
		thing = r.kind + " " + e.Thing
	}
	thing = strings.ReplaceAll(thing, "_", " ")
	e.Summary = cmp.Or(e.Summary, strings.ToUpper(verb[:1])+verb[1:]+" "+thing)
	_ = c.Need(tiers, fmt.Sprintf("This would %s %s.", verb, thing))
	if tiers.Has(policy.Dangerous) {
		c.NeedConfirm()
	}
}

func (r *resource) address(ctx context.Context, c *Call, e *resourceEdit) (err error) {
	e.request = wordpress.Request{Method: http.MethodPost, Route: r.route, Query: r.query()}
	if r.locate != nil {
		e.request.Route, err = r.locate(ctx, c, e.Type)
	}
	if e.Thing != "" && !r.single {
		e.request.Route += "/" + e.Thing
	}
	if e.deleting() {
		e.request.Method, e.request.Query = http.MethodDelete, url.Values{"force": {"true"}, "_fields": {"deleted"}}
	}
	return err
}

func (r *resource) query() url.Values {
	return url.Values{"context": {"edit"}, "_fields": {strings.Join(slices.Concat([]string{cmp.Or(r.idField, "id")}, r.state, r.extra, r.returned, r.created), ",")}}
}

func (r *resource) read(ctx context.Context, c *Call, e *resourceEdit) error {
	current, err := wordpress.Get[Fields](ctx, c.WP, e.request.Route, r.query())
	if err != nil {
		return err
	}
	e.current = flattenFields(current)
	e.Before = pickFields(e.current, r.state)
	e.source = (&Source{Kind: r.kind, Lock: e.Target(), Route: e.request.Route, Query: r.query(), Scope: r.state}).Stamp(c.WP, e.Before, "")
	if e.undoing == nil {
		return nil
	}
	if err := e.undoing.rewind(e.Before); err != nil {
		return err
	}
	for name := range e.undoing.Deltas {
		e.Sent[name], e.body[name] = e.undoing.Before[name], e.undoing.Before[name]
	}
	return nil
}

func (r *resource) judge(ctx context.Context, c *Call, e *resourceEdit) error {
	if r.check != nil {
		if err := r.check(ctx, c, e); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Sent)) {
		if err := needInert(c, blocks.NewActiveJSON(name, e.Before[name], e.Sent[name])); err != nil {
			return err
		}
	}
	if state := mergeFields(e.Sent, e.Before); !r.personal {
		if name := cmp.Or(state.String("name"), state.String("title")); name != "" {
			e.Summary += fmt.Sprintf(" (%s)", blocks.Clip(name, 80))
		}
	}
	return nil
}

func errNothingToSave() error {
	return Fail(ReasonBadArguments, "There is nothing to save: give at least one field to change.")
}
