// Package change makes changes: the steps of a plan, the one engine that applies them, and the copies that undo them.
package change

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Step is one write of a plan, as data. It does one of three things: it sends Request, stores Body under Keep, or is opaque.
type Step struct {
	Change

	// Source is the read that the step was planned on. The step is made only while WordPress still gives that answer.
	Source *Source
	// Request is sent with Body as its JSON.
	Request wordpress.Request
	Body    field.Map
	// Uses fill in what earlier steps make.
	Uses []Use
	// Load gives the request a body that is too large for a plan to hold: an upload's file.
	Load func(ctx context.Context, request *wordpress.Request) error
	// Send, if set, sends Request in the engine's place, with the requests that a plugin's fields need around it. Its answer
	// holds those fields too. Such a step cannot go in a batch.
	Send func(ctx context.Context, wp wordpress.Client, request wordpress.Request) (answer jsontext.Value, warning string, err error)
	// Proof holds fields that WordPress's answer must show. A request that loses its method on the way is answered with a 200 too.
	Proof field.Map
	// IDField names the field of the answer that holds a new thing's id. The default is "id".
	IDField string
	// SavesInParts marks a request that WordPress may refuse after it has saved some of the fields.
	SavesInParts bool

	// Keep names a value of the gateway's own, such as a proposal. With no Body, the value is dropped.
	Keep string

	// Opaque does what the gateway cannot see into, such as a plugin's tool.
	Opaque func(ctx context.Context, wp wordpress.Client) error
	// Harmless marks an opaque step that changes nothing in WordPress.
	Harmless bool
	// Local marks an opaque step that asks WordPress nothing, and so need not wait for PHP.
	Local bool

	// Auxiliary marks a step that only serves another. It leaves no undo copy, and a person is not shown it apart.
	Auxiliary bool
	// Optional marks a step whose failure does not fail the plan.
	Optional bool
	// Undoes is the id of the change that the step reverses.
	Undoes string
}

// Use copies a field of an earlier step's answer into Body, or adds it to a list that is there.
type Use struct {
	Step       int // its place in the plan
	From, Into string
}

// FromVersion is the From of a Use that takes the digest of the state that the earlier step left.
const FromVersion = ":version"

// Source is one read of a thing.
type Source struct {
	Kind    string // picks how the answer is read
	Lock    string // the name of the thing's lock
	Route   string
	Query   url.Values
	Scope   []string
	Version string // of what was read
	// Complete, if set, adds a plugin's fields to the answer. It may make further reads.
	Complete func(ctx context.Context, wp wordpress.Client, answer jsontext.Value) (jsontext.Value, error)

	// The read is recent if it was the call's last request, was made under the lock, and ended a moment ago.
	requests int
	ended    time.Time
}

// Stamp notes that the read has just been made through the client, and gave the state.
func (s *Source) Stamp(wp wordpress.Client, state field.Map, saved string) *Source {
	s.Version, s.requests, s.ended = field.Digest(state)+saved, wp.Meter.Requests, time.Now()
	return s
}

// Kind holds what the engine cannot tell about a kind of thing from its fields alone. Each part is optional.
type Kind struct {
	// State reads the fields in scope from WordPress's answer, and what changes with each save. It gives nil for an answer
	// that is not of this kind.
	State func(answer jsontext.Value, scope []string) (state field.Map, saved string)
	// Texts are fields that change only when they are sent. If one differs after a write that did not send it, a person saved
	// it in the instant before, and an undo must leave it alone.
	Texts []string
	// Existing reads a refusal to create a thing that is there already. It gives that thing, or nil.
	Existing func(refusal *wordpress.Error) jsontext.Value
}

// Kinds go by Change.Kind. They are filled in while the program initialises.
var Kinds = map[string]Kind{}

func stateIn(answer jsontext.Value, kind string, scope []string) (state field.Map, saved string) {
	if read := Kinds[kind].State; read != nil {
		return read(answer, scope)
	}
	if state = field.Flatten(field.Pick(field.Parse(answer), scope)); len(state) == 0 {
		return nil, ""
	}
	return state, ""
}

// Steps are made in order.
type Steps []*Step

// Write reports whether any step may change WordPress, or what the gateway holds for it.
func (steps Steps) Write() bool {
	return slices.ContainsFunc(steps, func(step *Step) bool { return !step.Harmless })
}

// Preview is a change as a person judges it.
type Preview struct {
	Summary string `json:"summary,omitzero"` // one line, such as `Publish the post "Spring sale"`
	Before  string `json:"before,omitzero"`  // text to compare line by line; either may be empty
	After   string `json:"after,omitzero"`
	Whole   string `json:"whole,omitzero"`   // the thing as the change leaves it, with what stays the same
	Version string `json:"version,omitzero"` // changes when the target does
}

// Preview describes the steps to a person.
func (steps Steps) Preview(exposure policy.Exposure) (all Preview) {
	for _, step := range steps {
		if step.Auxiliary {
			continue
		}
		one := step.Expected().preview(exposure)
		if step.Before == nil && step.Thing == "" {
			one.Version = "" // A thing that does not exist yet cannot change.
		}
		all = Preview{
			Summary: strings.TrimPrefix(all.Summary+"; "+one.Summary, "; "), Version: all.Version + one.Version,
			Before: all.Before + one.Before, After: all.After + one.After, Whole: all.Whole + one.Whole,
		}
	}
	return all
}

// Expected is the change with the state that it should leave.
func (ch Change) Expected() *Change {
	if ch.Sent != nil {
		ch.After = field.Merge(ch.Before, ch.Sent)
	}
	return &ch
}

// The proofs of the two ways to delete.
var (
	ProofOfDeletion = field.Map{"deleted": jsontext.Value("true")}
	ProofOfTrashing = field.Map{"status": schema.Quote("trash")}
)
