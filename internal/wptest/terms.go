package wptest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// uncategorized is the id of the category that a post has when it has no other.
const uncategorized = 1

type term struct {
	ID       int    `json:"-"`
	Taxonomy string `json:"-"`

	Name        string `json:"name"`
	Slug        string `json:"slug"`
	Description string `json:"description"`
	Parent      int    `json:"parent"`
}

func (t *term) show() object {
	shown := object{"id": t.ID, "taxonomy": t.Taxonomy, "name": t.Name, "slug": t.Slug, "description": t.Description}
	if t.Taxonomy == "category" {
		shown["parent"] = t.Parent
	}
	return shown
}

func (s *Site) termsOf(taxonomy string) []*term {
	all := slices.SortedFunc(maps.Values(s.terms), func(a, b *term) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return slices.DeleteFunc(all, func(t *term) bool { return t.Taxonomy != taxonomy })
}

// Terms lists the names of a taxonomy's terms, in order.
func (s *Site) Terms(taxonomy string) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.termsOf(taxonomy) {
		names = append(names, t.Name)
	}
	return names
}

func (s *Site) routeTerms(taxonomy string) {
	route := "/wp/v2/" + bases[taxonomy]
	s.handle("GET "+route, func(c *call) answer {
		return paged(c, slices.DeleteFunc(s.termsOf(taxonomy), func(t *term) bool {
			return !allows(c, "include", t.ID) || !allows(c, "slug", t.Slug) || !allows(c, "parent", t.Parent) || !containsFold(t.Name+" "+t.Slug, c.query.Get("search"))
		}), (*term).show)
	})
	s.handle("POST "+route, func(c *call) answer { return s.createTerm(c, taxonomy) })
	one := func(method string, serve func(*call, *term) answer) {
		s.handle(method+" "+route+"/{id}", func(c *call) answer {
			if t := s.terms[c.id()]; t != nil && t.Taxonomy == taxonomy {
				return serve(c, t)
			}
			return refuse(http.StatusNotFound, "rest_term_invalid")
		})
	}
	one("GET", func(c *call, t *term) answer {
		if c.editing() && !c.user.can("manage_categories") {
			return c.forbid("rest_forbidden_context")
		}
		return ok(t.show())
	})
	one("POST", func(c *call, t *term) answer {
		if !c.user.can("manage_categories") {
			return c.forbid("rest_cannot_update")
		}
		if !c.read(t) {
			return badParameter()
		}
		return ok(t.show())
	})
	one("DELETE", func(c *call, t *term) answer {
		switch {
		case !c.user.can("manage_categories") || t.ID == uncategorized:
			return c.forbid("rest_cannot_delete")
		case c.query.Get("force") != "true":
			return refuse(http.StatusNotImplemented, "rest_trash_not_supported")
		}
		delete(s.terms, t.ID)
		return ok(object{"deleted": true, "previous": t.show()})
	})
}

func (s *Site) createTerm(c *call, taxonomy string) answer {
	t := &term{Taxonomy: taxonomy}
	if !c.read(t) {
		return badParameter()
	}
	// Whoever may give a post tags may also make them.
	if !c.user.can("manage_categories") && (taxonomy == "category" || !c.user.can("edit_posts")) {
		return c.forbid("rest_cannot_create")
	}
	for _, twin := range s.termsOf(taxonomy) {
		if strings.EqualFold(twin.Name, t.Name) && twin.Parent == t.Parent {
			const status = http.StatusBadRequest
			return answer{status: status, body: object{"code": "term_exists", "message": "It exists.", "data": object{"status": status, "term_id": twin.ID}}}
		}
	}
	t.ID, t.Slug = s.nextID(), slugOf(cmp.Or(t.Slug, t.Name))
	s.terms[t.ID] = t
	return created(t.show())
}
