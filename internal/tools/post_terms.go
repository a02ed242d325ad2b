package tools

import (
	"context"
	"errors"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// maxPostTerms bounds the terms of one taxonomy in a call, since each name costs a request.
const maxPostTerms = 50

func postTermArgs(purpose string) []schema.Property {
	return []schema.Property{
		termNames("categories", purpose+" categories, by name or id."),
		termNames("tags", purpose+" tags, by name or id."),
		schema.Map("terms", `The same for other taxonomies, as {"genre": ["Jazz"]}.`),
	}
}

func termNames(name, doc string) schema.Property {
	return schema.Strings(name, doc).MaxItems(maxPostTerms).MaxLength(200)
}

// termChoice is the terms of one taxonomy that a call names.
type termChoice struct {
	taxonomy Taxonomy
	ids      []int
	missing  []string // names that no term has yet
}

func (t *termChoice) value() jsontext.Value { return jsontext.Value("[" + joinIDs(t.ids) + "]") }

// namedTerms gathers the call's term arguments by taxonomy.
func namedTerms(c *Call) (map[string][]string, error) {
	named := map[string][]string{}
	for name, value := range c.Args.Object("terms") {
		checked, err := schema.Object(termNames(name, "")).Check(Fields{name: value}.JSON())
		if err != nil {
			return nil, BadArgument("terms", "%v", err)
		}
		if checked.Has(name) {
			named[name] = checked.Strings(name)
		}
	}
	for _, name := range []string{"categories", "tags"} {
		if c.Args.Has(name) {
			named[name] = append(named[name], c.Args.Strings(name)...)
		}
	}
	return named, nil
}

// chooseTerms looks up the terms that the call names. It makes none.
func chooseTerms(ctx context.Context, c *Call, kind PostType) ([]*termChoice, error) {
	named, err := namedTerms(c)
	if err != nil {
		return nil, err
	}
	var choices []*termChoice
	for _, name := range slices.Sorted(maps.Keys(named)) {
		taxonomy, err := findTaxonomy(ctx, c, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(taxonomy.Types, kind.Name) {
			if len(named[name]) == 0 {
				continue
			}
			return nil, BadArgument(name, "the type %s has no %s.", kind.Name, taxonomy.Field)
		}
		if slices.ContainsFunc(choices, func(t *termChoice) bool { return t.taxonomy.Name == taxonomy.Name }) {
			return nil, BadArgument("terms", "%s is given twice, under two names.", taxonomy.Name)
		}
		choice := &termChoice{taxonomy: taxonomy}
		for _, term := range named[name] {
			if err := choice.add(ctx, c, strings.Join(strings.Fields(term), " ")); err != nil {
				return nil, err
			}
		}
		choices = append(choices, choice)
	}
	return choices, nil
}

type foundTerm struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	Slug string `json:"slug"`
}

// termEscaper spells a name as WordPress stores it.
var termEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Digits that no term has are a wrong id, unless they look like a year.
var termID, termYear = regexp.MustCompile(`^\d+$`), regexp.MustCompile(`^(19|20)\d\d$`)

func (t *termChoice) add(ctx context.Context, c *Call, name string) error {
	if name == "" || slices.ContainsFunc(t.missing, func(other string) bool { return strings.EqualFold(other, name) }) {
		return nil
	}
	matches, err := t.lookUp(ctx, c, name)
	switch {
	case err != nil:
		return err
	case len(matches) > 1:
		var options []string
		for _, m := range matches {
			options = append(options, fmt.Sprintf("%q (id %d, slug %s)", m.Name, m.ID, m.Slug))
		}
		return BadArgument(t.taxonomy.Field, "%q could be %s. Give one by an id, name or slug that only it has.", name, strings.Join(options, " or "))
	case len(matches) == 0 && strings.Contains(name, ","):
		return BadArgument(t.taxonomy.Field, "there is no term %q. Give several as a list, or make one with a comma in its name with create_term.", name)
	case len(matches) == 0 && termID.MatchString(name) && !termYear.MatchString(name):
		return BadArgument(t.taxonomy.Field, "no term has the id or name %s. list_terms shows the ids, and create_term makes a term of that name.", name)
	case len(matches) == 0:
		t.missing = append(t.missing, name)
	case !slices.Contains(t.ids, matches[0].ID):
		t.ids = append(t.ids, matches[0].ID)
	}
	return nil
}

// lookUp finds the terms with that name, or else that slug. Digits may be an id as well as a name such as 2024.
func (t *termChoice) lookUp(ctx context.Context, c *Call, name string) ([]foundTerm, error) {
	find := func(by, value string) ([]foundTerm, error) {
		return wordpress.Get[[]foundTerm](ctx, c.WP, t.taxonomy.Route, url.Values{by: {value}, "per_page": {"100"}, "_fields": {"id,name,slug"}})
	}
	plain := html.UnescapeString(name)
	near, err := find("search", termEscaper.Replace(plain))
	if err == nil && len(near) == 100 {
		// The term may lie beyond this page, but its slug most likely follows from its name.
		var bySlug []foundTerm
		bySlug, err = find("slug[]", plain)
		near = append(slices.DeleteFunc(near, func(f foundTerm) bool { return slices.Contains(bySlug, f) }), bySlug...)
	}
	matches := slices.DeleteFunc(slices.Clone(near), func(f foundTerm) bool { return !strings.EqualFold(html.UnescapeString(f.Name), plain) })
	if len(matches) == 0 {
		matches = slices.DeleteFunc(near, func(f foundTerm) bool { return !strings.EqualFold(f.Slug, plain) })
	}
	if err == nil && termID.MatchString(name) {
		var byID []foundTerm
		if byID, err = find("include", name); len(byID) == 1 && strconv.Itoa(byID[0].ID) == name && !slices.Contains(matches, byID[0]) {
			matches = append(matches, byID[0])
		}
	}
	return matches, err
}

// inert needs dangerous if a new term's name holds active markup.
func (t *termChoice) inert(c *Call) error {
	for _, name := range t.missing {
		if err := needInert(c, blocks.NewActive("term name", "", name)); err != nil {
			return err
		}
	}
	return nil
}

// create makes the missing terms.
func (t *termChoice) create(ctx context.Context, c *Call) error {
	for _, name := range t.missing {
		made, err := wordpress.Send[foundTerm](ctx, c.WP, http.MethodPost, t.taxonomy.Route, url.Values{"_fields": {"id"}}, Fields{"name": schema.Quote(name)})
		if refusal, ok := errors.AsType[*wordpress.Error](err); ok && refusal.Code == "term_exists" {
			// Another call was quicker, or the database takes two spellings for one.
			var existing struct {
				ID int `json:"term_id"`
			}
			if json.Unmarshal(refusal.Data, &existing) == nil {
				made.ID, err = existing.ID, nil
			}
		}
		if err != nil {
			return fmt.Errorf("the post is unchanged, since the new %s %q was not made: %w", t.taxonomy.Name, name, err)
		}
		t.ids = append(t.ids, made.ID)
	}
	return nil
}

func filterByTerms(ctx context.Context, c *Call, kind PostType, query url.Values) error {
	choices, err := chooseTerms(ctx, c, kind)
	for _, choice := range choices {
		if choice.missing != nil {
			return BadArgument(choice.taxonomy.Field, "there is no %s %q. list_terms shows those that exist.", choice.taxonomy.Name, choice.missing[0])
		}
		if choice.ids != nil {
			query.Set(choice.taxonomy.Field, joinIDs(choice.ids))
		}
	}
	return err
}
