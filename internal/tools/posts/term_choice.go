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

var (
	addTermsArg    = schema.Map("add_terms", `Terms to add to those that it has, as {"categories": ["News"]}.`)
	removeTermsArg = schema.Map("remove_terms", "Terms to take off it, likewise.")
)

func termNames(name, doc string) schema.Property {
	return schema.Strings(name, doc).MaxItems(maxPostTerms).MaxLength(200).OrID()
}

// termChoice is the terms of one taxonomy that a call names.
type termChoice struct {
	taxonomy tools.Taxonomy
	ids      []int
	missing  []string // names that no term has yet
	removed  []int
	request  termRequest
}

func (t *termChoice) value() jsontext.Value { return field.Encode(t.ids) }

// termRequest is what a call says of one taxonomy.
type termRequest struct {
	replaces bool // the post's own terms go
	terms    []termRef
	removed  []termRef
}

// namedTerms gathers the call's term arguments by taxonomy, as the call spells it.
func namedTerms(c *tools.Call) (map[string]termRequest, error) {
	named := map[string]termRequest{}
	note := func(arg, name string, refs []termRef) {
		request := named[name]
		if arg == removeTermsArg.Name {
			request.removed = refs
		} else {
			request.terms = append(request.terms, refs...)
		}
		request.replaces = request.replaces || arg != addTermsArg.Name && arg != removeTermsArg.Name
		named[name] = request
	}
	for _, arg := range []string{"terms", addTermsArg.Name, removeTermsArg.Name} {
		for name, value := range c.Args.Object(arg) {
			checked, err := schema.Object(termNames(name, "")).Check(field.Map{name: value}.JSON())
			if err != nil {
				return nil, fault.BadArgument(arg, "%v", err)
			}
			if checked.Has(name) {
				note(arg, name, termRefs(checked, name))
			}
		}
	}
	for _, name := range []string{"categories", "tags"} {
		if c.Args.Has(name) {
			note(name, name, termRefs(c.Args, name))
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

// chooseTerms looks up the terms that the call gives to a post, or takes off it. It makes none.
func chooseTerms(ctx context.Context, c *tools.Call) ([]*termChoice, error) {
	return resolveTerms(ctx, c, reservedPostFields, true)
}

// fitTerms keeps the choices that apply to the post's type, and adds the post's own terms where those stay.
func fitTerms(choices []*termChoice, p *Post) (fitting []*termChoice, err error) {
	for _, t := range choices {
		if !slices.Contains(t.taxonomy.Types, p.kind.Name) {
			if len(t.request.terms)+len(t.request.removed) == 0 {
				continue
			}
			return nil, fault.BadArgument(t.taxonomy.Field, "the type %s has no %s.", p.kind.Name, t.taxonomy.Field)
		}
		if !t.request.replaces {
			named := slices.Concat(t.ids, t.removed)
			t.ids = append(slices.DeleteFunc(p.Others.Ints(t.taxonomy.Field), func(id int) bool { return slices.Contains(named, id) }), t.ids...)
		}
		fitting = append(fitting, t)
	}
	return fitting, nil
}

func resolveTerms(ctx context.Context, c *tools.Call, reserved []string, mayBeNew bool) ([]*termChoice, error) {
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
		request := named[name]
		if at := slices.IndexFunc(choices, func(t *termChoice) bool { return t.taxonomy.Name == taxonomy.Name }); at >= 0 {
			first := choices[at].request
			if first.replaces && request.replaces {
				return nil, fault.BadArgument("terms", "%s is given twice, under two names.", taxonomy.Name)
			}
			choices[at].request = termRequest{first.replaces || request.replaces, append(first.terms, request.terms...), append(first.removed, request.removed...)}
			continue
		}
		if slices.Contains(reserved, taxonomy.Field) {
			return nil, fault.BadArgument("terms", "WordPress's REST API uses the name %s for something else, so it cannot reach that taxonomy here. "+
				"The site's developer must register it with another rest_base.", taxonomy.Field)
		}
		choices = append(choices, &termChoice{taxonomy: taxonomy, request: request})
	}
	for _, choice := range choices {
		if err := choice.resolve(ctx, c, mayBeNew); err != nil {
			return nil, err
		}
	}
	return choices, nil
}

func (t *termChoice) resolve(ctx context.Context, c *tools.Call, mayBeNew bool) error {
	refs := slices.Concat(t.request.removed, t.request.terms)
	if len(refs) == 0 {
		return nil
	}
	finder, err := newTermFinder(ctx, c, t.taxonomy, refs)
	if err != nil {
		return err
	}
	for i, ref := range refs {
		if slices.ContainsFunc(t.missing, func(name string) bool { return foldName(name) == foldName(ref.text) }) {
			continue
		}
		removing := i < len(t.request.removed)
		switch id, err := finder.find(ctx, ref); {
		case err != nil:
			return err
		case id == 0 && (removing || !mayBeNew):
			return fault.BadArgument(t.taxonomy.Field, "there is no %s %q. list_terms shows those that exist.", t.taxonomy.Name, ref.text)
		case id == 0:
			t.missing = append(t.missing, ref.text)
		case removing:
			t.removed = append(t.removed, id)
		case slices.Contains(t.removed, id):
			return fault.BadArgument(removeTermsArg.Name, "the %s %q is both given and removed.", t.taxonomy.Name, ref.text)
		case !slices.Contains(t.ids, id):
			t.ids = append(t.ids, id)
		}
	}
	return nil
}

func filterByTerms(ctx context.Context, c *tools.Call, kind tools.PostType, query url.Values) error {
	choices, err := resolveTerms(ctx, c, reservedListFields, false)
	if err == nil {
		choices, err = fitTerms(choices, &Post{kind: kind})
	}
	for _, choice := range choices {
		if choice.ids != nil {
			query.Set(choice.taxonomy.Field, tools.JoinIDs(choice.ids))
		}
	}
	return err
}
