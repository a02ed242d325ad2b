package posts

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// storedPostFields cost WordPress nothing to give. The excerpt is not among them, because asking
// for it, even raw, makes WordPress render the post.
const storedPostFields = "id,status,slug,date,modified,password,title.raw,content.raw"

// postFieldsQuery asks for the stored fields and some more, in the context that gives raw texts.
func postFieldsQuery(more []string) url.Values {
	fields := []string{storedPostFields}
	for _, name := range more {
		switch name {
		case "title", "content", "status", "slug":
		case "date":
			fields = append(fields, "date_gmt")
		default:
			fields = append(fields, name)
		}
	}
	return integrations.Ask(url.Values{"context": {"edit"}, "_fields": {strings.Join(fields, ",")}}, more)
}

// ReadPost reads a post that the user may edit.
func ReadPost(ctx context.Context, c *tools.Call, typeName string, id int, more ...string) (*Post, error) {
	more = append(slices.Clip(more), "link", "_links")
	if !c.User.Can("unfiltered_html") {
		more = append(more, "excerpt") // Each of this user's saves filters it.
	}
	return findPost(ctx, c, typeName, id, func(kind tools.PostType) (*Post, error) {
		return wordpress.Get[*Post](ctx, c.WP, kind.Route+"/"+strconv.Itoa(id), postFieldsQuery(more))
	})
}

// findPost reads a post with read, and needs pii for a private one.
func findPost(ctx context.Context, c *tools.Call, typeName string, id int, read func(tools.PostType) (*Post, error)) (*Post, error) {
	c.Target = postTarget(id)
	var p *Post
	kind, err := underType(ctx, c, typeName, id, func(kind tools.PostType) (err error) {
		p, err = read(kind)
		return err
	})
	if wordpress.Refused(err, "rest_forbidden_context") {
		return nil, fmt.Errorf("%w Connect as a WordPress user who may edit it", err)
	}
	if err != nil {
		return nil, err
	}
	if p == nil || p.Status == "" {
		return nil, errNoPost
	}
	p.kind = kind
	if err = classify(ctx, c, p); err == nil && p.private {
		why := "This post is private or has a password."
		if p.Status == statusTrash {
			why = "This post may have been private before it went to the trash."
		}
		c.Need(policy.PII, why)
	}
	return p, err
}

var errNoPost = fault.NotJSON.Errorf("WordPress's answer is not a post. A plugin may be changing its REST API.")

// underType runs a request about one post under its type's route. Ids are unique across types, so
// where no type is named it tries a post and a page.
func underType(ctx context.Context, c *tools.Call, typeName string, id int, request func(tools.PostType) error) (tools.PostType, error) {
	kind, err := tools.PostTypeNamed(ctx, c, typeName)
	if err != nil {
		return kind, err
	}
	missing := func(err error) bool {
		return wordpress.Refused(err, "rest_post_invalid_id", "rest_post_invalid_parent")
	}
	searched, other := kind.Name, tools.TypePage
	if _, known := knownPages(c).Load(id); known && typeName == "" {
		kind, other = tools.TypePage, tools.TypePost
	}
	if err = request(kind); missing(err) && typeName == "" {
		kind, searched = other, "post or page"
		err = request(kind)
	}
	if missing(err) {
		return kind, fault.NotFound.Errorf("There is no %s with id %d (rest_post_invalid_id). Check the id, or pass the post's type.", searched, id)
	}
	if err == nil {
		notePage(c, kind.Name, id)
	}
	return kind, err
}

// knownPages holds the ids that were lately seen to be pages. Models often leave the type out, and
// trying a post first would cost each such call a request.
func knownPages(c *tools.Call) *sync.Map {
	pages, _ := memo.Remember(c.Site.Memo, "pages", memo.Life, func() (*sync.Map, error) { return new(sync.Map), nil })
	return pages
}

func notePage(c *tools.Call, typeName string, id int) {
	if typeName == tools.TypePage.Name {
		knownPages(c).Store(id, nil)
	}
}
