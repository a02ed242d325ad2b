package posts

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var listedStatuses = append(slices.Clip(coreStatuses), "any")

var _ = tools.Declare(tools.Tool{
	Name: "list_posts", Title: "List posts", Tier: policy.Read, Hints: tools.Reads, Lists: "post",
	Description: "List posts, pages or another type, newest first. get_post reads their text.",
	Args: tools.Paged(slices.Concat([]schema.Property{
		tools.TypeArg,
		schema.Strings("status", "publish (default), draft, pending, future, private, trash, any.").
			Usually(listedStatuses...).MaxItems(50).MaxLength(100),
		schema.String("search", "").MaxLength(1000),
		schema.Identifier("slug", "").MaxLength(600),
		schema.ID("author", ""),
		schema.Identifier("language", "With Polylang: a code, such as fr.").MaxLength(100),
		schema.Integer("parent", "0 for the top level."),
		schema.Date("after", ""),
		schema.Date("before", ""),
		schema.Date("modified_after", ""),
		schema.Enum("orderby", "Default date.", "date", "modified", "title", "id", "menu_order", "relevance"),
		schema.Enum("order", "Default desc.", "asc", "desc"),
		includeArg,
	}, postTermArgs("Only posts with one of these"))...),
	Run: listPosts,
})

var _ = tools.Declare(tools.Tool{
	Name: "search", Title: "Search the site", Tier: policy.Read, Hints: tools.Reads, Lists: "post",
	Description: "Search published content as a visitor would, best match first. For drafts, use list_posts.",
	Args: tools.Paged(
		schema.String("search", "").MaxLength(1000).Require(),
		schema.Identifier("type", "Only this post type.").MaxLength(100),
	),
	Run: searchSite,
})

type postSummary struct {
	Warning   string `json:"warning,omitzero"`
	ID        int    `json:"id"`
	Type      string `json:"type,omitzero"`
	Title     string `json:"title"`
	Status    string `json:"status,omitzero"`
	Date      string `json:"date,omitzero"`
	Link      string `json:"link,omitzero"`
	Protected bool   `json:"protected,omitzero"`

	Included field.Map `json:",embed"`
}

// Thing names the item on the trail.
func (s postSummary) Thing() tools.Thing { return tools.Thing{ID: strconv.Itoa(s.ID)} }

// short keeps a list of ten within 4 KB, whatever its titles and addresses are.
func (s postSummary) short(site string) postSummary {
	const titleBytes, linkBytes = 140, 150
	s.Title = blocks.Clip(wordpress.PlainText(s.Title), titleBytes)
	if len(s.Link) > linkBytes {
		s.Link = escapedLetters.ReplaceAllStringFunc(s.Link, unescapeLetters)
	}
	if len(s.Link) > linkBytes {
		s.Link = site + "/?p=" + strconv.Itoa(s.ID) // WordPress redirects this to the post, whatever its type.
	}
	return s
}

// escapedLetters matches what is not ASCII in a URL, where it takes three times its bytes.
var escapedLetters = regexp.MustCompile(`(%[89a-fA-F][0-9a-fA-F])+`)

func unescapeLetters(escaped string) string {
	text, _ := url.PathUnescape(escaped) // The pattern matches only whole escapes.
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) }) {
		return escaped
	}
	return text
}

func listPosts(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	kind, err := tools.PostTypeNamed(ctx, c, c.Args.String("type"))
	if err != nil {
		return tools.Plan{}, err
	}
	query, err := postListQuery(ctx, c, kind)
	if err != nil {
		return tools.Plan{}, err
	}
	included, err := includedFields(ctx, c, kind)
	if err != nil {
		return tools.Plan{}, err
	}
	included.addTo(query)
	note, err := searchBothSpellings(ctx, c.WP, kind.Route, query)
	if err != nil {
		return tools.Plan{}, err
	}
	var list tools.List[*Post]
	if query.Has("search") && !c.Holds(policy.PII) || c.Args.Has("language") {
		list, err = searchOpenPosts(ctx, c, kind, query)
	} else {
		list, err = listShownPosts(ctx, c, kind, query)
	}
	if err != nil {
		return tools.Plan{}, err
	}
	if err := listPluginFields(ctx, c, kind, list.Items, included.ofPlugins()); err != nil {
		return tools.Plan{}, err
	}
	list.Note = strings.TrimSpace(kind.Caution() + " " + list.Note + " " + note)
	return tools.Reply(tools.MapList(list, func(p *Post) postSummary {
		notePage(c, kind.Name, p.ID)
		return postSummary{
			ID: p.ID, Title: p.Title.String(), Status: p.Status, Date: p.Date, Link: p.Link, Protected: p.Content.Protected, Included: included.of(p),
		}.short(c.Site.URL)
	}))
}

