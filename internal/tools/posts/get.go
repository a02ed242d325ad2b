package posts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var _ = tools.Declare(tools.Tool{
	Name: "get_post", Title: "Get a post", Tier: policy.Read, Hints: tools.Reads, Lists: "post",
	Description: "Read a post, page or other type: its block markup, and the version that edits need.",
	Args: []schema.Property{
		schema.ID("id", ""),
		schema.IDs("ids", "Or several of one type.").MaxItems(100),
		tools.TypeArg,
		schema.Enum("format", "blocks (default) can be saved back; markdown is short; outline gives positions.",
			formatBlocks, formatMarkdown, formatOutline),
		schema.Integer("part", "Of a long body.").Range(1, 100_000),
		schema.Identifier("position", "Only this block, such as 3.1.").MaxLength(400),
		schema.Boolean("details", "Add excerpt, link, author, terms, image, meta and plugins' fields."),
		schema.ID("revision", "Read this revision, from list_revisions."),
		schema.Boolean("proposal", "false gives the live text in place of your proposal."),
		tools.RevealArg,
	},
	Run: getPost,
})

// postDetails are the fields that `details` adds, beside the terms.
var postDetails = []string{"excerpt", "link", "author", "featured_media", "parent", "menu_order", "comment_status", "sticky", "template", "meta"}

func getPost(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	if c.Args.Has("id") == (len(c.Args.Ints("ids")) > 0) {
		return tools.Plan{}, fault.BadArgument("id", "pass either id, or ids for several posts.")
	}
	details, err := postDetailFields(ctx, c)
	if err != nil {
		return tools.Plan{}, err
	}
	if !c.Args.Has("id") {
		return getPosts(ctx, c, details)
	}
	id := c.Args.Int("id")
	p, err := findPost(ctx, c, c.Args.String("type"), id, func(kind tools.PostType) (*Post, error) {
		return withRendering(c, kind, details, func(fields []string) (*Post, error) {
			return readOrView(ctx, c, kind.Route+"/"+strconv.Itoa(id), withWidgets(c, kind, fields))
		})
	})
	if err != nil {
		return tools.Plan{}, err
	}
	view, err := viewPost(ctx, c, p, details)
	if err != nil {
		return tools.Plan{}, err
	}
	return view.reply()
}

func postDetailFields(ctx context.Context, c *tools.Call) ([]string, error) {
	if !c.Args.Bool("details") {
		return nil, nil
	}
	taxonomies, err := tools.ListTaxonomies(ctx, c)
	fields := slices.Concat(postDetails, integrations.Names(c.Site))
	for _, taxonomy := range taxonomies {
		fields = append(fields, taxonomy.Field)
	}
	return fields, err
}

// renderedFieldsQuery asks for what a user who may not edit a post gets of it.
func renderedFieldsQuery(more []string) url.Values {
	return integrations.Ask(url.Values{"_fields": {strings.Join(append([]string{"id,status,slug,date,modified,title,content"}, more...), ",")}}, more)
}

// readOrView reads a post's stored text, or else its rendered text if the user may not edit it.
func readOrView(ctx context.Context, c *tools.Call, route string, more []string) (*Post, error) {
	query := postFieldsQuery(more)
	if c.Args.Bool("details") && slices.Contains(more, renderedField) {
		query.Del("_fields") // Only the whole post shows which fields plugins have added.
	}
	p, err := wordpress.Get[*Post](ctx, c.WP, route, query)
	if !mayNotEdit(err) {
		return p, err
	}
	if p, err = wordpress.Get[*Post](ctx, c.WP, route, renderedFieldsQuery(more)); p != nil {
		p.rendered = true
	}
	return p, err
}

// mayNotEdit tells a lack of rights from a password that has stopped working, which has the same code and status 401.
func mayNotEdit(err error) bool {
	refusal, ok := errors.AsType[*wordpress.Error](err)
	return ok && refusal.Code == "rest_forbidden_context" && refusal.Status == http.StatusForbidden
}

type postViews struct {
	Remaining                  []int `json:"remaining,omitempty"` // ids that were left for another call
	tools.List[jsontext.Value] `json:",embed"`
	Missing                    []int `json:"missing,omitempty"`
	Withheld                   []int `json:"withheld,omitempty"`

	shown []tools.Thing
}

