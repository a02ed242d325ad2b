// Package find searches the text that a site stores, and turns a replacement across the site into calls of other tools.
package find

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var options = append(slices.Clip(tools.MatchArgs),
	schema.Strings("kinds", "Only some of: posts (of every type), terms, media, settings, templates, menus, widgets, or a post type's name.").MaxItems(50).MaxLength(100))

var _ = tools.Declare(tools.Tool{
	Name: "find_text", Title: "Find text", Tier: policy.Read, Capabilities: []string{"edit_posts", "edit_pages", "edit_theme_options"}, Hints: tools.Reads, Lists: "post",
	Description: "Find every place that stores a text, whatever its entities, spaces or quotes. stage_changes replaces it everywhere.",
	Args:        tools.Paged(slices.Concat([]schema.Property{schema.String("text", "As a visitor reads it.").Require()}, options)...),
	Run:         findText,
})

// ReplaceArg describes a replacement across the site.
var ReplaceArg = func() schema.Property {
	replace := schema.Object(slices.Concat([]schema.Property{
		schema.String("old_text", "Matched as find_text does.").Require(),
		schema.String("new_text", "Plain text; empty to delete it.").Require(),
		schema.Strings("except", "Targets to leave alone, such as post:7.").MaxItems(1000).MaxLength(300),
	}, options)...)
	replace.Description = "Replace a text everywhere."
	return schema.Property{Name: "replace", Schema: replace}
}()

type item struct {
	Target  string `json:"target"`
	Type    string `json:"type,omitzero"`
	Title   string `json:"title"`
	Field   string `json:"field"`
	Count   int    `json:"count"`
	Snippet string `json:"snippet"`
}

// Thing names the item on the trail.
func (i item) Thing() tools.Thing { return tools.ThingAt(i.Target) }

func findText(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	list := tools.List[item]{Page: c.Args.Int("page")}
	start, end := tools.PageBounds(c)
	s, err := newSearch(c, c.Args, "text")
	if err != nil {
		return tools.Plan{}, err
	}
	s.take = func(found *hit) error {
		for _, m := range found.matches {
			if list.Total++; list.Total > start && list.Total <= end {
				list.Items = append(list.Items, item{found.Target, found.Type, found.title(), m.field, m.Count, m.Snippet})
			}
		}
		return nil
	}
	if err := s.run(ctx); err != nil {
		return tools.Plan{}, err
	}
	list.Note = strings.TrimSpace(s.markupNote() + " " + s.caution)
	return tools.Reply(struct {
		tools.List[item] `json:",embed"`
		NotSearched      []string `json:"not_searched"`
	}{list, s.notSearched})
}

// Replacement gives the calls that make the replacement which the members of a ReplaceArg describe, in at most limit things.
// notSearched says, a sentence each, where the old text may stay.
func Replacement(ctx context.Context, c *tools.Call, replace schema.Args, limit int) (calls []tools.Invocation, notSearched []string, err error) {
	s, err := newSearch(c, replace, "old_text")
	if err != nil {
		return nil, nil, err
	}
	except, things, size := map[string]bool{}, 0, 0
	for _, target := range replace.Strings("except") {
		kind, id, _ := strings.Cut(target, ":")
		if id = strings.TrimSpace(id); id == "" {
			return nil, nil, fault.BadArgument("except", "%.80q is no target. Write it as find_text does, such as post:7.", target)
		}
		except[strings.ToLower(strings.TrimSpace(kind))+":"+id] = false
	}
	s.leaves = func(thing *Thing) bool {
		// People write page:7 or category:3 too.
		_, id, _ := strings.Cut(thing.Target, ":")
		for _, name := range []string{thing.Target, thing.Type + ":" + id} {
			if _, listed := except[name]; listed {
				except[name] = true
				return true
			}
		}
		return false
	}
	s.take = func(found *hit) error {
		changed := field.Map{}
		for _, m := range found.matches {
			if m.changed {
				changed[m.field] = schema.Quote(m.Text)
			}
		}
		if len(changed) == 0 {
			return nil
		}
		more := found.Change(changed)
		if things += min(len(more), 1); things > limit {
			s.notSearched = slices.Insert(s.notSearched, 0, fmt.Sprintf("There are more matches than the %d changes that fit in this set. Apply it, then stage the replacement again.", limit))
			return errEnough
		}
		for i, call := range more {
			size, more[i].Target = size+len(call.Arguments), found.Target
		}
		calls = append(calls, more...)
		return memory.Need(ctx, memory.Request, size)
	}
	if err := s.run(ctx); err != nil {
		return nil, nil, err
	}
	for _, target := range slices.Sorted(maps.Keys(except)) {
		if !except[target] {
			s.Skip(target+", in except", "no such target was found with the text")
		}
	}
	if note := s.markupNote(); note != "" {
		s.notSearched = append(s.notSearched, note)
	}
	return calls, s.notSearched, nil
}

// Call makes the invocation of a tool that names a thing and gives it the fields.
func Call(tool string, fields, thing field.Map) []tools.Invocation {
	return []tools.Invocation{{Tool: tool, Arguments: field.Merge(fields, thing).JSON()}}
}

func (t *Thing) title() string { return blocks.Clip(wordpress.PlainText(t.Title), 100) }
