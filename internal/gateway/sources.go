package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// PluginConfig names the plugins' tools that a site offers, and the guards and rules on its calls.
type PluginConfig struct {
	Sources *sources.Config
	Rules   []Rule
}

type heldShelf struct {
	*sources.Shelf
	used atomic.Bool
}

func (s *Site) shelf() *sources.Shelf {
	config, shelves := s.Config.Plugins.Sources, &s.state.shelves
	value, ok := shelves.Load(config)
	if !ok {
		// One that nobody has used since the configuration before this one came is done with.
		for old, value := range shelves.Range {
			if held, _ := value.(*heldShelf); old != config && !held.used.Swap(false) {
				shelves.Delete(old)
			}
		}
		value, _ = shelves.LoadOrStore(config, &heldShelf{Shelf: sources.NewShelf(config, s.URL, s.Store, s.Config.Log)})
	}
	held, _ := value.(*heldShelf)
	held.used.Store(true)
	return held.Shelf
}

// Catalogue is the site's tools, built in and from plugins. The site's Caller may be nil.
func (s *Site) Catalogue(ctx context.Context) *tools.Catalogue { return s.View(ctx).Catalogue }

// findTool returns nil for an unknown name. A built-in tool never waits for a plugin.
func (s *Site) findTool(ctx context.Context, name string) *tools.Tool {
	if tool := builtin.Catalogue().Find(name); tool != nil || s.Config.Plugins.Sources.Empty() {
		return tool
	}
	return s.shelf().Find(ctx, s.visitor(ctx), name)
}

var builtinView = sync.OnceValue(func() *sources.View { return &sources.View{Catalogue: builtin.Catalogue()} })

// View is the catalogue as the node knows it, with what is missing from it and why.
func (s *Site) View(ctx context.Context) *sources.View {
	if s.Config.Plugins.Sources.Empty() {
		return builtinView()
	}
	return s.shelf().View(ctx, s.visitor(ctx))
}

func (s *Site) visitor(ctx context.Context) sources.Visitor {
	visitor := sources.Visitor{Audience: sources.Operator, SignIn: func() (wordpress.Client, string) { return s.lender(ctx) }}
	if s.Caller != nil && s.Caller.Authorization != "" {
		visitor.Audience = strings.Join(s.Caller.User.Roles, " ")
	}
	if s.seen != nil {
		visitor.Epoch = s.seen.Epoch
	}
	return visitor
}

// Plugins is View, after asking every source again if it is for the operator.
func (s *Site) Plugins(ctx context.Context) *sources.View {
	if s.Caller == nil && !s.Config.Plugins.Sources.Empty() {
		s.shelf().Expire()
	}
	return s.View(ctx)
}

// AcceptChanges pins tools as they are now, on every node.
func (s *Site) AcceptChanges(ctx context.Context, changes []sources.Change) error {
	if err := s.shelf().Accept(ctx, changes); err != nil {
		return err
	}
	return s.announce(ctx)
}

// lender returns the client with which sources are asked for their tools, and the name of its credential. The
// operator has none, and borrows that of the connection with the most tiers. Only lists are read with it.
func (s *Site) lender(ctx context.Context) (wordpress.Client, string) {
	wp := s.WordPress
	wp.Header = nil
	if s.Caller != nil && s.Caller.Authorization != "" {
		return wp.As(s.Caller.Authorization), s.Caller.ID
	}
	connections, _ := s.Connections.List(ctx) // Without them, the sources' refusals are reported.
	connections = slices.DeleteFunc(connections, func(c tokens.Connection) bool { return c.State(time.Now()) != tokens.Active })
	if len(connections) == 0 {
		return wp, ""
	}
	best := slices.MaxFunc(connections, func(a, b tokens.Connection) int {
		return cmp.Or(cmp.Compare(a.Tiers, b.Tiers), a.LastUsed.Compare(b.LastUsed))
	})
	self, err := s.Connections.SignIn(ctx, &best)
	if err != nil {
		return wp, ""
	}
	return wp.As(self.Authorization), best.ID
}
