package tools

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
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

const settingsRoute = "/wp/v2/settings"

var settingsResource = declareResource(resource{
	kind: "settings", route: settingsRoute, single: true, state: argNames(settingArgs), update: policy.Dangerous | policy.Publish,
})

var _ = declare(Tool{
	Name: "get_settings", Title: "Get settings", Tier: policy.Read, Capabilities: []string{"manage_options"}, Hints: Reads,
	Description: "Get WordPress's general, reading and discussion settings. With the pii tier, also the masked administration email address.",
	Args:        []schema.Property{RevealArg},
	Run:         getSettings,
})

var _ = declare(Tool{
	Name: "update_settings", Title: "Update settings", Tier: policy.Dangerous | policy.Publish, Capabilities: []string{"manage_options"},
	Hints: Hints{Destructive: true, Idempotent: true}, Confirm: true,
	Description: "Change the given site settings. Visitors see it at once.",
	Args:        settingArgs,
	Run: func(ctx context.Context, c *Call) (Result, error) {
		sent := pickFields(c.Args, settingsResource.state)
		if len(sent) == 0 {
			return Result{}, errNothingToSave()
		}
		summary := "Change the settings " + strings.Join(slices.Sorted(maps.Keys(sent)), ", ")
		return settingsResource.change(ctx, c, &resourceEdit{Change: Change{Thing: "site", Sent: sent, Summary: summary}})
	},
})

func getSettings(ctx context.Context, c *Call) (Result, error) {
	note, err := c.usePII()
	if err != nil {
		return Result{}, err
	}
	names := slices.Concat(settingsResource.state, []string{"url"})
	if c.exposure() != policy.Hidden {
		names = append(names, "email")
	}
	settings, err := wordpress.Get[Fields](ctx, c.WP, settingsResource.route, url.Values{"_fields": {strings.Join(names, ",")}})
	if err != nil {
		return Result{}, err
	}
	settings = pickFields(settings, names)
	rewriteField(settings, "email", c.exposure().Email)
	if note != "" {
		settings["note"] = schema.Quote(note)
	}
	return Reply(settings)
}
