package tools

import (
	"context"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// WordPress grants view_site_health_checks on the fly, to whoever may install plugins.
var _ = declare(Tool{
	Name: "site_health", Title: "Check site health", Tier: policy.Read, Capabilities: []string{"install_plugins", "view_site_health_checks"}, Hints: Reads,
	Description: "Run one of the Site Health tests that WordPress offers over REST. Its status is good, recommended or critical.",
	Args: []schema.Property{
		schema.Enum("test", "Which test.", "background-updates", "loopback-requests", "https-status", "dotorg-communication", "page-cache").
			Default(`"background-updates"`),
	},
	Run: func(ctx context.Context, c *Call) (Result, error) {
		test := c.Args.String("test")
		outcome, err := wordpress.Get[Fields](ctx, c.WP, "/wp-site-health/v1/tests/"+test, nil)
		if err != nil {
			return Result{}, err
		}
		outcome = mergeFields(pickFields(outcome, []string{"status", "label", "description"}), Fields{"test": schema.Quote(test)})
		// Paragraphs and list items follow each other with no space, and errors name inner addresses.
		rewriteField(outcome, "description", func(markup string) string {
			return c.exposure().Text(wordpress.PlainText(strings.ReplaceAll(markup, "><", "> <")))
		})
		return Reply(outcome)
	},
})
