package tools

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var templateResource = declareResource(resource{
	kind: "template", locate: templateRoute, versioned: true,
	state: []string{"title", "description", "content", "source"}, extra: []string{"has_theme_file", "origin", "_links"}, returned: []string{"source"},
	create: policy.Publish, update: policy.Publish, remove: policy.Publish,
	check: checkTemplate,
})

var (
	templateTypeArg = schema.Enum("type", "A whole page's template, or a part such as the header.", "wp_template", "wp_template_part").Default(`"wp_template"`)
	markupPartArg   = schema.ID("part", "Which part of long markup to return.")
	// An id becomes part of a route.
	templateID = regexp.MustCompile(`^\w[\w.@ -]*(/\w[\w.@ -]*)?//[\w%-]+$`)
)

var _ = declare(Tool{
	Name: "list_templates", Title: "List templates", Tier: policy.Read, Capabilities: []string{"edit_theme_options", "edit_posts"}, Hints: Reads,
	Description: "List a block theme's templates or template parts. With id, get that one's block markup and version.",
	Args:        paged(templateTypeArg, schema.Identifier("id", "Such as twentytwentyfive//single."), markupPartArg, searchArg),
	Run:         listTemplates,
})

var _ = declare(Tool{
	Name: "save_template", Title: "Save a template", Tier: policy.Publish, Capabilities: designers, Hints: Hints{Destructive: true},
	Description: "Change a template or template part by id, or create one by slug. Every page that uses it changes at once. The theme's files stay as they are.",
	Args: []schema.Property{
		templateTypeArg,
		schema.Identifier("id", "The one to change, from list_templates."),
		schema.Identifier("slug", "For a new one, such as page-contact."),
		schema.String("content", "The whole block markup."),
		schema.Identifier("version", "From list_templates. Required to replace content."),
		schema.String("title", "Its name in the site editor."),
		schema.String("description", "What it is for."),
		schema.Boolean("reset", "Drop the site's changes, and go back to the theme's file."),
		deleteArg, ConfirmArg,
	},
	Run: saveTemplate,
})

var _ = declare(Tool{
	Name: "list_patterns", Title: "List patterns", Tier: policy.Read, Capabilities: []string{"edit_posts"}, Hints: Reads,
	Description: "List the ready-made block patterns of the theme and WordPress. With name, get that one's markup to copy into a post. " +
		"The site's own and synced patterns are posts: use the post tools with type wp_block.",
	Args: paged(searchArg, schema.Identifier("name", "Such as twentytwentyfive/hero-book."), markupPartArg),
	Run:  listPatterns,
})

func templateRoute(_ context.Context, _ *Call, typ string) (string, error) {
	if typ == "wp_template_part" {
		return "/wp/v2/template-parts", nil
	}
	return "/wp/v2/templates", nil
}

// templateEdit names the template of the call's arguments, if they name one.
func templateEdit(c *Call) (*resourceEdit, error) {
	id := c.Args.String("id")
	if id != "" && !templateID.MatchString(id) {
		return nil, BadArgument("id", "%.80q is not of the form theme//slug; list_templates gives the ids", id)
	}
	return &resourceEdit{Change: Change{Type: c.Args.String("type"), Thing: id, Sent: dropByteOrderMark(pickFields(c.Args, templateResource.state))}}, nil
}

func listTemplates(ctx context.Context, c *Call) (Result, error) {
	e, err := templateEdit(c)
	if err == nil {
		err = templateResource.address(ctx, c, e)
	}
	if err != nil {
		return Result{}, err
	}
	if e.Thing == "" {
		return listing{route: e.request.Route, unpaged: true, fields: []string{"id", "title", "description", "source", "area"}}.run(ctx, c)
	}
	c.Target = "template:" + e.Thing
	if err := templateResource.read(ctx, c, e); err != nil {
		return Result{}, err
	}
	return replyMarkup(c, mergeFields(e.Before, Fields{"id": schema.Quote(e.Thing), "version": schema.Quote(digestFields(e.Before))}))
}

