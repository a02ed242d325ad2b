package site

import (
	"context"
	"regexp"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Only an inactive plugin is installed or deleted, so only switching one needs publish.
var wpPluginResource = tools.DeclareResource(tools.Resource{
	Kind: "plugin", Route: "/wp/v2/plugins", IDField: "plugin",
	State: []string{"status", "version"}, Returned: []string{"name", "status", "version"},
	CreateTiers: policy.Dangerous, UpdateTiers: policy.Dangerous | policy.Publish,
	Check: func(_ context.Context, c *tools.Call, e *tools.Edit) error {
		if e.Creating() {
			slug := strings.ToLower(wpPluginName(c))
			e.Summary, e.Body["slug"] = "Install the plugin "+slug+" from wordpress.org", schema.Quote(slug)
		}
		return nil
	},
})

// A plugin's id becomes part of a route, and WordPress's own pattern for it allows no dot.
var wpPluginID = regexp.MustCompile(`^[\w -]+(/[\w -]+)?$`)

var _ = tools.Declare(tools.Tool{
	Name: "list_plugins", Title: "List plugins", Tier: policy.Read, Capabilities: []string{"activate_plugins"}, Hints: tools.Reads, Lists: "plugin",
	Description: "List the installed plugins, with version and status.",
	Args:        tools.Paged(tools.SearchArg, schema.Enum("status", "", "active", "inactive")),
	Run: tools.Listing{
		Route: "/wp/v2/plugins", Unpaged: true, Filters: map[string]string{"status": "status"},
		Fields: []string{"plugin", "name", "status", "version", "description", "requires_wp", "requires_php"},
		Shape: func(_ *tools.Call, item field.Map) {
			field.Rename(item, "plugin", "id")
			field.Rewrite(item, "description", func(text string) string { return blocks.Clip(wordpress.PlainText(text), 200) })
		},
	}.Run,
})

var _ = tools.Declare(tools.Tool{
	Name: "manage_plugin", Title: "Manage a plugin", Tier: policy.Dangerous, Capabilities: []string{"activate_plugins"},
	Hints: tools.Hints{Destructive: true, OpenWorld: true}, Confirm: true,
	Description: "Install a plugin from wordpress.org (it starts inactive), activate or deactivate one, or delete an inactive one with its data, for good. No tool updates one.",
	Args: []schema.Property{
		schema.Enum("action", "", "install", "activate", "deactivate", "delete").Require(),
		schema.Identifier("id", "From list_plugins, such as akismet/akismet. To install: its slug on wordpress.org, such as akismet.").MaxLength(200).Require(),
	},
	Run: managePlugin,
})

func wpPluginName(c *tools.Call) string {
	return strings.TrimSuffix(c.Args.String("id"), ".php")
}

func managePlugin(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	ch := change.Change{Thing: wpPluginName(c), Sent: field.Map{"status": schema.Quote("inactive")}}
	if !wpPluginID.MatchString(ch.Thing) {
		return tools.Plan{}, fault.BadArgument("id", "%.80q is neither an id from list_plugins nor a slug on wordpress.org", ch.Thing)
	}
	switch c.Args.String("action") {
	case "install":
		ch.Thing = ""
	case "activate":
		ch.Summary, ch.Sent["status"] = "Activate the plugin "+ch.Thing, schema.Quote("active")
	case "deactivate":
		ch.Summary = "Deactivate the plugin " + ch.Thing
	case "delete":
		ch.Sent = nil
	}
	return wpPluginResource.Plan(ctx, c, &tools.Edit{Change: ch})
}
