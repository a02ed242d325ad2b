package tools

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// visible says how the write would change what a visitor sees, or "" if it would not.
func (w *postWrite) visible(ctx context.Context, c *Call) (why string, err error) {
	p, status := w.post, w.sent.String("status")
	switch {
	case isLive(p.Status) && status != "":
		return "This would change the status of a post that is live or scheduled.", nil
	case isLive(p.Status) && slices.Contains(sharedTypes, p.kind.Name):
		return "This would change every page that shows " + p.label() + ".", nil
	case isLive(p.Status):
		return "This would change the " + strings.Join(slices.Sorted(maps.Keys(w.sent)), ", ") +
			" of a post that is live or scheduled. Only edits of its title, content and excerpt, sent alone, can become a proposal.", nil
	case status != "" && isLive(status):
		return "Setting the status to " + status + " would publish or schedule the post; draft and pending would not.", nil
	}
	binned := status != "" && (status == statusTrash || p.Status == statusTrash)
	moved := binned || w.sent.Has("slug") || w.sent.Has("parent")
	if moved {
		if why, err = w.hidesLivePost(ctx, c); why != "" || err != nil {
			return why, err
		}
	}
	return draftShows(ctx, c, p, moved, w.sent.Has("title"))
}

// hidesLivePost finds a live post whose address the draft would take, which gives visitors a 404.
// WordPress prevents that within one type, except when a post leaves the trash. And where posts
// have addresses like pages, a page wins, even a draft.
func (w *postWrite) hidesLivePost(ctx context.Context, c *Call) (string, error) {
	var rivals []PostType
	slug := w.post.address()
	if w.post.Status == statusTrash {
		rivals = append(rivals, w.post.kind)
	} else if w.sent.Has("slug") {
		slug = w.sent.String("slug")
	}
	if w.post.kind.Name == typePage.Name {
		rivals = append(rivals, typePost)
	}
	if slug == "" || w.sent.String("status") == statusTrash {
		return "", nil
	}
	for _, kind := range rivals {
		if found, err := anyPost(ctx, c, kind, url.Values{"slug[]": {slug}}); found || err != nil {
			return "A live " + kind.Name + " has the slug " + strconv.Quote(slug) + ", and a draft with the same one could hide it.", err
		}
	}
	return "", nil
}

func anyPost(ctx context.Context, c *Call, kind PostType, query url.Values) (bool, error) {
	query.Set("per_page", "1")
	query.Set("_fields", "id")
	resp, err := c.WP.Do(ctx, wordpress.Request{Route: kind.Route, Query: query})
	if err != nil {
		return false, err
	}
	// The total also counts posts that the user may not read.
	posts, err := wordpress.Decode[[]post](resp)
	return len(posts) > 0 || resp.Total() > 0, err
}

// draftShows says where public pages show a post that is not live: its slug and title are in the
// addresses and breadcrumbs of its children, and the reading settings and classic menus keep it when it is unpublished.
func draftShows(ctx context.Context, c *Call, p *post, moved, retitled bool) (string, error) {
	// WordPress offers only published posts for these uses, and publishing gives a post its slug.
	wasOffered := p.address() != ""
	for _, use := range []struct {
		possible bool
		found    func(context.Context, *Call, *post) (bool, error)
		why      string
	}{
		{p.kind.Hierarchical, hasLiveDescendant, "This would change the addresses or breadcrumbs of the live pages below this one."},
		{p.kind.Name == typePage.Name, isFrontOrPostsPage, "This page is set as the site's front page or its page of posts, so visitors would see the change."},
		{wasOffered, inClassicMenu, "A menu links to this post, so visitors would see the change."},
	} {
		if p.ID != 0 && use.possible && (moved || retitled && wasOffered) {
			if found, err := use.found(ctx, c, p); found || err != nil {
				return use.why, err
			}
		}
	}
	return "", nil
}

// isFrontOrPostsPage asks the site's index. Older releases name these pages only in the settings,
// so there a user who may not read those looks at the page as a visitor.
func isFrontOrPostsPage(ctx context.Context, c *Call, p *post) (bool, error) {
	if strings.TrimSuffix(p.Link, "/") == c.Site.URL {
		return true, nil
	}
	route := "/"
	if c.User.Can("manage_options") {
		route = settingsRoute
	}
	reading, err := wordpress.Get[Fields](ctx, c.WP, route, url.Values{"_fields": {"show_on_front,page_on_front,page_for_posts"}})
	if err == nil && !reading.Has("page_for_posts") {
		// Any other draft is a 404 to visitors. With no route, WordPress serves the page itself.
		page, err := c.asVisitor().WP.Do(ctx, wordpress.Request{Query: url.Values{"page_id": {strconv.Itoa(p.ID)}}, Raw: true})
		return err == nil && page.Status == http.StatusOK, err
	}
	return reading.String("show_on_front") == "page" && (reading.Int("page_on_front") == p.ID || reading.Int("page_for_posts") == p.ID), err
}

// hasLiveDescendant errs towards yes where it cannot see the whole tree.
func hasLiveDescendant(ctx context.Context, c *Call, p *post) (bool, error) {
	const maxLevels = 10
	parents := []int{p.ID}
	for range maxLevels {
		resp, err := c.WP.Do(ctx, wordpress.Request{Route: p.kind.Route, Query: url.Values{
			"parent": {joinIDs(parents)}, "status": {"any,trash"}, "per_page": {"100"}, "_fields": {"id,status"},
		}})
		if err != nil {
			return false, err
		}
		children, err := wordpress.Decode[[]post](resp)
		if err != nil || resp.Total() > len(children) || slices.ContainsFunc(children, func(child post) bool { return isLive(child.Status) }) {
			return true, err
		}
		if len(children) == 0 {
			return false, nil
		}
		parents = parents[:0]
		for _, child := range children {
			parents = append(parents, child.ID)
		}
	}
	return true, nil
}

// inClassicMenu reads all menu items, since WordPress cannot filter them by what they link to.
func inClassicMenu(ctx context.Context, c *Call, p *post) (bool, error) {
	type item struct {
		Type   string `json:"type"`
		Object int    `json:"object_id"`
	}
	for page := 1; ; page++ {
		resp, err := c.WP.Do(ctx, wordpress.Request{Route: "/wp/v2/menu-items", Query: url.Values{
			"per_page": {"100"}, "page": {strconv.Itoa(page)}, "_fields": {"type,object_id"},
		}})
		if refusal, ok := errors.AsType[*wordpress.Error](err); ok && refusal.Status == http.StatusNotFound {
			return false, nil // A plugin has removed the route.
		}
		if err != nil {
			return false, err
		}
		items, err := wordpress.Decode[[]item](resp)
		if found := slices.Contains(items, item{"post_type", p.ID}); found || err != nil || page*100 >= resp.Total() {
			return found, err
		}
	}
}
