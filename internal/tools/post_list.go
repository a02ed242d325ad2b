package tools

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var _ = declare(Tool{
	Name: "list_posts", Title: "List posts", Tier: policy.Read, Hints: Reads,
	Description: "List posts, pages or another type, newest first, as short summaries. get_post reads their text. " +
		"Private and password-protected posts need the pii tier.",
	Args: paged(slices.Concat([]schema.Property{
		typeArg,
		schema.Enums("status", "Default publish. any is all but trash.",
			statusPublish, statusDraft, statusPending, statusFuture, statusPrivate, statusTrash, "any"),
		schema.String("search", "Words in the title, excerpt or content.").MaxLength(1000),
		schema.Identifier("slug", "The exact slug.").MaxLength(600),
		schema.ID("author", "The author's id."),
		schema.Integer("parent", "The parent's id; 0 for top-level pages."),
		schema.Date("after", "Dated after this."),
		schema.Date("before", "Dated before this."),
		schema.Date("modified_after", "Changed after this."),
		schema.Enum("orderby", "Default date.", "date", "modified", "title", "id", "menu_order", "relevance"),
		schema.Enum("order", "Default desc.", "asc", "desc"),
	}, postTermArgs("Only posts with one of these"))...),
	Run: listPosts,
})

var _ = declare(Tool{
	Name: "search", Title: "Search the site", Tier: policy.Read, Hints: Reads,
	Description: "Search all published content as a visitor would, across posts, pages and other public types, best match first. " +
		"For drafts, or to filter, use list_posts.",
	Args: paged(
		schema.String("search", "The words to find.").MaxLength(1000).Require(),
		schema.Identifier("type", "Only this post type.").MaxLength(100),
	),
	Run: searchSite,
})

type postSummary struct {
	ID        int    `json:"id"`
	Type      string `json:"type,omitzero"`
	Title     string `json:"title"`
	Status    string `json:"status,omitzero"`
	Date      string `json:"date,omitzero"`
	Link      string `json:"link,omitzero"`
	Protected bool   `json:"protected,omitzero"`
}

// short keeps a list of ten within 4 KB, whatever its titles and addresses are.
func (s postSummary) short() postSummary {
	const titleBytes, linkBytes = 140, 150
	if s.Title = blocks.Clip(wordpress.PlainText(s.Title), titleBytes); len(s.Link) > linkBytes {
		s.Link = ""
	}
	return s
}

func listPosts(ctx context.Context, c *Call) (Result, error) {
	kind, err := postTypeNamed(ctx, c, c.Args.String("type"))
	if err != nil {
		return Result{}, err
	}
	query, err := postListQuery(ctx, c, kind)
	if err != nil {
		return Result{}, err
	}
	var list List[*post]
	if query.Has("search") && !c.Holds(policy.PII) {
		list, err = searchOpenPosts(ctx, c, kind, query)
	} else {
		list, err = listShownPosts(ctx, c, kind, query)
	}
	if err != nil {
		return Result{}, err
	}
	list.Note = strings.TrimSpace(kind.caution() + " " + list.Note)
	return Reply(mapList(list, func(p *post) postSummary {
		notePage(c, kind.Name, p.ID)
		return postSummary{ID: p.ID, Title: p.Title.String(), Status: p.Status, Date: p.Date, Link: p.Link, Protected: p.Content.Protected}.short()
	}))
}

// postListQuery leaves out the edit context, in which WordPress drops other people's posts after paging.
func postListQuery(ctx context.Context, c *Call, kind PostType) (url.Values, error) {
	query := url.Values{"_fields": {"id,title,status,slug,date,modified,link,content.protected"}}
	for _, name := range []string{"search", "author", "parent", "after", "before", "modified_after", "orderby", "order"} {
		if value := strings.TrimSpace(c.Args.String(name)); value != "" {
			query.Set(name, value)
		}
	}
	if c.Args.Has("slug") {
		query.Set("slug[]", c.Args.String("slug")) // A plain slug would be split at spaces and commas.
	}
	if c.Args.Int("parent") != 0 && !kind.Hierarchical {
		return nil, BadArgument("parent", "the type %s has no parents.", kind.Name)
	}
	statuses := c.Args.Strings("status")
	if slices.Contains(statuses, "any") {
		// WordPress's own "any" counts private posts in the total.
		statuses = append(slices.DeleteFunc(statuses, func(s string) bool { return s == "any" }), statusPublish, statusFuture, statusDraft, statusPending)
		if c.Holds(policy.PII) {
			statuses = append(statuses, statusPrivate)
		}
	}
	if slices.Contains(statuses, statusPrivate) {
		if err := c.Need(policy.PII, "This would list private posts."); err != nil {
			return nil, err
		}
	}
	if len(statuses) > 0 {
		query.Set("status", strings.Join(statuses, ","))
	}
	// Otherwise WordPress counts and pages other people's drafts, and then drops them.
	own := kind.Name == typePost.Name && !c.User.Can("edit_others_posts")
	if own && !query.Has("author") && len(statuses) > 0 && !slices.Contains(statuses, statusPublish) && !slices.Contains(statuses, statusPrivate) {
		query.Set("author", strconv.Itoa(c.User.ID))
	}
	return query, filterByTerms(ctx, c, kind, query)
}

