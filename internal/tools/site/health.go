package site

import (
	"context"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// WordPress grants view_site_health_checks on the fly, to whoever may install plugins.
var _ = tools.Declare(tools.Tool{
	Name: "site_health", Title: "Check site health", Tier: policy.Read, Capabilities: []string{"install_plugins", "view_site_health_checks"}, Hints: tools.Reads,
	Description: "Run one of WordPress's Site Health tests.",
	Args: []schema.Property{
		schema.Enum("test", "", "background-updates", "loopback-requests", "https-status", "dotorg-communication", "page-cache").
			Default(`"background-updates"`),
	},
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		test := c.Args.String("test")
		outcome, err := wordpress.Get[field.Map](ctx, c.WP, "/wp-site-health/v1/tests/"+test, nil)
		if err != nil {
			return tools.Plan{}, err
		}
		outcome = field.Merge(field.Pick(outcome, []string{"status", "label", "description"}), field.Map{"test": schema.Quote(test)})
		// Paragraphs and list items follow each other with no space, and errors name inner addresses.
		field.Rewrite(outcome, "description", func(markup string) string {
			return c.Exposure().Text(wordpress.PlainText(strings.ReplaceAll(markup, "><", "> <")))
		})
		return tools.Reply(outcome)
	},
})
