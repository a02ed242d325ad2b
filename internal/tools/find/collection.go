package find

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// How many things of one collection a search reads. Each hundred is a request.
const (
	maxRead = 5000
	// maxReadAside is for a collection that WordPress's search covers only in part, unless the call names its kinds.
	maxReadAside = 300
)

// Collection is a route that lists things with text.
type Collection struct {
	Name   string // for not_searched, such as "media"
	Route  string
	Query  url.Values
	Fields []string // are read in the edit context, and flattened
	// Unpaged marks a route that answers with everything.
	Unpaged bool
	// Searchable marks a route whose search parameter looks at the Fields, apart from those that Unsearchable names in words.
	Searchable   bool
	Unsearchable string
	// ByPhrase marks a search that takes its words as one phrase, as that of terms does.
	ByPhrase bool

	// Thing describes an item. It may leave Texts empty.
	Thing func(item field.Map) (Thing, error)
	// Public, if set, says which of the items that matched a caller without pii may see. It is for what costs a request to learn.
	Public func(items []field.Map) ([]bool, error)
}

// Collection searches the things of a route.
func (s *Search) Collection(ctx context.Context, c Collection) error {
	return s.unlessRefused(c.Name, (&reader{Search: s, Collection: c, seen: map[string]bool{}}).read(ctx))
}

// reader reads one collection.
type reader struct {
	*Search
	Collection

	seen map[string]bool // by target; a thing moves to the next page when another is added
}

func (r *reader) read(ctx context.Context) error {
	query := url.Values{"context": {"edit"}, "_fields": {strings.Join(r.Fields, ",")}}
	maps.Copy(query, r.Query)
	if r.Unpaged {
		items, err := wordpress.Get[[]field.Map](ctx, r.Call.WP, r.Route, query)
		if err == nil {
			_, err = r.page(ctx, items, len(items))
		}
		return err
	}
	query.Set("orderby", "id")
	query.Set("order", "desc")
	words, exact := r.matcher.Words()
	narrows := r.Searchable && len(words) > 0
	if !narrows || !exact || r.Unsearchable != "" {
		limit := maxRead
		if r.Unsearchable != "" && len(r.named) == 0 {
			limit = maxReadAside
		}
		if whole, err := r.pages(ctx, query, limit, narrows && r.Unsearchable == ""); whole || err != nil {
			return err
		}
		r.Skip(r.Name, r.whyPartial(limit, narrows))
	}
	if !narrows {
		return nil
	}
	query.Set("search", searchTerms(words, !r.ByPhrase))
	whole, err := r.pages(ctx, query, maxRead, false)
	if !whole && err == nil {
		r.Skip(r.Name, fmt.Sprintf("more than %d hold these words, and only the newest were read. Look for a longer text", maxRead))
	}
	return err
}

func (r *reader) whyPartial(limit int, narrows bool) (why string) {
	switch {
	case !narrows:
		why = fmt.Sprintf("only the newest %d were read", limit)
		if r.Searchable {
			why += ". A text with a word or a number in it is looked for in all"
		}
	case r.Unsearchable != "":
		why = fmt.Sprintf("the %s was read only of the newest %d", r.Unsearchable, limit)
	default:
		why = "there are too many to read them all, so one that writes these letters as entities is missed"
	}
	if limit < maxRead {
		why += fmt.Sprintf(". Name the kind in kinds to read %d", maxRead)
	}
	return why
}

// searchTerms gives a search that each match passes. WordPress wants all the words of a search among posts, but it takes
// more than nine, or only stop words, for a phrase. So several are sent only if one is surely no stop word.
func searchTerms(words []string, several bool) string {
	const most, longestStopWord = 8, 8
	words = words[:min(len(words), most)]
	if several && slices.ContainsFunc(words, func(word string) bool { return word[0] <= '9' || word[0] <= 'z' && len(word) > longestStopWord }) {
		return strings.Join(words, " ")
	}
	return words[0]
}

// pages reads until it has passed limit things, and reports whether that was all. Only what the caller may see counts
// towards the limit, which would otherwise tell whether a private post holds a word. allOrNone gives up on a longer list at once.
func (r *reader) pages(ctx context.Context, query url.Values, limit int, allOrNone bool) (whole bool, err error) {
	room := limit
	for offset, size := 0, tools.MaxPerPage; offset < 2*limit; {
		if time.Now().After(r.deadline) {
			r.Skip(r.Name, "the search ran out of time. Name fewer kinds, or look for a longer text")
			return true, nil
		}
		query.Set("per_page", strconv.Itoa(size))
		query.Set("page", strconv.Itoa(offset/size+1))
		page, err := wordpress.List[field.Map](ctx, r.Call.WP, r.Route, query)
		switch {
		case size > 1 && tooLarge(err):
			size /= 10
			continue
		case wordpress.Refused(err, "rest_post_invalid_page_number"): // Some were deleted meanwhile.
			return true, nil
		case err != nil:
			return false, err
		}
		if room, err = r.page(ctx, page.Items, room); err != nil || room < 0 {
			return false, err
		}
		if offset += size; offset >= page.Total {
			return true, nil
		}
		if allOrNone && page.Total > limit || room == 0 && !query.Has("search") {
			break
		}
	}
	return false, nil
}

func tooLarge(err error) bool { return fault.Is(err, fault.TooLarge, fault.WordPressTooBig) }

// page searches as many of the items as there is room for. It returns the room that is left, or -1 if it ran out.
func (r *reader) page(ctx context.Context, items []field.Map, room int) (int, error) {
	var found []*hit
	var matched []field.Map
	for _, item := range items {
		thing, err := r.Thing(field.Flatten(item))
		if err != nil {
			return 0, err
		}
		if r.seen[thing.Target] || thing.Private && !r.Call.Holds(policy.PII) {
			continue
		}
		if room--; room < 0 {
			break
		}
		r.seen[thing.Target] = true
		one, err := r.match(ctx, thing)
		if err != nil {
			return 0, err
		}
		if one != nil {
			found, matched = append(found, one), append(matched, item)
		}
	}
	return room, r.recordPublic(found, matched)
}

func (r *reader) recordPublic(found []*hit, items []field.Map) error {
	public := slices.Repeat([]bool{true}, len(found))
	if r.Public != nil && len(found) > 0 {
		var err error
		if public, err = r.Public(items); err != nil {
			return err
		}
	}
	for i, one := range found {
		if one.Private = one.Private || !public[i]; one.Private && !r.Call.Holds(policy.PII) {
			continue
		}
		if err := r.record(one); err != nil {
			return err
		}
	}
	return nil
}
