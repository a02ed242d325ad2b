package site

import (
	"context"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var jobIDArg = schema.Identifier("id", "").MaxLength(64).Require()

var _ = tools.Declare(tools.Tool{
	Name: "job_start", Title: "Start a background job",
	Description: "Run a slow call of another tool in the background. Returns an id for job_status.",
	Tier:        policy.Read, Hints: tools.Hints{Destructive: true},
	Args: []schema.Property{
		schema.Identifier("tool", "").MaxLength(128).Require(),
		schema.Map("arguments", ""),
	},
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		name := c.Args.String("tool")
		// A result that held another job's would lose the tiers that guard it.
		if slices.Contains([]string{"job_start", "job_status", "job_cancel"}, name) {
			return tools.Plan{}, fault.BadArgument("tool", "a job cannot start, check or cancel another job.")
		}
		tool, err := c.Gateway.CheckJob(ctx, name, c.Args["arguments"])
		if err != nil {
			return tools.Plan{}, err
		}
		step := &change.Step{Change: change.Change{Summary: "Start " + name + " as a job"}, Harmless: tool.Hints.ReadOnly, Local: true}
		return tools.Opaque(step, func(ctx context.Context, _ wordpress.Client) (tools.Result, error) {
			return c.Gateway.StartJob(ctx, name, c.Args["arguments"])
		})
	},
})

var _ = tools.Declare(tools.Tool{
	Name: "job_status", Title: "Check a background job",
	Description: "Get a job's status and, once it has ended, its result.",
	Tier:        policy.Read, Hints: tools.Reads,
	Args: []schema.Property{jobIDArg, schema.Boolean("wait", "For its end, up to 20 s.")},
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		result, err := c.Gateway.JobStatus(ctx, c.Args.String("id"), c.Args.Bool("wait"))
		return tools.Plan{Result: result}, err
	},
})

var _ = tools.Declare(tools.Tool{
	Name: "job_cancel", Title: "Cancel a background job",
	Description: "Stop a job. A change that was already sent runs to its end.",
	Tier:        policy.Read, Hints: tools.Hints{Idempotent: true},
	Args: []schema.Property{jobIDArg},
	Run: func(_ context.Context, c *tools.Call) (tools.Plan, error) {
		step := &change.Step{Change: change.Change{Summary: "Cancel a job"}, Harmless: true, Local: true}
		return tools.Opaque(step, func(ctx context.Context, _ wordpress.Client) (tools.Result, error) {
			return c.Gateway.CancelJob(ctx, c.Args.String("id"))
		})
	},
})
