package posts

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

var includeArg = schema.Strings("include", "More fields of each: categories, tags or another taxonomy, excerpt, links (in its text), seo, acf, product, slug, modified, author, featured_media…").
	MaxItems(20).MaxLength(100)

// inclusion is a field that list_posts gives on request.
type inclusion struct {
	fields string                       // what WordPress is asked for
	value  func(p *Post) jsontext.Value // nil where the post has none
}

// inclusions go by name.
type inclusions map[string]inclusion

var knownInclusions = func() inclusions {
	const excerptBytes = 400
	known := inclusions{
		"slug":     {"slug", func(p *Post) jsontext.Value { return schema.Quote(p.Slug) }},
		"modified": {"modified", func(p *Post) jsontext.Value { return schema.Quote(p.Modified) }},
		"excerpt": {"excerpt", func(p *Post) jsontext.Value {
			return schema.Quote(blocks.Clip(wordpress.PlainText(p.Excerpt.String()), excerptBytes))
		}},
	}
	for _, name := range []string{"author", "featured_media", "parent", "menu_order", "comment_status", "sticky", "template"} {
		known[name] = asGiven(name)
	}
	return known
}()

func asGiven(name string) inclusion {
	return inclusion{name, func(p *Post) jsontext.Value { return p.Others[name] }}
}

// linksOn gives a post's links to the origin as paths, which view_page takes too. They are most of a long list's bytes.
func linksOn(origin string) inclusion {
	return inclusion{"content.rendered", func(p *Post) jsontext.Value {
		links := blocks.Links(p.Content.String())
		for i, link := range links {
			if path, own := strings.CutPrefix(link, origin); own && strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") {
				links[i] = path
			}
		}
		return field.Encode(links)
	}}
}

// includedFields reads the argument include.
func includedFields(ctx context.Context, c *tools.Call, kind tools.PostType) (inclusions, error) {
	included, known := inclusions{}, maps.Clone(knownInclusions)
	known["links"] = linksOn(c.WP.Home.Scheme + "://" + c.WP.Home.Host)
	for _, name := range c.Args.Strings(includeArg.Name) {
		name = strings.ToLower(strings.TrimSpace(name))
		if one, ok := known[name]; ok {
			included[name] = one
			continue
		}
		if slices.Contains([]string{"", "id", "title", "status", "date", "link"}, name) { // Each item has these.
			continue
		}
		if path, err := integrations.Find(ctx, c, kind, name); err != nil {
			return nil, err
		} else if path != "" {
			included[strings.TrimPrefix(path, field.PluginPrefix)] = asGiven(path)
			continue
		}
		taxonomy, err := tools.FindTaxonomy(ctx, c, name)
		switch {
		case fault.Is(err, fault.BadArguments), err == nil && !slices.Contains(taxonomy.Types, kind.Name):
			return nil, fault.BadArgument(includeArg.Name, "%.80q is no taxonomy of the type %s, and none of %s. get_post gives the content.",
				name, kind.Name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		case err != nil:
			return nil, err
		case slices.Contains(viewNames, taxonomy.Field):
			return nil, fault.BadArgument(includeArg.Name, "the name %s has another use in a list. get_post with details gives these terms.", taxonomy.Field)
		}
		included[taxonomy.Field] = asGiven(taxonomy.Field)
	}
	return included, nil
}

// addTo has a list's query ask for the fields.
func (included inclusions) addTo(query url.Values) {
	for _, name := range slices.Sorted(maps.Keys(included)) {
		query.Set("_fields", query.Get("_fields")+","+included[name].fields)
	}
	integrations.Ask(query, included.ofPlugins())
}

func (included inclusions) ofPlugins() (paths []string) {
	for _, one := range included {
		if integrations.Owns(one.fields) {
			paths = append(paths, one.fields)
		}
	}
	return paths
}

func (included inclusions) of(p *Post) field.Map {
	values := field.Map{}
	for name, one := range included {
		if value := one.value(p); value != nil {
			values[name] = value
		}
	}
	return values
}
