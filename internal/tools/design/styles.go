package design

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const stylesRoute = "/wp/v2/global-styles"

// styleParts are the halves of theme.json. A write replaces each as a whole.
var styleParts = []string{"settings", "styles"}

var stylesResource = tools.DeclareResource(tools.Resource{
	Kind: "global_styles", Route: stylesRoute, State: styleParts, Extra: []string{"_links"}, UpdateTiers: policy.Publish,
	Complete: addSectionStyles, Check: checkStyles, Verify: verifyStyles,
})

var styleArgs = []schema.Property{
	schema.Identifier("variation", "Applied first, in place of earlier changes."),
	schema.Map("colors", `Palette colours by slug, as {"base":"#fff"}. A new slug adds one.`),
	schema.Identifier("font", "Slug of the text's font."),
	schema.Identifier("heading_font", ""),
	schema.Map("styles", "Merged into theme.json's styles; null removes. Custom CSS needs dangerous."),
	schema.Map("settings", "Likewise."),
}

var _ = tools.Declare(tools.Tool{
	Name: "update_styles", Title: "Change global styles", Tier: policy.Publish, Capabilities: designers, Hints: tools.Hints{Destructive: true, Idempotent: true},
	Description: "Change a block theme's colours, fonts or style variation on every page. get_design_system has the names.",
	Args:        styleArgs,
	Run:         updateStyles,
})

func updateStyles(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	given := field.Pick(c.Args, tools.ArgNames(styleArgs))
	if len(given) == 0 {
		return tools.Plan{}, tools.ErrNothingToSave()
	}
	for path, value := range leaves(given) {
		if value.Kind() == '{' {
			return tools.Plan{}, fault.BadArgument(path[0], "this nests more than %d levels deep, which no style does", maxStyleDepth)
		}
	}
	theme, err := readActiveTheme(ctx, c)
	if err != nil {
		return tools.Plan{}, err
	}
	if theme.stylesID() == "" || !theme.Supports.BlockTemplates {
		return tools.Plan{}, fault.NoGlobalStyles.Errorf("%s is a classic theme, which takes its look from its own files and the Customizer. "+
			"WordPress has no route to change those; a person can, under Appearance.", theme.Stylesheet)
	}
	// What is sent follows from what WordPress holds, so it is made in the check, after the read.
	resource := *stylesResource
	resource.Check = theme.composeStyles
	return resource.Plan(ctx, c, &tools.Edit{Change: change.Change{Thing: theme.stylesID(), Sent: field.Map{}, Summary: "Change the site's global styles"}})
}

func (t activeTheme) composeStyles(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	base, err := globalStyles(ctx, c, "themes/"+t.Stylesheet, "settings")
	if err != nil {
		return err
	}
	start := e.Before
	if c.Args.Has("variation") {
		all, err := t.variations(ctx, c)
		if err != nil {
			return err
		}
		chosen, err := findVariation(all, c.Args.String("variation"))
		if err != nil {
			return err
		}
		start, e.Summary = chosen.over(start), e.Summary+" to the variation "+chosen.name
	}
	state := patched(start, schema.Members(spelledOut(field.Pick(c.Args, styleParts).JSON())))
	if state, err = withColors(state, base, c.Args.Object("colors")); err != nil {
		return err
	}
	for arg, path := range map[string][]string{"font": {"styles"}, "heading_font": {"styles", "elements", "heading"}} {
		if c.Args.Has(arg) {
			variable := schema.Quote("var(--wp--preset--font-family--" + strings.ReplaceAll(strings.ToLower(c.Args.String(arg)), " ", "-") + ")")
			state = patched(state, nested(variable, append(path, "typography", "fontFamily")...))
		}
	}
	for _, part := range styleParts {
		if value := state.Object(part).JSON(); !field.Same(value, e.Before[part]) {
			e.Sent[part], e.Body[part] = value, value
		}
	}
	if len(e.Sent) == 0 {
		return fault.BadArguments.Errorf("The site already has these styles, so there is nothing to change.")
	}
	// The theme's own CSS, which a variation brings, is not the agent's.
	needPlainValues(c, start, state)
	return cmp.Or(refuseUnknownPresets(start, state, base), refuseLossOfCSS(e))
}

func checkStyles(_ context.Context, c *tools.Call, e *tools.Edit) error {
	needPlainValues(c, e.Before, e.Sent)
	return refuseLossOfCSS(e)
}

var (
	presetSlug = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)*$`)
	cssColor   = regexp.MustCompile(`(?i)^(#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})|(rgba?|hsla?|hwb|(ok)?l(ab|ch)|color(-mix)?|var)\(.+\)|transparent|white|black)$`)
)

