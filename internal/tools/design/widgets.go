package design

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	widgetsRoute = "/wp/v2/widgets"
	// inactiveArea keeps widgets out of sight, with their settings.
	inactiveArea = "wp_inactive_widgets"
)

// Beside raw, instance holds all settings in base64, also of the widgets that keep theirs out of the REST API.
var widgetFields = []string{"id", "id_base", "sidebar", "instance.raw"}

var widgetResource = tools.DeclareResource(tools.Resource{
	Kind: "widget", Route: widgetsRoute, Fields: widgetFields, Shape: shapeWidget, Versioned: true,
	State: []string{"area", "title", "content", "settings"}, Created: []string{"area"},
	CreateTiers: policy.Publish, UpdateTiers: policy.Publish, DeleteTiers: policy.Publish,
	Check: checkWidget, Verify: verifyWidget, Retract: field.Map{"area": schema.Quote(inactiveArea)},
})

var _ = tools.Declare(tools.Tool{
	Name: "list_widgets", Title: "List widgets", Tier: policy.Read, Capabilities: designers, Hints: tools.Reads, Lists: "widget",
	Description: "List a classic theme's widget areas, and their widgets in order.",
	Args:        tools.Paged(),
	Run:         listWidgets,
})

var _ = tools.Declare(tools.Tool{
	Name: "save_widget", Title: "Save a widget", Tier: policy.Publish, Capabilities: designers, Hints: tools.Hints{Destructive: true},
	Description: "Change or move a widget by id, or add one to an area.",
	Args: []schema.Property{
		schema.Identifier("id", ""),
		schema.Identifier("type", "Of a new one: block (default), text, nav_menu…"),
		schema.Identifier("area", inactiveArea+" hides it."),
		schema.ID("position", "From 1."),
		schema.String("title", ""),
		schema.String("content", "Block markup, or a text widget's HTML."), tools.ContentFormatArg,
		schema.Identifier("version", "From list_widgets, to replace content."),
		schema.Map("settings", "Only those to change."),
		tools.DeleteArg, tools.ConfirmArg,
	},
	Run: saveWidget,
})

// contentKey names the setting that holds a type's markup.
func contentKey(typ string) string {
	if typ == "text" {
		return "text"
	}
	return "content"
}

// shapeWidget takes the texts out of a widget's settings, so that they are shown, compared and searched as a post's are.
// A widget that keeps its settings out of the REST API gets none.
func shapeWidget(item field.Map) field.Map {
	if !item.Has("id_base") {
		return item
	}
	widget := field.Map{"id": item["id"], "type": item["id_base"], "area": item["sidebar"]}
	if !item.Object("instance").Has("raw") {
		return widget
	}
	settings := field.Merge(item.Object("instance").Object("raw"), nil)
	for name, key := range map[string]string{"title": "title", "content": contentKey(item.String("id_base"))} {
		if widget[name] = schema.Quote(""); settings[key].Kind() == '"' {
			widget[name] = settings[key]
			delete(settings, key)
		}
	}
	widget["settings"] = settings.JSON()
	return widget
}

func readWidgets(ctx context.Context, c *tools.Call) ([]field.Map, error) {
	widgets, err := wordpress.Get[[]field.Map](ctx, c.WP, widgetsRoute, url.Values{"context": {"edit"}, "_fields": {strings.Join(widgetFields, ",")}})
	for i, item := range widgets {
		widgets[i] = shapeWidget(item)
	}
	return widgets, err
}

func listWidgets(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	areas, err := readAreas(ctx, c)
	if err != nil {
		return tools.Plan{}, err
	}
	widgets, err := readWidgets(ctx, c)
	if err != nil {
		return tools.Plan{}, err
	}
	place := func(widget field.Map) int {
		return slices.IndexFunc(areas, func(a area) bool { return a.ID == widget.String("area") })
	}
	slices.SortStableFunc(widgets, func(a, b field.Map) int { return cmp.Compare(place(a), place(b)) })
	list := tools.MapList(tools.PageOf(c, widgets), func(widget field.Map) field.Map {
		widget = field.Merge(c.MaskContent(widget), field.Map{"version": versionOf(widget, widgetResource)})
		maps.DeleteFunc(widget, func(_ string, value jsontext.Value) bool { return field.IsFiller(value) })
		return widget
	})
	if !slices.ContainsFunc(areas, area.shown) {
		list.Note = "The theme shows no widgets. A block theme has template parts instead: use list_templates."
	}
	return tools.Reply(struct {
		tools.List[field.Map]
		Areas []area `json:"areas"`
	}{list, areas})
}

// An id becomes part of a route.
var widgetID = regexp.MustCompile(`^[\w-]+$`)

