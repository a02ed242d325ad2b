package wptest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Comment is a comment on a post.
type Comment struct {
	ID     int       `json:"-"`
	Author int       `json:"-"` // 0 for a visitor
	Date   time.Time `json:"-"`

	Post        int    `json:"post"`
	Parent      int    `json:"parent"`
	Status      string `json:"status"` // approved, hold, spam or trash
	Content     string `json:"content"`
	AuthorName  string `json:"author_name"`
	AuthorEmail string `json:"author_email"`
	AuthorIP    string `json:"author_ip"`
}

const approved = "approved"

// AddComment stores a comment, by default approved, and returns its id.
func (s *Site) AddComment(comment Comment) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addComment(&comment)
}

func (s *Site) addComment(comment *Comment) int {
	comment.ID, comment.Date, comment.Status = s.nextID(), now(), cmp.Or(comment.Status, approved)
	s.comments[comment.ID] = comment
	return comment.ID
}

// EditComment changes a comment as a person in the dashboard would.
func (s *Site) EditComment(id int, edit func(*Comment)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(s.comments[id])
}

// Comment returns a comment as it is stored, or the zero Comment.
func (s *Site) Comment(id int) Comment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *cmp.Or(s.comments[id], &Comment{})
}

func (m *Comment) show(editing bool) object {
	shown := object{
		"id": m.ID, "post": m.Post, "parent": m.Parent, "author": m.Author, "author_name": m.AuthorName, "author_url": "",
		"date": m.Date.Format(dateLayout), "status": m.Status, "content": text(m.Content, editing),
	}
	if editing {
		shown["author_email"], shown["author_ip"], shown["author_user_agent"] = m.AuthorEmail, m.AuthorIP, ""
	}
	return shown
}

func (s *Site) mayReadComment(user *account, m *Comment) bool {
	post := s.posts[m.Post]
	return post != nil && (m.Status == approved && user.mayRead(post) || user.may("edit", post))
}

func (s *Site) routeComments() {
	s.handle("GET /wp/v2/comments", s.listComments)
	s.handle("POST /wp/v2/comments", func(c *call) answer {
		m := &Comment{Author: c.user.ID, AuthorName: fmt.Sprint("Person ", c.user.ID), AuthorEmail: c.user.Login + "@example.com"}
		switch valid := c.read(m); {
		case !valid:
			return badParameter()
		case c.user.ID == 0:
			return c.forbid("rest_comment_login_required")
		case s.posts[m.Post] == nil:
			return refuse(http.StatusForbidden, "rest_comment_invalid_post_id")
		}
		s.addComment(m)
		return created(m.show(c.user.can("moderate_comments")))
	})
	one := func(method string, serve func(*call, *Comment) answer) {
		s.handle(method+" /wp/v2/comments/{id}", func(c *call) answer {
			if m := s.comments[c.id()]; m != nil {
				return serve(c, m)
			}
			return refuse(http.StatusNotFound, "rest_comment_invalid_id")
		})
	}
	one("GET", func(c *call, m *Comment) answer {
		switch {
		case c.editing() && !c.user.can("moderate_comments"):
			return c.forbid("rest_forbidden_context")
		case !s.mayReadComment(c.user, m):
			return c.forbid("rest_cannot_read")
		}
		return ok(m.show(c.editing()))
	})
	one("POST", func(c *call, m *Comment) answer {
		if !c.user.can("moderate_comments") {
			return c.forbid("rest_cannot_edit")
		}
		if !c.read(m) {
			return badParameter()
		}
		return ok(m.show(true))
	})
	one("DELETE", s.deleteComment)
}

func (s *Site) listComments(c *call) answer {
	status := strings.Replace(cmp.Or(c.query.Get("status"), "approve"), "approve", approved, 1)
	switch {
	case c.editing() && !c.user.can("moderate_comments"):
		return c.forbid("rest_forbidden_context")
	case status != approved && !c.user.can("edit_posts"):
		return c.forbid("rest_forbidden_param")
	}
	found := slices.DeleteFunc(slices.SortedFunc(maps.Values(s.comments), func(a, b *Comment) int { return b.ID - a.ID }), func(m *Comment) bool {
		listed := m.Status == status || status == "any" || status == "all" && (m.Status == approved || m.Status == "hold")
		return !listed || !allows(c, "include", m.ID) || !allows(c, "post", m.Post) || !allows(c, "parent", m.Parent)
	})
	return paged(c, found, func(m *Comment) object {
		if !s.mayReadComment(c.user, m) {
			return nil
		}
		return m.show(c.editing())
	})
}

func (s *Site) deleteComment(c *call, m *Comment) answer {
	switch {
	case !c.user.can("moderate_comments"):
		return c.forbid("rest_cannot_delete")
	case c.query.Get("force") == "true":
		delete(s.comments, m.ID)
		return ok(object{"deleted": true, "previous": m.show(true)})
	case m.Status == trash:
		return refuse(http.StatusGone, "rest_already_trashed")
	}
	m.Status = trash
	return ok(m.show(true))
}
