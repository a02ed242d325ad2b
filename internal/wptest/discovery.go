package wptest

import (
	"maps"
	"net/http"
	"strings"
)

// bases are the last parts of the routes of post types and taxonomies.
var bases = map[string]string{"post": "posts", "page": "pages", "category": "categories", "post_tag": "tags"}

func (s *Site) routeDiscovery() {
	s.handle("GET /{$}", func(*call) answer {
		return ok(object{
			"name": "Test site", "description": "", "url": s.URL, "home": s.URL, "timezone_string": "", "gmt_offset": 0,
			"show_on_front": "posts", "page_on_front": 0, "page_for_posts": 0, "namespaces": []string{"wp/v2"}, "routes": maps.Clone(s.routes),
			"authentication": object{"application-passwords": object{"endpoints": object{"authorization": s.URL + "/wp-admin/authorize-application.php"}}},
		})
	})
	describe := func(slug, name string, hierarchical bool, relation string, related ...string) object {
		return object{"slug": slug, "name": name, "hierarchical": hierarchical, "rest_base": bases[slug], "rest_namespace": "wp/v2", relation: related}
	}
	s.handle("GET /wp/v2/types", func(*call) answer {
		return ok(object{
			"post": describe("post", "Posts", false, "taxonomies", "category", "post_tag"),
			"page": describe("page", "Pages", true, "taxonomies"),
		})
	})
	s.handle("GET /wp/v2/taxonomies", func(*call) answer {
		return ok(object{
			"category": describe("category", "Categories", true, "types", "post"),
			"post_tag": describe("post_tag", "Tags", false, "types", "post"),
		})
	})
	s.handle("OPTIONS /wp/v2/search", func(*call) answer {
		subtypes := object{"items": object{"enum": []string{"post", "page", "category", "post_tag", "any"}}}
		return ok(object{"endpoints": []object{{"args": object{"subtype": subtypes}}}})
	})
	s.handle("GET /wp/v2/menu-items", func(c *call) answer {
		if !c.user.can("edit_posts") {
			return c.forbid("rest_cannot_view")
		}
		return paged(c, nil, func(item object) object { return item })
	})
}

// Route adds a plugin's route with no variable part, which takes the named texts and answers any user with {"done":true}.
func (s *Site) Route(method, route string, arguments ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	args := object{}
	for _, name := range arguments {
		args[name] = object{"type": "string", "required": true}
	}
	namespace := route[1:strings.LastIndexByte(route, '/')]
	s.routes[route] = object{"namespace": namespace, "methods": []string{method}, "endpoints": []object{{"methods": []string{method}, "args": args}}}
	s.handle(method+" "+route, func(c *call) answer {
		if c.user.ID == 0 {
			return refuse(http.StatusUnauthorized, "rest_forbidden")
		}
		return ok(object{"done": true})
	})
}
