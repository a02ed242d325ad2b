package design

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// A theme with no menu in a location shows the first menu that it finds, so even a new one is live.
var menuResource = tools.DeclareResource(tools.Resource{
	Kind: "menu", Route: "/wp/v2/menus",
	State:       []string{"name", "description", "locations", "auto_add"},
	CreateTiers: policy.Publish, UpdateTiers: policy.Publish, DeleteTiers: policy.Publish,
	Check: checkMenu, Verify: verifyMenu,
})

const menuItemsRoute = "/wp/v2/menu-items"

var menuItemResource = tools.DeclareResource(tools.Resource{
	Kind: "menu_item", Route: menuItemsRoute,
	State:       []string{"menus", "title", "url", "type", "object", "object_id", "parent", "menu_order", "status"},
	Returned:    []string{"url", "menu_order"},
	CreateTiers: policy.Publish, UpdateTiers: policy.Publish, DeleteTiers: policy.Publish,
	Extra: []string{"_links"},
	Check: checkMenuItem, Verify: verifyMenuItem,
})

var designers = []string{"edit_theme_options"}

var _ = tools.Declare(tools.Tool{
	Name: "save_menu", Title: "Save a menu", Tier: policy.Publish, Capabilities: designers, Hints: tools.Hints{Destructive: true},
	Description: "Create a classic menu, or with id change or delete one. Add its links with save_menu_item.",
	Args: []schema.Property{
		schema.ID("id", "The menu to change. Leave out to create one."),
		schema.String("name", ""),
		schema.Strings("locations", "All the theme locations that show it, from list_menus.").MaxItems(50),
		schema.Boolean("auto_add", "Add new top-level pages to it."),
		tools.DeleteArg, tools.ConfirmArg,
	},
	Run: menuResource.PlanSave,
})

var _ = tools.Declare(tools.Tool{
	Name: "save_menu_item", Title: "Save a menu item", Tier: policy.Publish, Capabilities: designers, Hints: tools.Hints{Destructive: true},
	Description: "Add a link to the end of a classic menu, or with id change, move, hide or delete one. It leads to a url, or to the post or term in object_id.",
	Args: []schema.Property{
		schema.ID("id", "The item to change. Leave out to add one."),
		schema.ID("menu", "The menu that holds it. Required for a new item."),
		schema.String("title", "The link's text. Default: the title of what it leads to."),
		schema.Identifier("url", "Where a custom link leads."),
		schema.ID("object_id", "The post, page or term that it leads to."),
		schema.Enum("type", "What object_id names. Default: post_type, which covers pages.", "post_type", "taxonomy", "custom"),
		schema.Integer("parent", "The item that it sits under, or 0."),
		schema.ID("menu_order", "Its position in the whole menu, as list_menus numbers them. Other items make room."),
		schema.Enum("status", "draft hides it from visitors, and can be undone.", "publish", "draft"),
		tools.DeleteArg, tools.ConfirmArg,
	},
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		args := maps.Clone(c.Args)
		field.Rename(args, "menu", "menus")
		return menuItemResource.PlanFields(ctx, c, field.Pick(args, menuItemResource.State))
	},
})

func checkMenu(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	if !e.Creating() && !e.Deleting() {
		// An update that leaves the description out empties it.
		e.Body = field.Merge(field.Pick(e.Before, []string{"description"}), e.Body)
	}
	gained := slices.DeleteFunc(e.Sent.Strings("locations"), func(name string) bool { return slices.Contains(e.Before.Strings("locations"), name) })
	if len(gained) == 0 {
		return nil
	}
	locations, err := menuLocations(ctx, c)
	for _, location := range locations {
		if location.Menu != 0 && slices.Contains(gained, location.Name) {
			e.Final = fmt.Sprintf("It took the location %s from menu %d; give it back with save_menu.", location.Name, location.Menu)
		}
	}
	return err
}

func checkMenuItem(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	if err := e.RefuseLoss(ctx, c); err != nil {
		return err
	}
	if e.Undoing == nil && e.Sent.Has("object_id") {
		// An empty object makes WordPress look it up anew; the old one would stay otherwise.
		e.Body["object"] = schema.Quote("")
		if !e.Sent.Has("type") && e.Before.String("type") != "taxonomy" {
			e.Body["type"] = schema.Quote("post_type")
		}
	} else if e.Undoing == nil && e.Alters("url") && !e.Sent.Has("type") {
		e.Body["type"], e.Body["object"] = schema.Quote("custom"), schema.Quote("custom")
	}
	if e.Creating() && !e.Sent.Has("menus") {
		return fault.BadArgument("menu", "a new item needs the id of its menu, from list_menus")
	}
	if err := guardLinkedPost(ctx, c, e); err != nil {
		return err
	}
	return placeMenuItem(ctx, c, e)
}

// guardLinkedPost needs pii for an item that leads, or would lead, to a private post. Its result and its undo copy hold
// that post's title and address.
func guardLinkedPost(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	links := []field.Map{e.Before, field.Merge(e.Before, e.Body)}
	if e.Private = slices.ContainsFunc(links, func(item field.Map) bool { return item.String("type") == "post_type" }); c.Holds(policy.PII) {
		return nil // The post may be private, and finding out would cost a request.
	}
	open, err := openLinks(ctx, c, links)
	if e.Private = slices.Contains(open, false); err == nil && e.Private {
		c.Need(policy.PII, "This item leads to something that is private or has a password, or that this user cannot read.")
	}
	return err
}
