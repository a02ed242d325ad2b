package integrations

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// coreFields are WordPress's own fields of a post, beside those of taxonomies that plugins add.
var coreFields = strings.Fields(`id date date_gmt guid modified modified_gmt password slug status type link title content excerpt author
	featured_media comment_status ping_status sticky template format meta categories tags parent menu_order permalink_template
	generated_slug class_list wp_pattern_sync_status _links _embedded`)

var restFieldName = regexp.MustCompile(`^[A-Za-z_][\w-]{0,99}$`)

// CheckRESTField says why the operator cannot offer a field of that name.
func CheckRESTField(name string) error {
	switch {
	case !restFieldName.MatchString(name):
		return fmt.Errorf("%q is not the name of a field: use letters, digits, _ and -", name)
	case slices.Contains(coreFields, name):
		return fmt.Errorf("%q is one of WordPress's own fields, and offering it would pass by the checks on it", name)
	case fieldAt(name).plugin != "":
		return fmt.Errorf("the gateway already offers %q, for %s", name, fieldAt(name).plugin)
	}
	return nil
}

// restField is one that a plugin has added with register_rest_field, and that the operator offers.
func restField(name string) *pluginField {
	return &pluginField{
		name: name, reads: []string{name},
		get: func(_ context.Context, _ *tools.Call, p Post) (jsontext.Value, error) { return p.Fields[name], nil },
		put: func(ctx context.Context, c *tools.Call, w *Write, sent, _ field.Map) error {
			described, err := w.describe(ctx, c)
			if err == nil && described.Object(name).Bool("readonly") {
				return fault.BadArgument(field.PluginPrefix+name, "its plugin declares it read-only.")
			}
			w.body[name] = sent[""]
			return err
		},
	}
}

// Others names the fields of a whole post that come from plugins and are not offered.
func Others(site tools.Site, p Post, taxonomies []tools.Taxonomy) []string {
	known := append(slices.Clone(coreFields), "yoast_head")
	for _, f := range offered(site) {
		known = append(known, f.reads...)
	}
	for _, taxonomy := range taxonomies {
		known = append(known, taxonomy.Field)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Fields)), func(name string) bool { return Owns(name) || slices.Contains(known, name) })
}
