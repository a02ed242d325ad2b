package posts

import (
	"context"
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// innerAmpersand matches a word with & inside, unless a minus excludes it. At the end of a word, & is also the start of "&amp;".
var innerAmpersand = regexp.MustCompile(`(^|\s)([^-\s]\S*)?&[^\s",+]`)

// searchBothSpellings makes a search for "R&D" also find "R&amp;D". WordPress stores either, by who saved the text and how,
// and its search has no "or". So the matches of each are read first, and the query then names them.
func searchBothSpellings(ctx context.Context, wp wordpress.Client, route string, query url.Values) (note string, err error) {
	const most = 300 // of each, so that their ids fit a URL
	typed := strings.ReplaceAll(query.Get("search"), "&amp;", "&")
	if !innerAmpersand.MatchString(typed) {
		return "", nil
	}
	var ids []int
	var found []string
	complete := true
	for _, spelling := range []string{typed, strings.ReplaceAll(typed, "&", "&amp;")} {
		one := maps.Clone(query)
		maps.Copy(one, url.Values{"search": {spelling}, "_fields": {"id"}})
		list := tools.SortedList[field.Map]{WP: wp, Route: route, Query: one, ID: tools.ItemID}
		matches, total, err := list.Read(ctx, 0, most, tools.MaxPerPage)
		if err != nil {
			return "", err
		}
		for _, m := range matches {
			ids = append(ids, tools.ItemID(m))
		}
		if complete = complete && total <= most; total > 0 {
			found = append(found, spelling)
		}
	}
	switch len(found) {
	case 1:
		query.Set("search", found[0])
	case 2:
		query.Set("search", typed[:strings.IndexByte(typed, '&')+1]) // Both spellings hold this, and an order by relevance needs a search.
		query.Set("include", tools.JoinIDs(ids))
		if !complete {
			note = "A search with & in a word gives only the first " + strconv.Itoa(most) + " matches of each way to store it. Narrow it."
		}
	}
	return note, nil
}
