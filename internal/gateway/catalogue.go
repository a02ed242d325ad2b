package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Catalogue is the site's tools, built in and from plugins. The request may have no caller.
func (req *Request) Catalogue(ctx context.Context) *tools.Catalogue { return req.View(ctx).Catalogue }

// findTool returns nil for an unknown name. A built-in tool never waits for a plugin.
func (req *Request) findTool(ctx context.Context, name string) *tools.Tool {
	if tool := builtin.Catalogue().Find(name); tool != nil || req.Endpoint.Plugins.Sources.Empty() {
		return tool
	}
	return req.PluginTools(req.Endpoint).Find(ctx, req.viewer(ctx), name)
}

var builtinView = sync.OnceValue(func() *sources.View { return &sources.View{Catalogue: builtin.Catalogue()} })

// View is the catalogue as the node knows it, with what is missing from it and why.
func (req *Request) View(ctx context.Context) *sources.View {
	if req.Endpoint.Plugins.Sources.Empty() {
		return builtinView()
	}
	return req.PluginTools(req.Endpoint).View(ctx, req.viewer(ctx))
}

func (req *Request) viewer(ctx context.Context) sources.Viewer {
	visitor := sources.Viewer{Audience: sources.Operator, SignIn: func() (wordpress.Client, string) { return req.listingClient(ctx) }}
	if req.Caller != nil && req.Caller.Authorization != "" {
		visitor.Audience = strings.Join(req.Caller.User.Roles, " ")
	}
	if req.seen != nil {
		visitor.Epoch = req.seen.Epoch
	}
	return visitor
}

// Plugins is View, after asking every source again if it is for the operator.
func (req *Request) Plugins(ctx context.Context) *sources.View {
	if req.Actor == Operator && !req.Endpoint.Plugins.Sources.Empty() {
		req.PluginTools(req.Endpoint).Expire()
	}
	return req.View(ctx)
}

// AcceptChanges pins tools as they are now, on every node.
func (req *Request) AcceptChanges(ctx context.Context, changes []sources.Change) error {
	if err := req.PluginTools(req.Endpoint).Accept(ctx, changes); err != nil {
		return err
	}
	return req.Announce(ctx)
}

// listingClient returns the client with which sources are asked for their tools, and the name of its credential. The
// operator has none, and borrows that of the connection with the most tiers. Only lists are read with it.
func (req *Request) listingClient(ctx context.Context) (wordpress.Client, string) {
	wp := req.WordPress
	wp.Header = nil
	if req.Caller != nil && req.Caller.Authorization != "" {
		return wp.As(req.Caller.Authorization), req.Caller.ID
	}
	connections, _ := req.Connections.List(ctx) // Without them, the sources' refusals are reported.
	connections = slices.DeleteFunc(connections, func(c tokens.Connection) bool { return c.State(time.Now()) != tokens.Active })
	if len(connections) == 0 {
		return wp, ""
	}
	best := slices.MaxFunc(connections, func(a, b tokens.Connection) int {
		return cmp.Or(cmp.Compare(a.Tiers, b.Tiers), a.LastUsed.Compare(b.LastUsed))
	})
	self, err := req.Connections.SignIn(ctx, &best)
	if err != nil {
		return wp, ""
	}
	return wp.As(self.Authorization), best.ID
}
