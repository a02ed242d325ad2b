package posts

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// visible says how the write would change what a visitor sees, or "" if it would not.
func (w *postWrite) visible(ctx context.Context, c *tools.Call) (why string, err error) {
	p, status := w.post, w.sent.String("status")
	switch {
	case IsLive(p.Status) && status != "":
		return "This would change the status of a post that is live or scheduled.", nil
	case IsLive(p.Status) && slices.Contains(tools.SharedTypes, p.kind.Name):
		return "This would change every page that shows " + p.label() + ".", nil
	case IsLive(p.Status):
		return "This would change the " + strings.Join(slices.Sorted(maps.Keys(w.sent)), ", ") +
			" of a post that is live or scheduled. Only edits of its title, content and excerpt, sent alone, can become a proposal.", nil
	case status != "" && IsLive(status):
		return "Setting the status to " + status + " would publish or schedule the post; draft and pending would not.", nil
	}
	moved := w.movesTrash() || w.sent.Has("slug") || w.sent.Has("parent")
	why, below, err := draftUses(ctx, c, p, moved, w.sent.Has("title"))
	if why == "" && err == nil && moved {
		why, err = w.takesAddress(ctx, c, below)
	}
	if why != "" || err != nil {
		return why, err
	}
	return w.changesTranslation(ctx, c)
}

// movesTrash reports whether the write moves the post into the trash or out of it.
func (w *postWrite) movesTrash() bool {
	return w.sent.String("status") == statusTrash || w.sent.Has("status") && w.post.Status == statusTrash
}

// deletionShows says what visitors would see of a draft's deletion, at which its children move up a level.
func deletionShows(ctx context.Context, c *tools.Call, p *Post) (string, error) {
	why, below, err := draftUses(ctx, c, p, true, false)
	for _, child := range below {
		if why == "" && err == nil && p.kind.Name == tools.TypePage.Name && child.Others.Int("parent") == p.ID {
			why, err = pageHides(ctx, c, child.ID, []string{child.Slug}, p.Others.Int("parent"), below)
		}
	}
	return why, err
}

// draftUses says where public pages show a post that is not live: its slug and title are in the addresses and breadcrumbs
// of its children, and the reading settings and classic menus keep it when it is unpublished. It also returns the drafts below it.
func draftUses(ctx context.Context, c *tools.Call, p *Post, moved, retitled bool) (why string, below []Post, err error) {
	// WordPress offers only published posts for these uses, and publishing gives a post its slug.
	wasOffered := p.address() != ""
	hasLiveDescendant := func(ctx context.Context, c *tools.Call, p *Post) (live bool, err error) {
		below, live, err = descendants(ctx, c, p)
		return live, err
	}
	for _, use := range []struct {
		possible bool
		found    func(context.Context, *tools.Call, *Post) (bool, error)
		why      string
	}{
		{p.kind.Hierarchical, hasLiveDescendant, "This would change the addresses or breadcrumbs of the live pages below this one."},
		{p.kind.Name == tools.TypePage.Name, isFrontOrPostsPage, "This page is set as the site's front page or its page of posts, so visitors would see the change."},
		{wasOffered, inClassicMenu, "A menu links to this post, so visitors would see the change."},
	} {
		if p.ID != 0 && use.possible && (moved || retitled && wasOffered) {
			if found, err := use.found(ctx, c, p); found || err != nil {
				return use.why, nil, err
			}
		}
	}
	return "", below, nil
}

// isFrontOrPostsPage asks the site's index. Older releases name these pages only in the settings,
// so there a user who may not read those looks at the page as a visitor.
func isFrontOrPostsPage(ctx context.Context, c *tools.Call, p *Post) (bool, error) {
	if strings.TrimSuffix(p.Link, "/") == c.Site.URL {
		return true, nil
	}
	route := "/"
	if c.User.Can("manage_options") {
		route = tools.SettingsRoute
	}
	reading, err := wordpress.Get[field.Map](ctx, c.WP, route, url.Values{"_fields": {"show_on_front,page_on_front,page_for_posts"}})
	if err == nil && !reading.Has("page_for_posts") {
		// Any other draft is a 404 to visitors. With no route, WordPress serves the page itself.
		page, err := c.AsVisitor().WP.Do(ctx, wordpress.Request{Query: url.Values{"page_id": {strconv.Itoa(p.ID)}}, Raw: true})
		return err == nil && page.Status == http.StatusOK, err
	}
	return reading.String("show_on_front") == "page" && (reading.Int("page_on_front") == p.ID || reading.Int("page_for_posts") == p.ID), err
}

// descendants lists the posts below p, parents first, unless one is live. It errs towards that where it cannot see the whole tree.
func descendants(ctx context.Context, c *tools.Call, p *Post) (below []Post, live bool, err error) {
	const maxLevels = 10
	statuses, err := everyStatus(ctx, c)
	if err != nil {
		return nil, true, err
	}
	parents := []int{p.ID}
	for range maxLevels {
		children, err := wordpress.List[Post](ctx, c.WP, p.kind.Route, url.Values{
			"parent": {tools.JoinIDs(parents)}, "status": {statuses}, "per_page": {"100"}, "_fields": {"id,status,slug,parent"},
		})
		if err != nil || children.Total > len(children.Items) || slices.ContainsFunc(children.Items, func(child Post) bool { return IsLive(child.Status) }) {
			return nil, true, err
		}
		if len(children.Items) == 0 {
			return below, false, nil
		}
		parents, below = parents[:0], append(below, children.Items...)
		for _, child := range children.Items {
			parents = append(parents, child.ID)
		}
	}
	return nil, true, nil
}

// inClassicMenu reads all menu items, since WordPress cannot filter them by what they link to.
func inClassicMenu(ctx context.Context, c *tools.Call, p *Post) (bool, error) {
	type item struct {
		Type   string `json:"type"`
		Object int    `json:"object_id"`
	}
	for page := 1; ; page++ {
		items, err := wordpress.List[item](ctx, c.WP, "/wp/v2/menu-items", url.Values{
			"per_page": {"100"}, "page": {strconv.Itoa(page)}, "_fields": {"type,object_id"},
		})
		if refusal, ok := errors.AsType[*wordpress.Error](err); ok && refusal.Status == http.StatusNotFound {
			return false, nil // A plugin has removed the route.
		}
		if found := slices.Contains(items.Items, item{"post_type", p.ID}); found || err != nil || page*100 >= items.Total {
			return found, err
		}
	}
}

// changesTranslation says how saving a draft may change a live translation of it. A new post has none.
func (w *postWrite) changesTranslation(ctx context.Context, c *tools.Call) (why string, err error) {
	switch {
	case slices.Contains(w.namespaces, integrations.PolylangNamespace):
		return integrations.PolylangSynchronises(ctx, c, w.post.forPlugins())
	case slices.Contains(w.namespaces, "wpml/v1") && (w.movesTrash() || len(w.sent) > len(field.Pick(w.sent, ownFields))):
		return "WPML may copy this change to live translations of the post, and does not say whether it has any. " +
			"Only a draft's title, content, excerpt and slug are its own.", nil
	}
	return "", nil
}

// ownFields are those that each translation has for itself.
var ownFields = []string{"title", "content", "excerpt", "slug", "status"}
