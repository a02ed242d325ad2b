package sources

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
)

// Guard attaches a guard to arguments of the tools that a name or pattern covers.
type Guard struct {
	Kind       string // as the operator writes it
	Guard      guard.Guard
	ReportOnly bool

	tool      Offer
	arguments []string // each a name, or a path of names with dots
}

// NewGuard takes the tool by its name here or by the plugin's name for it.
func NewGuard(kind string, g guard.Guard, tool string, arguments []string) *Guard {
	return &Guard{Kind: kind, Guard: g, tool: Offer{Pattern: slug(tool)}, arguments: arguments}
}

func (g *Guard) String() string { return "guard " + g.Kind + " " + g.tool.Pattern }

// Covers reports whether the guard is for the tool. The plugin's own name counts too, so that a tool keeps its
// guard when its name here is shortened or taken.
func (g *Guard) Covers(tool *tools.Tool) bool {
	return g.tool.matches(tool.Name) || tool.Source != "" && g.tool.matches(slug(tool.Source[strings.LastIndexByte(tool.Source, ' ')+1:]))
}

// Check shows the guard its arguments. For one that is absent it sees the default, which the plugin will use.
func (g *Guard) Check(tool *tools.Tool, args schema.Args) error {
	var values []jsontext.Value
	for _, argument := range g.arguments {
		values = append(values, valuesAt(tool.Input, args, argument)...)
	}
	if len(values) == 0 {
		return nil
	}
	return g.Guard.Check(values, args.Bool(tools.ConfirmArg.Name))
}

// valuesAt returns nothing if the schema has no such argument. A step that is a list leads to each of its items.
func valuesAt(s *schema.Schema, args schema.Args, argument string) []jsontext.Value {
	if p, ok := s.Property(argument); ok {
		if args.Has(argument) {
			return []jsontext.Value{args[argument]}
		}
		return []jsontext.Value{p.Schema.Default}
	}
	name, rest, _ := strings.Cut(argument, ".")
	p, ok := s.Property(name)
	if !ok {
		return nil
	}
	inner := p.Schema
	if inner.Items != nil {
		inner = inner.Items
	}
	declared := valuesAt(inner, nil, rest)
	switch kind := args[name].Kind(); {
	case declared == nil || kind == 0:
		return declared
	case kind == '{':
		return valuesAt(inner, args.Object(name), rest)
	case kind == '[' && !slices.ContainsFunc(args.Objects(name), func(item schema.Args) bool { return item == nil }):
		var values []jsontext.Value
		for _, item := range args.Objects(name) {
			values = append(values, valuesAt(inner, item, rest)...)
		}
		return values
	}
	return []jsontext.Value{args[name]} // the plugin takes another type here too, so the guard gets all of it
}

// judges reports whether the guard covers the tool, and has an argument of it to look at.
func (g *Guard) judges(tool *tools.Tool) bool {
	return g.Covers(tool) && slices.ContainsFunc(g.arguments, func(argument string) bool { return valuesAt(tool.Input, nil, argument) != nil })
}

// lacks returns why the tool cannot be offered: its guard names an argument that it does not have, so the one
// that was meant would go unguarded. A pattern guards the arguments that there are.
func (g *Guard) lacks(tool *tools.Tool) string {
	for _, argument := range g.arguments {
		if !g.tool.wild() && valuesAt(tool.Input, nil, argument) == nil {
			return fmt.Sprintf("`%s` names the argument %q, which the tool does not have; correct the guard", g, argument)
		}
	}
	return ""
}

// needsConfirm reports whether some calls pass the guard only with confirm: true.
func (g *Guard) needsConfirm() bool {
	sql, ok := g.Guard.(guard.SQL)
	return ok && sql.Unsafe && !sql.ReadOnly
}
