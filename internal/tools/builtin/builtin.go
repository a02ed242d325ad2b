// Package builtin is the catalogue of the tools that need no plugin.
package builtin

import (
	"cmp"
	"slices"
	"sync"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	_ "github.com/caddywpmcp/caddy-wpmcp/internal/tools/changes" // Each declares its tools.
	_ "github.com/caddywpmcp/caddy-wpmcp/internal/tools/design"
	_ "github.com/caddywpmcp/caddy-wpmcp/internal/tools/find"
	_ "github.com/caddywpmcp/caddy-wpmcp/internal/tools/media"
	_ "github.com/caddywpmcp/caddy-wpmcp/internal/tools/people"
	_ "github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
	_ "github.com/caddywpmcp/caddy-wpmcp/internal/tools/site"
)

// Catalogue holds every tool that the packages above declare.
var Catalogue = sync.OnceValue(func() *tools.Catalogue {
	// Reading comes first, so a client that cuts the list keeps the safest tools.
	return new(tools.Catalogue).With(slices.SortedFunc(slices.Values(tools.Declared()), func(a, b *tools.Tool) int {
		return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Name, b.Name))
	}))
})
