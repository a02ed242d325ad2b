package tools

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// PatternsRoute lists the patterns of the theme, of plugins and of WordPress. No route gives a single one.
const PatternsRoute = "/wp/v2/block-patterns/patterns"

// ReviewBlocks refuses new markup that the block editor is sure to reject, and warns of the rest that is likely wrong.
// It asks WordPress only about what the new markup names and not every site has.
func ReviewBlocks(ctx context.Context, c *Call, before, after string) error {
	if InsertsPatterns(c) {
		return nil
	}
	review := blocks.ReviewEdit(before, after)
	if review.Invalid != nil {
		return fault.InvalidBlocks.Errorf("Nothing was saved, since the block editor would reject the content: %s.", strings.Join(review.Invalid, "; "))
	}
	if review.Doubtful != nil {
		c.Warn("Check the markup: " + strings.Join(review.Doubtful, "; ") + ".")
	}
	named := map[blocks.ReferenceKind][]string{}
	for _, reference := range review.References {
		named[reference.Kind] = append(named[reference.Kind], reference.Name)
	}
	for _, kind := range slices.Sorted(maps.Keys(named)) {
		c.Warn(missingWarning(ctx, c, kind, named[kind]))
	}
	return nil
}

// missingWarning names what the site lacks. Where WordPress does not say, it is silent: that is no reason to fail an edit.
func missingWarning(ctx context.Context, c *Call, kind blocks.ReferenceKind, names []string) string {
	var known []string
	var fix string
	for _, maxAge := range []time.Duration{memo.Life, ShapeRetry} {
		if known, fix = knownNames(ctx, c, kind, names, maxAge); known == nil {
			return ""
		}
		has := map[string]bool{}
		for _, name := range known {
			has[blocks.PresetKey(strings.TrimPrefix(name, "core/"))] = true
		}
		if names = slices.DeleteFunc(names, func(name string) bool { return has[blocks.PresetKey(name)] }); len(names) == 0 {
			return ""
		}
	}
	if fix == "" {
		fix = "it has no effect. Use one of: " + blocks.Clip(strings.Join(known, ", "), 400)
	}
	return fmt.Sprintf("This site has no %s %s, so %s.", kind, blocks.Clip(strings.Join(names, ", "), 200), fix)
}

// knownNames lists what the site has of a kind, or gives nil if that is not known. An empty fix means to choose from the list.
func knownNames(ctx context.Context, c *Call, kind blocks.ReferenceKind, names []string, maxAge time.Duration) (known []string, fix string) {
	const showsNothing = "visitors see nothing in its place. "
	list := func(route, key string, query url.Values) []string {
		query.Set("_fields", key)
		items, err := wordpress.Get[[]field.Map](ctx, c.WP, route, query)
		if err != nil {
			return nil
		}
		found := []string{}
		for _, item := range items {
			found = append(found, item.String(key))
		}
		return found
	}
	remembered := func(route, key string) []string {
		return rememberForUser(c, route, maxAge, func() []string { return list(route, key, url.Values{}) })
	}
	byID := url.Values{"include": {strings.Join(names, ",")}, "per_page": {"100"}}
	switch kind {
	case blocks.BlockType: // The list lacks the blocks that a plugin registers only in JavaScript.
		return remembered("/wp/v2/block-types", "name"), "the editor will call it unsupported, unless a plugin adds it there alone. Use a block that the site has"
	case blocks.Pattern:
		return remembered(PatternsRoute, "name"), showsNothing + "list_patterns gives the names"
	case blocks.TemplatePart:
		return remembered("/wp/v2/template-parts", "slug"), showsNothing + "list_templates with type wp_template_part gives the slugs"
	case blocks.SyncedPattern:
		return list("/wp/v2/blocks", "id", byID), showsNothing + "list_posts with type wp_block gives the ids for ref"
	case blocks.Navigation:
		return list("/wp/v2/navigation", "id", byID), showsNothing + "list_posts with type wp_navigation gives the ids for ref"
	}
	return rememberForUser(c, "presets", maxAge, func() presetSlugs { return readPresetSlugs(ctx, c) })[kind], ""
}

// rememberForUser keeps an answer apart for each user, since WordPress refuses some of them.
func rememberForUser[T any](c *Call, name string, maxAge time.Duration, load func() T) T {
	value, _ := memo.Remember(c.Site.Memo, fmt.Sprint(name, " for ", c.User.ID), maxAge, func() (T, error) { return load(), nil })
	return value
}

type presetSlugs map[blocks.ReferenceKind][]string

// readPresetSlugs gives nil unless the user may read both the theme's presets and the owner's.
func readPresetSlugs(ctx context.Context, c *Call) presetSlugs {
	themes, _ := wordpress.Get[[]field.Map](ctx, c.WP, "/wp/v2/themes", url.Values{"status": {"active"}, "_fields": {"stylesheet,_links"}})
	if len(themes) == 0 {
		return nil
	}
	sources := []string{"themes/" + themes[0].String("stylesheet")}
	for _, link := range themes[0].Object("_links").Objects("wp:user-global-styles") {
		href, _ := url.QueryUnescape(link.String("href"))
		sources = append(sources, path.Base(href))
	}
	slugs := presetSlugs{}
	for _, source := range sources {
		styles, err := wordpress.Get[field.Map](ctx, c.WP, "/wp/v2/global-styles/"+source, url.Values{"_fields": {"settings"}})
		if err != nil {
			return nil
		}
		slugs.add(styles.Object("settings"))
		ofBlocks := styles.Object("settings").Object("blocks")
		for _, name := range slices.Sorted(maps.Keys(ofBlocks)) {
			slugs.add(ofBlocks.Object(name))
		}
	}
	return slugs
}

// add takes WordPress's own presets too: it prints their CSS even where the theme hides them.
func (p presetSlugs) add(settings field.Map) {
	for kind, at := range map[blocks.ReferenceKind][2]string{
		blocks.Colour: {"color", "palette"}, blocks.Gradient: {"color", "gradients"},
		blocks.FontSize: {"typography", "fontSizes"}, blocks.FontFamily: {"typography", "fontFamilies"},
	} {
		group := settings.Object(at[0])
		origins := group.Object(at[1])
		for _, preset := range slices.Concat(group.Objects(at[1]), origins.Objects("custom"), origins.Objects("theme"), origins.Objects("default")) {
			p[kind] = append(p[kind], preset.String("slug"))
		}
	}
}
