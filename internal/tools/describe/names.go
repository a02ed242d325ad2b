// Package describe puts changes into words for a person: names in place of ids.
package describe

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Thing is a post, a user or the like, as WordPress holds it now.
type Thing struct {
	Name   string
	Link   string // on the site
	Route  string
	Status string
}

// Names go by target, such as "post:7".
type Names map[string]Thing

// Of finds a target. A proposal's is its post.
func (names Names) Of(target string) Thing { return names[asPost(target)] }

func asPost(target string) string { return strings.Replace(target, "proposal:", "post:", 1) }

// Look asks WordPress for the targets' names, 100 at a time. It leaves out what the caller may not see, and what it
// cannot read, since an id will do.
func Look(ctx context.Context, c *tools.Call, targets []string) Names {
	byKind, names := map[string][]int{}, Names{}
	for _, target := range targets {
		kind, thing, _ := strings.Cut(asPost(target), ":")
		if id, _ := strconv.Atoi(thing); id > 0 && !slices.Contains(byKind[kind], id) {
			byKind[kind] = append(byKind[kind], id)
		}
	}
	for kind, ids := range byKind {
		for _, from := range collections(ctx, c, kind) {
			ids = slices.DeleteFunc(ids, func(id int) bool { return names[kind+":"+strconv.Itoa(id)].Route != "" })
			for page := range slices.Chunk(ids, 100) {
				if tools.UnlessRefused(names.read(ctx, c, kind, from, page)) != nil {
					return names
				}
			}
		}
	}
	return names
}

type collection struct {
	route string
	query url.Values
}

// collections are where things of a kind may be. A target does not say of which post type or taxonomy it is.
func collections(ctx context.Context, c *tools.Call, kind string) (all []collection) {
	switch kind {
	case "post":
		types, _ := tools.ListPostTypes(ctx, c)
		for _, t := range types {
			all = append(all, collection{t.Route, url.Values{"context": {"edit"}, "status": {"any,trash"}}})
		}
	case "term":
		taxonomies, _ := tools.ListTaxonomies(ctx, c)
		for _, t := range taxonomies {
			all = append(all, collection{route: t.Route})
		}
	case "user": // Without list_users, the first has only those who have published.
		all = []collection{{route: "/wp/v2/users"}, {"/wp/v2/users", url.Values{"who": {"authors"}}}}
	case "media":
		all = []collection{{route: "/wp/v2/media"}}
	case "menu":
		all = []collection{{route: "/wp/v2/menus"}}
	case "menu_item":
		all = []collection{{route: "/wp/v2/menu-items"}}
	}
	return all
}

func (names Names) read(ctx context.Context, c *tools.Call, kind string, from collection, ids []int) error {
	query := url.Values{"include": {tools.JoinIDs(ids)}, "per_page": {"100"}, "_fields": {"id,name,title,link,status"}}
	maps.Copy(query, from.query)
	items, err := wordpress.Get[[]field.Map](ctx, c.WP, from.route, query)
	for _, item := range items {
		item = field.Flatten(item)
		name := wordpress.PlainText(cmp.Or(item.String("title"), item.String("name"), "(no title)"))
		names[kind+":"+item.String("id")] = Thing{
			Name: blocks.Clip(name, 100), Link: item.String("link"), Route: from.route + "/" + item.String("id"), Status: item.String("status"),
		}
	}
	return err
}
