package design

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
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

var templateResource = tools.DeclareResource(tools.Resource{
	Kind: "template", Locate: templateRoute, Versioned: true,
	State: []string{"title", "description", "content", "source"}, Extra: []string{"has_theme_file", "origin", "_links"}, Returned: []string{"source"},
	CreateTiers: policy.Publish, UpdateTiers: policy.Publish, DeleteTiers: policy.Publish,
	Check: checkTemplate, Verify: verifyTemplate,
})

var (
	templateTypeArg = schema.Enum("type", "", "wp_template", "wp_template_part").Default(`"wp_template"`)
	markupPartArg   = schema.ID("part", "Of long markup.")
	// An id becomes part of a route.
	templateID = regexp.MustCompile(`^\w[\w.@ -]*(/\w[\w.@ -]*)?//[\w%-]+$`)
)

var _ = tools.Declare(tools.Tool{
	Name: "list_templates", Title: "List templates", Tier: policy.Read, Capabilities: []string{"edit_theme_options", "edit_posts"}, Hints: tools.Reads, Lists: "template",
	Description: "List a block theme's templates or template parts. With id, get that one's block markup and version.",
	Args: tools.Paged(templateTypeArg, schema.Identifier("id", "Such as twentytwentyfive//single."), markupPartArg,
		schema.Boolean("outline", "With id: positions for edit_block."), tools.SearchArg),
	Run: listTemplates,
})

var _ = tools.Declare(tools.Tool{
	Name: "save_template", Title: "Save a template", Tier: policy.Publish, Capabilities: designers, Hints: tools.Hints{Destructive: true},
	Description: "Change a template or template part by id, or create one by slug. Every page that uses it changes at once. The theme's files stay as they are.",
	Args: []schema.Property{
		templateTypeArg,
		schema.Identifier("id", "The one to change, from list_templates."),
		schema.Identifier("slug", "For a new one, such as page-contact."),
		schema.String("content", "The whole block markup."), tools.ContentFormatArg,
		schema.Identifier("version", "From list_templates. Required to replace content."),
		schema.String("title", "Its name in the site editor."),
		schema.String("description", "What it is for."),
		schema.Boolean("reset", "Drop the site's changes, and go back to the theme's file."),
		tools.DeleteArg, tools.ConfirmArg,
	},
	Run: saveTemplate,
})

var _ = tools.Declare(tools.Tool{
	Name: "list_patterns", Title: "List patterns", Tier: policy.Read, Capabilities: []string{"edit_posts"}, Hints: tools.Reads, Lists: "pattern",
	Description: "List the ready-made block patterns of the theme and WordPress. edit_block inserts them by name. With name, get that one's markup. " +
		"The site's own and synced patterns are posts: use the post tools with type wp_block.",
	Args: tools.Paged(tools.SearchArg, schema.Identifier("name", "Such as twentytwentyfive/hero-book."), markupPartArg),
	Run:  listPatterns,
})

func templateRoute(_ context.Context, _ *tools.Call, typ string) (string, error) {
	if typ == "wp_template_part" {
		return "/wp/v2/template-parts", nil
	}
	return "/wp/v2/templates", nil
}

// templateEdit names the template of the call's arguments, if they name one.
func templateEdit(c *tools.Call) (*tools.Edit, error) {
	id := c.Args.String("id")
	if id != "" && !templateID.MatchString(id) {
		return nil, fault.BadArgument("id", "%.80q is not of the form theme//slug; list_templates gives the ids", id)
	}
	return &tools.Edit{Change: change.Change{Type: c.Args.String("type"), Thing: id, Sent: field.DropByteOrderMark(field.Pick(c.Args, templateResource.State))}}, nil
}