func listShownPosts(ctx context.Context, c *Call, kind PostType, query url.Values) (List[*post], error) {
	list, err := fetchList[*post](ctx, c, kind.Route, query)
	if err != nil {
		return list, err
	}
	listed, perPage := len(list.Items), c.Args.Int("per_page")
	if listed < min(perPage, list.Total-(list.Page-1)*perPage) {
		list.Note = "WordPress also counts posts that this user may not read, so a page may be short or empty before the last."
	}
	if list.Items, err = shownPosts(ctx, c, list.Items); len(list.Items) < listed {
		list.Note = withheldNote
	}
	return list, err
}

func shownPosts(ctx context.Context, c *Call, posts []*post) (shown []*post, err error) {
	for _, p := range posts {
		if may, err := mayShow(ctx, c, p); err != nil {
			return nil, err
		} else if may {
			shown = append(shown, p)
		}
	}
	return shown, nil
}

// searchOpenPosts pages and counts the matches itself. WordPress searches inside password-protected
// posts for any signed-in user, so its total, or a gap in a page, would tell what they say.
func searchOpenPosts(ctx context.Context, c *Call, kind PostType, query url.Values) (List[*post], error) {
	const batch, maxMatches = 100, 1000
	wanted := c.Args.Int("page") * c.Args.Int("per_page")
	if wanted > maxMatches {
		return List[*post]{Page: c.Args.Int("page"), Note: "A search gives its first 1,000 matches. Narrow it."}, nil
	}
	query.Set("per_page", strconv.Itoa(batch))
	var open []*post
	more := true
	for page := 1; more && len(open) < wanted && page <= 2*maxMatches/batch; page++ {
		query.Set("page", strconv.Itoa(page))
		resp, err := c.WP.Do(ctx, wordpress.Request{Route: kind.Route, Query: query})
		if err != nil {
			return List[*post]{}, err
		}
		posts, err := wordpress.Decode[[]*post](resp)
		if err == nil {
			posts, err = shownPosts(ctx, c, posts)
		}
		if err != nil {
			return List[*post]{}, err
		}
		open, more = append(open, posts...), resp.Total() > page*batch
	}
	if more {
		// A round number tells nothing, and shows that there is a next page.
		list := pageOf(c, open)
		list.Total, list.Note = (wanted/batch+1)*batch, "There are many matches, and total is only an estimate."
		return list, nil
	}
	return pageOf(c, open), nil
}

// searchSite asks as a visitor, for whom WordPress does not search inside password-protected posts.
func searchSite(ctx context.Context, c *Call) (Result, error) {
	type match struct {
		ID    int    `json:"id"`
		Title string `json:"title"`
		Link  string `json:"url"`
		Type  string `json:"subtype"`
	}
	query := url.Values{"search": {c.Args.String("search")}, "_fields": {"id,title,url,subtype"}}
	if strings.TrimSpace(query.Get("search")) == "" {
		return Result{}, BadArgument("search", "give the words to find, or use list_posts for all posts.")
	}
	if c.Args.String("type") != "" {
		kind, err := postTypeNamed(ctx, c, c.Args.String("type"))
		if err != nil {
			return Result{}, err
		}
		query.Set("subtype", kind.Name)
	}
	list, err := fetchList[match](ctx, c.asVisitor(), "/wp/v2/search", query)
	if closedToVisitors(err) {
		err = c.Need(policy.PII, "This site closes search to visitors, and a user's search reaches into password-protected posts; list_posts can search without that.")
		if err == nil {
			list, err = fetchList[match](ctx, c, "/wp/v2/search", query)
		}
	}
	if err != nil {
		return Result{}, err
	}
	return Reply(mapList(list, func(m match) postSummary {
		notePage(c, m.Type, m.ID)
		return postSummary{ID: m.ID, Type: m.Type, Title: m.Title, Link: m.Link}.short()
	}))
}
