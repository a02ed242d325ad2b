// Package design holds the tools for menus, templates, patterns, widgets, global styles and themes.
package design

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const themesRoute = "/wp/v2/themes"

var _ = tools.Declare(tools.Tool{
	Name: "list_themes", Title: "List themes", Tier: policy.Read, Capabilities: []string{"switch_themes", "edit_posts"}, Hints: tools.Reads, Lists: "theme",
	Description: "List the installed themes. No tool installs or switches one.",
	Args:        tools.Paged(),
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		themes := tools.Listing{
			Route: themesRoute, Unpaged: true, Fields: []string{"stylesheet", "template", "name", "version", "status", "is_block_theme"},
			Shape: func(_ *tools.Call, item field.Map) { field.Rename(item, "stylesheet", "id") },
		}
		if !c.User.Can("switch_themes") {
			themes.Query = url.Values{"status": {"active"}}
		}
		return themes.Run(ctx, c)
	},
})

var _ = tools.Declare(tools.Tool{
	Name: "get_design_system", Title: "Get the design system", Tier: policy.Read, Capabilities: []string{"edit_theme_options", "edit_posts"}, Hints: tools.Reads,
	Description: "Get the site's palette, fonts, sizes, spacing and widths. Use their slugs in block attributes.",
	Args:        []schema.Property{schema.Boolean("styles", "Also its styles and variations.")},
	Run:         getDesignSystem,
})

// A designPreset says where a list of presets lies in theme.json's settings, which switch hides WordPress's own, and
// what their CSS variables are called.
type designPreset struct{ name, group, list, defaults, variable string }

var designPresets = []designPreset{
	{"palette", "color", "palette", "defaultPalette", "color"},
	{"gradients", "color", "gradients", "defaultGradients", "gradient"},
	{"font_families", "typography", "fontFamilies", "", "font-family"},
	{"font_sizes", "typography", "fontSizes", "defaultFontSizes", "font-size"},
	{"spacing", "spacing", "spacingSizes", "defaultSpacingSizes", "spacing"},
}

type activeTheme struct {
	Stylesheet string `json:"stylesheet"`
	Supports   struct {
		// WordPress turns this on for each theme that has a theme.json.
		BlockTemplates bool `json:"block-templates"`
	} `json:"theme_supports"`
	Links struct {
		Styles []struct {
			Href string `json:"href"`
		} `json:"wp:user-global-styles"`
	} `json:"_links"`
}

func readActiveTheme(ctx context.Context, c *tools.Call) (activeTheme, error) {
	themes, err := wordpress.Get[[]activeTheme](ctx, c.WP, themesRoute, url.Values{"status": {"active"}, "_fields": {"stylesheet,theme_supports.block-templates,_links"}})
	if err == nil && len(themes) == 0 {
		err = fault.NoTheme.Errorf("WordPress reports no active theme.")
	}
	if err != nil {
		return activeTheme{}, err
	}
	return themes[0], nil
}

var trailingID = regexp.MustCompile(`\d+$`)

// stylesID names the post that holds what was changed in the site editor, which the theme's route leaves out.
func (t activeTheme) stylesID() string {
	if len(t.Links.Styles) == 0 {
		return ""
	}
	return trailingID.FindString(t.Links.Styles[0].Href)
}

type designSystem struct {
	Theme      string                 `json:"theme"`
	Layout     field.Map              `json:"layout,omitempty"`
	Note       string                 `json:"note,omitzero"`
	Variations []string               `json:"variations,omitempty"`
	Styles     field.Map              `json:"styles,omitempty"`
	Presets    map[string][]field.Map `json:",embed"`
}

func getDesignSystem(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	// Which theme is active is discovery, like the post types. Its styles are read anew each time.
	theme, err := memo.Remember(c.Site.Memo, "active theme", 10*time.Second, func() (activeTheme, error) { return readActiveTheme(ctx, c) })
	if err != nil {
		return tools.Plan{}, err
	}
	design, parts := designSystem{Theme: theme.Stylesheet, Presets: map[string][]field.Map{}}, []string{"settings"}
	if c.Args.Bool("styles") {
		all, err := theme.variations(ctx, c)
		if err != nil {
			return tools.Plan{}, err
		}
		design.Variations, parts = variationNames(all), styleParts
	}
	base, err := globalStyles(ctx, c, "themes/"+theme.Stylesheet, parts...)
	if err != nil {
		return tools.Plan{}, err
	}
	var owners field.Map
	if id := theme.stylesID(); id != "" {
		owners, err = globalStyles(ctx, c, id, parts...)
	}
	if wordpress.Refused(err, "rest_cannot_view", "rest_global_styles_not_found") {
		design.Note = "WordPress does not show your user the changes that were made in the site editor. These are the theme's own values."
	} else if err != nil {
		return tools.Plan{}, err
	}
	design.Styles = patched(base.Object("styles"), owners.Object("styles"))
	base, owners = base.Object("settings"), owners.Object("settings")
	design.Layout = field.Pick(field.Merge(base.Object("layout"), owners.Object("layout")), []string{"contentSize", "wideSize"})
	for _, p := range designPresets {
		design.Presets[p.name] = offeredPresets(presetOrigins(base, owners, p.group, p.list), string(base.Object(p.group)[p.defaults]) != "false")
	}
	return tools.Reply(design)
}

// presetOrigins gives one kind of presets by who defined them: default, theme or custom. The owner's settings may replace each list.
func presetOrigins(base, owners field.Map, group, list string) field.Map {
	origins := field.Merge(base.Object(group).Object(list), owners.Object(group).Object(list))
	if plain := owners.Object(group)[list]; plain.Kind() == '[' {
		origins["custom"] = plain
	}
	return origins
}

// offeredPresets lists the owner's and the theme's presets, or WordPress's own where the theme has
// none and allows them. Of two with one slug, the owner's wins.
func offeredPresets(origins field.Map, defaults bool) []field.Map {
	themes := origins.Objects("theme")
	if len(themes) == 0 && defaults {
		themes = origins.Objects("default")
	}
	var presets []field.Map
	for _, preset := range slices.Concat(origins.Objects("custom"), themes) {
		if !slices.ContainsFunc(presets, func(p field.Map) bool { return p.String("slug") == preset.String("slug") }) {
			presets = append(presets, field.Pick(preset, []string{"slug", "name", "color", "gradient", "size", "fontFamily"}))
		}
	}
	return presets
}
