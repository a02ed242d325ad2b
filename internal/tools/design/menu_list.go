package design

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var _ = tools.Declare(tools.Tool{
	Name: "list_menus", Title: "List menus", Tier: policy.Read, Capabilities: []string{"edit_theme_options", "edit_posts"}, Hints: tools.Reads, Lists: "menu",
	Description: "List classic menus, one menu's items, or the theme's menu locations. A block theme's menus are posts of type wp_navigation.",
	Args:        tools.Paged(schema.ID("menu", ""), schema.Boolean("locations", "")),
	Run:         listMenus,
})

func listMenus(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	switch {
	case c.Args.Bool("locations"):
		c.Lists = "menu_location"
		locations, err := menuLocations(ctx, c)
		if err != nil {
			return tools.Plan{}, err
		}
		return tools.Reply(tools.PageOf(c, locations))
	case c.Args.Has("menu"):
		c.Target, c.Lists = menuResource.Kind+":"+c.Args.String("menu"), menuItemResource.Kind
		items := tools.Listing{
			Route: menuItemResource.Route, Filters: map[string]string{"menu": "menus"},
			Fields:  []string{"id", "title", "url", "type", "object", "object_id", "parent", "menu_order", "status"},
			SortKey: func(item field.Map) string { return item.String("menu_order") },
		}
		c.UsePII()
		if c.Exposure() == policy.Hidden {
			items.Sift = withholdPrivateLinks
		}
		if c.User.Can("edit_theme_options") {
			items.Query = url.Values{"status": {"publish,draft"}, "context": {"edit"}}
		}
		return items.Run(ctx, c)
	}
	return tools.Listing{Route: menuResource.Route, Fields: []string{"id", "name", "locations", "auto_add"}}.Run(ctx, c)
}

type menuLocation struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Menu        int    `json:"menu"`
}

// Thing names the item on the trail.
func (l menuLocation) Thing() tools.Thing { return tools.Thing{ID: l.Name} }

func menuLocations(ctx context.Context, c *tools.Call) ([]menuLocation, error) {
	resp, err := c.WP.Do(ctx, wordpress.Request{Route: "/wp/v2/menu-locations"})
	// PHP writes an empty map as [].
	if err != nil || jsontext.Value(resp.Body).Kind() == '[' {
		return nil, err
	}
	byName, err := wordpress.Decode[map[string]menuLocation](resp)
	return slices.SortedFunc(maps.Values(byName), func(a, b menuLocation) int { return cmp.Compare(a.Name, b.Name) }), err
}

// withholdPrivateLinks takes the title and address from each item that leads to something that needs pii.
func withholdPrivateLinks(ctx context.Context, c *tools.Call, items []field.Map) ([]field.Map, error) {
	open, err := openLinks(ctx, c, items)
	for i, item := range items {
		if !open[i] {
			delete(item, "title")
			delete(item, "url")
			item["withheld"] = schema.Quote("It leads to something that may be private, so its title and address need the pii tier.")
		}
	}
	return items, err
}

// openLinks reports, for each menu item, whether a caller without pii may see what it leads to. An item shows the title
// and address of its post or term, whatever that is. It costs a request for each post type.
func openLinks(ctx context.Context, c *tools.Call, items []field.Map) ([]bool, error) {
	open := make([]bool, len(items))
	shape, err := tools.RememberShape(ctx, c, tools.ShapeLife)
	if err != nil {
		return open, err
	}
	openPosts := map[int]bool{}
	for _, kind := range shape.Types {
		var ids []int
		for _, item := range items {
			// A new item does not say yet of which type its post is.
			if id := item.Int("object_id"); item.String("type") == "post_type" && !openPosts[id] && cmp.Or(item.String("object"), kind.Name) == kind.Name {
				ids = append(ids, id)
			}
		}
		if !kind.Public || ids == nil {
			continue
		}
		found, err := posts.Open(ctx, c, kind, ids)
		if err != nil {
			return open, err
		}
		maps.Copy(openPosts, found)
	}
	for i, item := range items {
		switch item.String("type") {
		case "post_type":
			open[i] = openPosts[item.Int("object_id")]
		case "taxonomy":
			open[i] = !slices.ContainsFunc(shape.Taxonomies, func(t tools.Taxonomy) bool { return t.Name == item.String("object") && !t.Public })
		default:
			open[i] = true
		}
	}
	return open, nil
}
