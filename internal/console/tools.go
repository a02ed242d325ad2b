package console

import (
	"context"
	"net/url"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

type toolList struct {
	Groups         []toolGroup
	Offered, Total int
	Problems       []sources.Problem
}

// toolGroup holds the tools whose last tier is this one.
type toolGroup struct {
	page.Tier
	Tools []toolRow
}

type toolRow struct {
	admin.Tool
	Waits bool // every call needs approval
}

var toolsScreen = newScreen[toolList]("tools.html", "/tools", page.Frame{Title: "Tools"})

func (v *visit) tools(ctx context.Context) error {
	all, err := admin.ListTools(ctx, v.Request, struct{}{})
	if err != nil {
		return err
	}
	list, rows := toolList{Total: len(all)}, map[policy.Tiers][]toolRow{}
	for _, tool := range all {
		tiers := tool.Tiers.Each()
		last := tiers[len(tiers)-1]
		rows[last] = append(rows[last], toolRow{Tool: tool, Waits: v.Endpoint.Approval.Covers(tool.ID, tool.Tiers)})
		if tool.State == admin.ToolOffered {
			list.Offered++
		}
	}
	for _, tier := range page.Tiers(policy.All) {
		if len(rows[tier.Tier]) > 0 {
			list.Groups = append(list.Groups, toolGroup{Tier: tier, Tools: rows[tier.Tier]})
		}
	}
	if admin.Manages(v.Request) {
		list.Problems = v.View(ctx).Problems
	}
	return toolsScreen.show(ctx, v, list)
}

func (v *visit) switchTool(ctx context.Context) error {
	name, on := v.r.PostForm.Get("off"), v.r.PostForm.Has("on")
	if on {
		name = v.r.PostForm.Get("on")
	}
	if reach, err := admin.SwitchTool(ctx, v.Request, name, on); err != nil || reach.Pending {
		return v.conclude(ctx, "/tools", notice{Text: withWarnings("The tool is off.", reach.Warnings)}, err)
	}
	page.Redirect(v.w, v.link("/tools#tool-"+url.PathEscape(name)))
	return nil
}
