package design

import (
	"context"
	"net/url"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/find"
)

func init() {
	find.Register(find.Kind{Name: "templates", Search: searchTemplates}, find.Kind{Name: "menus", Search: searchMenus}, find.Kind{Name: "widgets", Search: searchWidgets})
}

func searchTemplates(ctx context.Context, s *find.Search) error {
	for _, typ := range templateTypeArg.Schema.Enum {
		route, _ := templateRoute(ctx, s.Call, typ)
		err := s.Collection(ctx, find.Collection{
			Name: strings.TrimPrefix(route, "/wp/v2/"), Route: route, Unpaged: true, Fields: append([]string{"id"}, templateResource.State...),
			Thing: func(item field.Map) (find.Thing, error) {
				return find.Thing{
					Target: "template:" + item.String("id"), Type: typ, Title: item.String("title"), Texts: find.Texts(item, "content"),
					Change: func(changed field.Map) []tools.Invocation {
						return find.Call("save_template", changed, field.Map{"id": item["id"], "type": schema.Quote(typ), "version": versionOf(item, templateResource)})
					},
				}, nil
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// searchMenus searches classic menus. A block theme's are posts.
func searchMenus(ctx context.Context, s *find.Search) error {
	if !s.Call.User.Can("edit_theme_options") {
		s.Skip("classic menus", "WordPress does not let this user edit them")
		return nil
	}
	return s.Collection(ctx, find.Collection{
		Name: "classic menus", Route: menuItemsRoute, Query: url.Values{"status": {"publish,draft"}},
		Fields: []string{"id", "title", "url", "type", "object", "object_id"},
		Public: func(items []field.Map) ([]bool, error) { return openLinks(ctx, s.Call, items) },
		Thing: func(item field.Map) (find.Thing, error) {
			thing := find.Thing{
				Target: "menu_item:" + item.String("id"), Title: item.String("title"),
				Change: func(changed field.Map) []tools.Invocation {
					return find.Call("save_menu_item", changed, field.Map{"id": item["id"]})
				},
			}
			// An item with no title of its own shows that of its post or term, and follows when that changes.
			linked := map[string]string{"post_type": "post:", "taxonomy": "term:"}[item.String("type")] + item.String("object_id")
			if !s.Titled(linked, thing.Title) {
				thing.Texts = find.Texts(item, "title")
			}
			if item.String("type") == "custom" {
				thing.Texts = append(thing.Texts, match.Field{Name: "url", Value: item.String("url"), Format: match.Address})
			}
			return thing, nil
		},
	})
}
