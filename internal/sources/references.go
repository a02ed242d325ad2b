package sources

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
)

// Reference is a tool, an argument or a value that a restriction names. If there is no such thing, the restriction
// restricts nothing. Check finds that out at the load where it can; else the catalogue does, and withholds what was meant.
type Reference struct {
	By string // the restriction, as messages name it

	Tools    policy.Patterns // none: all
	Argument string          // a path with dots, which one of the tools must have; or empty
	Value    jsontext.Value  // which that argument must be able to hold; or nil

	Guard    bool // a guard also goes by a plugin's own name for a tool, and sees only declared arguments
	Harmless bool // missing, it lets nothing more pass
}

// miss is a reference that leads to nothing.
type miss struct {
	problem string
	meant   string        // the likeliest spelling, or ""
	near    []*tools.Tool // to which a similar spelling would lead
	covered []*tools.Tool // that the reference names; none if its name is what is wrong
	unsure  bool          // a tool takes arguments that it does not declare
}

func (m *miss) String() string {
	if m.meant == "" {
		return m.problem
	}
	return fmt.Sprintf("%s; did you mean %q?", m.problem, m.meant)
}

func (r Reference) covers(tool guard.Tool) bool {
	return len(r.Tools) == 0 || r.Tools.Match(tool.Name) || r.Guard && r.Tools.Match(tool.OwnName())
}

func pick(all []*tools.Tool, fits func(*tools.Tool) bool) []*tools.Tool {
	return slices.DeleteFunc(slices.Clone(all), func(tool *tools.Tool) bool { return !fits(tool) })
}

// follow returns nil if the reference leads to something among the tools.
func (r Reference) follow(all []*tools.Tool) *miss {
	covered := pick(all, func(tool *tools.Tool) bool { return r.covers(Guarded(tool)) })
	if len(covered) == 0 {
		return r.missTool(all)
	}
	if r.Argument == "" {
		return nil
	}
	m := &miss{covered: covered}
	having := pick(covered, func(tool *tools.Tool) bool {
		found, undeclared := tool.Input.Find(r.Argument)
		m.unsure = m.unsure || undeclared && !r.Guard
		return found != nil
	})
	switch {
	case len(having) > 0 && r.Value == nil:
		return nil
	case len(having) > 0:
		return r.missValue(m, having)
	}
	m.problem = fmt.Sprintf("no tool that it covers has the argument %q", r.Argument)
	m.near = pick(covered, func(tool *tools.Tool) bool {
		meant := policy.Nearest(r.Argument, tool.Input.Paths())
		m.meant = cmp.Or(m.meant, meant)
		return meant != ""
	})
	return m
}

func (r Reference) missTool(all []*tools.Tool) *miss {
	written := r.Tools[0]
	m := &miss{problem: fmt.Sprintf("there is no tool named %q", written)}
	if strings.ContainsAny(written, "*?") {
		m.problem = fmt.Sprintf("%q matches no tool", written)
	}
	var names []string
	m.near = pick(all, func(tool *tools.Tool) bool {
		names = append(names, tool.Name)
		// A tool's prefix is easily left out.
		return policy.Near(written, tool.Name) || policy.Near("*_"+written, tool.Name)
	})
	m.meant = policy.Nearest(written, names)
	return m
}

// missValue takes a text that is nearly one of an argument's usual values for a slip, although the argument takes others too.
func (r Reference) missValue(m *miss, having []*tools.Tool) *miss {
	var words []string
	kept := false
	for _, tool := range having {
		found, _ := tool.Input.Find(r.Argument)
		words, kept = append(words, found.Words()...), kept || found.Keeps(r.Value)
	}
	if text := optionalText(r.Value); !slices.Contains(words, text) {
		m.meant = policy.Nearest(text, words)
	}
	if kept && m.meant == "" {
		return nil
	}
	m.problem, m.near = fmt.Sprintf("the argument %q is never %s", r.Argument, r.Value), having
	return m
}

// pluginNames gives the names and patterns that plugins' tools can have, as the reference would spell them.
func (c *Config) pluginNames(r Reference) (patterns []string) {
	add := func(prefix string, offers Offers) {
		for _, offer := range offers {
			if patterns = append(patterns, policy.Slug(prefix+offer.Pattern)); !offer.wild() {
				patterns = append(patterns, toolName(prefix+offer.Pattern))
			}
			if r.Guard {
				patterns = append(patterns, policy.Slug(offer.Pattern))
			}
		}
	}
	add("", c.Abilities)
	for _, server := range c.Servers {
		add(server.Prefix, server.Tools)
	}
	for _, route := range c.Routes {
		if patterns = append(patterns, route.Name); r.Guard {
			patterns = append(patterns, policy.Slug(route.Path))
		}
	}
	return patterns
}

// coverable are those of pluginNames that the reference may cover. inFull says that one is a name, and no pattern.
func (c *Config) coverable(r Reference) (patterns policy.Patterns, inFull bool) {
	for _, pattern := range c.pluginNames(r) {
		if len(r.Tools) == 0 || r.Tools.Overlaps(pattern) || slices.ContainsFunc(r.Tools, alteredName.MatchString) {
			patterns, inFull = append(patterns, pattern), inFull || !strings.Contains(pattern, "*") && r.Tools.Match(pattern)
		}
	}
	return patterns, inFull
}

// alteredName matches what toolName and marked make of a name, which the plugin's spelling does not give away.
var alteredName = regexp.MustCompile(`^tool_\d|_[0-9a-f]{6}$`)

// Check reports a reference that cannot lead to anything, whatever the plugins turn out to have. It also reports one
// that is a slip away from the gateway's own tools, since those are never withheld.
func (c *Config) Check(r Reference) error {
	m := r.follow(slices.Concat(builtin.Catalogue().All(), c.Own))
	if m == nil {
		return nil
	}
	coverable, inFull := c.coverable(r)
	switch aboutName := m.covered == nil; {
	case len(coverable) == 0 && aboutName:
		m.meant = cmp.Or(m.meant, policy.Nearest(r.Tools[0], c.pluginNames(r)))
		return fmt.Errorf("%s: %s (`caddy wpmcp tools` lists the tools)", r.By, m)
	case len(coverable) == 0 && (!m.unsure || m.meant != ""):
		return fmt.Errorf("%s: %s (docs/reference/tools.md lists each tool's arguments)", r.By, m)
	case m.meant == "" || r.Harmless || inFull && r.Guard:
	case !aboutName:
		return fmt.Errorf("%s: %s If it is about a plugin's tool, name that tool in it", r.By, m)
	case !inFull && len(r.Tools[0]) > len("get_*") && policy.Distance(r.Tools[0], m.meant) <= 1:
		return fmt.Errorf("%s: %s If it is a plugin's, name that tool in full under `abilities` or `server`", r.By, m)
	}
	return nil
}