// postListQuery leaves out the edit context, in which WordPress drops other people's posts after paging.
func postListQuery(ctx context.Context, c *tools.Call, kind tools.PostType) (url.Values, error) {
	query := url.Values{"_fields": {"id,title,status,slug,date,modified,link,menu_order,content.protected"}}
	for _, name := range []string{"search", "author", "parent", "after", "before", "modified_after", "orderby", "order"} {
		if value := strings.TrimSpace(c.Args.String(name)); value != "" {
			query.Set(name, value)
		}
	}
	if c.Args.Has("slug") {
		query.Set("slug[]", c.Args.String("slug")) // A plain slug would be split at spaces and commas.
	}
	if c.Args.Int("parent") != 0 && !kind.Hierarchical {
		return nil, fault.BadArgument("parent", "the type %s has no parents.", kind.Name)
	}
	statuses, err := statusesToList(ctx, c)
	if err != nil {
		return nil, err
	}
	if len(statuses) > 0 {
		query.Set("status", strings.Join(statuses, ","))
	}
	// Otherwise WordPress counts and pages other people's drafts, and then drops them.
	own := kind.Name == tools.TypePost.Name && !c.User.Can("edit_others_posts")
	shared := func(status string) bool { return IsLive(status) && status != statusFuture }
	if own && !query.Has("author") && len(statuses) > 0 && !slices.ContainsFunc(statuses, shared) {
		query.Set("author", strconv.Itoa(c.User.ID))
	}
	return query, filterByTerms(ctx, c, kind, query)
}

