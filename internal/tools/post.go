package tools

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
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

// storedPostFields cost WordPress nothing to give. The excerpt is not among them, because asking
// for it, even raw, makes WordPress render the post.
const storedPostFields = "id,status,slug,date,modified,password,title.raw,content.raw"

var postIDArg = schema.ID("id", "The post's id.").Require()

// isLive reports whether a post shows, or will without a further step. A plugin's status may be public.
func isLive(status string) bool {
	return status != statusDraft && status != statusPending && status != statusTrash && status != "auto-draft"
}

// post is a post as WordPress gives it. Texts stay in its JSON, so that reading never decodes them.
type post struct {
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

	Others map[string]jsontext.Value `json:",embed"`

	kind PostType
	// rendered marks a post that the user may read and not edit, so that it has no raw texts.
	rendered bool
	// trashed is set for a post that the gateway itself put in the trash.
	trashed *trashRecord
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

func (t postText) String() string { return Fields{"": t.value()}.String("") }

// plain is a title as a list shows it.
func (t postText) plain() string { return wordpress.PlainText(t.String()) }

// private reports whether the post needs pii. The REST API does not say what a post in the trash
// was, but a private one always has a slug.
func (p *post) private() bool {
	status := p.Status
	if p.trashed != nil {
		status = p.trashed.Status
	}
	return status == statusPrivate || status == statusTrash && p.address() != "" || p.Password != "" || p.Content.Protected
}

// address is the slug that the post has outside the trash.
func (p *post) address() string {
	slug, _, _ := strings.Cut(p.Slug, "__trashed")
	return slug
}

func (p *post) route() string { return p.kind.Route + "/" + strconv.Itoa(p.ID) }

// label names the post in a summary.
func (p *post) label() string {
	return fmt.Sprintf("the %s %q", p.kind.Name, blocks.Clip(p.Title.plain(), 100))
}

// texts are the fields that a proposal can change.
func (p *post) texts() map[string]*postText {
	return map[string]*postText{"title": &p.Title, "content": &p.Content, "excerpt": &p.Excerpt}
}

// state flattens the named fields. It leaves out those that the type does not have.
func (p *post) state(names []string) Fields {
	state, texts := Fields{}, p.texts()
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
func (p *post) undated() bool {
	return (p.Status == statusDraft || p.Status == statusPending) && p.Date == p.Modified && !p.ahead("date_gmt")
}

// ahead reports whether a field in UTC lies in the future. A new post counts as modified at its date, whenever that is.
func (p *post) ahead(field string) bool {
	const clockSkew = time.Minute
	return Fields(p.Others).String(field) > time.Now().UTC().Add(clockSkew).Format(schema.LocalTime)
}

// postVersion has one digest for each of versionParts, so that a stale one shows what changed.
type postVersion []string

var versionParts = []string{"content", "title", "status, slug or other fields"}

// version needs no second look at the post, because PHP always writes the same text as the same JSON.
func (p *post) version() postVersion {
	return postVersion{shortDigest(p.Content.Raw, 8), shortDigest(p.Title.Raw, 4), shortDigest([]byte(p.Modified+p.Status+p.Slug), 4)}
}

func (v postVersion) String() string { return strings.Join(v, "-") }

func shortDigest(data []byte, length int) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:length])
}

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
	return url.Values{"context": {"edit"}, "_fields": {strings.Join(fields, ",")}}
}

// readPost reads a post that the user may edit.
func readPost(ctx context.Context, c *Call, typeName string, id int, more ...string) (*post, error) {
	return findPost(ctx, c, typeName, id, func(kind PostType) (*post, error) {
		return wordpress.Get[*post](ctx, c.WP, kind.Route+"/"+strconv.Itoa(id), postFieldsQuery(append(slices.Clip(more), "link")))
	})
}

// findPost reads a post with read, and needs pii for a private one.
func findPost(ctx context.Context, c *Call, typeName string, id int, read func(PostType) (*post, error)) (*post, error) {
	c.Target = "post:" + strconv.Itoa(id)
	var p *post
	kind, err := underType(ctx, c, typeName, id, func(kind PostType) (err error) {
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
	if err = recallTrashed(ctx, c, p); err == nil && p.private() {
		why := "This post is private or has a password."
		if p.Status == statusTrash {
			why = "This post may have been private before it went to the trash."
		}
		err = c.Need(policy.PII, why)
	}
	return p, err
}

var errNoPost = &wordpress.Fault{Cause: wordpress.NotJSON, Message: "WordPress's answer is not a post. A plugin may be changing its REST API."}

// underType runs a request about one post under its type's route. Ids are unique across types, so
// where no type is named it tries a post and a page.
func underType(ctx context.Context, c *Call, typeName string, id int, request func(PostType) error) (PostType, error) {
	kind, err := postTypeNamed(ctx, c, typeName)
	if err != nil {
		return kind, err
	}
	missing := func(err error) bool {
		return wordpress.Refused(err, "rest_post_invalid_id", "rest_post_invalid_parent")
	}
	searched, other := kind.Name, typePage
	if _, known := knownPages(c).Load(id); known && typeName == "" {
		kind, other = typePage, typePost
	}
	if err = request(kind); missing(err) && typeName == "" {
		kind, searched = other, "post or page"
		err = request(kind)
	}
	if missing(err) {
		return kind, Fail("not_found", "There is no %s with id %d (rest_post_invalid_id). Check the id, or pass the post's type.", searched, id)
	}
	if err == nil {
		notePage(c, kind.Name, id)
	}
	return kind, err
}

// knownPages holds the ids that were lately seen to be pages. Models often leave the type out, and
// trying a post first would cost each such call a request.
func knownPages(c *Call) *sync.Map {
	pages, _ := Remember(c.Site.Memo, "pages", memoLife, func() (*sync.Map, error) { return new(sync.Map), nil })
	return pages
}

func notePage(c *Call, typeName string, id int) {
	if typeName == typePage.Name {
		knownPages(c).Store(id, nil)
	}
}

// needInert needs dangerous if there is active markup.
func needInert(c *Call, active *blocks.Active) error {
	if active == nil {
		return nil
	}
	return c.Need(policy.Dangerous, fmt.Sprintf("The new %s, and such markup could run for whoever views or previews it.", active))
}
