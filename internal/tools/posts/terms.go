package posts

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var termResource = tools.DeclareResource(tools.Resource{
	Kind: "term", Locate: termRoute,
	State: []string{"name", "slug", "description", "parent"}, Returned: []string{"name", "slug", "link"},
	CreateTiers: policy.Write, UpdateTiers: policy.Publish, DeleteTiers: policy.Publish,
	Verify: func(ctx context.Context, c *tools.Call, e *tools.Edit, stored field.Map) string {
		if strings.Contains(stored.String("link"), "?taxonomy=") {
			return "" // That is the link of a term without a page.
		}
		return c.VerifyMove(ctx, e.Current.String("link"), stored.String("link"))
	},
})

var (
	taxonomyArg = schema.Identifier("taxonomy", "").Default(`"category"`)
	termIDArg   = schema.ID("id", "").Require()
	termNameArg = schema.String("name", "").MaxLength(200)
	termArgs    = []schema.Property{
		taxonomyArg,
		schema.Identifier("slug", "").MaxLength(200),
		schema.String("description", ""),
		schema.Integer("parent", "0 for none."),
	}
)

var _ = tools.Declare(tools.Tool{
	Name: "list_terms", Title: "List terms", Tier: policy.Read, Hints: tools.Reads, Lists: "term",
	Description: "List categories, tags (post_tag) or other terms, with counts of posts.",
	Args:        tools.Paged(taxonomyArg, tools.SearchArg, tools.IDsArg, schema.Integer("parent", "0 for the top level.")),
	Run:         listTerms,
})

var _ = tools.Declare(tools.Tool{
	Name: "create_term", Title: "Create a term", Tier: policy.Write, Capabilities: []string{"edit_posts", "manage_categories"},
	Description: "Create a category, tag (post_tag) or other term. update_post puts terms on a post.",
	Args:        slices.Concat([]schema.Property{termNameArg.Require()}, termArgs),
	Run:         termResource.PlanSave,
})

var _ = tools.Declare(tools.Tool{
	Name: "update_term", Title: "Update a term", Tier: policy.Publish, Capabilities: []string{"manage_categories"},
	Hints:       tools.Hints{Destructive: true, Idempotent: true},
	Description: "Change the given fields of a term. Visitors see it at once, and a new slug changes the term's URL.",
	Args:        slices.Concat([]schema.Property{termIDArg, termNameArg}, termArgs),
	Run:         termResource.PlanSave,
})

var _ = tools.Declare(tools.Tool{
	Name: "delete_term", Title: "Delete a term", Tier: policy.Dangerous | policy.Publish, Capabilities: []string{"manage_categories"},
	Hints: tools.Hints{Destructive: true, Idempotent: true}, Confirm: true,
	Description: "Delete a term for good, and take it off every post. The posts stay. This cannot be undone.",
	Args:        []schema.Property{termIDArg, taxonomyArg},
	Run:         termResource.PlanDelete,
})

func listTerms(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	taxonomy, err := tools.FindTaxonomy(ctx, c, c.Args.String(taxonomyArg.Name))
	if err != nil {
		return tools.Plan{}, err
	}
	terms := tools.Listing{
		Route: taxonomy.Route, Filters: map[string]string{"ids": "include", "parent": "parent"},
		Query:  url.Values{"search": {termEscaper.Replace(plainName(c.Args.String(tools.SearchArg.Name)))}},
		Fields: []string{"id", "name", "slug", "description", "parent", "count"},
		Shape:  func(_ *tools.Call, term field.Map) { field.Rewrite(term, "name", plainName) },
	}
	if taxonomy.Hierarchical {
		terms.Query.Set("orderby", "slug") // These routes take no offset, and many terms share a name. A slug is unique, and begins as its name does.
	} else {
		terms.SortKey = func(term field.Map) string { return looseName(term.String("name")) }
	}
	return terms.Run(ctx, c)
}

func termRoute(ctx context.Context, c *tools.Call, name string) (string, error) {
	taxonomy, err := tools.FindTaxonomy(ctx, c, name)
	return taxonomy.Route, err
}
