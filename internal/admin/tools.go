package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ToolState says whether a site offers a tool.
type ToolState string

// The states of a tool.
const (
	ToolOffered     ToolState = "offered"
	ToolNotOffered  ToolState = "not_offered"  // by the Caddyfile, which the console cannot overrule
	ToolSwitchedOff ToolState = "switched_off" // by the site's owner
	ToolProblem     ToolState = "problem"      // a source, or one of its tools, that cannot be offered as it is configured
)

// builtIn is the Source of a tool that needs no plugin.
const builtIn = "built-in"

// Tool is a tool as a site has it.
type Tool struct {
	ID           string       `json:"id"` // its name
	Title        string       `json:"title,omitzero"`
	Description  string       `json:"description"`
	Tiers        policy.Tiers `json:"tiers"`        // its own; arguments and the target can add more
	Capabilities []string     `json:"capabilities"` // the user needs any one
	ReadOnly     bool         `json:"read_only"`
	Source       string       `json:"source"`
	State        ToolState    `json:"state"`
	Why          string       `json:"why"`
}

// ListTools lists every tool that the site knows, offered or not, in the order that clients get.
func ListTools(ctx context.Context, req *gateway.Request, _ struct{}) ([]Tool, error) {
	if _, err := req.Switches(ctx); err != nil {
		return nil, err
	}
	access := req.Access(&tokens.Caller{User: &wordpress.User{}})
	catalogue := req.Catalogue(ctx).All()
	list := make([]Tool, len(catalogue))
	for i, tool := range catalogue {
		list[i] = Tool{
			ID: tool.Name, Title: tool.Title, Description: tool.Description, Tiers: tool.Tier,
			Capabilities: tool.Capabilities, ReadOnly: tool.Hints.ReadOnly, Source: cmp.Or(tool.Source, builtIn),
		}
		list[i].State, list[i].Why = toolState(access, tool)
	}
	return list, nil
}

// toolState asks policy twice: whether the tool is offered, and whether it would be without the owner's switches.
func toolState(access policy.Access, tool *tools.Tool) (ToolState, string) {
	need := tool.Need()
	if access.Decide(need) != fault.ToolNotOffered {
		if tool.Tier == policy.Read {
			return ToolOffered, "To credentials with read."
		}
		return ToolOffered, fmt.Sprintf("To credentials with %s, from a trusted address.", tool.Tier)
	}
	why := access.Explain(fault.ToolNotOffered, need)
	if access.SwitchedOff = nil; access.Decide(need) == fault.ToolNotOffered {
		return ToolNotOffered, why
	}
	return ToolSwitchedOff, why
}

// ListToolsAndProblems is ListTools with plugins asked afresh, and with an entry for each problem that they have.
func ListToolsAndProblems(ctx context.Context, req *gateway.Request, request struct{}) ([]Tool, error) {
	if _, err := req.Switches(ctx); err != nil {
		return nil, err
	}
	problems := req.Plugins(ctx).Problems
	list, err := ListTools(ctx, req, request)
	for _, problem := range problems {
		list = append(list, Tool{ID: problem.Tool, Source: problem.Source, State: ToolProblem, Why: problem.Reason})
	}
	return list, err
}