func saveWidget(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	id, sent := c.Args.String("id"), field.DropByteOrderMark(field.Pick(c.Args, widgetResource.State))
	if err := tools.ConvertContent(ctx, c, sent); err != nil {
		return tools.Plan{}, err
	}
	moving := id != "" && (c.Args.Has("position") || sent.Has("area"))
	switch {
	case id != "" && !widgetID.MatchString(id):
		return tools.Plan{}, fault.BadArgument("id", "%.80q is not a widget's id; list_widgets gives them", id)
	case id == "" && !sent.Has("area"):
		return tools.Plan{}, fault.BadArgument("area", "give the area for a new widget, or the id of one that exists; list_widgets has both")
	case moving && (c.Args.Bool(tools.DeleteArg.Name) || sent.Has("title") || sent.Has("content") || sent.Has("settings")):
		return tools.Plan{}, fault.BadArguments.Errorf("Moving a widget is a call of its own, with only id, and area or position.")
	case moving:
		return moveWidget(ctx, c, id)
	case id != "":
		return widgetResource.PlanFields(ctx, c, sent)
	}
	areas, err := readAreas(ctx, c)
	if err != nil {
		return tools.Plan{}, err
	}
	target, err := findArea(areas, sent.String("area"))
	if err != nil {
		return tools.Plan{}, err
	}
	sent["area"] = schema.Quote(target.ID)
	plan, err := widgetResource.PlanFields(ctx, c, sent)
	if err == nil {
		plan.Steps[0].Send = addTo(target.ID, c.Args.Int("position"))
	}
	return plan, err
}

func checkWidget(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	if e.Deleting() {
		return nil
	}
	typ := cmp.Or(e.Current.String("type"), strings.ToLower(c.Args.String("type")), "block")
	e.Body = field.Map{}
	if e.Sent.Has("area") {
		e.Body["sidebar"] = e.Sent["area"]
	}
	switch {
	case e.Creating():
		e.Body["id_base"] = schema.Quote(typ)
	case e.Sent.Has("area") && len(e.Sent) == 1:
		return nil
	case !e.Before.Has("settings"):
		return fault.BadArgument("id", "widgets of the type %s keep their settings out of WordPress's REST API. This one can be moved, but only wp-admin can edit it.", typ)
	}
	if err := checkVersion(c, e, "list_widgets"); err != nil {
		return err
	}
	if typ == "block" && e.Sent.String("title") != "" {
		return fault.BadArgument("title", "a block widget has none; put a heading block into its content")
	}
	if e.Undoing == nil && e.Sent.Has("settings") {
		if err := mergeSettings(e, typ); err != nil {
			return err
		}
	}
	if typ != "block" && tools.SendsMarkdown(c) {
		field.Rewrite(e.Sent, "content", blocks.HTML)
	}
	state := field.Merge(e.Before, e.Sent)
	e.Body["instance"] = nested(instanceOf(state, typ).JSON(), "raw").JSON()
	if err := tools.RefuseBroken(e.Before.String("content"), state.String("content")); err != nil && e.Undoing == nil {
		return err
	}
	if typ == "block" && e.Undoing == nil {
		if err := tools.ReviewBlocks(ctx, c, e.Before.String("content"), state.String("content")); err != nil {
			return err
		}
	}
	return refuseLossInWidget(ctx, c, e)
}

// mergeSettings completes the settings that are sent: a widget resets those that a save leaves out.
func mergeSettings(e *tools.Edit, typ string) error {
	sent, held := e.Sent.Object("settings"), e.Before.Object("settings")
	if sent.Has("title") || sent.Has(contentKey(typ)) {
		return fault.BadArgument("settings", "give the widget's title and its markup as the arguments title and content")
	}
	e.Sent["settings"] = field.Merge(held, sent).JSON()
	return field.RefuseMasks("settings.", sent, held)
}

// instanceOf is the reverse of shapeWidget.
func instanceOf(state field.Map, typ string) field.Map {
	instance := field.Merge(state.Object("settings"), nil)
	for name, key := range map[string]string{"title": "title", "content": contentKey(typ)} {
		if state.Has(name) && !instance.Has(key) {
			instance[key] = state[name]
		}
	}
	return instance
}

func refuseLossInWidget(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	if e.Creating() {
		return nil
	}
	content := []string{"content"}
	loss := tools.FilteredSave{Before: field.Pick(e.Before, content), Sent: field.Pick(e.Sent, content), Exact: e.Undoing != nil}.RefuseLoss(ctx, c)
	if !fault.Is(loss, fault.WouldStripMarkup) {
		return loss
	}
	// A widget's links do not say whether this user's saves are filtered. Any post's do.
	posts, err := wordpress.Get[[]field.Map](ctx, c.WP, tools.TypePost.Route, url.Values{"context": {"edit"}, "per_page": {"1"}, "_fields": {"id,_links"}})
	if err != nil || tools.IsFiltered(c, append(posts, nil)[0]) {
		return cmp.Or(err, loss)
	}
	return nil
}
