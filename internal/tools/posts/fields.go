package posts

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

var pluginFieldsArg = schema.Map("fields", "Plugins' (seo, acf, product, language), as in get_post's details.")

func (p *Post) forPlugins() integrations.Post {
	return integrations.Post{Type: p.kind, ID: p.ID, Title: p.Title.String(), Link: p.Link, Fields: p.Others}
}

// addPluginFields puts the plugins' fields in scope where state finds them.
func (p *Post) addPluginFields(ctx context.Context, c *tools.Call, scope []string) error {
	if !slices.ContainsFunc(scope, integrations.Owns) {
		return nil
	}
	values, err := integrations.Values(ctx, c, p.forPlugins(), scope)
	p.Others = field.Merge(p.Others, integrations.Flatten(values))
	return err
}

// completer is addPluginFields for the engine's reads and for the answer to a save. It is nil if no such field is in scope.
func (w *postWrite) completer(c *tools.Call) func(context.Context, wordpress.Client, jsontext.Value) (jsontext.Value, error) {
	if !slices.ContainsFunc(w.scope, integrations.Owns) {
		return nil
	}
	site, user, kind, scope := c.Site, c.User, w.post.kind, w.scope // It may outlast the call.
	return func(ctx context.Context, wp wordpress.Client, answer jsontext.Value) (jsontext.Value, error) {
		p := postIn(answer)
		if p.kind = kind; p.ID == 0 {
			return answer, nil
		}
		err := p.addPluginFields(ctx, &tools.Call{Site: site, User: user, WP: wp}, scope)
		return field.Merge(field.Parse(answer), p.Others).JSON(), err
	}
}

// planPluginFields has each plugin check the fields that are sent to it.
func (w *postWrite) planPluginFields(ctx context.Context, c *tools.Call) (err error) {
	sent := maps.Clone(w.sent)
	maps.DeleteFunc(sent, func(name string, _ jsontext.Value) bool { return !integrations.Owns(name) })
	if len(sent) > 0 && !w.exact {
		if err := field.RefuseMasks("", sent, w.before); err != nil {
			return err
		}
	}
	w.plugins, err = integrations.Plan(ctx, c, w.post.forPlugins(), w.sent, w.exact)
	return err
}

// setPluginFields adds the plugins' fields to details that are yet to be masked.
func setPluginFields(ctx context.Context, c *tools.Call, p *Post, details field.Map, taxonomies []tools.Taxonomy) error {
	values, err := integrations.Values(ctx, c, p.forPlugins(), integrations.Names(c.Site))
	if len(values) > 0 {
		details[pluginFieldsArg.Name] = values.JSON()
	}
	if others := integrations.Others(c.Site, p.forPlugins(), taxonomies); len(others) > 0 {
		details[otherFields] = field.Encode(others)
	}
	return err
}

// listPluginFields gives each of a list's posts the named fields, masked, under those names.
func listPluginFields(ctx context.Context, c *tools.Call, kind tools.PostType, posts []*Post, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	listed := make([]integrations.Post, len(posts))
	for i, p := range posts {
		p.kind, p.Others = kind, field.Merge(p.Others, nil)
		listed[i] = p.forPlugins()
		listed[i].Listed = true
	}
	if err := integrations.Prefetch(ctx, c, listed, paths); err != nil {
		return err
	}
	for i, p := range posts {
		values, err := integrations.Values(ctx, c, listed[i], paths)
		if err != nil {
			return err
		}
		masked, _ := p.maskFields(ctx, c, field.Map{pluginFieldsArg.Name: values.JSON()})
		for name, value := range masked.Object(pluginFieldsArg.Name) {
			p.Others[field.PluginPrefix+name] = value
		}
	}
	return nil
}

// otherFields names, in get_post's details, the fields of plugins that the operator could offer.
const otherFields = "other_fields"