// statusesToList checks the statuses that the call names, and spells out "any", under which WordPress would count private posts.
func statusesToList(ctx context.Context, c *tools.Call) ([]string, error) {
	named := slices.DeleteFunc(c.Args.Strings("status"), func(name string) bool { return name == "" })
	if slices.Contains(named, "any") {
		all, err := pluginStatuses(ctx, c, tools.ShapeLife)
		if err != nil {
			return nil, err
		}
		named = append(named, statusPublish, statusFuture, statusDraft, statusPending)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if !all[name].Private || c.Holds(policy.PII) {
				named = append(named, name)
			}
		}
		if c.Holds(policy.PII) {
			named = append(named, statusPrivate)
		}
	}
	for _, name := range named {
		private, err := findStatus(ctx, c, name, listedStatuses)
		if private {
			c.Need(policy.PII, "This would list private posts.")
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(named, func(name string) bool { return name == "any" }), nil
}

// sortedPosts is the list that the query asks for.
func sortedPosts(c *tools.Call, kind tools.PostType, query url.Values) tools.SortedList[*Post] {
	list := tools.SortedList[*Post]{WP: c.WP, Route: kind.Route, Query: query, ID: func(p *Post) int { return p.ID }, Descending: query.Get("order") != "asc"}
	switch query.Get("orderby") {
	case "", "date":
		list.Key, list.Only = func(p *Post) string { return p.Date }, onlyAt("")
	case "modified":
		list.Key, list.Only = func(p *Post) string { return p.Modified }, onlyAt("modified_")
	case "title":
		list.Key = func(p *Post) string { return looseName(p.Title.String()) }
	case "menu_order":
		list.Key = func(p *Post) string { return string(p.Others["menu_order"]) }
		list.Only = func(order string) url.Values {
			if strings.HasPrefix(order, "-") {
				return nil // WordPress would drop the sign.
			}
			return url.Values{"menu_order": {order}}
		}
	}
	return list
}

// onlyAt narrows a list to one second, with the filters of that prefix.
func onlyAt(prefix string) func(date string) url.Values {
	return func(date string) url.Values {
		at, err := time.Parse(schema.LocalTime, date)
		if err != nil {
			return nil
		}
		return url.Values{prefix + "after": {at.Add(-time.Second).Format(schema.LocalTime)}, prefix + "before": {at.Add(time.Second).Format(schema.LocalTime)}}
	}
}

func listShownPosts(ctx context.Context, c *tools.Call, kind tools.PostType, query url.Values) (list tools.List[*Post], err error) {
	if query.Get("orderby") == "id" {
		list, err = tools.FetchList[*Post](ctx, c, kind.Route, query)
	} else {
		list, err = sortedPosts(c, kind, query).Page(ctx, c)
	}
	if err != nil {
		return list, err
	}
	listed := len(list.Items)
	if start, end := tools.PageBounds(c); listed < min(end, list.Total)-start {
		list.Note = "WordPress also counts posts that this user may not read, so a page may be short or empty before the last. " + list.Note
	}
	if list.Items, err = shownPosts(ctx, c, list.Items); len(list.Items) < listed {
		list.Note += " " + withheldNote
	}
	return list, err
}

// searchOpenPosts pages and counts the matches itself. WordPress searches inside password-protected
// posts for any signed-in user, so its total, or a gap in a page, would tell what they say. It also filters by language, which WordPress cannot.
func searchOpenPosts(ctx context.Context, c *tools.Call, kind tools.PostType, query url.Values) (tools.List[*Post], error) {
	const maxRequests = 2 * tools.MaxTied / tools.MaxPerPage
	_, end := tools.PageBounds(c)
	inLanguage, err := integrations.InLanguage(ctx, c, kind)
	if err != nil {
		return tools.List[*Post]{}, err
	}
	var open []*Post
	var hiddenErr error
	requests, unfinished := 0, false
	_, err = sortedPosts(c, kind, query).Walk(ctx, 0, tools.MaxPerPage, func(posts []*Post, more bool) bool {
		posts, hiddenErr = shownPosts(ctx, c, slices.DeleteFunc(posts, func(p *Post) bool { return !inLanguage(p.Link) }))
		open, unfinished, requests = append(open, posts...), more, requests+1
		return hiddenErr == nil && len(open) < min(end, tools.MaxTied) && requests < maxRequests
	})
	list := tools.PageOf(c, open)
	if unfinished && (end > tools.MaxTied || c.Args.Has("language") && len(open) < end) {
		return list, tools.ErrTooManyMatches()
	}
	if unfinished {
		// A round number tells nothing, and shows that there is a next page.
		list.Total, list.Note = (end/tools.MaxPerPage+1)*tools.MaxPerPage, "There are many matches, and total is only an estimate."
	}
	return list, cmp.Or(err, hiddenErr)
}

// searchSite asks as a visitor, for whom WordPress does not search inside password-protected posts.
func searchSite(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	type match struct {
		ID    int    `json:"id"`
		Title string `json:"title"`
		Link  string `json:"url"`
		Type  string `json:"subtype"`
	}
	query := url.Values{"search": {c.Args.String("search")}, "_fields": {"id,title,url,subtype"}}
	if strings.TrimSpace(query.Get("search")) == "" {
		return tools.Plan{}, fault.BadArgument("search", "give the words to find, or use list_posts for all posts.")
	}
	if c.Args.String("type") != "" {
		kind, err := tools.PostTypeNamed(ctx, c, c.Args.String("type"))
		if err != nil {
			return tools.Plan{}, err
		}
		query.Set("subtype", kind.Name)
	}
	matches := tools.SortedList[match]{WP: c.AsVisitor().WP, Route: "/wp/v2/search", Query: query, ID: func(m match) int { return m.ID }}
	page := func() (list tools.List[match], err error) {
		note, err := searchBothSpellings(ctx, matches.WP, matches.Route, query)
		if err == nil {
			list, err = matches.Page(ctx, c)
		}
		list.Note = strings.TrimSpace(list.Note + " " + note)
		return list, err
	}
	list, err := page()
	if tools.ClosedToVisitors(err) {
		c.Need(policy.PII, "This site closes search to visitors, and a user's search reaches into password-protected posts; list_posts can search without that.")
		matches.WP = c.WP
		list, err = page()
	}
	if err != nil {
		return tools.Plan{}, err
	}
	found := tools.MapList(list, func(m match) postSummary {
		notePage(c, m.Type, m.ID)
		return postSummary{ID: m.ID, Type: m.Type, Title: m.Title, Link: m.Link}.short(c.Site.URL)
	})
	markUnseen(ctx, c, matches.WP, &found)
	return tools.Reply(found)
}
