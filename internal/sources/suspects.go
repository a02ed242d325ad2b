package sources

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
)

// suspects says, by a tool's name, why it is withheld: a restriction that leads to nothing may have meant it.
type suspects map[string]string

// findSuspects also notes each such restriction, once every source has answered.
func (c *Config) findSuspects(found *findings, candidates []*candidate) suspects {
	withheld := suspects{}
	var plugins []*tools.Tool
	for _, candidate := range candidates {
		plugins = append(plugins, candidate.tool)
	}
	all := slices.Concat(builtin.Catalogue().All(), c.Own, plugins)
	for _, r := range c.References {
		m := r.follow(all)
		// A tool that the plugin has and no tier takes was spelled right.
		if m == nil || m.covered == nil && slices.ContainsFunc(found.listed, r.covers) {
			continue
		}
		if !found.incomplete && (!m.unsure || m.meant != "") {
			found.note(r.By, "", "%s", m)
		}
		for _, tool := range c.mayHaveMeant(r, m, plugins, found.incomplete) {
			withheld[tool.Name] = fmt.Sprintf("`%s` may have meant this tool, since %s; correct or remove that line", r.By, m.problem)
			if m.covered == nil {
				withheld[tool.Name] += ", or name its tool in full under `abilities` or `server`"
			}
		}
	}
	withheld.addMisoffered(found, plugins, "ability ", c.Abilities)
	for _, server := range c.Servers {
		withheld.addMisoffered(found, plugins, server.String()+" ", server.Tools)
	}
	return withheld
}

// mayHaveMeant picks the tools with a similar spelling or, if there are none, all that the reference could have led to.
// While a source has not answered, the missing thing is more likely to be that one's.
func (c *Config) mayHaveMeant(r Reference, m *miss, plugins []*tools.Tool, incomplete bool) []*tools.Tool {
	coverable, inFull := c.coverable(r)
	among := func(some []*tools.Tool) []*tools.Tool {
		return pick(plugins, func(tool *tools.Tool) bool { return slices.Contains(some, tool) })
	}
	switch near := among(m.near); {
	case r.Harmless, m.covered == nil && inFull: // Two lines spell it alike, so its plugin is off or hides it from this user.
		return nil
	case r.Guard && m.covered != nil:
		return among(m.covered)
	case len(near) > 0 || incomplete || m.unsure:
		return near
	case m.covered != nil:
		return among(m.covered)
	}
	possible := pick(plugins, func(tool *tools.Tool) bool { return Reference{Tools: coverable, Guard: r.Guard}.covers(Guarded(tool)) })
	if having := pick(possible, func(tool *tools.Tool) bool { return slices.Contains(tool.Input.Paths(), r.Argument) }); len(having) > 0 {
		return having
	}
	if len(coverable) == 0 { // Another profile has its tool.
		return nil
	}
	return possible
}

// addMisoffered finds the tools that a pattern takes for fewer tiers, because the line that was meant for them is misspelt.
func (withheld suspects) addMisoffered(found *findings, plugins []*tools.Tool, source string, offers Offers) {
	for _, offer := range offers {
		if slices.ContainsFunc(found.listed, func(tool guard.Tool) bool {
			name, ours := strings.CutPrefix(tool.Source, source)
			return ours && offer.matches(name)
		}) {
			continue
		}
		for _, tool := range plugins {
			name, ours := strings.CutPrefix(tool.Source, source)
			if ours && !offers.names(name) && !tool.Tier.Has(offer.Tiers&^policy.Read) && policy.Near(offer.Pattern, name) {
				withheld[tool.Name] = fmt.Sprintf("%q matches nothing, and may have been meant to put this tool under %s; correct or remove it", offer.Pattern, offer.Tiers)
			}
		}
	}
}

// see notes a tool that a source has, whether or not it is offered.
func (f *findings) see(o *offered) {
	f.listed = append(f.listed, guard.Tool{Name: toolName(o.name), Source: o.source})
}
