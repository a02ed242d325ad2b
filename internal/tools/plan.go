package tools

import (
	"context"
	"errors"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Need is some tiers that a call needs beside its tool's own.
type Need struct {
	Tiers policy.Tiers `json:"tiers"`
	Why   string       `json:"why"` // a sentence, such as "This would publish the post."
}

// Plan is all that a call would do. A read has no steps, only its result.
type Plan struct {
	Result

	Steps change.Steps
	// Reply gives the result of a plan with steps, once they are made.
	Reply func(change.Outcomes) (Plan, error)

	// Call.Plan sets the rest.
	Needs   []Need
	Confirm bool  // the call must have come with confirm: true
	Err     error // why there is no plan. It may quote the target, so it is shown only to a caller who meets Needs.
}

// Plan runs the tool, which reads what it must and changes nothing.
func (c *Call) Plan(ctx context.Context) *Plan {
	c.Needs, c.confirm, c.Warnings, c.StandsFor = nil, false, nil, ""
	plan, err := c.Tool.Run(ctx, c)
	plan.Needs, plan.Confirm, plan.Err = c.Needs, c.confirm, err
	if err != nil {
		plan.Steps = nil
	}
	for _, step := range plan.Steps {
		step.Private = step.Private || c.Tiers().Has(policy.PII)
	}
	return &plan
}

// Planned is what a tool returns that changes something.
func Planned(reply func(change.Outcomes) (Plan, error), steps ...*change.Step) (Plan, error) {
	return Plan{Steps: steps, Reply: reply}, nil
}

// Opaque plans a call whose one step the gateway cannot see into. run gives the call's result.
func Opaque(step *change.Step, run func(ctx context.Context, wp wordpress.Client) (Result, error)) (Plan, error) {
	var result Result
	step.Opaque = func(ctx context.Context, wp wordpress.Client) (err error) {
		result, err = run(ctx, wp)
		return err
	}
	return Planned(func(change.Outcomes) (Plan, error) { return Plan{Result: result}, nil }, step)
}

// ErrOffline fails each read of a plan that is made with no way to WordPress.
var ErrOffline = errors.New("WordPress is not asked")
