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

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// maxPostBytes keeps a post small enough to be read back, since PHP's JSON can triple its size.
const maxPostBytes = 16 << 20

// check needs the tiers of a write, and refuses one that would damage the post.
func (w *postWrite) check(ctx context.Context, c *Call) error {
	for _, choice := range w.terms {
		w.sent[choice.taxonomy.Field] = choice.value()
	}
	why, err := w.visible(ctx, c)
	if err == nil && why != "" {
		err = c.Need(policy.Publish, why)
	}
	if err != nil {
		return err
	}
	undated := w.before == nil || w.post.undated()
	if w.sent.String("status") == statusFuture && undated && !w.sent.Has("date") && !w.sent.Has("date_gmt") {
		return BadArgument("date", "status future needs a date; without one WordPress would publish the post now.")
	}
	return w.checkTexts(c)
}

// checkTexts judges only what the write brings, so that what a post already holds does not block it.
func (w *postWrite) checkTexts(c *Call) error {
	for _, name := range slices.Sorted(maps.Keys(w.sent)) {
		var active *blocks.Active
		switch w.sent[name].Kind() {
		case '{':
			active = blocks.NewActiveJSON(name, w.before[name], w.sent[name])
		case '"':
			before, after := w.before.String(name), w.sent.String(name)
			if len(after) > maxPostBytes {
				return BadArgument(name, "it would have %d bytes, and the limit is %d.", len(after), maxPostBytes)
			}
			if name == "content" && !w.exact {
				if err := blocks.CheckEdit(before, after); err != nil {
					return BadArgument(name, "%v. Nothing was saved: mend it and try again.", err)
				}
			}
			active = blocks.NewActive(name, before, after)
		}
		if err := needInert(c, active); err != nil {
			return err
		}
	}
	for _, choice := range w.terms {
		if err := choice.inert(c); err != nil {
			return err
		}
	}
	return nil
}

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

// address is the slug that the post has outside the trash.
func (p *post) address() string {
	slug, _, _ := strings.Cut(p.Slug, "__trashed")
	return slug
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

// draftShows says where public pages show a post that is not live: its slug is in the addresses
// of its children, and a classic menu keeps its title and address when it is unpublished.
func draftShows(ctx context.Context, c *Call, p *post, moved, retitled bool) (string, error) {
	if p.ID != 0 && moved && p.kind.Hierarchical {
		if found, err := hasLiveDescendant(ctx, c, p); found || err != nil {
			return "This would change the addresses of the live pages below this one.", err
		}
	}
	// Menus offer only published posts, and publishing gives a post its slug.
	if p.address() != "" && (moved || retitled) {
		if found, err := inClassicMenu(ctx, c, p); found || err != nil {
			return "A menu links to this post, so visitors would see the change.", err
		}
	}
	return "", nil
}

// hasLiveDescendant errs towards yes where it cannot see the whole tree.
func hasLiveDescendant(ctx context.Context, c *Call, p *post) (bool, error) {
	const maxLevels = 10
	parents := []int{p.ID}
	for range maxLevels {
		resp, err := c.WP.Do(ctx, wordpress.Request{Route: p.kind.Route, Query: url.Values{
			"parent": {joinPostIDs(parents)}, "status": {"any,trash"}, "per_page": {"100"}, "_fields": {"id,status"},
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

// refuseOnePart catches an agent that read one part of a long body and saves it as the whole.
func refuseOnePart(stored, sent string) error {
	const edge = 200
	parts := blocks.Split(stored)
	if len(parts) == 1 {
		return nil
	}
	head := func(text string) string { return text[:min(edge, len(text))] }
	tail := func(text string) string { return text[max(len(text)-edge, 0):] }
	for i, part := range parts {
		lostEnd := i < len(parts)-1 && tail(sent) == tail(part) && tail(sent) != tail(stored)
		lostStart := i > 0 && head(sent) == head(part) && head(sent) != head(stored)
		if sent == part || len(sent) < 2*blocks.PartSize && (lostEnd || lostStart) {
			return BadArgument("content", "this looks like part %d of the body's %d parts, and saving it would delete the rest. "+
				"Send all parts joined, or use edit_block or replace_text.", i+1, len(parts))
		}
	}
	return nil
}
