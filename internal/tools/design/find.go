package design

import (
	"context"
	"maps"
	"net/url"
	"slices"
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

func searchWidgets(ctx context.Context, s *find.Search) error {
	if !s.Call.User.Can("edit_theme_options") {
		s.Skip("widgets", "WordPress does not let this user edit them")
		return nil
	}
	widgets, err := readWidgets(ctx, s.Call)
	for _, widget := range widgets {
		if err == nil && widget.Has("settings") {
			err = s.Add(ctx, widgetThing(widget))
		} else if err == nil && widget.String("area") != inactiveArea {
			s.Skip("widget:"+widget.String("id"), "it keeps its settings out of WordPress's REST API")
		}
	}
	return err
}

// widgetThing leaves out the settings that are switches, such as an order or a size, which a replacement could break.
func widgetThing(widget field.Map) find.Thing {
	own, settings := []string{"title", "content"}, widget.Object("settings")
	texts := slices.Concat(find.Texts(widget, own...), find.Texts(settings, "text", "caption", "alt", "description"))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if strings.HasSuffix(name, "url") && settings[name].Kind() == '"' {
			texts = append(texts, match.Field{Name: name, Value: settings.String(name), Format: match.Address})
		}
	}
	return find.Thing{
		Target: "widget:" + widget.String("id"), Type: widget.String("type"), Title: widget.String("title"), Texts: texts,
		Change: func(changed field.Map) []tools.Invocation {
			args := field.Pick(changed, own)
			if others := field.Pick(changed, slices.Collect(maps.Keys(settings))); len(others) > 0 {
				args["settings"] = others.JSON()
			}
			return find.Call("save_widget", args, field.Map{"id": widget["id"], "version": versionOf(widget, widgetResource)})
		},
	}
}
