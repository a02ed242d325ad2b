package design

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// verifyStyles looks for a new colour, since every page prints the whole palette.
func verifyStyles(ctx context.Context, c *tools.Call, e *tools.Edit, stored field.Map) string {
	palette := func(state field.Map) []string {
		return slices.Collect(field.Texts(state.Object("settings").Object("color")["palette"]))
	}
	expected, before := tools.Expectation{Shared: true}, palette(e.Before)
	for _, text := range palette(stored) {
		if cssColor.MatchString(text) && !slices.Contains(before, text) {
			expected.Shows = func(page *tools.Page) bool { return bytes.Contains(page.Body, []byte(text)) }
			expected.Cause = "The home page does not show the new colours yet. WordPress 6.1 keeps styles for a minute, and a plugin may serve them from a file."
		}
	}
	warning, _ := c.Verify(ctx, expected)
	if e.Current.Object("_links").Has("version-history") && !hasRevisions(e.Current) && e.Sent.Has("styles") && len(e.Before.Object("styles")) > 0 {
		warning = "This site keeps no revisions, so WordPress did not show any changes to the theme's section styles, and they are now reset. " + warning
	}
	return strings.TrimSpace(warning)
}

func verifyWidget(ctx context.Context, c *tools.Call, e *tools.Edit, stored field.Map) string {
	if e.Deleting() || e.Undoing != nil {
		return verifyShown(ctx, c, "", nil)
	}
	return verifyShown(ctx, c, stored.String("id"), tools.Showing(blocks.NewEffect(e.Before.String("content"), stored.String("content"))))
}

func verifyMove(ctx context.Context, c *tools.Call, e *tools.Edit, _ field.Map) string {
	if e.Undoing != nil {
		return verifyShown(ctx, c, "", nil)
	}
	return verifyShown(ctx, c, c.Args.String("id"), nil)
}

// verifyShown warns of a widget in an area that the theme lacks, unless the call put it out of sight, and of a page cache.
// The home page need not show an area, so a widget that is missing there is no fault.
func verifyShown(ctx context.Context, c *tools.Call, widget string, shows func(*tools.Page) bool) string {
	if widget != "" && c.Args.String("area") != inactiveArea {
		areas, _ := readAreas(ctx, c) // The change is made, whatever this gives.
		if at := slices.IndexFunc(areas, func(a area) bool { return slices.Contains(a.Widgets, widget) }); at >= 0 && !areas[at].shown() {
			return "Visitors will not see this widget: the theme does not show the area " + areas[at].ID + "."
		}
	}
	warning, _ := c.Verify(ctx, tools.Expectation{Shows: shows, Shared: true})
	return warning
}
