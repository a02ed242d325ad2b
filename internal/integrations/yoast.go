package integrations

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

var seoField = pluginField{
	name: "seo", plugin: "Yoast SEO", namespace: "yoast/v1", hint: yoastLimits,
	unlisted: "Yoast SEO's fields of other types than post",
	reads: []string{
		yoastHead, "meta._yoast_wpseo_title", "meta._yoast_wpseo_metadesc", "meta._yoast_wpseo_focuskw",
		"meta._yoast_wpseo_canonical", "meta._yoast_wpseo_meta-robots-noindex",
	},
	input: schema.Object(
		schema.String("title", ""), schema.String("description", ""), schema.String("keyphrase", ""),
		schema.String("canonical", ""), schema.Boolean("noindex", ""), schema.Map("shown", ""),
	),
	members: func(value jsontext.Value) field.Map {
		members := schema.Members(value)
		delete(members, "shown") // It follows from the rest.
		return members
	},
	get: getSEO, put: putSEO,
}

const (
	yoastLimits = "Yoast's REST API takes the title, description and keyphrase: of a post from any editor, and of other types from " +
		"an administrator or SEO manager. A person must set canonical and noindex in WordPress, unless the site has registered their meta for REST."
	yoastHead       = "yoast_head_json"
	yoastEditor     = "/yoast/v1/bulk_editor/"
	yoastCapability = "wpseo_manage_options"
)

var (
	// yoastMeta holds the members' keys. Yoast registers the first three for REST, and only for the type post.
	yoastMeta = map[string]string{
		"title": "_yoast_wpseo_title", "description": "_yoast_wpseo_metadesc", "keyphrase": "_yoast_wpseo_focuskw",
		"canonical": "_yoast_wpseo_canonical", "noindex": "_yoast_wpseo_meta-robots-noindex",
	}
	// yoastColumns holds the members' names in the bulk editor, which covers every type.
	yoastColumns = map[string]string{"title": "seo_title", "description": "meta_description", "keyphrase": "focus_keyphrase"}
	// unsearchable is what sanitize_text_field or a trim may take out of a search.
	unsearchable = regexp.MustCompile(`[<>%&\\\t\r\n]|  +`)
)

// getSEO gives the stored values, which may be empty or hold Yoast's variables, and what visitors get from them.
func getSEO(ctx context.Context, c *tools.Call, p Post) (jsontext.Value, error) {
	seo, meta := field.Map{}, p.Fields.Object("meta")
	if !meta.Has(yoastMeta["title"]) && !p.Listed && c.User.Can(yoastCapability) {
		row, err := yoastRow(ctx, c.WP, p)
		if tools.UnlessRefused(err) != nil {
			return nil, err
		}
		for member, column := range yoastColumns {
			if row.Has(column) {
				seo[member] = row[column]
			}
		}
	}
	for member, key := range yoastMeta {
		if meta.Has(key) {
			seo[member] = meta[key]
		}
	}
	if value := seo.String("noindex"); seo.Has("noindex") && value != "2" { // "2" overrules the type's default, and an undo must keep it.
		seo["noindex"] = field.Encode(value == "1")
	}
	if head := p.Fields.Object(yoastHead); head != nil {
		shown := field.Pick(head, []string{"title", "description", "canonical"})
		shown["noindex"] = field.Encode(head.Object("robots").String("index") == "noindex")
		seo["shown"] = shown.JSON()
	}
	if len(seo) == 0 {
		return nil, nil
	}
	return seo.JSON(), nil
}

// yoastRow finds a post in the bulk editor, which can search by title and not by id.
func yoastRow(ctx context.Context, wp wordpress.Client, p Post) (field.Map, error) {
	const mostPages = 10
	search := slices.MaxFunc(unsearchable.Split(p.Title, -1), func(a, b string) int { return len(a) - len(b) })
	for page := 1; page <= mostPages; page++ {
		found, err := wordpress.Get[field.Map](ctx, wp, yoastEditor+"posts", url.Values{
			"content_type": {p.Type.Name}, "search": {strings.TrimSpace(search)}, "per_page": {"100"}, "page": {strconv.Itoa(page)},
		})
		for _, row := range found.Objects("posts") {
			if row.Int("id") == p.ID && row.Bool("editable") {
				return row, nil
			}
		}
		if err != nil || page >= found.Int("total_pages") {
			return nil, err
		}
	}
	return nil, nil
}

func putSEO(ctx context.Context, c *tools.Call, w *Write, sent, _ field.Map) error {
	registered := w.post.Fields.Object("meta")
	if w.post.ID == 0 {
		described, err := w.describe(ctx, c)
		if err != nil {
			return err
		}
		registered = described.Object("meta").Object("properties")
	}
	item := field.Map{}
	for _, member := range slices.Sorted(maps.Keys(sent)) {
		switch key, value := yoastMeta[member], sent[member]; {
		case registered.Has(key) && value.Kind() == 't':
			w.meta[key] = schema.Quote("1")
		case registered.Has(key) && value.Kind() == 'f':
			w.meta[key] = schema.Quote("0")
		case registered.Has(key):
			w.meta[key] = value
		case yoastColumns[member] != "" && c.User.Can(yoastCapability):
			item[yoastColumns[member]] = value
		default:
			return fault.BadArgument("fields.seo."+member, "it cannot be set here, so nothing was saved. %s", yoastLimits)
		}
	}
	if len(item) == 0 {
		return nil
	}
	w.requests = append(w.requests, func(ctx context.Context, wp wordpress.Client, id int) error {
		items := []field.Map{field.Merge(item, field.Map{"id": field.Encode(id)})}
		answer, err := wordpress.Send[field.Map](ctx, wp, http.MethodPost, yoastEditor+"update_search", nil, map[string][]field.Map{"items": items})
		for _, result := range answer.Objects("results") {
			if !result.Bool("success") {
				return fault.WordPressRefused.Errorf("Yoast SEO did not save the fields (%.100s).", result.String("error"))
			}
		}
		return err
	})
	return nil
}
