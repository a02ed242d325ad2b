package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var (
	// postFieldArgs go to WordPress under their own names.
	postFieldArgs = []schema.Property{
		schema.String("title", "The title."),
		schema.String("content", "The whole body as block markup, such as <!-- wp:paragraph --><p>Hi</p><!-- /wp:paragraph -->. Not Markdown."),
		schema.String("excerpt", "A short summary."),
		schema.Enum("status", "All but draft and pending need the publish tier; future also needs date.",
			statusDraft, statusPending, statusPublish, statusFuture, statusPrivate),
		schema.Date("date", "In the site's time zone, unless it names one."),
		schema.String("slug", "The last part of the address.").MaxLength(600),
		schema.ID("author", "The author's id."),
		schema.Integer("featured_media", "The featured image's media id; 0 for none."),
		schema.Integer("parent", "A page's parent; 0 for none."),
		schema.Integer("menu_order", "A page's place among its siblings."),
		schema.Enum("comment_status", "Whether visitors may comment.", "open", "closed"),
		schema.Boolean("sticky", "Pin a post to the top of the blog."),
		schema.String("template", "A page template's name; empty for the default.").MaxLength(200),
		schema.Map("meta", "Custom fields that are registered for REST. Others stay; null deletes one."),
	}
	postWriteArgs = slices.Concat([]schema.Property{typeArg}, postFieldArgs, postTermArgs("All of its"))
	versionArg    = schema.String("version", "From get_post or your last edit. The call is refused if the post has changed since.").MaxLength(100)
	errNoVersion  = BadArgument("version", "replacing the whole content needs the version from get_post, so that nobody's edit is lost.")
	editsPosts    = []string{"edit_posts", "edit_pages"}
)

var _ = declare(Tool{
	Name: "create_post", Title: "Create a post", Tier: policy.Write, Capabilities: editsPosts,
	Description: "Create a post, page or other type, as a draft unless status says otherwise. Terms that do not exist are made. " +
		"Script, event handlers, frames, forms and style sheets need the dangerous tier.",
	Args: postWriteArgs,
	Run:  createPost,
})

var _ = declare(Tool{
	Name: "update_post", Title: "Update a post", Tier: policy.Write, Capabilities: editsPosts, Hints: Hints{Destructive: true, Idempotent: true},
	Description: "Change only the fields that you pass. content replaces the whole body and needs version; for small changes prefer " +
		"replace_text or edit_block. Without the publish tier, a live post's new title, content or excerpt becomes a proposal for its owner.",
	Args: slices.Concat([]schema.Property{postIDArg, versionArg}, postWriteArgs),
	Run:  updatePost,
})

// postChanged is the result of a change to a post.
type postChanged struct {
	Changed  `json:",embed"`
	Type     string `json:"type"`
	Status   string `json:"status,omitzero"`
	Version  string `json:"version,omitzero"`
	Link     string `json:"link,omitzero"`
	Proposal bool   `json:"proposal,omitzero"`
	Autosave *bool  `json:"autosave,omitzero"` // whether the block editor offers the proposal
	Note     string `json:"note,omitzero"`
}

// sentPostFields picks the call's arguments that are fields of the post.
func sentPostFields(c *Call) Fields {
	sent := Fields{}
	for _, arg := range postFieldArgs {
		if c.Args.Has(arg.Name) {
			sent[arg.Name] = c.Args[arg.Name]
		}
	}
	// WordPress answers in local time or UTC, so only those can be compared with what it stored.
	if moment, err := time.Parse(time.RFC3339, sent.String("date")); err == nil {
		delete(sent, "date")
		sent["date_gmt"] = schema.Quote(moment.UTC().Format(schema.LocalTime))
	}
	return sent
}

func createPost(ctx context.Context, c *Call) (Result, error) {
	kind, err := postTypeNamed(ctx, c, c.Args.String("type"))
	if err != nil {
		return Result{}, err
	}
	sent := mergeFields(Fields{"status": schema.Quote(statusDraft)}, sentPostFields(c))
	if !sent.Has("title") && !sent.Has("content") && !sent.Has("excerpt") {
		return Result{}, BadArgument("title", "a new post needs a title, content or an excerpt.")
	}
	blank := &post{kind: kind, Status: statusDraft, Title: postText{Raw: sent["title"]}}
	write := postWrite{post: blank, sent: sent}
	if write.terms, err = chooseTerms(ctx, c, kind); err != nil {
		return Result{}, err
	}
	if err := write.check(ctx, c); err != nil {
		return Result{}, err
	}
	return write.apply(ctx, c)
}

func updatePost(ctx context.Context, c *Call) (Result, error) {
	sent := sentPostFields(c)
	if sent.Has("content") && c.Args.String("version") == "" {
		return Result{}, errNoVersion
	}
	edit := editOfArgs(c, slices.Collect(maps.Keys(sent))...)
	named, err := namedTerms(c)
	if err != nil {
		return Result{}, err
	}
	if len(sent)+len(named) == 0 {
		return Result{}, BadArgument("id", "pass at least one field to change, such as title.")
	}
	for name := range named {
		taxonomy, err := findTaxonomy(ctx, c, name)
		if err != nil {
			return Result{}, err
		}
		edit.fields = append(edit.fields, taxonomy.Field)
	}
	return edit.run(ctx, c, func(w *postWrite) (err error) {
		if sent.Has("content") {
			if err := refuseOnePart(w.post.Content.String(), sent.String("content")); err != nil {
				return err
			}
		}
		w.sent = sent
		w.terms, err = chooseTerms(ctx, c, w.post.kind)
		return err
	})
}