func saveTemplate(ctx context.Context, c *Call) (Result, error) {
	e, err := templateEdit(c)
	if err != nil {
		return Result{}, err
	}
	reset, remove := c.Args.Bool("reset"), c.Args.Bool(deleteArg.Name)
	asked := slices.DeleteFunc([]bool{reset, remove, len(e.Sent) > 0}, func(is bool) bool { return !is })
	switch {
	case len(asked) != 1:
		return Result{}, Fail(ReasonBadArguments, "Give exactly one of: fields to change (content, title, description), reset, or delete.")
	case (e.Thing != "") == c.Args.Has("slug"), e.Thing == "" && (reset || remove):
		return Result{}, BadArgument("id", "give id for a template that exists, or slug and content for a new one")
	case reset:
		e.Sent["source"] = schema.Quote("theme")
	case remove:
		e.Sent = nil
	}
	return templateResource.change(ctx, c, e)
}

func checkTemplate(ctx context.Context, c *Call, e *resourceEdit) error {
	switch source := e.Sent.String("source"); {
	case e.deleting():
		return nil
	case e.creating():
		e.body["slug"] = c.Args["slug"]
	case source != "" && source != "custom":
		// WordPress resets by deleting the site's copy, without looking whether a file lies beneath it.
		if e.Before.String("source") != "custom" || !e.current.Bool("has_theme_file") && e.current.String("origin") != "plugin" {
			return BadArgument("reset", "%s is not a changed copy of a theme's file, so there is nothing to go back to", e.Thing)
		}
		e.Sent, e.body = Fields{"source": e.Sent["source"]}, Fields{"source": schema.Quote("theme")}
		return nil
	case e.undoing == nil && (e.Sent.Has("content") || c.Args.Has("version")):
		if !c.Args.Has("version") {
			return BadArgument("version", "replacing content needs the version that list_templates gives for this id")
		}
		if c.Args.String("version") != digestFields(e.Before) {
			stale := Refuse("stale_version", "%s has changed since you read it. Nothing was saved. Read it again with list_templates, and make your edit on that.", e.Thing)
			if e.Sent.Has("content") {
				stale.Fields = map[string]string{"diff": staleDiff("the content that you sent", e.Sent.String("content"), e.Before.String("content"))}
			}
			return stale
		}
	}
	if err := e.refuseLoss(ctx, c); err != nil || e.undoing != nil || !e.Sent.Has("content") {
		return err
	}
	before, after := e.Before.String("content"), e.Sent.String("content")
	return cmp.Or(refuseOnePart(before, after), refuseBroken(before, after))
}

func listPatterns(ctx context.Context, c *Call) (Result, error) {
	const route = "/wp/v2/block-patterns/patterns"
	name := c.Args.String("name")
	if name == "" {
		return listing{route: route, unpaged: true, fields: []string{"name", "title", "description", "categories"}}.run(ctx, c)
	}
	// No route gives a single pattern.
	patterns, err := wordpress.Get[[]Fields](ctx, c.WP, route, url.Values{"_fields": {"name,title,content"}})
	if err != nil {
		return Result{}, err
	}
	for _, pattern := range patterns {
		if strings.EqualFold(pattern.String("name"), name) {
			return replyMarkup(c, pattern)
		}
	}
	return Result{}, BadArgument("name", "there is no pattern %.80q; leave name out to list them", name)
}

// replyMarkup returns an item, with only the part of its content that was asked for if it is long.
func replyMarkup(c *Call, item Fields) (Result, error) {
	parts, part := blocks.Split(item.String("content")), max(c.Args.Int(markupPartArg.Name), 1)
	if part > len(parts) {
		return Result{}, BadArgument(markupPartArg.Name, "the last part is %d", len(parts))
	}
	if len(parts) > 1 {
		item["content"] = schema.Quote(parts[part-1])
		item["part"], item["parts"] = jsontext.Value(strconv.Itoa(part)), jsontext.Value(strconv.Itoa(len(parts)))
		item["note"] = schema.Quote(fmt.Sprintf("This is part %d of %d. Join all of them before you save the content.", part, len(parts)))
	}
	return Reply(item)
}
