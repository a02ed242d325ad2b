// Package integrations holds what the gateway knows of well-known plugins, in one file for each.
//
// A plugin's field joins the post's state member by member, under names such as "fields.seo.title". Tiers, masks, the
// check for active markup, previews and undo then treat it as they treat the post's own fields.
package integrations

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// pluginField is what one plugin adds to a post.
type pluginField struct {
	name      string
	plugin    string
	namespace string   // in the REST index; empty if the plugin adds none
	postType  string   // empty for any
	reads     []string // what get needs of the post, as _fields names it
	hint      string   // why a post may lack a member
	isBody    bool     // it stands for the post's content, and is not shown among its fields
	noText    bool     // find_text has nothing to look for in it
	unlisted  string   // the texts that a list of posts does not hold

	// input checks an argument. Without it any value passes.
	input *schema.Schema
	// members splits a value into the parts that are changed apart. Without it the value is one part, named "".
	members func(value jsontext.Value) field.Map
	// linked names the members that the plugin may change along with one.
	linked func(member string) []string
	// get gives the field's value, or nil if the post has none.
	get func(ctx context.Context, c *tools.Call, p Post) (jsontext.Value, error)
	// put adds to the write what it takes to store the members. It may convert their values.
	put func(ctx context.Context, c *tools.Call, w *Write, sent, held field.Map) error
}

var builtin = []*pluginField{&seoField, &acfField, &productField, &languageField, &elementorField}

// Post is a post as WordPress gave it.
type Post struct {
	Type        tools.PostType
	ID          int // 0 for a new one
	Title, Link string
	Fields      field.Map // all others that were read
	// Listed marks one of many, for which no request of its own is made.
	Listed bool
	// Public marks one in whose fields Texts.Of takes the site's own contact details for text.
	Public bool
}

// Namespaces lists the namespaces of the site's REST API, which tell its plugins.
func Namespaces(ctx context.Context, c *tools.Call) ([]string, error) {
	return memo.Remember(c.Site.Memo, "namespaces", tools.ShapeLife, func() ([]string, error) {
		index, err := wordpress.Get[wordpress.Index](ctx, c.WP, "/", url.Values{"_fields": {"namespaces"}})
		return index.Namespaces, tools.UnlessRefused(err) // Plugins that harden a site close its index.
	})
}

// Noticed is a plugin whose field the tools offer.
type Noticed struct {
	Plugin string `json:"plugin,omitzero"`
	Field  string `json:"field,omitzero"`
}

// Notice lists the plugins of a site with these namespaces, and the fields that the operator offers.
func Notice(c *tools.Call, namespaces []string) (noticed []Noticed) {
	for _, f := range installed(c, namespaces) {
		if noticed = append(noticed, Noticed{f.plugin, f.name}); f.isBody {
			noticed[len(noticed)-1].Field = ""
		}
	}
	return noticed
}

func installed(c *tools.Call, namespaces []string) []*pluginField {
	if slices.Contains(namespaces, ElementorNamespace) {
		c.Findings().Builder.Store(true) // get_post then looks for widgets in posts too.
	}
	return slices.DeleteFunc(slices.Clone(offered(c.Site)), func(f *pluginField) bool {
		return f == &acfField && !bool(c.User.ACF) || f.namespace != "" && !slices.Contains(namespaces, f.namespace)
	})
}

func offered(site tools.Site) []*pluginField {
	all := slices.Clip(builtin)
	for _, name := range site.RESTFields {
		all = append(all, restField(name))
	}
	return all
}

// Names lists the fields that get_post shows, as a post's state names them.
func Names(site tools.Site) (names []string) {
	for _, f := range offered(site) {
		if !f.isBody {
			names = append(names, f.path(""))
		}
	}
	return names
}

// Owns reports whether a name in a post's state is that of a plugin's field.
func Owns(name string) bool { return strings.HasPrefix(name, field.PluginPrefix) }

func (f *pluginField) path(member string) string {
	return strings.TrimSuffix(field.PluginPrefix+f.name+"."+member, ".")
}

func splitPath(path string) (name, member string) {
	name, member, _ = strings.Cut(strings.TrimPrefix(path, field.PluginPrefix), ".")
	return name, member
}

// fieldAt gives the field to which a name in a post's state belongs.
func fieldAt(path string) *pluginField {
	name, _ := splitPath(path)
	if at := slices.IndexFunc(builtin, func(f *pluginField) bool { return f.name == name }); at >= 0 {
		return builtin[at]
	}
	return restField(name)
}

