package site

import (
	"context"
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

// settingArgs are the settings that can be changed. A wrong site URL would cut off the gateway and
// the undo with it, and the administration email address gets recovery links. Plugins' settings
// are neither read nor written, because API keys are among them.
var settingArgs = []schema.Property{
	schema.String("title", "Site title."),
	schema.String("description", "Tagline."),
	schema.Identifier("timezone", "Such as Europe/Paris."),
	schema.String("date_format", "In PHP's notation, such as F j, Y."),
	schema.String("time_format", "Such as H:i."),
	schema.Integer("start_of_week", "0 is Sunday.").Range(0, 6),
	schema.String("language", "An installed locale, such as de_DE."),
	schema.ID("default_category", "A category's id."),
	schema.Integer("posts_per_page", "Posts on each page of the blog.").Range(1, 1000),
	schema.Enum("show_on_front", "The front page: the latest posts, or page_on_front.", "posts", "page"),
	schema.Integer("page_on_front", "A page's id, or 0."),
	schema.Integer("page_for_posts", "The id of the page that lists posts, or 0."),
	schema.Enum("default_comment_status", "For new posts.", "open", "closed"),
	schema.Enum("default_ping_status", "For new posts.", "open", "closed"),
	schema.Integer("site_logo", "A media item's id, or 0."),
	schema.Integer("site_icon", "A media item's id, or 0."),
}

var settingsResource = tools.DeclareResource(tools.Resource{
	Kind: "settings", Route: tools.SettingsRoute, Single: true, State: tools.ArgNames(settingArgs), UpdateTiers: policy.Dangerous | policy.Publish,
	Verify: func(ctx context.Context, c *tools.Call, _ *tools.Edit, _ field.Map) string {
		return c.Verify(ctx, tools.Expectation{Shared: true})
	},
})

var _ = tools.Declare(tools.Tool{
	Name: "get_settings", Title: "Get settings", Tier: policy.Read, Capabilities: []string{"manage_options"}, Hints: tools.Reads,
	Description: "Get the general, reading and discussion settings.",
	Args:        []schema.Property{tools.RevealArg},
	Run:         getSettings,
})

var _ = tools.Declare(tools.Tool{
	Name: "update_settings", Title: "Update settings", Tier: policy.Dangerous | policy.Publish, Capabilities: []string{"manage_options"},
	Hints: tools.Hints{Destructive: true, Idempotent: true}, Confirm: true,
	Description: "Change the given site settings. Visitors see it at once.",
	Args:        settingArgs,
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		sent := field.Pick(c.Args, settingsResource.State)
		if len(sent) == 0 {
			return tools.Plan{}, tools.ErrNothingToSave()
		}
		summary := "Change the settings " + strings.Join(slices.Sorted(maps.Keys(sent)), ", ")
		return settingsResource.Plan(ctx, c, &tools.Edit{Change: change.Change{Thing: "site", Sent: sent, Summary: summary}})
	},
})

func getSettings(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	c.Target = settingsResource.Kind + ":site"
	note := c.UsePII()
	names := slices.Concat(settingsResource.State, []string{"url"})
	if c.Exposure() != policy.Hidden {
		names = append(names, "email")
	}
	settings, err := wordpress.Get[field.Map](ctx, c.WP, settingsResource.Route, url.Values{"_fields": {strings.Join(names, ",")}})
	if err != nil {
		return tools.Plan{}, err
	}
	settings = field.Pick(settings, names)
	field.Rewrite(settings, "email", c.Exposure().Email)
	if note != "" {
		settings["note"] = schema.Quote(note)
	}
	return tools.Reply(settings)
}
