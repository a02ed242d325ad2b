// Package posts holds the tools for posts, pages and other post types, and for their terms.
package posts

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// The statuses that the tools treat apart.
const (
	statusDraft   = "draft"
	statusPending = "pending"
	statusPublish = "publish"
	statusFuture  = "future"
	statusPrivate = "private"
	statusTrash   = "trash"
)

var postIDArg = schema.ID("id", "").Require()

// IsLive reports whether a post shows, or will without a further step. A plugin's status may be public.
func IsLive(status string) bool {
	return status != statusDraft && status != statusPending && status != statusTrash && status != "auto-draft"
}

// Post is a post as WordPress gives it. Texts stay in its JSON, so that reading never decodes them.
type Post struct {
	ID       int      `json:"id"`
	Status   string   `json:"status"`
	Slug     string   `json:"slug"`
	Date     string   `json:"date"`
	Modified string   `json:"modified"`
	Link     string   `json:"link"`
	Password string   `json:"password"` // never leaves the gateway
	Title    postText `json:"title"`
	Content  postText `json:"content"`
	Excerpt  postText `json:"excerpt"`

	Others field.Map `json:",embed"`

	kind tools.PostType
	// rendered marks a post that the user may read and not edit, so that it has no raw texts.
	rendered bool
	// trashed is set for a post that the gateway itself put in the trash.
	trashed *trashRecord
	// private is set by classify, for a post that needs pii.
	private bool
}

type postText struct {
	Raw       jsontext.Value `json:"raw"`
	Rendered  jsontext.Value `json:"rendered"`
	Protected bool           `json:"protected"`
}

// value is the stored text if WordPress gave it, else the rendered one. It is nil where the type has no such field.
func (t postText) value() jsontext.Value {
	if t.Raw != nil {
		return t.Raw
	}
	return t.Rendered
}

func (t postText) String() string { return schema.Text(t.value()) }

// address is the slug that the post has outside the trash.
func (p *Post) address() string {
	slug, _, _ := strings.Cut(p.Slug, "__trashed")
	return slug
}

func (p *Post) route() string { return p.kind.Route + "/" + strconv.Itoa(p.ID) }

// label names the post in a summary.
func (p *Post) label() string {
	return fmt.Sprintf("the %s %q", p.kind.Name, blocks.Clip(wordpress.PlainText(p.Title.String()), 100))
}

// texts are the fields that a proposal can change.
func (p *Post) texts() map[string]*postText {
	return map[string]*postText{"title": &p.Title, "content": &p.Content, "excerpt": &p.Excerpt}
}

// state flattens the named fields. It leaves out those that the type does not have.
func (p *Post) state(names []string) field.Map {
	state, texts := field.Map{}, p.texts()
	for _, name := range names {
		value := p.Others[name]
		switch {
		case texts[name] != nil:
			value = texts[name].value()
		case name == "status":
			value = schema.Quote(p.Status)
		case name == "slug":
			value = schema.Quote(p.Slug)
		case (name == "date" || name == "date_gmt") && p.undated():
			value = jsontext.Value("null")
		case name == "date":
			value = schema.Quote(p.Date)
		}
		if value != nil {
			state[name] = value
		}
	}
	return state
}

// undated reports a draft that will take the date of its publication. Until then its date follows
// each save, which is also how the block editor tells.
func (p *Post) undated() bool {
	return (p.Status == statusDraft || p.Status == statusPending) && p.Date == p.Modified && !p.ahead("date_gmt")
}

// ahead reports whether a field in UTC lies in the future. A new post counts as modified at its date, whenever that is.
func (p *Post) ahead(name string) bool {
	const clockSkew = time.Minute
	return p.Others.String(name) > time.Now().UTC().Add(clockSkew).Format(schema.LocalTime)
}
