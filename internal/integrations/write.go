package integrations

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Write is how plugins' fields reach WordPress: in the post's own request, and in requests of their own.
type Write struct {
	post Post
	// exact marks an undo, which puts back what was there even if no new value could be like it.
	exact bool

	body, meta field.Map
	query      url.Values
	requests   []func(ctx context.Context, wp wordpress.Client, id int) error
	// afterwards follows the post's save. It cannot fail the write, and gives a warning or "".
	afterwards func(ctx context.Context, wp wordpress.Client) string

	described field.Map
}

// Plan checks the plugins' fields in sent, and converts their values in place. The post's Fields hold its flattened values.
func Plan(ctx context.Context, c *tools.Call, p Post, sent field.Map, exact bool) (*Write, error) {
	w := &Write{post: p, exact: exact, body: field.Map{}, meta: field.Map{}, query: url.Values{}}
	for _, f := range among(c.Site, slices.Collect(maps.Keys(sent))) {
		if err := f.require(ctx, c, p.Type); err != nil {
			return nil, err
		}
		members, held := f.in(sent), f.in(p.Fields)
		if p.ID != 0 {
			if err := f.refuseUnknown(members, held); err != nil {
				return nil, err
			}
		}
		if err := f.put(ctx, c, w, members, held); err != nil {
			return nil, err
		}
		for member, value := range members {
			sent[f.path(member)] = value
		}
	}
	if meta := sent.Object("meta"); meta[elementorMeta].Kind() == '"' {
		return w, w.saveElementor(c, meta.String(elementorMeta))
	}
	return w, nil
}

// in picks the field's members out of a post's state.
func (f *pluginField) in(state field.Map) field.Map {
	members := field.Map{}
	for path, value := range state {
		if name, member := splitPath(path); Owns(path) && name == f.name {
			members[member] = value
		}
	}
	return members
}

func (f *pluginField) refuseUnknown(sent, known field.Map) error {
	const mostNamed = 50
	for _, member := range slices.Sorted(maps.Keys(sent)) {
		if known.Has(member) {
			continue
		}
		has := ""
		if names := slices.Sorted(maps.Keys(known)); len(names) > 0 {
			has = " It has: " + strings.Join(names[:min(len(names), mostNamed)], ", ") + "."
		}
		return fault.BadArgument(f.path(member), "this post has no such field, so nothing was saved.%s %s", has, f.hint)
	}
	return nil
}

// describe gives the JSON Schemas of the post's fields in WordPress's REST API.
func (w *Write) describe(ctx context.Context, c *tools.Call) (field.Map, error) {
	if w.described != nil {
		return w.described, nil
	}
	route := w.post.Type.Route
	if w.post.ID != 0 {
		route += "/" + strconv.Itoa(w.post.ID)
	}
	options, err := wordpress.Fetch[field.Map](ctx, c.WP, wordpress.Request{Method: http.MethodOptions, Route: route})
	w.described = options.Object("schema").Object("properties")
	return w.described, err
}

// Attach makes the step of the post's save store the plugins' fields too, if it has any.
// complete adds their values to an answer.
func (w *Write) Attach(step *change.Step, complete func(context.Context, wordpress.Client, jsontext.Value) (jsontext.Value, error)) {
	if w == nil || w.afterwards == nil && complete == nil {
		return
	}
	if step.Body != nil {
		step.Body = field.Merge(step.Body, w.body)
		maps.DeleteFunc(step.Body, func(name string, _ jsontext.Value) bool { return Owns(name) })
		if len(w.meta) > 0 {
			step.Body["meta"], step.SavesInParts = field.Merge(step.Body.Object("meta"), w.meta).JSON(), true
		}
	}
	maps.Copy(step.Request.Query, w.query)
	step.Send = func(ctx context.Context, wp wordpress.Client, request wordpress.Request) (jsontext.Value, string, error) {
		answer, warning, err := w.send(ctx, wp, request)
		if err != nil {
			return nil, "", err
		}
		if complete == nil {
			return answer, warning, nil
		}
		whole, err := complete(context.WithoutCancel(ctx), wp, answer)
		if err != nil && w.post.ID == 0 { // An error would lose the new post's id.
			return answer, strings.TrimSpace(warning + " The post was created, but its plugins' fields could not be read back."), nil
		}
		return whole, warning, err
	}
}

// send lets the plugins go first where it can, since they refuse more often than WordPress, and nothing is then half saved.
func (w *Write) send(ctx context.Context, wp wordpress.Client, request wordpress.Request) (answer jsontext.Value, warning string, err error) {
	ctx = context.WithoutCancel(ctx)
	if w.post.ID != 0 {
		if err := w.sendOwn(ctx, wp, w.post.ID); err != nil {
			return nil, "", err
		}
	}
	// The post is saved even if only a plugin's field changes, since that is what page caches listen for.
	if answer, err = wordpress.Fetch[jsontext.Value](ctx, wp, request); err != nil {
		return nil, "", err
	}
	if id := field.Parse(answer).Int("id"); w.post.ID == 0 && id != 0 {
		if err := w.sendOwn(ctx, wp, id); err != nil {
			warning = "The post was created without some of its fields; set them with update_post. " + err.Error()
		}
	}
	if w.afterwards != nil {
		warning = strings.TrimSpace(warning + " " + w.afterwards(ctx, wp))
	}
	return answer, warning, nil
}

func (w *Write) sendOwn(ctx context.Context, wp wordpress.Client, id int) error {
	for _, request := range w.requests {
		if err := request(ctx, wp, id); err != nil {
			return err
		}
	}
	return nil
}
