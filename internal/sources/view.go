package sources

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
)

// View is a site's catalogue for one audience. It never changes.
type View struct {
	Catalogue *tools.Catalogue
	Problems  []Problem
	Changes   []Change // of the tools that pin_tools withholds

	version    int
	epoch      string
	unverified bool // the pins could not be read
	awaited    bool // a source has yet to give its first answer
}

// manyTools is the most that every client takes.
const manyTools = 100

// candidate is a tool, and each definition of it that a source gave.
type candidate struct {
	tool        *tools.Tool
	offered     *offered
	definitions []string
}

func (s *Cache) build(ctx context.Context, found findings) *View {
	base := builtin.Catalogue().With(s.config.Own)
	candidates := s.name(base, found.tools)
	// What one source cannot offer, another may.
	found.problems = slices.DeleteFunc(found.problems, func(p Problem) bool {
		return slices.ContainsFunc(candidates, func(c *candidate) bool { return c.offered.source == p.Source })
	})
	view := new(View)
	s.noteUnmatched(&found, candidates)
	suspected := s.config.findSuspects(&found, candidates)
	if s.config.Pin {
		var err error
		if view.Changes, err = s.pins.check(ctx, candidates); err != nil {
			found.note("pin_tools", "", "plugins' tools are withheld until their pins can be read: %v", err)
			candidates, view.unverified = nil, true
		}
	}
	var kept []*tools.Tool
	for _, c := range candidates {
		if why := cmp.Or(s.withheld(c.tool, view.Changes), suspected[c.tool.Name]); why != "" {
			found.note(c.tool.Source, c.tool.Name, "%s", why)
		} else {
			kept = append(kept, c.tool)
		}
	}
	view.Catalogue = base.With(kept)
	if n := len(view.Catalogue.All()); n > manyTools {
		found.note("catalogue", "", "it has %d tools, and some clients refuse more than %d; narrow it with `tools`, or a token with --tools", n, manyTools)
	}
	view.Problems = found.problems
	return view
}

// name gives each tool its name. One that is taken gets a mark from the tool's origin, the same on every node.
func (s *Cache) name(base *tools.Catalogue, found []*offered) (candidates []*candidate) {
	byOrigin, taken := map[string]*candidate{}, map[string]bool{}
	for _, o := range found {
		c := byOrigin[o.origin]
		if c == nil {
			name := toolName(o.name)
			for taken[name] || base.Find(name) != nil {
				name = marked(name, name+" "+o.origin)
			}
			c = &candidate{tool: o.tool(name, s.config.Guards), offered: o}
			byOrigin[o.origin], taken[name], candidates = c, true, append(candidates, c)
		}
		if s.config.Pin {
			c.definitions = append(c.definitions, o.definition())
		}
	}
	return candidates
}

func (s *Cache) withheld(tool *tools.Tool, changes []Change) string {
	for _, g := range s.config.Guards {
		if why := g.Withholds(Guarded(tool)); why != "" {
			return why
		}
	}
	if slices.ContainsFunc(changes, func(c Change) bool { return c.Tool == tool.Name }) {
		return "it has changed since it was pinned; see how with `caddy wpmcp pin list`, then run `caddy wpmcp pin accept " + tool.Name + "`"
	}
	return ""
}

// noteUnmatched points out the abilities that lead to nothing, once every source has answered.
func (s *Cache) noteUnmatched(found *findings, candidates []*candidate) {
	if found.incomplete {
		return
	}
	explained := slices.ContainsFunc(found.problems, func(p Problem) bool { return p.Source == abilitiesSource })
	for _, offer := range s.config.Abilities {
		noted := slices.ContainsFunc(found.problems, func(p Problem) bool { return offer.matches(strings.TrimPrefix(p.Source, "ability ")) })
		if !explained && !noted && !slices.ContainsFunc(candidates, func(c *candidate) bool { return offer.matches(c.offered.origin) }) {
			found.note(abilitiesSource, "", "%q matches no ability that can be offered; an ability needs meta.show_in_rest or the MCP Adapter as a `server`, "+
				"and must be read-only for a pattern under read or pii", offer.Pattern)
		}
	}
}
