package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Binding attaches a guard to arguments of the tools that a name or pattern covers.
type Binding struct {
	Kind       string
	Guard      Guard
	ReportOnly bool

	tool      string
	arguments []string // each a name, or a path of names with dots
}

// Tool is what a binding needs to know of one.
type Tool struct {
	Name   string
	Source string // ends in the plugin's name for it
	Input  *schema.Schema
}

// OwnName is the plugin's name for the tool, spelled as tools are.
func (t Tool) OwnName() string {
	if t.Source == "" {
		return t.Name
	}
	return policy.Slug(t.Source[strings.LastIndexByte(t.Source, ' ')+1:])
}

func (b Binding) String() string { return "guard " + b.Kind + " " + b.tool }

// covers counts the plugin's own name too, so that a tool keeps its guard when its name here is shortened or taken.
func (b Binding) covers(tool Tool) bool {
	pattern := policy.Patterns{b.tool}
	return pattern.Match(tool.Name) || pattern.Match(tool.OwnName())
}

// Check shows the guard its arguments of a call. For one that is absent it sees the default, which the plugin will use.
func (b Binding) Check(tool Tool, args schema.Args) error {
	if !b.covers(tool) {
		return nil
	}
	values := b.values(tool, args)
	if len(values) == 0 {
		return nil
	}
	if err := b.Guard.Check(values, args.Bool("confirm")); err != nil {
		return fault.Reason("guard_"+b.Kind).Errorf("The %s guard refuses this call: %v.", b.Kind, err)
	}
	return nil
}

func (b Binding) values(tool Tool, args schema.Args) (values []jsontext.Value) {
	for _, argument := range b.arguments {
		values = append(values, valuesAt(tool.Input, args, argument)...)
	}
	return values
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

// Withholds says why the tool cannot be offered: its guard names an argument that it does not have, so the one
// that was meant would go unguarded. A pattern guards the arguments that there are.
func (b Binding) Withholds(tool Tool) string {
	for _, argument := range b.arguments {
		if !strings.Contains(b.tool, "*") && b.covers(tool) && valuesAt(tool.Input, nil, argument) == nil {
			return fmt.Sprintf("`%s` names the argument %q, which the tool does not have; correct the guard", b, argument)
		}
	}
	return ""
}

// NeedsConfirm reports whether some calls of the tool pass the guard only with confirm: true.
func (b Binding) NeedsConfirm(tool Tool) bool {
	sql, ok := b.Guard.(SQL)
	return ok && sql.Unsafe && !sql.ReadOnly && b.covers(tool)
}
