package tools

import (
	"context"
	"errors"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fetch"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Site is what tools know of the site that they work on.
type Site struct {
	History
	Fetcher *fetch.Fetcher
	Privacy policy.Privacy
}

// Gateway is what the tools that are about the gateway itself need of it.
type Gateway interface {
	Overview(ctx context.Context) Overview
	Jobs
}

// Call is one call of a tool, while it is planned. One goroutine uses it.
type Call struct {
	Site    Site
	Tool    *Tool
	Args    schema.Args
	WP      wordpress.Client // signs in as the caller, and only reads
	User    *wordpress.User
	Caller  string // names the credential: a connection's id, or that of an application password
	Access  *policy.Access
	Gateway Gateway
	// Locks lets a tool lock a thing before it reads it, which spares the engine a second read.
	Locks *Locks

	// Set by the tool, for the call's record. They hold no content and no personal data.
	Target string // such as "post:7"
	Detail string // such as "revealed"

	Needs   []Need // so far
	confirm bool
}

// Need is some tiers that a call needs beside its tool's own.
type Need struct {
	Tiers policy.Tiers `json:"tiers"`
	Why   string       `json:"why"` // a sentence, such as "This would publish the post."
}

// Plan is all that a call would do. A read has no steps, only its result.
type Plan struct {
	Result Result
	Steps  Steps
	// Reply gives the result of a plan with steps, once they are made.
	Reply func(Outcomes) (Result, error)

	// Call.Plan sets the rest.
	Needs   []Need
	Confirm bool  // the call must have come with confirm: true
	Err     error // why there is no plan. It may quote the target, so it is shown only to a caller who meets Needs.
}

// Plan runs the tool, which reads what it must and changes nothing.
func (c *Call) Plan(ctx context.Context) *Plan {
	c.Needs, c.confirm = nil, false
	result, err := c.Tool.Run(ctx, c)
	plan := result.plan
	if plan == nil {
		plan = &Plan{Result: result}
	}
	plan.Needs, plan.Confirm, plan.Err = c.Needs, c.confirm, err
	if err != nil {
		plan.Steps = nil
	}
	for _, step := range plan.Steps {
		step.Private = step.Private || c.Tiers().Has(policy.PII)
	}
	return plan
}

// Planned is what a tool returns that changes something.
func Planned(reply func(Outcomes) (Result, error), steps ...*Step) (Result, error) {
	return Result{plan: &Plan{Steps: steps, Reply: reply}}, nil
}

// Tiers is all that the call has needed so far.
func (c *Call) Tiers() policy.Tiers {
	tiers := c.Tool.Tier
	for _, need := range c.Needs {
		tiers |= need.Tiers
	}
	return tiers
}

// Holds reports whether the caller holds the tiers. It is for choosing a way; Need must follow if they are used.
func (c *Call) Holds(tiers policy.Tiers) bool { return c.Access.Held().Has(tiers) }

// Need adds tiers to the plan. Whether the caller holds them is decided when the plan is authorized.
func (c *Call) Need(tiers policy.Tiers, why string) error {
	if !c.Tiers().Has(tiers) {
		c.Needs = append(slices.Clip(c.Needs), Need{tiers, why})
	}
	return nil
}

// NeedConfirm makes the plan one that needs confirm: true.
func (c *Call) NeedConfirm() { c.confirm = true }

// ErrOffline fails each read of a plan that is made with no way to WordPress.
var ErrOffline = errors.New("WordPress is not asked")
