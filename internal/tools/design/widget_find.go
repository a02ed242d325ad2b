package design

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/find"
)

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