// postWrite is one change to a post, or the making of one.
type postWrite struct {
	post   *post  // as it is; with ID 0 when it is new
	before Fields // its state; nil when it is new
	scope  []string
	sent   Fields
	terms  []*termChoice
	// exact marks an undo, which puts back what was there even if it was broken, and never becomes a proposal.
	exact bool
}

// postScope names the fields of a post's state. Those that cost WordPress work are in it only when they are written.
func postScope(written []string) []string {
	scope := append([]string{"title", "content", "status", "slug", "author", "parent"}, written...)
	if slices.Contains(written, "status") {
		scope = append(scope, "date") // Publishing sets it.
	}
	slices.Sort(scope)
	return slices.Compact(scope)
}

func (w *postWrite) summary() string {
	verb := "Edit"
	switch status := w.sent.String("status"); {
	case status == statusTrash:
		verb = "Trash"
	case status == statusFuture:
		verb = "Schedule"
	case status == statusPublish:
		verb = "Publish"
	case w.before == nil:
		verb = "Create"
	case w.post.Status == statusTrash:
		verb = "Restore"
	case w.post.Status == statusPublish && status != "":
		verb = "Unpublish"
	}
	summary := []string{verb + " " + w.post.label()}
	for _, choice := range w.terms {
		if choice.missing != nil {
			summary = append(summary, fmt.Sprintf("with the new %s %s", choice.taxonomy.Field, strings.Join(choice.missing, ", ")))
		}
	}
	return strings.Join(summary, ", ")
}

// apply makes the write, which check has passed.
func (w *postWrite) apply(ctx context.Context, c *Call) (Result, error) {
	change := &Change{
		Kind: "post", Type: w.post.kind.Name, Summary: w.summary(), Before: w.before, Sent: w.sent,
		Private: w.post.private() || !w.post.kind.Public || w.sent.String("status") == statusPrivate,
	}
	if w.before == nil {
		w.scope = postScope(slices.DeleteFunc(slices.Collect(maps.Keys(w.sent)), func(name string) bool { return name == "status" }))
	} else {
		change.Thing = strconv.Itoa(w.post.ID)
	}
	change.Scope = w.scope
	var stored *post
	changed, err := c.apply(ctx, change, func() (_ Fields, err error) {
		if stored, err = w.send(ctx, c); err != nil {
			return nil, err
		}
		change.Thing = strconv.Itoa(stored.ID)
		return stored.state(w.scope), nil
	})
	if err != nil {
		return Result{}, err
	}
	result := postChanged{Changed: changed, Type: w.post.kind.Name, Status: stored.Status, Version: stored.version().String(), Link: stored.Link}
	result.Differences = slices.DeleteFunc(append(result.Differences, w.unasked(stored)...), func(d Difference) bool {
		// A new draft with a date looks like one that has none.
		return d.Field == "date" && d.Sent == stored.Date || d.Field == "date_gmt" && d.Sent == Fields(stored.Others).String(d.Field)
	})
	if (stored.Status == statusTrash) != (w.post.Status == statusTrash) && w.post.address() != "" {
		result.Note = "If the post had comments: WordPress hides them with it in the trash, and only its own Restore in wp-admin shows them again."
	}
	return Reply(result)
}

// unasked reports texts that changed without being sent. WordPress filters the whole post at each
// save by a user who may not store any HTML.
func (w *postWrite) unasked(stored *post) []Difference {
	kept := Fields{}
	for _, name := range []string{"title", "content"} {
		if w.before.Has(name) && !w.sent.Has(name) {
			kept[name] = w.before[name]
		}
	}
	return compareStored(kept, stored.state([]string{"title", "content"}), func(f Fields) Fields { return f })
}

func (w *postWrite) send(ctx context.Context, c *Call) (*post, error) {
	for _, choice := range w.terms {
		if choice.missing != nil {
			if err := choice.create(ctx, c); err != nil {
				return nil, err
			}
			w.sent[choice.taxonomy.Field] = choice.value()
		}
	}
	req := wordpress.Request{Method: http.MethodPost, Route: w.post.route(), Query: postFieldsQuery(append(slices.Clip(w.scope), "link")), Body: w.body()}
	if w.before == nil {
		req.Route = w.post.kind.Route
	} else if w.sent.String("status") == statusTrash {
		req.Method, req.Body = http.MethodDelete, nil
	}
	stored, err := wordpress.Fetch[post](ctx, c.WP, req)
	if err == nil && stored.ID == 0 {
		err = &wordpress.Fault{Cause: errNoPost.Cause, Message: errNoPost.Message, Unknown: true}
	}
	return &stored, w.explain(c, err)
}

func (w *postWrite) body() jsontext.Value {
	body := w.sent
	// WordPress keeps a draft from taking a live page's address only when it is sent both of these.
	if w.before.Has("parent") && w.post.Slug != "" && (body.Has("slug") || body.Has("parent")) {
		body = mergeFields(Fields{"slug": w.before["slug"], "parent": w.before["parent"]}, body)
	}
	return body.JSON()
}

// explain marks a refusal that may have come after the post was saved, since WordPress checks meta only then.
func (w *postWrite) explain(c *Call, err error) error {
	refusal, refused := errors.AsType[*wordpress.Error](err)
	early := wordpress.Refused(err, "rest_invalid_param", "rest_cannot_create", "rest_cannot_edit", "rest_cannot_edit_others", "rest_cannot_publish",
		"rest_cannot_assign_term", "rest_cannot_assign_sticky", "rest_invalid_author", "rest_invalid_field", "rest_post_invalid_id", "empty_content")
	if !refused || early || !w.sent.Has("meta") {
		return err
	}
	return &wordpress.Fault{Cause: "partly_saved", Unknown: true,
		Message: c.exposure().Addresses(refusal.Error()) + " It saves a post's other fields before its meta."}
}
