package design

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// A variation is one of the theme's ready-made looks.
type variation struct {
	title, name string // Themes give a whole look and its colours the same title.
	group       string // "color" or "typography", if it sets no more than that
	state       field.Map
}

func (t activeTheme) variations(ctx context.Context, c *tools.Call) ([]variation, error) {
	found, err := wordpress.Get[[]field.Map](ctx, c.WP, stylesRoute+"/themes/"+t.Stylesheet+"/variations", nil)
	all := []variation{{title: "Default", name: "Default"}}
	for _, item := range found {
		v := variation{title: item.String("title"), name: item.String("title"), state: field.Pick(item, styleParts)}
		var colors, fonts, other bool
		for path := range leaves(v.state) {
			color := slices.Contains(path, "color")
			colors, fonts, other = colors || color, fonts || slices.Contains(path, "typography"), other || !color
		}
		if colors && !other {
			v.group, v.name = "color", v.name+" (colors)"
		} else if fonts && !colors {
			v.group, v.name = "typography", v.name+" (fonts)"
		}
		if !slices.Contains(variationNames(all), v.name) {
			all = append(all, v)
		}
	}
	return all, err
}

func variationNames(all []variation) (names []string) {
	for _, v := range all {
		names = append(names, v.name)
	}
	return names
}

func findVariation(all []variation, name string) (variation, error) {
	at := slices.IndexFunc(all, func(v variation) bool { return strings.EqualFold(v.name, name) })
	if at < 0 {
		at = slices.IndexFunc(all, func(v variation) bool { return strings.EqualFold(v.title, name) })
	}
	if at < 0 {
		return variation{}, fault.BadArgument("variation", "the theme has no %.80q. It has: %s.", name, strings.Join(variationNames(all), ", "))
	}
	return all[at], nil
}

// over puts the variation in place of the owner's styles. The owner's own presets stay, since content names them, and so
// does their custom CSS.
func (v variation) over(state field.Map) field.Map {
	return patched(pruned(state, func(path []string) bool {
		last := path[len(path)-1]
		return last == "custom" || len(path) == 2 && last == "css" || v.group != "" && !slices.Contains(path, v.group)
	}), v.state)
}

// addSectionStyles completes a read of global styles. Since 6.6 that leaves out the changes to the theme's section
// styles, which a save would then drop. The newest revision shows them.
func addSectionStyles(ctx context.Context, wp wordpress.Client, answer jsontext.Value) (jsontext.Value, error) {
	current := field.Parse(answer)
	if !hasRevisions(current) {
		return answer, nil
	}
	revisions, err := wordpress.Get[[]field.Map](ctx, wp, stylesRoute+"/"+current.String("id")+"/revisions", url.Values{"per_page": {"1"}, "_fields": {"styles"}})
	visible := func(item field.Map) string {
		return field.Digest(pruned(item.Object("styles"), func(path []string) bool { return !slices.Contains(path, "variations") }))
	}
	if len(revisions) == 0 || len(revisions[0].Object("styles")) == 0 || visible(revisions[0]) != visible(current) {
		return answer, err
	}
	return field.Merge(current, revisions[0]).JSON(), nil
}

func hasRevisions(styles field.Map) bool {
	return slices.ContainsFunc(styles.Object("_links").Objects("version-history"), func(link field.Map) bool { return link.Int("count") > 0 })
}
