package design

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const menuCause = "The theme may not show that location there, or a plugin decides which menu it holds: Polylang keeps locations by language, " +
	"under Appearance > Menus."

// verifyMenu looks for a menu that has gained a location. An empty one shows nowhere, and its first item is looked for.
func verifyMenu(ctx context.Context, c *tools.Call, e *tools.Edit, stored field.Map) string {
	if e.Creating() || !e.Alters("locations") || len(stored.Strings("locations")) == 0 {
		return ""
	}
	items, _ := wordpress.Get[[]field.Map](ctx, c.WP, menuItemsRoute, url.Values{ // Without them there is nothing to look for.
		"menus": {e.Thing}, "per_page": {"1"}, "_fields": {"id,title,url"},
	})
	if len(items) == 0 {
		return ""
	}
	return c.Verify(ctx, tools.Expectation{
		Shows: showsItem(field.Flatten(items[0])), Shared: true, Cause: "Visitors do not see this menu on the home page, though it is assigned. " + menuCause,
	})
}

func verifyMenuItem(ctx context.Context, c *tools.Call, e *tools.Edit, stored field.Map) string {
	expected := tools.Expectation{Shared: true}
	if stored.String("status") == "publish" && (e.Creating() || e.Alters("title", "url", "object_id", "status", "menus")) {
		expected.Shows = showsItem(stored)
		expected.Cause = "Visitors do not see this item on the home page. Its menu needs a location, which save_menu gives it. If it has one: " + menuCause
	}
	return c.Verify(ctx, expected)
}

// otherMenus matches the classes of a list of pages, and of the items of a menu that has WordPress's own.
var otherMenus = regexp.MustCompile(`class="[^"]*(page-item-|wp-block-pages-list|menu-item-type-)`)

// showsItem finds an item by its link, its title and the class that WordPress gives it. A theme's own walker may leave the class
// out, but the list of pages that stands in for a missing menu has the same links and titles.
func showsItem(item field.Map) func(*tools.Page) bool {
	class := regexp.MustCompile(fmt.Sprintf(`\bmenu-item-%d\b`, item.Int("id")))
	link := blocks.NewEffect("", fmt.Sprintf(`<a href="%s">%s</a>`, html.EscapeString(item.String("url")), item.String("title")))
	return func(page *tools.Page) bool {
		return (class.Match(page.Body) || !otherMenus.Match(page.Body)) && (!link.Known() || link.ShowsIn(string(page.Body)))
	}
}

func verifyTemplate(ctx context.Context, c *tools.Call, e *tools.Edit, stored field.Map) string {
	before, after := e.Before.String("content"), stored.String("content")
	if before == after {
		return ""
	}
	effect := blocks.NewEffect(before, after)
	expected := tools.Expectation{Shows: tools.Showing(effect), Shared: true}
	if _, slug, _ := strings.Cut(stored.String("id"), "//"); e.Type != "wp_template_part" {
		expected.URL = samplePage(ctx, c, slug)
	} else if slug == "header" || slug == "footer" {
		expected.URL = c.Site.URL + "/"
	}
	if expected.URL != "" && effect.Known() && !effect.Removal {
		expected.Cause = "Visitors do not see this change at " + expected.URL + ". Most likely another template, or a page builder, makes that page."
	}
	return c.Verify(ctx, expected)
}

// samplePage is the address of a page that the template should make, or "" if none is known.
func samplePage(ctx context.Context, c *tools.Call, slug string) string {
	var route string
	query := url.Values{"per_page": {"1"}, "_fields": {"link"}}
	switch slug {
	case "front-page":
		return c.Site.URL + "/"
	case "404":
		return c.Site.URL + "/?name=" + strings.ToLower(rand.Text())
	case "search":
		return c.Site.URL + "/?s=a"
	case "single", "single-post":
		route = tools.TypePost.Route
	case "page":
		route = tools.TypePage.Route
	case "category", "archive":
		route, query["hide_empty"] = "/wp/v2/categories", []string{"true"}
	default:
		return ""
	}
	found, _ := wordpress.Get[[]field.Map](ctx, c.WP, route, query) // The home page serves in its place.
	if len(found) == 0 {
		return ""
	}
	return found[0].String("link")
}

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
	warning := c.Verify(ctx, expected)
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
	return c.Verify(ctx, tools.Expectation{Shows: shows, Shared: true})
}
