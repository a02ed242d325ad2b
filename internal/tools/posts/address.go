package posts

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	// maxSlugBytes is the longest slug that WordPress never shortens, when it adds a number or moves the post to the trash.
	maxSlugBytes = 190
	// maxAddresses bounds the slugs, levels and pages that one write is checked for, since each costs requests.
	maxAddresses = 20

	addressUnknown = "The gateway cannot tell which address this draft would take, and it might be that of something live. " +
		"A short slug of a-z, 0-9 and hyphens that no page has yet avoids that."
)

// takesAddress says which public address the draft would take, so that visitors got a 404 there.
// WordPress prevents that within one type, except when a post leaves the trash. But where posts
// have addresses like pages, a page wins, even a draft. below are the drafts under this one.
func (w *postWrite) takesAddress(ctx context.Context, c *tools.Call, below []Post) (why string, err error) {
	p := w.post
	if w.sent.String("status") == statusTrash {
		return "", nil
	}
	var slugs []string
	if p.Status == statusTrash {
		// WordPress gives back the slug from before the trash, whichever one is sent.
		former := cmp.Or(trashSuffix.ReplaceAllString(p.Slug, ""), p.Slug)
		if len(former) > maxSlugBytes {
			return addressUnknown, nil
		}
		if former != p.Slug || !w.sent.Has("slug") {
			if why, err = liveSlug(ctx, c, p.kind, former, IsLive); why != "" || err != nil {
				return why, err
			}
			slugs = append(slugs, former)
		}
	}
	if p.kind.Name != tools.TypePage.Name {
		return "", nil
	}
	parent := field.Merge(w.before, w.sent).Int("parent")
	slug, known, err := w.storedSlug(ctx, c, parent)
	if err != nil || !known {
		return addressUnknown, err
	}
	return pageHides(ctx, c, p.ID, slices.Compact(append(slugs, slug)), parent, below)
}

// pageHides says which public address a page with one of the slugs, or a draft below it, would take.
func pageHides(ctx context.Context, c *tools.Call, id int, slugs []string, parent int, below []Post) (why string, err error) {
	addresses, known, err := pageAddresses(ctx, c, id, slugs, parent, below)
	if err != nil || !known {
		return addressUnknown, err
	}
	for _, address := range addresses {
		if why, err = addressInUse(ctx, c, address); why != "" || err != nil {
			break
		}
	}
	return why, err
}

var (
	trashSuffix = regexp.MustCompile(`__trashed(-\d+)?$`)
	plainSlug   = regexp.MustCompile(`^[\w -]*$`)
	// reservedSlug matches the slugs that WordPress numbers for any page, because they name feeds and pages of lists.
	reservedSlug  = regexp.MustCompile(`^(feed|rdf|rss2?|atom|embed|(page)?\d+)$`)
	justification = regexp.MustCompile(`is-content-justification-([^\s"]*)`)
)

// storedSlug is the slug that WordPress will give the page: rewritten, and numbered if a page or a file beside it has the same.
func (w *postWrite) storedSlug(ctx context.Context, c *tools.Call, parent int) (slug string, known bool, err error) {
	base := w.post.Slug
	if w.sent.Has("slug") {
		if base, known, err = w.rewriteSlug(ctx, c); err != nil || !known {
			return "", false, err
		}
	}
	if base == "" || len(base) > maxSlugBytes {
		return "", base == "", nil
	}
	statuses, err := everyStatus(ctx, c)
	if err != nil {
		return "", false, err
	}
	for n := 1; n <= maxAddresses; n++ {
		if slug = base; n > 1 {
			slug += "-" + strconv.Itoa(n)
		}
		taken := reservedSlug.MatchString(slug)
		for route, status := range map[string]string{tools.TypePage.Route: statuses, "/wp/v2/media": "inherit"} {
			others, err := wordpress.List[Post](ctx, c.WP, route, url.Values{
				"slug[]": {slug}, "status": {status}, "parent": {strconv.Itoa(parent)}, "exclude": {strconv.Itoa(w.post.ID)}, "_fields": {"id"},
			})
			if err != nil {
				return "", false, err
			}
			taken = taken || others.Total > 0
		}
		if !taken {
			return slug, true, nil
		}
	}
	return "", false, nil
}

// rewriteSlug spells the slug that is sent as WordPress stores it. Beyond plain letters, that depends on the site's language
// and plugins, so the site is asked: a block's layout passes through the same function on its way to a class name.
func (w *postWrite) rewriteSlug(ctx context.Context, c *tools.Call) (slug string, known bool, err error) {
	if slug = w.sent.String("slug"); plainSlug.MatchString(slug) {
		return strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(slug, "-", " "))), "-"), true, nil
	}
	layout := field.Map{"type": schema.Quote("flex"), "justifyContent": w.sent["slug"]}
	rendered, err := tools.RenderBlock(ctx, c, "core/post-template", 0, field.Map{"layout": layout.JSON()})
	found := justification.FindStringSubmatch(rendered)
	if found == nil {
		return "", false, tools.UnlessRefused(err)
	}
	// What was checked is what is sent: a plugin might spell it otherwise in the page's own language.
	w.sent["slug"] = schema.Quote(found[1])
	return found[1], true, nil
}

