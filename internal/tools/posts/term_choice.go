package posts

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// maxPostTerms bounds the terms of one taxonomy in a call, since each new name costs a request.
const maxPostTerms = 50

func postTermArgs(purpose string) []schema.Property {
	return []schema.Property{
		termNames("categories", purpose+` categories, by name, id or path, as "Coats > Winter".`),
		termNames("tags", purpose+" tags, by name or id."),
		schema.Map("terms", `The same for other taxonomies, as {"genre": ["Jazz"]}.`),
	}
}

func termNames(name, doc string) schema.Property {
	return schema.Strings(name, doc).MaxItems(maxPostTerms).MaxLength(200).OrID()
}

// termChoice is the terms of one taxonomy that a call names.
type termChoice struct {
	taxonomy tools.Taxonomy
	ids      []int
	missing  []string // names that no term has yet
}

func (t *termChoice) value() jsontext.Value { return jsontext.Value("[" + tools.JoinIDs(t.ids) + "]") }

// namedTerms gathers the call's term arguments by taxonomy.
func namedTerms(c *tools.Call) (map[string][]termRef, error) {
	named := map[string][]termRef{}
	for name, value := range c.Args.Object("terms") {
		checked, err := schema.Object(termNames(name, "")).Check(field.Map{name: value}.JSON())
		if err != nil {
			return nil, fault.BadArgument("terms", "%v", err)
		}
		if checked.Has(name) {
			named[name] = termRefs(checked, name)
		}
	}
	for _, name := range []string{"categories", "tags"} {
		if c.Args.Has(name) {
			named[name] = append(named[name], termRefs(c.Args, name)...)
		}
	}
	return named, nil
}

func termRefs(args schema.Args, name string) (refs []termRef) {
	items := args.Items(name)
	for i, text := range args.Strings(name) {
		if text = plainName(text); text != "" {
			refs = append(refs, termRef{text: text, number: items[i].Kind() == '0'})
		}
	}
	return refs
}

// WordPress would take a taxonomy's field of such a name for the post's own, or for an option of the list.
var (
	reservedPostFields = append(tools.ArgNames(postFieldArgs), "id", "password", "date_gmt", "ping_status", "context")
	reservedListFields = []string{
		"context", "page", "per_page", "offset", "order", "orderby", "search", "include", "exclude", "after", "before",
		"author", "parent", "slug", "status", "sticky", "menu_order",
	}
)

// chooseTerms looks up the terms that the call gives to a post. It makes none.
func chooseTerms(ctx context.Context, c *tools.Call, kind tools.PostType) ([]*termChoice, error) {
	return resolveTerms(ctx, c, kind, reservedPostFields, true)
}

func resolveTerms(ctx context.Context, c *tools.Call, kind tools.PostType, reserved []string, mayBeNew bool) ([]*termChoice, error) {
	named, err := namedTerms(c)
	if err != nil {
		return nil, err
	}
	var choices []*termChoice
	for _, name := range slices.Sorted(maps.Keys(named)) {
		taxonomy, err := tools.FindTaxonomy(ctx, c, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(taxonomy.Types, kind.Name) {
			if len(named[name]) == 0 {
				continue
			}
			return nil, fault.BadArgument(name, "the type %s has no %s.", kind.Name, taxonomy.Field)
		}
		if slices.ContainsFunc(choices, func(t *termChoice) bool { return t.taxonomy.Name == taxonomy.Name }) {
			return nil, fault.BadArgument("terms", "%s is given twice, under two names.", taxonomy.Name)
		}
		if slices.Contains(reserved, taxonomy.Field) {
			return nil, fault.BadArgument("terms", "WordPress's REST API uses the name %s for something else, so it cannot reach that taxonomy here. "+
				"The site's developer must register it with another rest_base.", taxonomy.Field)
		}
		choice := &termChoice{taxonomy: taxonomy}
		if err := choice.resolve(ctx, c, named[name], mayBeNew); err != nil {
			return nil, err
		}
		choices = append(choices, choice)
	}
	return choices, nil
}

func (t *termChoice) resolve(ctx context.Context, c *tools.Call, refs []termRef, mayBeNew bool) error {
	if len(refs) == 0 {
		return nil
	}
	finder, err := newTermFinder(ctx, c, t.taxonomy, refs)
	if err != nil {
		return err
	}
	for _, ref := range refs {
		if slices.ContainsFunc(t.missing, func(name string) bool { return foldName(name) == foldName(ref.text) }) {
			continue
		}
		switch id, err := finder.find(ctx, ref); {
		case err != nil:
			return err
		case id == 0 && !mayBeNew:
			return fault.BadArgument(t.taxonomy.Field, "there is no %s %q. list_terms shows those that exist.", t.taxonomy.Name, ref.text)
		case id == 0:
			t.missing = append(t.missing, ref.text)
		case !slices.Contains(t.ids, id):
			t.ids = append(t.ids, id)
		}
	}
	return nil
}

func filterByTerms(ctx context.Context, c *tools.Call, kind tools.PostType, query url.Values) error {
	choices, err := resolveTerms(ctx, c, kind, reservedListFields, false)
	for _, choice := range choices {
		if choice.ids != nil {
			query.Set(choice.taxonomy.Field, tools.JoinIDs(choice.ids))
		}
	}
	return err
}
