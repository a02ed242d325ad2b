package tools

import (
	"cmp"
	"slices"
	"sync"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Catalogue is a fixed set of tools, in a stable order. Sites that offer the same tools share one.
type Catalogue struct {
	tools  []*Tool
	byName map[string]*Tool
}

// Builtin is the catalogue of the tools that need no plugin.
var Builtin = sync.OnceValue(func() *Catalogue {
	// Reading comes first, so a client that cuts the list keeps the safest tools.
	return new(Catalogue).With(slices.SortedFunc(slices.Values(builtin), func(a, b *Tool) int {
		return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Name, b.Name))
	}))
})

// With returns a catalogue that also holds more. A name that is taken keeps its first tool.
func (c *Catalogue) With(more []*Tool) *Catalogue {
	next := &Catalogue{byName: make(map[string]*Tool, len(c.tools)+len(more))}
	for _, tool := range slices.Concat(c.tools, more) {
		if next.byName[tool.Name] == nil {
			next.byName[tool.Name] = tool
			next.tools = append(next.tools, tool)
		}
	}
	return next
}

// All lists the tools. The slice is shared.
func (c *Catalogue) All() []*Tool { return c.tools }

// Find returns the tool with the name, or nil.
func (c *Catalogue) Find(name string) *Tool { return c.byName[name] }

// Offered lists the tools that the access may call.
func (c *Catalogue) Offered(access *policy.Access) []*Tool {
	return slices.DeleteFunc(slices.Clone(c.tools), func(tool *Tool) bool { return access.Decide(tool.Need()) != "" })
}
