package posts

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

type foundTerm struct {
	ID     int    `json:"id"`
	Name   string `json:"name"`
	Slug   string `json:"slug"`
	Parent int    `json:"parent"`

	folded, loose string // its name by foldName and looseName
}

// termRef is how a call names a term.
type termRef struct {
	text   string
	number bool // it came as a JSON number
}

var (
	termDigits = regexp.MustCompile(`^[1-9]\d{0,17}$`)
	termYear   = regexp.MustCompile(`^(19|20)\d\d$`)
	// pathMarks part a parent's name from its child's.
	pathMarks = regexp.MustCompile(`\s*(?:->|[>›»→/])\s*`)

	straightQuotes = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`)
)

// plainName undoes the escapes with which WordPress stores a name, and tidies its spaces.
func plainName(name string) string {
	return strings.Join(strings.Fields(html.UnescapeString(name)), " ")
}

// foldName is equal for two ways to type one name.
func foldName(name string) string {
	return cases.Fold().String(straightQuotes.Replace(norm.NFKC.String(plainName(name))))
}

// looseName also ignores accents, spaces and hyphens, which sometimes tell two words apart.
func looseName(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= '\u0300' && r <= '\u036f' || r == ' ' || r == '-' {
			return -1
		}
		return r
	}, norm.NFD.String(foldName(name)))
}

func (f *termFinder) add(terms []foundTerm) {
	for _, term := range terms {
		term.Name = plainName(term.Name)
		if slug, err := url.PathUnescape(term.Slug); err == nil {
			term.Slug = slug // WordPress stores a slug in another script percent-encoded.
		}
		term.folded, term.loose = foldName(term.Name), looseName(term.Name)
		f.terms[term.ID] = term
	}
}

func (f *termFinder) where(fits func(foundTerm) bool) (ids []int) {
	for id, term := range f.terms {
		if fits(term) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// named returns the terms that have the name, or else those at the end of that path.
func (f *termFinder) named(name string) []int {
	folded := foldName(name)
	if ids := f.where(func(t foundTerm) bool { return t.folded == folded }); ids != nil {
		return ids
	}
	path := f.path(folded)
	if path == nil {
		return nil
	}
	return f.where(func(t foundTerm) bool {
		for _, part := range slices.Backward(path) {
			if t.ID == 0 || t.folded != part {
				return false
			}
			t = f.terms[t.Parent]
		}
		return true
	})
}

// path splits a name such as "Coats > Winter". It is nil for any other, and where terms have no parents.
func (f *termFinder) path(name string) []string {
	if parts := pathMarks.Split(name, -1); f.taxonomy.Hierarchical && len(parts) > 1 && !slices.Contains(parts, "") {
		return parts
	}
	return nil
}

// slugged returns the term whose slug the text is. It is unsure where the name is the slug and signs, as C# is c.
func (f *termFinder) slugged(text string) (ids []int, sure bool) {
	if decoded, err := url.PathUnescape(text); err == nil {
		text = decoded
	}
	// "C" is a name, and only "c" or "C-2" may be a slug.
	if ids = f.where(func(t foundTerm) bool {
		return t.Slug == text || strings.Contains(text, "-") && strings.EqualFold(t.Slug, text)
	}); ids == nil {
		return nil, false
	}
	sign := func(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) }
	return ids, strings.TrimFunc(f.terms[ids[0]].folded, sign) != text
}

// match returns the id of the term that a person means, 0 for a new name, or an error that asks.
func (f *termFinder) match(ref termRef) (int, error) {
	ids, sure := f.named(ref.text), true
	if ids == nil {
		ids, sure = f.slugged(ref.text)
	}
	digits, year := termDigits.MatchString(ref.text), termYear.MatchString(ref.text)
	if id, _ := strconv.Atoi(ref.text); digits && f.terms[id].ID != 0 && !slices.Contains(ids, id) {
		ids, sure = append(ids, id), ref.number || !year
	}
	if loose := looseName(ref.text); ids == nil && loose != "" {
		ids, sure = f.where(func(t foundTerm) bool { return t.loose == loose }), false
	}
	field := f.taxonomy.Field
	switch {
	case len(ids) == 1 && sure:
		return ids[0], nil
	case len(ids) == 1:
		return 0, fault.BadArgument(field, "%q could be %s or a new term. Give that name, or make the new one with create_term and give its id.", ref.text, f.describe(ids))
	case len(ids) > 1:
		return 0, fault.BadArgument(field, "%q could be %s. Give one by an id, name or slug that only it has.", ref.text, f.describe(ids))
	case strings.Contains(ref.text, ","):
		return 0, fault.BadArgument(field, "there is no term %q. Give several as a list, or make one with a comma in its name with create_term.", ref.text)
	case digits && !year:
		return 0, fault.BadArgument(field, "no term has the id or name %s. list_terms shows the ids, and create_term makes a term of that name.", ref.text)
	case f.path(strings.ReplaceAll(ref.text, "/", "")) != nil || f.belowKnown(ref.text): // AC/DC is a name.
		return 0, fault.BadArgument(field, "there is no term at %q. list_terms shows each term's parent, and create_term makes one under a parent.", ref.text)
	}
	return 0, nil
}

// belowKnown reports whether a name reads as a path that starts at a term.
func (f *termFinder) belowKnown(name string) bool {
	path := f.path(name)
	return path != nil && f.named(path[0]) != nil
}

func (f *termFinder) describe(ids []int) string {
	const most = 10
	var options []string
	for _, id := range ids[:min(len(ids), most)] {
		term := f.terms[id]
		name := term.Name
		if parent, known := f.terms[term.Parent]; known {
			name = parent.Name + " > " + name
		}
		options = append(options, fmt.Sprintf("%q (id %d, slug %s)", name, id, term.Slug))
	}
	if len(ids) > most {
		options = append(options, fmt.Sprint(len(ids)-most, " others"))
	}
	return strings.Join(options, " or ")
}
