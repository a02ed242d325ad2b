package tools

import (
	"context"
	"regexp"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Only an inactive plugin is installed or deleted, so only switching one needs publish.
var wpPluginResource = declareResource(resource{
	kind: "plugin", route: "/wp/v2/plugins", idField: "plugin",
	state: []string{"status", "version"}, returned: []string{"name", "status", "version"},
	create: policy.Dangerous, update: policy.Dangerous | policy.Publish,
	check: func(_ context.Context, c *Call, e *resourceEdit) error {
		if e.creating() {
			slug := strings.ToLower(wpPluginName(c))
			e.Summary, e.body["slug"] = "Install the plugin "+slug+" from wordpress.org", schema.Quote(slug)
		}
		return nil
	},
})

// A plugin's id becomes part of a route, and WordPress's own pattern for it allows no dot.
var wpPluginID = regexp.MustCompile(`^[\w -]+(/[\w -]+)?$`)

var _ = declare(Tool{
	Name: "list_plugins", Title: "List plugins", Tier: policy.Read, Capabilities: []string{"activate_plugins"}, Hints: Reads,
	Description: "List the installed plugins, with version and status.",
	Args:        paged(searchArg, schema.Enum("status", "Only these.", "active", "inactive")),
	Run: listing{
		route: "/wp/v2/plugins", unpaged: true, filters: map[string]string{"status": "status"},
		fields: []string{"plugin", "name", "status", "version", "description", "requires_wp", "requires_php"},
		shape: func(_ *Call, item Fields) {
			renameField(item, "plugin", "id")
			rewriteField(item, "description", func(text string) string { return blocks.Clip(wordpress.PlainText(text), 200) })
		},
	}.run,
})

var _ = declare(Tool{
	Name: "manage_plugin", Title: "Manage a plugin", Tier: policy.Dangerous, Capabilities: []string{"activate_plugins"},
	Hints: Hints{Destructive: true, OpenWorld: true}, Confirm: true,
	Description: "Install a plugin from wordpress.org (it starts inactive), activate or deactivate one (this needs the publish tier too), " +
		"or delete an inactive one with its data, which cannot be undone. WordPress has no route to update a plugin.",
	Args: []schema.Property{
		schema.Enum("action", "What to do.", "install", "activate", "deactivate", "delete").Require(),
		schema.Identifier("id", "From list_plugins, such as akismet/akismet. To install: its slug on wordpress.org, such as akismet.").MaxLength(200).Require(),
	},
	Run: managePlugin,
})

func wpPluginName(c *Call) string {
	return strings.TrimSuffix(c.Args.String("id"), ".php")
}

func managePlugin(ctx context.Context, c *Call) (Result, error) {
	change := Change{Thing: wpPluginName(c), Sent: Fields{"status": schema.Quote("inactive")}}
	if !wpPluginID.MatchString(change.Thing) {
		return Result{}, BadArgument("id", "%.80q is neither an id from list_plugins nor a slug on wordpress.org", change.Thing)
	}
	switch c.Args.String("action") {
	case "install":
		change.Thing = ""
	case "activate":
		change.Summary, change.Sent["status"] = "Activate the plugin "+change.Thing, schema.Quote("active")
	case "deactivate":
		change.Summary = "Deactivate the plugin " + change.Thing
	case "delete":
		change.Sent = nil
	}
	return wpPluginResource.change(ctx, c, &resourceEdit{Change: change})
}
