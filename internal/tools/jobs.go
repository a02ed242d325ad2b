package tools

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Jobs runs one caller's calls in the background.
type Jobs interface {
	Start(ctx context.Context, tool string, arguments jsontext.Value) (Result, error)
	Status(ctx context.Context, id string) (Result, error)
	Cancel(ctx context.Context, id string) (Result, error)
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
		return c.Gate.Jobs().Start(ctx, name, c.Args["arguments"])
	},
})

var _ = declare(Tool{
	Name: "job_status", Title: "Check a background job",
	Description: "Get a job's status (queued, running, completed, failed or cancelled) and, once it has ended, the tool's result.",
	Tier:        policy.Read, Hints: Reads,
	Args: []schema.Property{jobIDArg},
	Run: func(ctx context.Context, c *Call) (Result, error) {
		return c.Gate.Jobs().Status(ctx, c.Args.String("id"))
	},
})

var _ = declare(Tool{
	Name: "job_cancel", Title: "Cancel a background job",
	Description: "Stop a job. A change that has already been sent to WordPress runs to its end, and job_status then has its result.",
	Tier:        policy.Read, Hints: Hints{Idempotent: true},
	Args: []schema.Property{jobIDArg},
	Run: func(ctx context.Context, c *Call) (Result, error) {
		return c.Gate.Jobs().Cancel(ctx, c.Args.String("id"))
	},
})
