package wptest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Post is a post or a page. The tagged fields are those that a request sets as they are.
type Post struct {
	ID       int       `json:"-"`
	Type     string    `json:"-"`
	Date     time.Time `json:"-"` // zero while a draft waits to take the date of its publication
	Modified time.Time `json:"-"`

	Status        string `json:"status"`
	Slug          string `json:"slug"`
	Title         string `json:"title"`
	Content       string `json:"content"`
	Excerpt       string `json:"excerpt"`
	Password      string `json:"password"`
	Author        int    `json:"author"`
	Parent        int    `json:"parent"`
	MenuOrder     int    `json:"menu_order"`
	Sticky        bool   `json:"sticky"`
	CommentStatus string `json:"comment_status"`
	Categories    []int  `json:"categories"`
	Tags          []int  `json:"tags"`

	beforeTrash string // its status then
	revisions   []Post // newest first
	autosaves   map[int]Post
}

// The statuses that are treated apart.
const (
	draft   = "draft"
	pending = "pending"
	publish = "publish"
	future  = "future"
	private = "private"
	trash   = "trash"
)

// AddPost stores a post, and returns its id. By default it is published and the administrator's.
func (s *Site) AddPost(p Post) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.Type, p.Status, p.Author = cmp.Or(p.Type, "post"), cmp.Or(p.Status, publish), cmp.Or(p.Author, s.Admin.ID)
	return s.save(p).ID
}

// Post returns a post as it is stored, or the zero Post.
func (s *Site) Post(id int) Post {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *cmp.Or(s.posts[id], &Post{})
}

// Posts returns all posts and pages, the first made first.
func (s *Site) Posts() (all []Post) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.posts)) {
		all = append(all, *s.posts[id])
	}
	return all
}

// EditPost saves a post as a person in the editor would.
func (s *Site) EditPost(id int, edit func(*Post)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := *s.posts[id]
	edit(&p)
	s.save(p)
}

// Autosave returns the user's autosave of a post, or the zero Post.
func (s *Site) Autosave(id int, user User) Post {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.posts[id].autosaves[user.ID]
}

// save does what wp_insert_post does.
func (s *Site) save(p Post) *Post {
	old := s.posts[p.ID]
	if p.Modified = now(); old == nil {
		p.ID, p.autosaves = s.nextID(), map[int]Post{}
		p.CommentStatus = cmp.Or(p.CommentStatus, map[string]string{"post": "open", "page": "closed"}[p.Type])
	}
	unpublished := p.Status == draft || p.Status == pending
	if p.Date.IsZero() && !unpublished {
		p.Date = now()
	}
	if old == nil && !p.Date.IsZero() {
		p.Modified = p.Date
	}
	if ahead := time.Until(p.Date) >= time.Minute; p.Status == publish && ahead {
		p.Status = future
	} else if p.Status == future && !ahead {
		p.Status = publish
	}
	switch wasTrashed := old != nil && old.Status == trash; {
	case p.Status == trash && old != nil && !wasTrashed:
		p.beforeTrash, p.Slug = old.Status, p.Slug+"__trashed"
	case p.Status != trash && wasTrashed && p.Slug != "__trashed":
		p.Slug = strings.TrimSuffix(p.Slug, "__trashed")
	}
	if !unpublished {
		p.Slug = s.freeSlug(&p)
	}
	if p.Type == "post" && len(p.Categories) == 0 {
		p.Categories = []int{uncategorized}
	}
	if old != nil && (len(p.revisions) == 0 || !sameTexts(&p.revisions[0], &p)) {
		p.revisions = append([]Post{s.revisionOf(&p, p.Author)}, p.revisions...)
	}
	s.posts[p.ID] = &p
	return &p
}

func sameTexts(a, b *Post) bool {
	return a.Title == b.Title && a.Content == b.Content && a.Excerpt == b.Excerpt
}

func (s *Site) revisionOf(p *Post, author int) Post {
	return Post{ID: s.nextID(), Parent: p.ID, Author: author, Date: now(), Modified: now(), Title: p.Title, Content: p.Content, Excerpt: p.Excerpt}
}

func (s *Site) freeSlug(p *Post) string {
	wanted := cmp.Or(p.Slug, slugOf(p.Title), fmt.Sprint(p.ID))
	slug := wanted
	for n := 2; slices.ContainsFunc(slices.Collect(maps.Values(s.posts)), func(other *Post) bool {
		return other.ID != p.ID && other.Type == p.Type && other.Parent == p.Parent && other.Slug == slug
	}); n++ {
		slug = fmt.Sprint(wanted, "-", n)
	}
	return slug
}

// may reports whether the user may edit or delete the post, as map_meta_cap decides it.
func (a *account) may(verb string, p *Post) bool {
	status, base := p.Status, bases[p.Type]
	if status == trash && p.Author == a.ID {
		status = p.beforeTrash
	}
	switch live := status == publish || status == future; {
	case live && !a.can(verb+"_published_"+base):
		return false
	case p.Author == a.ID:
		return a.can(verb + "_" + base)
	}
	return a.can(verb+"_others_"+base) && (status != private || a.can(verb+"_private_"+base))
}

func (a *account) mayRead(p *Post) bool {
	return p.Status == publish || p.Author == a.ID || p.Status == private && a.can("read_private_"+bases[p.Type]) || a.may("edit", p)
}

func (p *Post) showRevision(editing bool) object {
	date, modified := cmp.Or(p.Date, p.Modified).Format(dateLayout), p.Modified.Format(dateLayout)
	return object{
		"id": p.ID, "author": p.Author, "parent": p.Parent, "date": date, "date_gmt": date, "modified": modified, "modified_gmt": modified,
		"title": text(p.Title, editing), "content": text(p.Content, editing), "excerpt": text(p.Excerpt, editing),
	}
}

func (s *Site) showPost(p *Post, editing bool) object {
	shown := p.showRevision(editing)
	maps.Copy(shown, object{
		"type": p.Type, "status": p.Status, "slug": p.Slug, "link": s.link(p), "featured_media": 0, "template": "",
		"comment_status": p.CommentStatus, "meta": object{"footnotes": ""},
	})
	for name, raw := range map[string]string{"content": p.Content, "excerpt": p.Excerpt} {
		field := text(raw, editing)
		if field["protected"] = p.Password != ""; p.Password != "" && !editing {
			field["rendered"] = ""
		}
		shown[name] = field
	}
	if editing {
		shown["password"] = p.Password
	}
	if p.Type == "page" {
		shown["menu_order"] = p.MenuOrder
	} else {
		shown["sticky"], shown["categories"], shown["tags"] = p.Sticky, p.Categories, p.Tags
		delete(shown, "parent")
	}
	return shown
}

func (s *Site) link(p *Post) string {
	switch {
	case p.Status == publish || p.Status == private:
		return s.URL + "/" + p.Slug + "/"
	case p.Type == "page":
		return fmt.Sprint(s.URL, "/?page_id=", p.ID)
	}
	return fmt.Sprint(s.URL, "/?p=", p.ID)
}