// Things stands in for the list's, whose items are encoded already.
func (v postViews) Things() []tools.Thing { return v.shown }

func getPosts(ctx context.Context, c *tools.Call, details []string) (tools.Plan, error) {
	for _, name := range []string{"part", "position", "revision"} {
		if c.Args.Has(name) {
			return tools.Plan{}, fault.BadArgument(name, "this works on one post, so pass id in place of ids.")
		}
	}
	kind, err := tools.PostTypeNamed(ctx, c, c.Args.String("type"))
	if err != nil {
		return tools.Plan{}, err
	}
	found, err := withRendering(c, kind, details, func(fields []string) (map[int]*Post, error) {
		return readPosts(ctx, c, kind, c.Args.Ints("ids"), withWidgets(c, kind, fields))
	})
	if err != nil {
		return tools.Plan{}, err
	}
	out := postViews{List: tools.List[jsontext.Value]{Page: 1}, shown: []tools.Thing{}}
	room := tools.MaxResult - 4<<10 // less the notes and the lists of ids
	for i, id := range c.Args.Ints("ids") {
		p := found[id]
		if p == nil {
			out.Missing = append(out.Missing, id)
			out.Note = fmt.Sprintf("A missing id does not exist, is not of the type %s, or is not for this user to read. ", kind.Name)
			continue
		}
		if shown, err := mayShow(ctx, c, p); err != nil {
			return tools.Plan{}, err
		} else if !shown {
			out.Withheld = append(out.Withheld, id)
			continue
		}
		view, err := viewPost(ctx, c, p, details)
		if err != nil {
			return tools.Plan{}, err
		}
		item, err := view.reply()
		if err != nil {
			return tools.Plan{}, err
		}
		if room -= len(item.JSON); room < 0 && len(out.Items) > 0 {
			out.Remaining = c.Args.Ints("ids")[i:]
			out.Note += fmt.Sprintf("A result holds at most %d MiB. For the other posts, call again with the ids in remaining. ", tools.MaxResult>>20)
			break
		}
		out.Items, out.shown = append(out.Items, item.JSON), append(out.shown, tools.Thing{ID: strconv.Itoa(id)})
	}
	if out.Withheld != nil {
		out.Note += withheldNote
	}
	out.Total, out.Note = len(out.Items), strings.TrimSpace(out.Note)
	return tools.Reply(out)
}

// readPosts makes one request, and more only for posts that the user may not edit or that may have a plugin's status.
func readPosts(ctx context.Context, c *tools.Call, kind tools.PostType, ids []int, more []string) (map[int]*Post, error) {
	found := map[int]*Post{}
	read := func(query url.Values, status string, rendered bool) (total int, err error) {
		var wanted []int
		for _, id := range ids {
			if found[id] == nil {
				wanted = append(wanted, id)
			}
		}
		query.Set("include", tools.JoinIDs(wanted))
		query.Set("per_page", strconv.Itoa(len(wanted)))
		query.Set("status", status)
		page, err := wordpress.List[Post](ctx, c.WP, kind.Route, query)
		for i := range page.Items {
			p := &page.Items[i]
			p.kind, p.rendered, found[p.ID] = kind, rendered, p
		}
		return page.Total, err
	}
	lacking := func() bool { return slices.ContainsFunc(ids, func(id int) bool { return found[id] == nil }) }
	uneditable := false
	readRaw := func(statuses string) error {
		had := len(found)
		total, err := read(postFieldsQuery(more), statuses, false)
		uneditable = uneditable || total != len(found)-had
		return err
	}
	err := readRaw("any,trash")
	if err == nil && lacking() {
		// "any" skips the statuses that a plugin hides from search.
		var added map[string]pluginStatus
		if added, err = pluginStatuses(ctx, c, tools.ShapeLife); len(added) > 0 {
			err = readRaw(strings.Join(slices.Sorted(maps.Keys(added)), ","))
		}
	}
	// WordPress refuses these statuses before the context, to a user who may edit none of the type.
	if mayNotEdit(err) || wordpress.Refused(err, "rest_invalid_param") || err == nil && uneditable && lacking() {
		_, err = read(renderedFieldsQuery(more), statusPublish, true)
	}
	return found, err
}
