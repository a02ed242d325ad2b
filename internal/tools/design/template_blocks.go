package design

import (
	"cmp"
	"context"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func init() { tools.EditTemplateBlock = editTemplateBlock }

func editTemplateBlock(ctx context.Context, c *tools.Call, edit blocks.Edit) (tools.Plan, error) {
	id, typ := c.Args.String("template"), cmp.Or(c.Args.String("type"), "wp_template")
	if !templateID.MatchString(id) {
		return tools.Plan{}, fault.BadArgument("template", "%.80q is not of the form theme//slug; list_templates gives the ids", id)
	}
	if !slices.Contains(templateTypeArg.Schema.Enum, typ) {
		return tools.Plan{}, fault.BadArgument("type", "with template it is wp_template (default) or wp_template_part, not %.80q", typ)
	}
	// Whoever keeps agents from save_template means to keep them from templates. The plan itself needs publish.
	need := policy.Need{Tool: "save_template", Base: c.Tool.Tier, Capabilities: designers}
	if reason := c.Access.Decide(need); reason == fault.ToolNotOffered { // A client would hear that edit_block is unknown.
		return tools.Plan{}, fault.BadArgument("template", "this site does not offer save_template, so templates cannot be edited")
	} else if reason != "" {
		return tools.Plan{}, reason.Errorf("Editing a template needs all that save_template needs. %s", c.Access.Explain(reason, need))
	}
	c.StandsFor = need.Tool
	resource := *templateResource
	resource.Check = func(ctx context.Context, c *tools.Call, e *tools.Edit) error {
		if err := checkVersion(c, e, "list_templates"); err != nil {
			return err
		}
		markup, err := tools.ApplyBlockEdit(edit, e.Before.String("content"), "template", need.Tool)
		if err != nil {
			return err
		}
		e.Sent["content"] = schema.Quote(markup)
		e.Body["content"] = e.Sent["content"]
		return checkTemplateContent(ctx, c, e)
	}
	return resource.Plan(ctx, c, &tools.Edit{Change: change.Change{Type: typ, Thing: id, Sent: field.Map{}}})
}

func checkTemplateContent(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	if err := e.RefuseLoss(ctx, c); err != nil || e.Undoing != nil || !e.Sent.Has("content") {
		return err
	}
	before, after := e.Before.String("content"), e.Sent.String("content")
	if err := tools.RefuseBroken(before, after); err != nil {
		return err
	}
	return tools.ReviewBlocks(ctx, c, before, after)
}

// replyOutline gives a template's blocks and their positions in place of its markup.
func replyOutline(item field.Map) (tools.Plan, error) {
	doc, err := blocks.Parse(item.String("content"))
	if err != nil {
		return tools.Plan{}, fault.BrokenMarkup.Errorf("This template has no outline: %v.", err)
	}
	delete(item, "content")
	return tools.Reply(struct {
		Item     field.Map      `json:",embed"`
		Outline  []blocks.Entry `json:"outline"`
		Problems []string       `json:"problems,omitempty"`
	}{item, doc.Outline(), doc.Problems})
}
