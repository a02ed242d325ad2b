package caddymcp

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	maphandler "github.com/caddyserver/caddy/v2/modules/caddyhttp/map"
)

// placement is where a handler stands in its server's routes. Caddy tells no module when all routes are loaded, so it
// is found while they load: those before the handler have their modules, and those around it still have their JSON.
type placement struct {
	conditions []*caddyhttp.Route  // around it, of those that not every request enters
	before     caddyhttp.RouteList // that a request may have passed
	named      bool                // it is in a named route, which any site may invoke
}

func findPlacement(ctx caddy.Context, server *caddyhttp.Server) (p placement) {
	levels := []caddyhttp.RouteList{server.Routes}
	for _, module := range ctx.Modules() {
		if subroute, ok := module.(*caddyhttp.Subroute); ok {
			levels = append(levels, subroute.Routes)
		}
	}
	for _, routes := range levels {
		at := slices.IndexFunc(routes, func(route caddyhttp.Route) bool { return len(route.HandlersRaw) > 0 })
		p.named = p.named || at < 0
		for i := range routes {
			if i == at {
				p.before = append(p.before, upToDirective(routes[i].HandlersRaw))
			} else if at < 0 || i < at && !routes[i].Terminal {
				p.before = append(p.before, routes[i])
			}
		}
		if at >= 0 && (len(routes[at].MatcherSets) > 0 || routes[at].Group != "") {
			p.conditions = append(p.conditions, &routes[at])
		}
	}
	for _, route := range server.NamedRoutes {
		p.before = append(p.before, *route)
	}
	return p
}

// upToDirective makes a route of the handlers before the last one that is, or holds, a directive of ours.
func upToDirective(handlers []stdjson.RawMessage) caddyhttp.Route {
	for i, handler := range slices.Backward(handlers) {
		if bytes.Contains(handler, []byte(`"`+moduleName+`"`)) {
			return caddyhttp.Route{HandlersRaw: handlers[:i]}
		}
	}
	return caddyhttp.Route{HandlersRaw: handlers}
}

// definedIn lists the placeholders that the routes' `map` and `vars` handlers set.
func definedIn(routes caddyhttp.RouteList) (names []string) {
	walkRoutes(routes, func(table *maphandler.Handler, _ []*caddyhttp.Route) {
		for _, name := range table.Destinations {
			names = append(names, strings.Trim(name, "{}"))
		}
	})
	walkRoutes(routes, func(vars *caddyhttp.VarsMiddleware, _ []*caddyhttp.Route) {
		for name := range *vars {
			names = append(names, varsPrefix+name)
		}
	})
	return names
}

// decodeHandlers reads those that bear on placeholders, of a route that is still loading.
func decodeHandlers(raws []stdjson.RawMessage) (handlers []caddyhttp.MiddlewareHandler) {
	for _, raw := range raws {
		var module struct {
			Name string `json:"handler"`
		}
		_ = stdjson.Unmarshal(raw, &module) // Caddy reports what is wrong with it.
		handler := map[string]caddyhttp.MiddlewareHandler{"map": new(maphandler.Handler), "vars": new(caddyhttp.VarsMiddleware), "subroute": new(caddyhttp.Subroute)}[module.Name]
		if handler != nil && stdjson.Unmarshal(raw, handler) == nil {
			handlers = append(handlers, handler)
		}
	}
	return handlers
}

// checkInPlace makes the checks of the whole directive and of its place, before it is provisioned. The Caddyfile's
// parser has made those that it can, with their lines.
func (h *Handler) checkInPlace(ctx caddy.Context) (placement, error) {
	p, drafts := findPlacement(ctx, h.server), h.drafts()
	defined := sync.OnceValue(func() []string { return definedIn(p.before) })
	if failure := cmp.Or(checkReferences(drafts), checkPlaceholders(append(drafts, h.chooser()), defined)); failure != nil {
		return p, failure.error
	}
	for _, draft := range drafts {
		if draft.Lockdown != nil && slices.ContainsFunc(p.conditions, draft.matchesOnlyOwnPaths) {
			return p, fmt.Errorf("`lockdown` closes nothing here, since a path matcher shows this directive only the requests for %s: "+
				"put it at the top level of the site block, with no matcher", draft.base.Path)
		}
	}
	p.before = nil // It holds the JSON of every `map`.
	return p, nil
}

// chooser has only the option that no draft has.
func (h *Handler) chooser() *Handler {
	return &Handler{ProfileOptions: ProfileOptions{UseProfile: h.UseProfile}}
}

func (h *Handler) matchesOnlyOwnPaths(route *caddyhttp.Route) bool {
	others := func(path string) bool {
		return !strings.Contains(strings.TrimSuffix(path, "*")+"/", h.base.Path+"/") && !strings.Contains(path, "/.well-known")
	}
	onlyOwn := func(matcher any) bool {
		paths, ok := matcher.(*caddyhttp.MatchPath)
		return ok && !slices.ContainsFunc(*paths, others)
	}
	return len(route.MatcherSets) > 0 && !slices.ContainsFunc(route.MatcherSets, func(set caddyhttp.MatcherSet) bool { return !slices.ContainsFunc(set, onlyOwn) })
}

// checkReached finds an earlier directive that takes all of this one's requests.
func (h *Handler) checkReached() error {
	for _, earlier := range h.app.handlers {
		if earlier.server != h.server || earlier.place.named || h.place.named ||
			slices.ContainsFunc(earlier.place.conditions, func(route *caddyhttp.Route) bool { return !slices.Contains(h.place.conditions, route) }) {
			continue
		}
		if !slices.ContainsFunc(earlier.variants(), func(variant *Handler) bool { return !variant.hides(h) }) {
			return h.errHidden()
		}
	}
	return nil
}

// hides reports whether the handler answers at the other's endpoint whenever the other would. Where `enabled` or `url`
// is empty for some sites, those go on to the other.
func (h *Handler) hides(other *Handler) bool {
	own, _ := h.resolve(withoutPlaceholders)
	others, _ := other.resolve(withoutPlaceholders)
	return h.base.Path == other.base.Path &&
		(h.Enabled == "" || switchWords[strings.ToLower(string(h.Enabled))] || h.Enabled.varies() && h.Enabled == other.Enabled) &&
		(h.URL == other.URL || !h.URL.varies() && !other.URL.varies() && own.folder == others.folder)
}

func (h *Handler) errHidden() error {
	return fmt.Errorf("an earlier %s in this site takes all requests for %s, so this one's options would be ignored: "+
		"join the two blocks, or give this one another `path`", moduleName, h.base.Path)
}
