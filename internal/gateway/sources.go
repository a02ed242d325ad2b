package gateway

import (
	"context"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// PluginConfig names the plugins' tools that a site offers, and the guards and rules on its calls.
type PluginConfig struct{}

// sourceState is what a node keeps of a site's plugin tools.
type sourceState struct{}

// Catalogue is the site's tools, built in and from plugins. The site's Caller may be nil.
func (s *Site) Catalogue(context.Context) *tools.Catalogue { return tools.Builtin() }
