package gatewaytest

import (
	"context"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Neighbour is another site on the same node, which starts with the same settings.
func (g *Gateway) Neighbour(url string) *Gateway {
	next := &Gateway{t: g.t, WP: wptest.New(url), Node: g.Node, budget: g.budget, url: url}
	next.config.Store(g.config.Load())
	return next
}

// Hub is the endpoint of a hub on the node, which serves the sites. Its WP is never asked.
func (g *Gateway) Hub(sites ...*Gateway) *Gateway {
	hub := g.Neighbour(store.Hubs)
	hub.Configure(func(config *site.Endpoint) {
		config.Capabilities, config.Doors.OAuth, config.Doors.AppPassword = nil, false, false
		config.Trusts = func(policy.Address, *tokens.Connection) bool { return true }
	})
	hub.openMember = func(_ context.Context, url string, from policy.Address) (*gateway.Request, error) {
		for _, member := range sites {
			if member.url == url {
				return member.open(from.String()), nil
			}
		}
		return nil, fault.SiteUnavailable.Errorf("The test serves no such site.")
	}
	return hub
}

// HubToken is an agent of a Hub, with a new token that stands for the agents' connections.
func (g *Gateway) HubToken(terms admin.NewHub, members ...Agent) Agent {
	g.t.Helper()
	terms.Name = "Agency"
	for _, member := range members {
		terms.Connections = append(terms.Connections, member.Connection)
	}
	hub, err := admin.CreateHub(g.t.Context(), g.Operator(), terms)
	g.Must(nil, err)
	agent := g.Client("Bearer " + hub.Token)
	agent.Connection = hub.ID
	return agent
}

// SetMemory changes the node's budget.
func (g *Gateway) SetMemory(bytes int64) { g.budget.SetLimit(bytes) }

// MemoryInUse is what calls hold of that.
func (g *Gateway) MemoryInUse() int64 { return g.budget.Stats().Used }
