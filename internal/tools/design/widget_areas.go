package design

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const areasRoute = "/wp/v2/sidebars"

// WordPress takes an area's list of widgets as a whole. It fetches those that are elsewhere, and makes those inactive
// that the list leaves out.
var areaResource = tools.DeclareResource(tools.Resource{
	Kind: "widget_area", Route: areasRoute, State: []string{"widgets"}, UpdateTiers: policy.Publish, Verify: verifyMove,
})

// An area is what WordPress's API calls a sidebar.
type area struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Status  string   `json:"status"`
	Widgets []string `json:"widgets"`
}

func (a area) shown() bool { return a.Status == "active" }

func (a area) without(widget string) []string {
	return slices.DeleteFunc(slices.Clone(a.Widgets), func(other string) bool { return other == widget })
}

// with puts a widget at a position from 1. Position 0, like any past the end, is the end.
func (a area) with(widget string, position int) []string {
	rest := a.without(widget)
	return slices.Insert(rest, min(cmp.Or(position, len(rest)+1)-1, len(rest)), widget)
}

func listed(widgets []string) field.Map { return field.Map{"widgets": field.Encode(widgets)} }

// readAreas lists first the areas that the theme shows.
func readAreas(ctx context.Context, c *tools.Call) ([]area, error) {
	areas, err := wordpress.Get[[]area](ctx, c.WP, areasRoute, url.Values{"_fields": {"id,name,status,widgets"}})
	slices.SortStableFunc(areas, func(a, b area) int { return cmp.Compare(a.Status, b.Status) })
	return areas, err
}

// findArea takes an id or a name. WordPress would store a widget under any other word, and show it nowhere.
func findArea(areas []area, name string) (area, error) {
	var ids []string
	for _, a := range areas {
		if ids = append(ids, a.ID); strings.EqualFold(a.ID, name) {
			return a, nil
		}
	}
	if at := slices.IndexFunc(areas, func(a area) bool { return strings.EqualFold(a.Name, name) }); at >= 0 {
		return areas[at], nil
	}
	return area{}, fault.BadArgument("area", "there is no area %.80q. Use one of: %s.", name, strings.Join(ids, ", "))
}

// moveWidget records a move as a change of the area that the widget leaves, whose old list then brings it back to its place.
func moveWidget(ctx context.Context, c *tools.Call, id string) (tools.Plan, error) {
	areas, err := readAreas(ctx, c)
	if err != nil {
		return tools.Plan{}, err
	}
	at := slices.IndexFunc(areas, func(a area) bool { return slices.Contains(a.Widgets, id) })
	if at < 0 {
		return tools.Plan{}, fault.BadArgument("id", "there is no widget %s; list_widgets gives the ids", id)
	}
	from := areas[at]
	to, err := findArea(areas, cmp.Or(c.Args.String("area"), from.ID))
	if err != nil {
		return tools.Plan{}, err
	}
	order := to.with(id, c.Args.Int("position"))
	if to.ID == from.ID && (!c.Args.Has("position") || slices.Equal(order, from.Widgets)) {
		return tools.Plan{}, fault.BadArguments.Errorf("%s is already there, so there is nothing to change.", id)
	}
	summary := fmt.Sprintf("Move widget %s to position %d of %s", id, slices.Index(order, id)+1, to.ID)
	var arrival tools.Plan
	if to.ID != inactiveArea || from.ID == inactiveArea {
		arrival, err = planOrder(ctx, c, to, order, summary, nil)
		if err != nil || from.ID == to.ID || from.ID == inactiveArea {
			return arrival, err
		}
		arrival.Steps[0].Auxiliary = true
	}
	return planOrder(ctx, c, from, from.without(id), summary, arrival.Steps)
}

func planOrder(ctx context.Context, c *tools.Call, a area, widgets []string, summary string, following change.Steps) (tools.Plan, error) {
	e := &tools.Edit{Change: change.Change{Thing: a.ID, Sent: listed(widgets), Summary: summary}, Following: following}
	plan, err := areaResource.Plan(ctx, c, e)
	if err == nil && field.Digest(e.Before) != field.Digest(listed(a.Widgets)) {
		err = change.ErrConflict
	}
	return plan, err
}

// addTo is the Send of a new widget. WordPress puts one into its area and, later in the same request, takes it for lost
// and makes it inactive. So the area's list is saved afterwards, as the widget editor does.
func addTo(id string, position int) func(context.Context, wordpress.Client, wordpress.Request) (jsontext.Value, string, error) {
	return func(ctx context.Context, wp wordpress.Client, request wordpress.Request) (jsontext.Value, string, error) {
		widget, err := wordpress.Fetch[field.Map](ctx, wp, request)
		if err != nil || !widget.Has("id") {
			return widget.JSON(), "", err
		}
		route, query := areasRoute+"/"+id, url.Values{"_fields": {"widgets"}}
		target, err := wordpress.Get[area](ctx, wp, route, query)
		if err == nil {
			_, err = wp.Do(ctx, wordpress.Request{Method: http.MethodPost, Route: route, Query: query, Body: listed(target.with(widget.String("id"), position)).JSON()})
		}
		if err != nil {
			widget["sidebar"] = schema.Quote(inactiveArea)
			return widget.JSON(), "The widget was made, but not placed: move it with save_widget.", nil //nolint:nilerr // The step was made.
		}
		return widget.JSON(), "", nil
	}
}