// among lists the offered fields to which any of the names belongs.
func among(site tools.Site, paths []string) []*pluginField {
	return slices.DeleteFunc(slices.Clone(offered(site)), func(f *pluginField) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { name, _ := splitPath(path); return Owns(path) && name == f.name })
	})
}

// Ask adds to a query of posts what the named fields need. It ignores names that are not a plugin's.
func Ask(query url.Values, paths []string) url.Values {
	var reads []string
	for _, path := range paths {
		if Owns(path) {
			reads = append(reads, fieldAt(path).reads...)
		}
	}
	if !slices.ContainsFunc(paths, Owns) {
		return query
	}
	slices.Sort(reads)
	asked := slices.DeleteFunc(strings.Split(query.Get("_fields"), ","), Owns)
	if slices.Contains(asked, "meta") { // WordPress would narrow it to the members that are named too.
		reads = slices.DeleteFunc(reads, func(name string) bool { return strings.HasPrefix(name, "meta.") })
	}
	query.Set("_fields", strings.Join(append(asked, slices.Compact(reads)...), ","))
	if slices.Contains(reads, acfField.name) {
		query.Set("acf_format", "light") // A site's default may be the format for display, which cannot be saved back.
	}
	return query
}

// Scope lists the names with those of the members that may change along with them, which an undo must restore too.
func Scope(paths []string) []string {
	scope := slices.Clone(paths)
	for _, path := range paths {
		if f := fieldAt(path); Owns(path) && f.linked != nil {
			_, member := splitPath(path)
			for _, other := range f.linked(member) {
				scope = append(scope, f.path(other))
			}
		}
	}
	return scope
}

func (f *pluginField) split(value jsontext.Value) field.Map {
	if f.members == nil {
		return field.Map{"": value}
	}
	return f.members(value)
}

// Flatten gives fields, as Values gives them, in the form in which a post's state holds them.
func Flatten(values field.Map) field.Map {
	state := field.Map{}
	for name, value := range values {
		f := fieldAt(name)
		for member, part := range f.split(value) {
			state[f.path(member)] = part
		}
	}
	return state
}

// Parse checks the argument `fields`, and gives it in the form of a post's state.
func Parse(site tools.Site, given field.Map) (field.Map, error) {
	known, checked := Names(site), field.Map{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		f, value := fieldAt(name), given[name]
		if !slices.Contains(known, field.PluginPrefix+name) {
			return nil, fault.BadArgument("fields", "%.100q is not a field that this gateway offers. get_post with details shows those of a post; "+
				"the operator can offer one of its other_fields with rest_field.", name)
		}
		if checked[name] = value; f.input != nil {
			args, err := schema.Object(schema.Property{Name: name, Schema: f.input}).Check(field.Map{name: value}.JSON())
			if err != nil {
				return nil, fault.BadArguments.Errorf("%s%v", field.PluginPrefix, err)
			}
			delete(checked, name)
			maps.Copy(checked, args)
		}
	}
	return Flatten(checked), nil
}

// present reports whether posts of the type can have the field on this site.
func (f *pluginField) present(ctx context.Context, c *tools.Call, kind tools.PostType) (bool, error) {
	if f.postType != "" && f.postType != kind.Name {
		return false, nil
	}
	if f.namespace == "" {
		return true, nil
	}
	namespaces, err := Namespaces(ctx, c)
	return slices.Contains(namespaces, f.namespace), err
}

// require refuses a field that posts of the type cannot have on this site.
func (f *pluginField) require(ctx context.Context, c *tools.Call, kind tools.PostType) error {
	if present, err := f.present(ctx, c, kind); present || err != nil {
		return err
	}
	return fault.BadArgument(f.path(""), "the type %s has no such field on this site. It comes from %s.", kind.Name, f.plugin)
}

// Find gives the name in a post's state of the field that a person calls so, or "". A taxonomy of the type has the first claim.
func Find(ctx context.Context, c *tools.Call, kind tools.PostType, name string) (string, error) {
	for _, f := range offered(c.Site) {
		if !f.isBody && strings.EqualFold(f.name, name) && !slices.Contains(kind.Taxonomies, name) {
			return f.path(""), f.require(ctx, c, kind)
		}
	}
	return "", nil
}

// Values reads those of the named fields that the post has. The post must have been read with Ask's query.
func Values(ctx context.Context, c *tools.Call, p Post, paths []string) (field.Map, error) {
	values := field.Map{}
	for _, f := range among(c.Site, paths) {
		var value jsontext.Value
		present, err := f.present(ctx, c, p.Type)
		if present {
			value, err = f.get(ctx, c, p)
		}
		if err != nil {
			return nil, err
		}
		if value != nil {
			values[f.name] = value
		}
	}
	return values, nil
}
