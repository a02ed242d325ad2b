package wptest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

func (s *Site) routePosts(postType string) {
	route := "/wp/v2/" + bases[postType]
	s.handle("GET "+route, func(c *call) answer { return s.listPosts(c, postType) })
	s.handle("POST "+route, func(c *call) answer { return s.writePost(c, Post{Type: postType, Status: draft, Author: c.user.ID}) })
	one := func(method, under, missing string, serve func(*call, *Post) answer) {
		s.handle(method+" "+route+"/{id}"+under, func(c *call) answer {
			if p := s.posts[c.id()]; p != nil && p.Type == postType {
				return serve(c, p)
			}
			return refuse(http.StatusNotFound, missing)
		})
	}
	one("GET", "", "rest_post_invalid_id", s.getPost)
	one("POST", "", "rest_post_invalid_id", func(c *call, p *Post) answer { return s.writePost(c, *p) })
	one("DELETE", "", "rest_post_invalid_id", s.deletePost)
	one("POST", "/autosaves", "rest_post_invalid_id", s.autosave)
	one("GET", "/autosaves", "rest_post_invalid_parent", func(c *call, p *Post) answer {
		return listRevisions(c, p, slices.SortedFunc(maps.Values(p.autosaves), func(a, b Post) int { return b.ID - a.ID }))
	})
	one("GET", "/revisions", "rest_post_invalid_parent", func(c *call, p *Post) answer { return listRevisions(c, p, p.revisions) })
}

func (s *Site) getPost(c *call, p *Post) answer {
	switch {
	case c.editing() && !c.user.may("edit", p):
		return c.forbid("rest_forbidden_context")
	case !c.user.mayRead(p):
		return c.forbid("rest_forbidden")
	}
	return ok(s.showPost(p, c.editing()))
}

func (s *Site) listPosts(c *call, postType string) answer {
	statuses, edits := c.list("status"), c.user.can("edit_"+bases[postType])
	switch {
	case !edits && slices.ContainsFunc(statuses, func(status string) bool { return status != publish }):
		return badParameter()
	case !edits && c.editing():
		return c.forbid("rest_forbidden_context")
	case len(statuses) == 0:
		statuses = []string{publish}
	case slices.Contains(statuses, "any"):
		statuses = append(statuses, publish, future, draft, pending, private)
	}
	found := slices.DeleteFunc(slices.Collect(maps.Values(s.posts)), func(p *Post) bool {
		return p.Type != postType || !slices.Contains(statuses, p.Status) || !p.passes(c)
	})
	slices.SortFunc(found, func(a, b *Post) int {
		if c.query.Get("order") == "asc" {
			a, b = b, a
		}
		if c.query.Get("orderby") == "id" {
			return b.ID - a.ID
		}
		return cmp.Or(cmp.Or(b.Date, b.Modified).Compare(cmp.Or(a.Date, a.Modified)), b.ID-a.ID)
	})
	list := paged(c, found, func(p *Post) object {
		if !c.user.mayRead(p) || c.editing() && !c.user.may("edit", p) {
			return nil
		}
		return s.showPost(p, c.editing())
	})
	page, _ := strconv.Atoi(c.query.Get("page"))
	if size, _ := strconv.Atoi(cmp.Or(c.query.Get("per_page"), "10")); len(found) > 0 && (page-1)*size >= len(found) {
		return refuse(http.StatusBadRequest, "rest_post_invalid_page_number")
	}
	return list
}

// passes applies a list's filters.
func (p *Post) passes(c *call) bool {
	return allows(c, "include", p.ID) && allows(c, "slug", p.Slug) && allows(c, "author", p.Author) && allows(c, "parent", p.Parent) &&
		allows(c, "categories", p.Categories...) && allows(c, "tags", p.Tags...) &&
		!slices.Contains(c.list("exclude"), strconv.Itoa(p.ID)) && containsFold(p.Title+" "+p.Excerpt+" "+p.Content, c.query.Get("search"))
}

// readDate takes the body's date, in which null makes a draft wait for one again.
func (p *Post) readDate(body object) (valid bool) {
	for _, name := range []string{"date_gmt", "date"} {
		switch value, sent := body[name]; value := value.(type) {
		case string:
			date, err := time.Parse(dateLayout, value)
			if err != nil {
				return false
			}
			p.Date = date
		case nil:
			if sent {
				p.Date = time.Time{}
			}
		}
	}
	return true
}

// writePost makes p, if it has no id, or updates it.
func (s *Site) writePost(c *call, was Post) answer {
	p, base := was, bases[was.Type]
	p.Categories, p.Tags = slices.Clone(p.Categories), slices.Clone(p.Tags)
	valid := c.read(&p) && p.readDate(c.body)
	_, setsStatus := c.body["status"]
	switch {
	case !valid || p.Status != was.Status && !slices.Contains([]string{publish, future, draft, pending, private}, p.Status):
		return badParameter()
	case p.ID != 0 && !c.user.may("edit", &was):
		return c.forbid("rest_cannot_edit")
	case p.Author != was.Author && p.Author != c.user.ID && !c.user.can("edit_others_"+base):
		return c.forbid("rest_cannot_edit_others")
	case p.ID == 0 && !c.user.can("edit_"+base):
		return c.forbid("rest_cannot_create")
	case setsStatus && p.Status != was.Status && p.Status != draft && p.Status != pending && !c.user.can("publish_"+base):
		return c.forbid("rest_cannot_publish")
	case p.Title+p.Content+p.Excerpt == "":
		return refuse(http.StatusBadRequest, "empty_content")
	}
	p.Slug = slugOf(p.Slug)
	shown := s.showPost(s.save(p), true)
	if was.ID == 0 {
		return created(shown)
	}
	return ok(shown)
}

func (s *Site) deletePost(c *call, p *Post) answer {
	switch {
	case !c.user.may("delete", p):
		return c.forbid("rest_cannot_delete")
	case c.query.Get("force") == "true":
		delete(s.posts, p.ID)
		return ok(object{"deleted": true, "previous": s.showPost(p, true)})
	case p.Status == trash:
		return refuse(http.StatusGone, "rest_already_trashed")
	}
	trashed := *p
	trashed.Status = trash
	return ok(s.showPost(s.save(trashed), true))
}

func (s *Site) autosave(c *call, p *Post) answer {
	edited := Post{ID: p.ID, Title: p.Title, Content: p.Content, Excerpt: p.Excerpt}
	switch {
	case !c.user.may("edit", p):
		return c.forbid("rest_cannot_edit")
	case p.Status == draft && p.Author == c.user.ID: // One's own draft is simply saved.
		return s.writePost(c, *p)
	case !c.read(&edited):
		return badParameter()
	}
	autosave := s.revisionOf(&edited, c.user.ID)
	autosave.ID = cmp.Or(p.autosaves[c.user.ID].ID, autosave.ID)
	p.autosaves[c.user.ID] = autosave
	return ok(autosave.showRevision(true))
}

func listRevisions(c *call, p *Post, revisions []Post) answer {
	if !c.user.may("edit", p) {
		return c.forbid("rest_cannot_read")
	}
	return paged(c, revisions, func(revision Post) object { return revision.showRevision(c.editing()) })
}
