package integrations

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// Texts finds the texts that plugins keep in the posts of a list.
type Texts struct {
	// Reads are the fields that the list must ask for. There are none on a site without such plugins.
	Reads []string
	// Omitted says what a list does not hold.
	Omitted []string

	paths []string
}

// NewTexts makes no request beyond that for the site's namespaces.
func NewTexts(ctx context.Context, c *tools.Call) (*Texts, error) {
	namespaces, err := Namespaces(ctx, c)
	t := &Texts{}
	for _, f := range installed(c, namespaces) {
		if f.unlisted != "" {
			t.Omitted = append(t.Omitted, f.unlisted)
		}
		if !f.noText {
			t.paths, t.Reads = append(t.paths, f.path("")), append(t.Reads, f.reads...)
		}
	}
	t.Reads = slices.DeleteFunc(t.Reads, func(name string) bool { return name == yoastHead }) // It is costly, and only repeats the rest.
	return t, err
}

// Of lists a post's texts, apart from those that get_post would mask. built says that widgets stand in place of its content.
// change gives the argument `fields` that stores new values for some of the others, or nil if there are none among them.
func (t *Texts) Of(ctx context.Context, c *tools.Call, p Post) (texts []match.Field, built bool, change func(changed field.Map) jsontext.Value, err error) {
	p.Listed = true
	values, err := Values(ctx, c, p, t.paths)
	if page, broken := ParseElementor(values.String(elementorField.name)); broken == nil {
		built = true
		for _, text := range page.texts {
			texts = append(texts, match.Field{Name: WidgetPrefix + text.widget.position + " " + text.setting, Value: text.text, Format: formatOf(text.text, match.HTML)})
		}
	}
	delete(values, elementorField.name)
	state, shown := Flatten(values), map[string]string{}
	masked := field.Mask(state, c.Exposure(), false)
	if p.Public && field.Digest(masked) != field.Digest(state) {
		masked = c.MaskContent(state, p.Fields.String("content"))
	}
	for path, value := range masked {
		rewriteStrings(path, value, func(path, text string) string { shown[path] = text; return text })
	}
	for _, path := range slices.Sorted(maps.Keys(state)) {
		rewriteStrings(path, state[path], func(path, text string) string {
			if text != "" && shown[path] == text {
				texts = append(texts, match.Field{Name: path, Value: text, Format: formatOf(text, match.Plain)})
			}
			return text
		})
	}
	return texts, built, func(changed field.Map) jsontext.Value { return argumentFor(state, changed) }, err
}

// WidgetPrefix starts the name of a text in one of Elementor's widgets.
const WidgetPrefix = "widget "

func argumentFor(state, changed field.Map) jsontext.Value {
	fields := field.Map{}
	for path, held := range state {
		value := rewriteStrings(path, held, func(path, text string) string {
			if changed.Has(path) {
				return changed.String(path)
			}
			return text
		})
		switch name, member := splitPath(path); {
		case field.Same(value, held):
		case member == "":
			fields[name] = value
		default:
			fields[name] = field.Merge(fields.Object(name), field.Map{member: value}).JSON()
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return fields.JSON()
}

// rewriteStrings passes each string in a value through rewrite, with its path.
func rewriteStrings(path string, value jsontext.Value, rewrite func(path, text string) string) jsontext.Value {
	const deepest = 16 // Each level reads all below it again.
	switch kind := value.Kind(); {
	case kind == '"':
		return schema.Quote(rewrite(path, schema.Text(value)))
	case strings.Count(path, ".") > deepest:
	case kind == '{':
		members := schema.Members(value)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			members[name] = rewriteStrings(path+"."+name, members[name], rewrite)
		}
		return members.JSON()
	case kind == '[':
		items := schema.Items(value)
		for i, item := range items {
			items[i] = rewriteStrings(path+"."+strconv.Itoa(i), item, rewrite)
		}
		return field.Encode(items)
	}
	return value
}
