package tools

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Jobs runs one caller's calls in the background.
type Jobs interface {
	// CheckJob refuses at once what the job would be refused anyway, and gives its tool.
	CheckJob(ctx context.Context, tool string, arguments jsontext.Value) (*Tool, error)
	StartJob(ctx context.Context, tool string, arguments jsontext.Value) (Result, error)
	JobStatus(ctx context.Context, id string) (Result, error)
	CancelJob(ctx context.Context, id string) (Result, error)
}

// Opaque plans a call whose one step the gateway cannot see into. run gives the call's result.
func Opaque(step *Step, run func(ctx context.Context, wp wordpress.Client) (Result, error)) (Result, error) {
	var result Result
	step.Opaque = func(ctx context.Context, wp wordpress.Client) (err error) {
		result, err = run(ctx, wp)
		return err
	}
	return Planned(func(Outcomes) (Result, error) { return result, nil }, step)
}

var jobIDArg = schema.Identifier("id", "The job's id, from job_start.").MaxLength(64).Require()

var _ = declare(Tool{
	Name: "job_start", Title: "Start a background job",
	Description: "Run another tool in the background, when it may take longer than you can wait. " +
		"It needs all that a direct call needs. Returns an id for job_status.",
	Tier: policy.Read, Hints: Hints{Destructive: true},
	Args: []schema.Property{
		schema.Identifier("tool", "The tool's name.").MaxLength(128).Require(),
		schema.Map("arguments", "The tool's arguments."),
	},
	Run: func(ctx context.Context, c *Call) (Result, error) {
		name := c.Args.String("tool")
		// A result that held another job's would lose the tiers that guard it.
		if slices.Contains([]string{"job_start", "job_status", "job_cancel"}, name) {
			return Result{}, BadArgument("tool", "a job cannot start, check or cancel another job.")
		}
		tool, err := c.Gateway.CheckJob(ctx, name, c.Args["arguments"])
		if err != nil {
			return Result{}, err
		}
		step := &Step{Change: Change{Summary: "Start " + name + " as a job"}, Harmless: tool.Hints.ReadOnly, Local: true}
		return Opaque(step, func(ctx context.Context, _ wordpress.Client) (Result, error) {
			return c.Gateway.StartJob(ctx, name, c.Args["arguments"])
		})
	},
})

var _ = declare(Tool{
	Name: "job_status", Title: "Check a background job",
	Description: "Get a job's status (queued, running, completed, failed or cancelled) and, once it has ended, the tool's result.",
	Tier:        policy.Read, Hints: Reads,
	Args: []schema.Property{jobIDArg},
	Run: func(ctx context.Context, c *Call) (Result, error) {
		return c.Gateway.JobStatus(ctx, c.Args.String("id"))
	},
})

var _ = declare(Tool{
	Name: "job_cancel", Title: "Cancel a background job",
	Description: "Stop a job. A change that has already been sent to WordPress runs to its end, and job_status then has its result.",
	Tier:        policy.Read, Hints: Hints{Idempotent: true},
	Args: []schema.Property{jobIDArg},
	Run: func(_ context.Context, c *Call) (Result, error) {
		step := &Step{Change: Change{Summary: "Cancel a job"}, Harmless: true, Local: true}
		return Opaque(step, func(ctx context.Context, _ wordpress.Client) (Result, error) {
			return c.Gateway.CancelJob(ctx, c.Args.String("id"))
		})
	},
})
