package gateway

import (
	"context"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// Reader lets the gateway's own pages read WordPress as the caller, the way a tool does.
func (req *Request) Reader() *tools.Call {
	c := &call{req: req}
	c.Call = tools.Call{
		Site: req.Tools(), Tool: new(tools.Tool), WP: req.WordPress.As(req.Caller.Authorization).ReadOnly(),
		User: req.Caller.User, Access: &c.access, Gateway: c,
	}
	return &c.Call
}

// Client implements tools.Gateway.
func (c *call) Client() string { return c.req.Caller.Client }

// Live implements tools.Gateway.
func (c *call) Live(ctx context.Context, connections []string) (map[string]bool, error) {
	return c.req.Connections.Live(ctx, connections)
}

// Overview describes the gateway to the caller.
func (c *call) Overview(ctx context.Context) tools.Overview {
	req := c.req
	limits := tools.Limits{Calls: []string{}, RequestBytes: req.bodyLimit(), TimeoutSeconds: req.Endpoint.Timeout.Seconds()}
	for _, counter := range req.quotas(true) {
		limits.Calls = append(limits.Calls, describeQuota(counter))
	}
	return tools.Overview{
		Door: req.Caller.Door, Catalogue: req.Catalogue(ctx), Limits: limits,
		Approval: req.Endpoint.Approval.Describe(), ReadOnly: req.seen.Refusal(site.PauseWrites) != nil,
	}
}