// withColors sets colours of the palette. WordPress takes each origin's list only as a whole.
func withColors(state, base, colors field.Map) (field.Map, error) {
	for _, key := range slices.Sorted(maps.Keys(colors)) {
		slug, color := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), " ", "-"), strings.TrimSpace(colors.String(key))
		if !presetSlug.MatchString(slug) || !cssColor.MatchString(color) {
			return nil, fault.BadArgument("colors", `%.60q: %.60q is not a slug with a colour; write them like "accent-1": "#1a2b3c"`, key, color)
		}
		origins := presetOrigins(base.Object("settings"), state.Object("settings"), "color", "palette")
		named := func(preset field.Map) bool { return preset.String("slug") == slug }
		origin := "custom"
		if !slices.ContainsFunc(origins.Objects(origin), named) && slices.ContainsFunc(origins.Objects("theme"), named) {
			origin = "theme"
		}
		list := origins.Objects(origin)
		if !slices.ContainsFunc(list, named) {
			list = append(list, field.Map{"slug": schema.Quote(slug), "name": schema.Quote(strings.TrimSpace(key))})
		}
		list[slices.IndexFunc(list, named)]["color"] = schema.Quote(color)
		state = patched(state, nested(field.Encode(list), "settings", "color", "palette", origin))
	}
	return state, nil
}

// newLeaves gives the values of after that before does not hold in the same place.
func newLeaves(before, after field.Map) map[string]jsontext.Value {
	added := map[string]jsontext.Value{}
	for path, value := range leaves(after) {
		added[strings.Join(path, ".")] = value
	}
	for path, value := range leaves(before) {
		if key := strings.Join(path, "."); field.Same(added[key], value) {
			delete(added, key)
		}
	}
	return added
}

// WordPress prints an administrator's values into the page as they are, so one can end its rule and begin others.
var beyondValue = regexp.MustCompile(`(?i)[{};<\\@]|//|/\*`)

// needPlainValues needs dangerous for CSS that is more than one value. It can cover the page, or load from elsewhere.
func needPlainValues(c *tools.Call, before, after field.Map) {
	held, home := map[string]bool{}, c.WP.Home.String()+"/"
	for text := range field.Texts(before.JSON()) {
		held[text] = true
	}
	for text := range field.Texts(after.JSON()) {
		if !held[text] && beyondValue.MatchString(strings.ReplaceAll(text, home, "")) {
			c.Need(policy.Dangerous, fmt.Sprintf("%.60q is custom CSS, or loads from another site.", text))
		}
	}
	for path := range newLeaves(before, after) {
		if strings.HasSuffix(path, ".css") {
			c.Need(policy.Dangerous, "This would add custom CSS.")
		}
	}
}

var presetVariable = regexp.MustCompile(`--wp--preset--(color|gradient|font-family|font-size|spacing)--([^),]*)`)

// refuseUnknownPresets catches a variable that nothing defines. WordPress stores it, and browsers ignore it.
func refuseUnknownPresets(before, after, base field.Map) error {
	added := newLeaves(before, after)
	for _, path := range slices.Sorted(maps.Keys(added)) {
		for _, use := range presetVariable.FindAllStringSubmatch(string(added[path]), -1) {
			p := designPresets[slices.IndexFunc(designPresets, func(p designPreset) bool { return p.variable == use[1] })]
			origins := presetOrigins(base.Object("settings"), after.Object("settings"), p.group, p.list)
			var slugs []string
			for _, preset := range slices.Concat(origins.Objects("custom"), origins.Objects("theme"), origins.Objects("default")) {
				slugs = append(slugs, preset.String("slug"))
			}
			// In a variable, WordPress puts hyphens between a slug's letters and digits.
			bare := strings.NewReplacer("-", "")
			if !slices.ContainsFunc(slugs, func(slug string) bool { return strings.EqualFold(bare.Replace(slug), bare.Replace(use[2])) }) {
				return fault.BadArgument(path, "the site has no %s %.60q, so visitors would see no change. It has: %s.", use[1], use[2], strings.Join(slugs, ", "))
			}
		}
	}
	return nil
}

// refuseLossOfCSS guards against WordPress's filter, which drops all custom CSS at any save by a user who may not edit it.
func refuseLossOfCSS(e *tools.Edit) error {
	if e.Current.Object("_links").Has("wp:action-edit-css") {
		return nil
	}
	for path := range leaves(e.Before) {
		if path[len(path)-1] == "css" {
			return fault.WouldStripMarkup.Errorf("Nothing was saved, because WordPress would remove the site's custom CSS: this user lacks the edit_css capability. " +
				"A user who has it can make this change: usually an administrator, and on a multisite network a super admin.")
		}
	}
	return nil
}

func globalStyles(ctx context.Context, c *tools.Call, of string, parts ...string) (field.Map, error) {
	return wordpress.Get[field.Map](ctx, c.WP, stylesRoute+"/"+of, url.Values{"_fields": {strings.Join(parts, ",")}})
}
