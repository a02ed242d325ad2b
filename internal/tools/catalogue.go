package tools

import (
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Catalogue is a fixed set of tools, in a stable order. Sites that offer the same tools share one.
type Catalogue struct {
	tools        []*Tool
	declarations []declarations // of the tools
	byName       map[string]*Tool
}

// declarations are one tool's as tools/list gives them, for each set of the tiers that its arguments need.
type declarations struct {
	need   policy.Need // of the tool
	needed policy.Tiers
	byHeld []jsontext.Value
}

// With returns a catalogue that also holds more. A name that is taken keeps its first tool.
func (c *Catalogue) With(more []*Tool) *Catalogue {
	next := &Catalogue{tools: slices.Clip(c.tools), declarations: slices.Clip(c.declarations), byName: map[string]*Tool{}}
	maps.Copy(next.byName, c.byName)
	for _, tool := range more {
		if declaration, err := tool.declarations(); err == nil && next.byName[tool.Name] == nil {
			next.byName[tool.Name] = tool
			next.tools, next.declarations = append(next.tools, tool), append(next.declarations, declaration)
		}
	}
	return next
}

func (t *Tool) declarations() (all declarations, err error) {
	for _, arg := range t.Input.Properties {
		all.needed |= arg.Tiers
	}
	all.need, all.byHeld = t.Need(), make([]jsontext.Value, all.needed+1)
	for held := range all.needed + 1 {
		if all.needed.Has(held) && err == nil {
			all.byHeld[held], err = t.declaration(held)
		}
	}
	return all, err
}

func (t *Tool) declaration(held policy.Tiers) (jsontext.Value, error) {
	input := t.Input.For(held)
	if t.Source == "" {
		input = input.Brief()
	}
	return json.Marshal(struct {
		Name        string         `json:"name"`
		Title       string         `json:"title,omitzero"`
		Description string         `json:"description"`
		Input       *schema.Schema `json:"inputSchema"`
		Hints       Hints          `json:"annotations"`
	}{t.Name, t.Title, t.Description, input, t.Hints}, field.JSONOptions)
}

// All lists the tools. The slice is shared.
func (c *Catalogue) All() []*Tool { return c.tools }

// Find returns the tool with the name, or nil.
func (c *Catalogue) Find(name string) *Tool { return c.byName[name] }

// Matches reports whether the patterns match any tool.
func (c *Catalogue) Matches(patterns policy.Patterns) bool {
	return slices.ContainsFunc(c.tools, func(tool *Tool) bool { return patterns.Match(tool.Name) })
}

// Declarations yields those of the tools that the access may call, with the arguments that it can use.
func (c *Catalogue) Declarations(access *policy.Access) iter.Seq[jsontext.Value] {
	return func(yield func(jsontext.Value) bool) {
		held := access.Held()
		for i := range c.declarations {
			if all := &c.declarations[i]; access.Decide(all.need) == "" && !yield(all.byHeld[held&all.needed]) {
				return
			}
		}
	}
}
