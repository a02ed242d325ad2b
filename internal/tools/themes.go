package tools

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const themesRoute = "/wp/v2/themes"

var _ = declare(Tool{
	Name: "list_themes", Title: "List themes", Tier: policy.Read, Capabilities: []string{"switch_themes", "edit_posts"}, Hints: Reads,
	Description: "List the installed themes; unless you may switch themes, only the active one. WordPress has no route to install, update or switch a theme.",
	Args:        paged(),
	Run: func(ctx context.Context, c *Call) (Result, error) {
		themes := listing{
			route: themesRoute, unpaged: true, fields: []string{"stylesheet", "template", "name", "version", "status", "is_block_theme"},
			shape: func(_ *Call, item Fields) { renameField(item, "stylesheet", "id") },
		}
		if !c.User.Can("switch_themes") {
			themes.query = url.Values{"status": {"active"}}
		}
		return themes.run(ctx, c)
	},
})

var _ = declare(Tool{
	Name: "get_design_system", Title: "Get the design system", Tier: policy.Read, Capabilities: []string{"edit_theme_options", "edit_posts"}, Hints: Reads,
	Description: "Get the active theme's palette, gradients, fonts, type scale, spacing and content widths, with the owner's changes. " +
		"Use their slugs in block attributes, so that new content matches the site.",
	Run: getDesignSystem,
})

// designPresets says where each list of presets lies in theme.json's settings, and which switch
// hides WordPress's own.
var designPresets = []struct{ name, group, list, defaults string }{
	{"palette", "color", "palette", "defaultPalette"},
	{"gradients", "color", "gradients", "defaultGradients"},
	{"font_families", "typography", "fontFamilies", ""},
	{"font_sizes", "typography", "fontSizes", "defaultFontSizes"},
	{"spacing", "spacing", "spacingSizes", "defaultSpacingSizes"},
}

type activeTheme struct {
	Stylesheet string `json:"stylesheet"`
	Links      struct {
		Styles []struct {
			Href string `json:"href"`
		} `json:"wp:user-global-styles"`
	} `json:"_links"`
}

type designSystem struct {
	Theme   string              `json:"theme"`
	Layout  Fields              `json:"layout,omitempty"`
	Note    string              `json:"note,omitzero"`
	Presets map[string][]Fields `json:",embed"`
}

func getDesignSystem(ctx context.Context, c *Call) (Result, error) {
	// Which theme is active is discovery, like the post types. Its styles are read anew each time.
	theme, err := Remember(c.Site.Memo, "active theme", 10*time.Second, func() (activeTheme, error) {
		themes, err := wordpress.Get[[]activeTheme](ctx, c.WP, themesRoute, url.Values{"status": {"active"}, "_fields": {"stylesheet,_links"}})
		if err == nil && len(themes) == 0 {
			err = Fail("no_theme", "WordPress reports no active theme.")
		}
		if err != nil {
			return activeTheme{}, err
		}
		return themes[0], nil
	})
	if err != nil {
		return Result{}, err
	}
	base, err := globalSettings(ctx, c, "themes/"+theme.Stylesheet)
	if err != nil {
		return Result{}, err
	}
	design := designSystem{Theme: theme.Stylesheet, Presets: map[string][]Fields{}}
	owners, err := theme.ownersSettings(ctx, c)
	if wordpress.Refused(err, "rest_cannot_view", "rest_global_styles_not_found") {
		design.Note = "WordPress does not show your user the changes that were made in the site editor. These are the theme's own values."
	} else if err != nil {
		return Result{}, err
	}
	design.Layout = pickFields(mergeFields(base.Object("layout"), owners.Object("layout")), []string{"contentSize", "wideSize"})
	for _, p := range designPresets {
		origins := mergeFields(base.Object(p.group).Object(p.list), owners.Object(p.group).Object(p.list))
		design.Presets[p.name] = offeredPresets(origins, string(base.Object(p.group)[p.defaults]) != "false")
	}
	return Reply(design)
}

var trailingID = regexp.MustCompile(`\d+$`)

// ownersSettings reads what was changed in the site editor, which the theme's route leaves out.
func (t activeTheme) ownersSettings(ctx context.Context, c *Call) (Fields, error) {
	if len(t.Links.Styles) == 0 {
		return Fields{}, nil
	}
	return globalSettings(ctx, c, trailingID.FindString(t.Links.Styles[0].Href))
}

func globalSettings(ctx context.Context, c *Call, of string) (Fields, error) {
	styles, err := wordpress.Get[Fields](ctx, c.WP, "/wp/v2/global-styles/"+of, url.Values{"_fields": {"settings"}})
	return styles.Object("settings"), err
}

// offeredPresets lists the owner's and the theme's presets, or WordPress's own where the theme has
// none and allows them. Of two with one slug, the owner's wins.
func offeredPresets(origins Fields, defaults bool) []Fields {
	themes := origins.Objects("theme")
	if len(themes) == 0 && defaults {
		themes = origins.Objects("default")
	}
	var presets []Fields
	for _, preset := range slices.Concat(origins.Objects("custom"), themes) {
		if !slices.ContainsFunc(presets, func(p Fields) bool { return p.String("slug") == preset.String("slug") }) {
			presets = append(presets, pickFields(preset, []string{"slug", "name", "color", "gradient", "size", "fontFamily"}))
		}
	}
	return presets
}