func listTemplates(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	e, err := templateEdit(c)
	if err == nil {
		err = templateResource.Address(ctx, c, e)
	}
	if err != nil {
		return tools.Plan{}, err
	}
	if e.Thing == "" {
		return tools.Listing{Route: e.Request.Route, Unpaged: true, Fields: []string{"id", "title", "description", "source", "area"}}.Run(ctx, c)
	}
	c.Target = "template:" + e.Thing
	if err := templateResource.Read(ctx, c, e); err != nil {
		return tools.Plan{}, err
	}
	item := field.Merge(e.Before, field.Map{"id": schema.Quote(e.Thing), "version": schema.Quote(field.Digest(e.Before))})
	if c.Args.Bool("outline") {
		return replyOutline(item)
	}
	return replyMarkup(c, item)
}

func saveTemplate(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	e, err := templateEdit(c)
	if err == nil {
		err = tools.ConvertContent(ctx, c, e.Sent)
	}
	if err != nil {
		return tools.Plan{}, err
	}
	reset, remove := c.Args.Bool("reset"), c.Args.Bool(tools.DeleteArg.Name)
	asked := slices.DeleteFunc([]bool{reset, remove, len(e.Sent) > 0}, func(is bool) bool { return !is })
	switch {
	case len(asked) != 1:
		return tools.Plan{}, fault.BadArguments.Errorf("Give exactly one of: fields to change (content, title, description), reset, or delete.")
	case (e.Thing != "") == c.Args.Has("slug"), e.Thing == "" && (reset || remove):
		return tools.Plan{}, fault.BadArgument("id", "give id for a template that exists, or slug and content for a new one")
	case reset:
		e.Sent["source"] = schema.Quote("theme")
	case remove:
		e.Sent = nil
	}
	return templateResource.Plan(ctx, c, e)
}

func checkTemplate(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	switch source := e.Sent.String("source"); {
	case e.Deleting():
		return nil
	case e.Creating():
		e.Body["slug"] = c.Args["slug"]
	case source != "" && source != "custom":
		// WordPress resets by deleting the site's copy, without looking whether a file lies beneath it.
		if e.Before.String("source") != "custom" || !e.Current.Bool("has_theme_file") && e.Current.String("origin") != "plugin" {
			return fault.BadArgument("reset", "%s is not a changed copy of a theme's file, so there is nothing to go back to", e.Thing)
		}
		e.Sent, e.Body = field.Map{"source": e.Sent["source"]}, field.Map{"source": schema.Quote("theme")}
		return nil
	}
	if err := checkVersion(c, e, "list_templates"); err != nil {
		return err
	}
	if e.Undoing == nil && e.Sent.Has("content") {
		if err := tools.RefuseOnePart(e.Before.String("content"), e.Sent.String("content")); err != nil {
			return err
		}
	}
	return checkTemplateContent(ctx, c, e)
}

func listPatterns(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	const route = tools.PatternsRoute
	name := c.Args.String("name")
	if name == "" {
		return tools.Listing{Route: route, Unpaged: true, Fields: []string{"name", "title", "description", "categories"}}.Run(ctx, c)
	}
	// No route gives a single pattern.
	patterns, err := wordpress.Get[[]field.Map](ctx, c.WP, route, url.Values{"_fields": {"name,title,content"}})
	if err != nil {
		return tools.Plan{}, err
	}
	for _, pattern := range patterns {
		if strings.EqualFold(pattern.String("name"), name) {
			c.Target = "pattern:" + pattern.String("name")
			return replyMarkup(c, pattern)
		}
	}
	return tools.Plan{}, fault.BadArgument("name", "there is no pattern %.80q; leave name out to list them", name)
}

// replyMarkup returns an item, with only the part of its content that was asked for if it is long.
func replyMarkup(c *tools.Call, item field.Map) (tools.Plan, error) {
	parts, part := blocks.Split(item.String("content")), max(c.Args.Int(markupPartArg.Name), 1)
	if part > len(parts) {
		return tools.Plan{}, fault.BadArgument(markupPartArg.Name, "the last part is %d", len(parts))
	}
	if len(parts) > 1 {
		item["content"] = schema.Quote(parts[part-1])
		item["part"], item["parts"] = field.Encode(part), field.Encode(len(parts))
		item["note"] = schema.Quote(fmt.Sprintf("This is part %d of %d. Join all of them before you save the content.", part, len(parts)))
	}
	return tools.Reply(item)
}
