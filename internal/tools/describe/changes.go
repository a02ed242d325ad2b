package describe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// reference is a field that holds ids.
type reference struct {
	kind  string // of what they name; empty for that of the field's own thing
	label string // in place of the field's name
}

var references = map[string]reference{
	"author": {kind: "user"}, "parent": {}, "post": {kind: "post"}, "menus": {"menu", "menu"}, "featured_media": {"media", "featured image"},
	"page_on_front": {"post", "front page"}, "page_for_posts": {"post", "page of posts"}, "default_category": {"term", "default category"},
}

// Words has the names that some changes need.
type Words struct {
	Names
	references map[string]reference
}

// For looks up the changes' targets, and all that their fields refer to.
func For(ctx context.Context, c *tools.Call, changes ...*change.Change) Words {
	words := Words{references: maps.Clone(references)}
	for _, name := range termFields(ctx, c) {
		words.references[name] = reference{kind: "term"}
	}
	var targets []string
	for _, ch := range changes {
		targets = append(targets, ch.Target())
		for _, state := range []field.Map{ch.Before, ch.Sent, ch.After} {
			for name := range state {
				ids, _ := words.targetsIn(ch.Kind, state, name)
				targets = append(targets, ids...)
			}
		}
	}
	words.Names = Look(ctx, c, targets)
	return words
}

func termFields(ctx context.Context, c *tools.Call) (names []string) {
	taxonomies, _ := tools.ListTaxonomies(ctx, c)
	for _, taxonomy := range taxonomies {
		names = append(names, taxonomy.Field)
	}
	return names
}

func (w Words) targetsIn(kind string, state field.Map, name string) (targets []string, refers bool) {
	ref, refers := w.references[name]
	var ids []string
	switch shape := state[name].Kind(); {
	case refers && shape == '[':
		ids = state.Strings(name)
	case refers && shape == '0':
		ids = []string{state.String(name)}
	default:
		return nil, false
	}
	for _, id := range ids {
		if id != "0" {
			targets = append(targets, cmp.Or(ref.kind, kind)+":"+id)
		}
	}
	return targets, true
}

// Fields gives a state with names in place of ids. The ids stay beside them, since two things may share a name.
func (w Words) Fields(kind string, state field.Map) field.Map {
	shown := maps.Clone(state)
	for name := range state {
		targets, refers := w.targetsIn(kind, state, name)
		if name == "roles" {
			shown[name] = schema.Quote(strings.Join(state.Strings(name), ", "))
		} else if refers {
			for i, target := range targets {
				_, id, _ := strings.Cut(target, ":")
				targets[i] = strings.TrimSpace(w.Of(target).Name + " (#" + id + ")")
			}
			slices.Sort(targets)
			delete(shown, name)
			shown[cmp.Or(w.references[name].label, name)] = schema.Quote(cmp.Or(strings.Join(targets, ", "), "none"))
		}
	}
	return shown
}

// Summary names a user, whom a summary that agents may read gives only by id.
func (w Words) Summary(ch *change.Change) string {
	if user := w.Of(ch.Target()); ch.Kind == "user" && user.Name != "" {
		return strings.Replace(ch.Summary, "user "+ch.Thing, fmt.Sprintf("the user %q", user.Name), 1)
	}
	return ch.Summary
}

// Preview is Steps.Preview in a person's words, and with all of a post that goes out with it. Its Version is the same.
func Preview(ctx context.Context, c *tools.Call, steps change.Steps, exposure policy.Exposure) change.Preview {
	var shown change.Steps
	var changes []*change.Change
	for _, step := range steps {
		if step.Auxiliary || step.Opaque != nil {
			shown = append(shown, step)
			continue
		}
		own := &change.Step{Change: step.Change, Uses: step.Uses}
		if step.Kind == "post" && step.Source != nil {
			own.Before = field.Merge(RestOfPost(ctx, c, step.Source.Route), step.Before)
		}
		shown, changes = append(shown, own), append(changes, &own.Change)
	}
	if changes == nil {
		return steps.Preview(exposure)
	}
	words := For(ctx, c, changes...)
	for i, step := range shown {
		if step == steps[i] {
			continue
		}
		step.Summary, step.Before, step.Sent = words.Summary(&step.Change), words.Fields(step.Kind, step.Before), words.Fields(step.Kind, step.Sent)
		for _, use := range step.Uses {
			if made := steps[use.Step]; made.Kind == "term" && step.Sent.Has(use.Into) {
				step.Sent[use.Into] = schema.Quote(strings.TrimPrefix(step.Sent.String(use.Into)+", "+made.Sent.String("name")+" (new)", "none, "))
			}
		}
	}
	preview := shown.Preview(exposure)
	preview.Version = steps.Preview(exposure).Version
	return preview
}

// RestOfPost reads what feeds and archives show of a post, and an edit reads only if it writes it.
func RestOfPost(ctx context.Context, c *tools.Call, route string) field.Map {
	names := append(termFields(ctx, c), "excerpt", "featured_media")
	rest, err := wordpress.Get[field.Map](ctx, c.WP, route, url.Values{"context": {"edit"}, "_fields": {strings.Join(names, ",")}})
	if err != nil || route == "" {
		return field.Map{"excerpt, image and terms": schema.Quote("WordPress did not give them, so they are not shown here.")}
	}
	return field.Flatten(field.Pick(rest, names))
}
