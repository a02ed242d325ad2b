package posts

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/text/unicode/norm"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	// maxSimilarTerms bounds the terms that are read to find one name. WordPress can only search for part of a name.
	maxSimilarTerms = 3000
	maxPathDepth    = 10
	maxQueryBytes   = 6000 // nginx and Apache refuse a URL of over 8 KB
)

// termEscaper spells a name as WordPress stores it.
var termEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// termFinder holds, by id, every term of a taxonomy that a call's names could mean. It makes as few requests as it can.
type termFinder struct {
	wp       wordpress.Client
	taxonomy tools.Taxonomy
	terms    map[int]foundTerm
	whole    bool // terms holds the whole taxonomy
}

// newTermFinder reads the whole taxonomy if that costs no more than a search for each name. Otherwise it reads
// at once the terms that the names' slugs and ids lead to.
func newTermFinder(ctx context.Context, c *tools.Call, taxonomy tools.Taxonomy, refs []termRef) (*termFinder, error) {
	f := &termFinder{wp: c.WP, taxonomy: taxonomy, terms: map[int]foundTerm{}}
	size, _ := memo.Remember(c.Site.Memo, "size of "+taxonomy.Name, memo.Life, func() (*atomic.Int64, error) { return new(atomic.Int64), nil })
	if affordable := len(refs) * tools.MaxPerPage; size.Load() <= int64(affordable) {
		total, err := f.read(ctx, url.Values{}, affordable)
		size.Store(int64(total))
		if f.whole = total <= affordable; f.whole || err != nil {
			return f, err
		}
		clear(f.terms) // Part of the terms would hide that a name is shared.
	}
	var slugs, ids []string
	for _, ref := range refs {
		if termDigits.MatchString(ref.text) {
			ids = append(ids, ref.text)
		}
		slugs = append(slugs, ref.text)
	}
	if ids != nil {
		if _, err := f.read(ctx, url.Values{"include": {strings.Join(ids, ",")}}, tools.MaxPerPage); err != nil {
			return nil, err
		}
	}
	// WordPress makes a slug of each. Names too long for one URL are left to their searches.
	if query := (url.Values{"slug[]": slugs}); len(query.Encode()) <= maxQueryBytes {
		_, err := f.read(ctx, query, tools.MaxPerPage)
		return f, err
	}
	return f, nil
}

// read adds the terms that the query finds, and returns their number. Past limit, it stops after one page.
func (f *termFinder) read(ctx context.Context, query url.Values, limit int) (total int, err error) {
	maps.Copy(query, url.Values{"per_page": {strconv.Itoa(tools.MaxPerPage)}, "orderby": {"id"}, "_fields": {"id,name,slug,parent"}})
	for number := 1; ; number++ {
		query.Set("page", strconv.Itoa(number))
		page, err := wordpress.List[foundTerm](ctx, f.wp, f.taxonomy.Route, query)
		f.add(page.Items)
		if err != nil || page.Total > limit || page.Total <= number*tools.MaxPerPage {
			return page.Total, err
		}
	}
}

// find is match, after any search that the name still needs.
func (f *termFinder) find(ctx context.Context, ref termRef) (int, error) {
	id, _ := strconv.Atoi(ref.text)
	// Terms share a name only under different parents.
	unique := !f.taxonomy.Hierarchical && f.named(ref.text) != nil
	if f.whole || unique || f.terms[id].ID != 0 && !termYear.MatchString(ref.text) {
		return f.match(ref)
	}
	names := f.path(ref.text)
	if names == nil {
		names = []string{ref.text}
	} else if len(names) > maxPathDepth {
		return 0, fault.BadArgument(f.taxonomy.Field, "%q has over %d levels. Give its last ones.", ref.text, maxPathDepth)
	}
	for _, name := range names {
		total, err := f.read(ctx, url.Values{"search": {termSearch(name)}}, maxSimilarTerms)
		if err != nil {
			return 0, err
		}
		if total > maxSimilarTerms {
			return 0, fault.BadArgument(f.taxonomy.Field, "%d terms have %q in their names, too many to look through. Give an id; create_term makes a new term.", total, name)
		}
	}
	return f.match(ref)
}

// termSearch is the part of a name that its term holds for certain, spelled as WordPress stores it. Quotes may be curly or straight.
func termSearch(name string) string {
	parts := strings.Split(strings.ReplaceAll(straightQuotes.Replace(norm.NFC.String(plainName(name))), `"`, "'"), "'")
	return termEscaper.Replace(slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) }))
}
