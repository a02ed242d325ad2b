package gateway

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// hubListWait is how long a hub's lists wait for a site. Clients give up on a server whose tools take ten seconds.
const hubListWait = 5 * time.Second

// listSites says of each site what a request would find there. It charges no site's quota.
func (c *call) listSites(ctx context.Context) (tools.Result, error) {
	c.Tool = tools.ListSites
	return c.gather(ctx, c.req.pickSites("*"), hubListWait, func(ctx context.Context, hub *Request, url string) siteItem {
		req, refusal := hub.enterSite(ctx, url, &mcp.Request{})
		if refusal != nil {
			return hub.failedItem(url, refusal)
		}
		access := req.Access(req.Caller)
		_, instructions, _ := strings.Cut(req.Endpoint.Server.Instructions, tools.Conventions)
		return newItem(url, struct {
			User         string       `json:"user"`
			Tiers        policy.Tiers `json:"tiers"`
			ReadOnly     bool         `json:"read_only,omitzero"`
			Instructions string       `json:"instructions,omitzero"` // the operator's
		}{req.Caller.User.Login, access.Held(), req.seen.Refusal(site.PauseWrites) != nil, strings.TrimSpace(instructions)}, false)
	})
}

// offer is the tools that one site lists for a hub's connection.
type offer struct {
	tools []*tools.Tool
	held  policy.Tiers
}

// hubDeclarations yields each tool that some site lists, once. Clients keep the list, so a site that is paused or down
// counts with the built-in tools of its connection's tiers.
func (req *Request) hubDeclarations(ctx context.Context) iter.Seq[jsontext.Value] {
	members := req.Caller.Connection.Hub.Members
	offers := make([]*offer, len(members))
	askSites(ctx, req, req.pickSites("*"), hubListWait, askOffer, func(at int, o *offer) { offers[at] = o })

	listed, held := []*tools.Tool{tools.ListSites}, []policy.Tiers{0}
	places := map[string]int{tools.ListSites.Name: 0}
	for i, o := range offers {
		if o == nil {
			o = &offer{held: members[i].Tiers}
			o.tools = slices.DeleteFunc(slices.Clone(builtin.Catalogue().All()), func(tool *tools.Tool) bool { return !o.held.Has(tool.Tier) })
		}
		for _, tool := range o.tools {
			at, known := places[tool.Name]
			if !known {
				at, places[tool.Name], listed, held = len(listed), len(listed), append(listed, tool), append(held, 0)
			}
			// Sites may differ on a plugin's tool, and a client runs one that only reads without asking its user.
			if held[at] |= o.held; at > 0 && listed[at].Hints.ReadOnly && !tool.Hints.ReadOnly {
				listed[at] = tool
			}
		}
	}
	return func(yield func(jsontext.Value) bool) {
		for at, tool := range listed {
			if declaration, err := tool.HubDeclaration(held[at]); err == nil && !yield(declaration) {
				return
			}
		}
	}
}

// askOffer returns nil if the site cannot say at present.
func askOffer(ctx context.Context, hub *Request, url string) *offer {
	req, refusal := hub.enterSite(ctx, url, &mcp.Request{})
	if refusal != nil {
		if fault.Denied(refusal) || refusal.Reason == fault.SiteUnavailable {
			return &offer{}
		}
		return nil
	}
	access := req.Access(req.Caller)
	all := slices.Clone(req.Catalogue(ctx).All())
	return &offer{slices.DeleteFunc(all, func(tool *tools.Tool) bool { return access.Decide(tool.Need()) != "" }), access.Held()}
}
