package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Acceptance names the changed tools to accept.
type Acceptance struct {
	Tools []string `json:"tools"`
	All   bool     `json:"all"`
}

func checkPinning(req *gateway.Request) error {
	if !req.Endpoint.Plugins.Sources.Pin {
		return mistake("%s does not pin its tools: add `pin_tools` to its wordpress_mcp block", req.URL)
	}
	return nil
}

// ListChanges asks the site's sources again, and returns the tools that differ from their pins.
func ListChanges(ctx context.Context, req *gateway.Request, _ struct{}) ([]sources.Change, error) {
	if err := checkPinning(req); err != nil {
		return nil, err
	}
	return req.Plugins(ctx).Changes, nil
}

// AcceptChanges offers changed tools again. It goes by what the node last saw, which is what ListChanges showed.
func AcceptChanges(ctx context.Context, req *gateway.Request, a Acceptance) ([]sources.Change, error) {
	if err := checkPinning(req); err != nil {
		return nil, err
	}
	names := policy.Words(strings.ToLower(strings.Join(a.Tools, " ")))
	if a.All == (len(names) > 0) {
		return nil, mistake("name the tools to accept, or give --all; `caddy wpmcp pin list` shows them")
	}
	changes := slices.DeleteFunc(slices.Clone(req.View(ctx).Changes), func(c sources.Change) bool { return !a.All && !slices.Contains(names, c.Tool) })
	for _, name := range names {
		if !slices.ContainsFunc(changes, func(c sources.Change) bool { return c.Tool == name }) {
			return nil, mistake("no tool named %q is known to have changed; `caddy wpmcp pin list` looks again", name)
		}
	}
	for _, change := range changes {
		err := act(ctx, req, "pin_accept", "tool:"+change.Tool, func(ctx context.Context, _ *audit.Record) error {
			return req.AcceptChanges(ctx, []sources.Change{change})
		})
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}