// pageAddresses lists the paths that a page with one of the slugs, and the drafts below it, would have.
func pageAddresses(ctx context.Context, c *tools.Call, id int, slugs []string, parent int, below []Post) (addresses []string, known bool, err error) {
	if slugs = slices.DeleteFunc(slugs, func(slug string) bool { return slug == "" }); len(slugs) == 0 {
		return nil, true, nil
	}
	above := ""
	for level := 0; parent != 0; level++ {
		ancestor, err := wordpress.Get[Post](ctx, c.WP, tools.TypePage.Route+"/"+strconv.Itoa(parent), url.Values{"_fields": {"slug,parent"}})
		if wordpress.Refused(err, "rest_post_invalid_id") || err == nil && ancestor.Slug == "" {
			return nil, true, nil // No address leads here.
		}
		if err != nil || level == maxAddresses {
			return nil, false, tools.UnlessRefused(err)
		}
		above, parent = ancestor.Slug+"/"+above, ancestor.Others.Int("parent")
	}
	for _, slug := range slugs {
		paths := map[int]string{id: above + slug}
		addresses = append(addresses, paths[id])
		for _, child := range below {
			if prefix := paths[child.Others.Int("parent")]; prefix != "" && child.Slug != "" {
				paths[child.ID] = prefix + "/" + child.Slug
				addresses = append(addresses, paths[child.ID])
			}
		}
	}
	return addresses, len(addresses) <= maxAddresses, nil
}

// addressInUse says what visitors find at a path, or will: a post of any type, an archive, or the redirect from an old slug.
func addressInUse(ctx context.Context, c *tools.Call, address string) (why string, err error) {
	answer, err := visit(ctx, c, address)
	if err == nil && answer.status != http.StatusNotFound {
		// With plain permalinks, or a plugin that redirects every 404, all unused paths get some other answer.
		var unused visitAnswer
		if unused, err = visit(ctx, c, strings.ToLower(rand.Text())); answer != unused || answer.status >= http.StatusBadRequest {
			why = fmt.Sprintf("The site already answers at /%s/ (HTTP %d), and a draft page with that address could hide it. Choose another slug.",
				address, answer.status)
		}
	}
	if why != "" || err != nil {
		return why, err
	}
	kinds, err := tools.ListPostTypes(ctx, c)
	for _, kind := range kinds {
		if !kind.Public || kind.Name == tools.TypePage.Name || slices.Contains(tools.SharedTypes, kind.Name) {
			continue
		}
		// A visit cannot show what is scheduled or private, nor anything on a site that is not open yet.
		unseen := func(status string) bool {
			return IsLive(status) && (status != statusPublish || kind.Name == tools.TypePost.Name && answer.status != http.StatusNotFound)
		}
		if why, err = liveSlug(ctx, c, kind, path.Base(address), unseen); why != "" || err != nil {
			break
		}
	}
	return why, err
}

type visitAnswer struct {
	status   int
	location string
}

// visit asks for a path as a visitor. The request is a POST, for which WordPress follows an old slug, and does not guess at a similar one.
func visit(ctx context.Context, c *tools.Call, address string) (visitAnswer, error) {
	visitor := c.AsVisitor().WP
	home := visitor.Home
	visitor.Home = home.JoinPath(address)
	page, err := visitor.Do(ctx, wordpress.Request{Raw: true})
	if err == nil && strings.Contains(page.Header.Get("Link"), "/index.php/") {
		visitor.Home = home.JoinPath("index.php", address) // All of this site's permalinks begin so.
		page, err = visitor.Do(ctx, wordpress.Request{Raw: true})
	}
	if err != nil {
		return visitAnswer{}, err
	}
	return visitAnswer{page.Status, page.Header.Get("Location")}, nil
}

// liveSlug says that a post with the slug has one of the statuses. One that the user may not read counts too.
func liveSlug(ctx context.Context, c *tools.Call, kind tools.PostType, slug string, counts func(status string) bool) (why string, err error) {
	statuses, err := everyStatus(ctx, c)
	if err != nil {
		return "", err
	}
	found, err := wordpress.List[Post](ctx, c.WP, kind.Route, url.Values{"slug[]": {slug}, "status": {statuses}, "per_page": {"100"}, "_fields": {"status"}})
	if found.Total > len(found.Items) || slices.ContainsFunc(found.Items, func(p Post) bool { return counts(p.Status) }) {
		return fmt.Sprintf("A live or scheduled %s has the slug %q, and a draft with the same one could hide it.", kind.Name, slug), nil
	}
	if wordpress.Refused(err, "rest_invalid_param", "rest_no_route") {
		return "", nil // WordPress shows this user no unpublished posts of the type.
	}
	return "", err
}

// UploadSlug is the address of an upload's own page. Left to itself, WordPress takes it from the title, the file's name or
// its EXIF data, and the page then wins over the redirect from a post's old slug. No other address has this ending.
func UploadSlug(name string) string {
	const maxBytes = 40 // Encoding may triple it.
	return blocks.Clip(strings.TrimSuffix(name, path.Ext(name)), maxBytes) + "-" + shortDigest([]byte(name), 5)
}
