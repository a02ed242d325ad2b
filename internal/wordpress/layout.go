package wordpress

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Layout remembers where a site's REST API differs from the usual one. It is learnt from requests that fail, so an
// ordinary site pays nothing for it. A client without one learns anew at each request.
type Layout struct{ learnt atomic.Pointer[layout] }

// layout is zero for an ordinary site. Its map is never changed.
type layout struct {
	viaIndex   bool              // a cache, a firewall, a static file or a redirect answers at the site's root, so requests go to index.php
	fileInForm bool              // a firewall refuses a body that is the file itself, to which PHP's upload_max_filesize does not apply
	moved      map[string]string // from the usual route of a collection to the site's own
}

func (l *Layout) load() layout {
	if l != nil {
		if learnt := l.learnt.Load(); learnt != nil {
			return *learnt
		}
	}
	return layout{}
}

func (l *Layout) store(learnt layout) {
	if l != nil {
		l.learnt.Store(&learnt)
	}
}

// describedAt has the collections that are asked for by their usual route, and where WordPress gives their rest_base.
var describedAt = map[string]string{
	"/wp/v2/posts": "/wp/v2/types/post", "/wp/v2/pages": "/wp/v2/types/page", "/wp/v2/categories": "/wp/v2/taxonomies/category",
}

// collectionOf gives the one of those collections that the route is in, or "".
func collectionOf(route string) string {
	for usual := range describedAt {
		if strings.HasPrefix(route+"/", usual+"/") {
			return usual
		}
	}
	return ""
}

func (l layout) route(usual string) string {
	if len(l.moved) == 0 {
		return usual
	}
	collection := collectionOf(usual)
	return cmp.Or(l.moved[collection], collection) + usual[len(collection):]
}

// Route gives the site's own spelling of a usual route, for a request that does not go through Do.
func (c Client) Route(usual string) string { return c.Layout.load().route(usual) }

// sendAnotherWay repeats a request whose failure shows that it reached none of WordPress's routes, if there is another way there.
func (c Client) sendAnotherWay(ctx context.Context, req Request, change bool, failure error) (*Response, error) {
	if change && errors.Is(failure, errBlocked) {
		return nil, c.explainBlock(ctx, req, failure)
	}
	// A change that got another page may have been made. A read comes before it, and has found the way.
	if !change && fault.Is(failure, fault.NotJSON, fault.Redirected) && (req.Route == "/" || !c.leadsToWordPress(ctx, req.layout)) {
		req.layout.viaIndex = !req.layout.viaIndex
		resp, err := c.send(ctx, req, change)
		if !reached(err) {
			return nil, failure
		}
		if c.Layout.store(req.layout); err == nil {
			return resp, nil
		}
		failure = err
	} else if errors.Is(failure, errBlocked) && errors.Is(c.Probe(ctx, req), ErrOtherForm) {
		req.layout = c.Layout.load()
		return c.send(ctx, req, change)
	}
	usual := collectionOf(req.Route)
	if usual == "" || !Refused(failure, noRoute) {
		return nil, failure
	}
	described, err := Get[Collection](ctx, c, describedAt[usual], nil)
	if err != nil || described.Base == "" || described.Route() == req.layout.route(usual) {
		return nil, failure
	}
	moved := map[string]string{}
	maps.Copy(moved, req.layout.moved)
	moved[usual], req.layout.moved = described.Route(), moved
	c.Layout.store(req.layout)
	return c.send(ctx, req, change)
}

// leadsToWordPress tells a way that is barred from one route that fails.
func (c Client) leadsToWordPress(ctx context.Context, way layout) bool {
	_, err := c.send(ctx, Request{Method: http.MethodGet, Route: "/", Query: url.Values{"_fields": {"home"}}, layout: way}, false)
	return !fault.Is(err, fault.NotJSON, fault.Redirected)
}

// noRoute is the code of a refusal for which nothing was run.
const noRoute = "rest_no_route"

// Collection is where WordPress says that the posts of a type, or the terms of a taxonomy, are.
type Collection struct {
	Base      string         `json:"rest_base"`
	Namespace jsontext.Value `json:"rest_namespace"` // false for some taxonomies
}

// Route lists them.
func (c Collection) Route() string {
	var namespace string
	_ = json.Unmarshal(c.Namespace, &namespace) // Anything but a string means the default.
	return "/" + cmp.Or(strings.Trim(namespace, "/"), "wp/v2") + "/" + c.Base
}
