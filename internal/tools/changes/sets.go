package changes

import (
	"context"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/find"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// maxCallsPerChange bounds the steps of a call, of which several may add up to one change.
const maxCallsPerChange = 5

var _ = tools.Declare(tools.Tool{
	Name: tools.StageChanges, Title: "Stage a change set", Tier: policy.Write,
	Description: "Prepare many changes for one review and one undo; nothing changes yet. Give steps or replace. " +
		"Steps may need the publish tier that you lack: a person then applies the set at review_url.",
	Args: []schema.Property{
		schema.String("title", "What the job is for, in a line.").MaxLength(200),
		schema.Array("steps", "Each {tool, arguments}, of any built-in tool that changes something. ids may stand for id.", schema.Map("", "").Schema),
		find.ReplaceArg,
		schema.Identifier("set_id", "Add to this set.").MaxLength(64),
	},
	Run: stageChanges,
})

var _ = tools.Declare(tools.Tool{
	Name: tools.ApplyChanges, Title: "Apply a change set", Tier: policy.Write, Hints: tools.Hints{Destructive: true},
	Description: "Make a staged set's changes, or the rest of them. It needs the tiers that they need. undo_change takes the set_id.",
	Args: []schema.Property{
		schema.Identifier("set_id", "From stage_changes.").MaxLength(64).Require(),
		schema.Identifier("version", "Refuse if the set has changed since.").MaxLength(64),
		schema.Boolean("skip_conflicts", "Make the others if some targets have changed. By default none is made."),
	},
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		return c.Gateway.PlanApplying(ctx, c.Args.String("set_id"), c.Args.String("version"), c.Args.Bool("skip_conflicts"))
	},
})

func stageChanges(ctx context.Context, c *tools.Call) (_ tools.Plan, err error) {
	staging := tools.Staging{Title: strings.Join(strings.Fields(c.Args.String("title")), " "), SetID: c.Args.String("set_id")}
	steps, replace := c.Args.Objects("steps"), c.Args.Object("replace")
	switch {
	case (len(steps) > 0) == (len(replace) > 0):
		return tools.Plan{}, fault.BadArgument("steps", "give either steps or replace.")
	case staging.Title == "" && staging.SetID == "":
		return tools.Plan{}, fault.BadArgument("title", "say what the job is for: the person who reviews it reads that first.")
	case len(replace) > 0:
		staging.Calls, staging.NotSearched, err = find.Replacement(ctx, c, replace, c.Gateway.MaxChanges())
	default:
		err = expand(steps, &staging, maxCallsPerChange*c.Gateway.MaxChanges())
	}
	if err != nil {
		return tools.Plan{}, err
	}
	return c.Gateway.PlanStaging(ctx, staging)
}

// expand makes a call of each step, and of each of its ids.
func expand(steps []schema.Args, staging *tools.Staging, limit int) error {
	const maxExpanded = 64 << 20
	size := 0
	for i, step := range steps {
		name, arguments := "steps."+strconv.Itoa(i+1), step.Object("arguments")
		tool := strings.TrimSpace(step.String("tool"))
		if tool == "" || arguments == nil || len(step) != 2 {
			return fault.BadArgument(name, `write a step as {"tool": "update_post", "arguments": {…}}.`)
		}
		ids := arguments.Items("ids")
		if arguments.Has("ids") && (arguments.Has("id") || len(ids) == 0) {
			return fault.BadArgument(name, "give either id, or ids as a list of at least one.")
		}
		delete(arguments, "ids")
		if size += max(len(ids), 1) * len(arguments.JSON()); size > maxExpanded || len(staging.Calls)+len(ids) > limit {
			return fault.SetTooLarge.Errorf("The steps come to more than %d calls or %d MiB. Stage the job as several sets.", limit, maxExpanded>>20)
		}
		for n := range max(len(ids), 1) {
			if ids != nil {
				arguments["id"] = ids[n]
			}
			staging.Calls, staging.Steps = append(staging.Calls, change.Invocation{Tool: tool, Arguments: arguments.JSON()}), append(staging.Steps, i+1)
		}
	}
	return nil
}
