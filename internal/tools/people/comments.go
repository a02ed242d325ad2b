package people

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// CommentsRoute is the collection of comments, reviews and notes.
const CommentsRoute = "/wp/v2/comments"

var commentResource = tools.DeclareResource(tools.Resource{
	Kind: "comment", Route: CommentsRoute, Personal: true,
	State: []string{"status", "content", "post", "parent"}, Extra: CommenterFields, Returned: []string{"status", "post"}, Created: []string{"type"},
	CreateTiers: policy.Publish, UpdateTiers: policy.Publish, DeleteTiers: policy.Publish,
	Check:   checkComment,
	Retract: field.Map{"status": schema.Quote("trash")},
})

var _ = tools.Declare(tools.Tool{
	Name: "reply_to_comment", Title: "Reply to a comment", Tier: policy.Publish, Capabilities: []string{"moderate_comments"},
	Description: "Publish a reply to a comment, under your user's name. A reply to an editors' note is a note, and not public. With post in place of id, comment on the post itself.",
	Args: []schema.Property{
		schema.ID("id", "The comment to answer."),
		schema.ID("post", "The post to comment on."),
		schema.String("content", "The reply: text or simple HTML.").Require(),
		tools.ContentFormatArg,
	},
	Run: replyToComment,
})

var _ = tools.Declare(tools.Tool{
	Name: "moderate_comment", Title: "Moderate a comment", Tier: policy.Publish, Capabilities: []string{"moderate_comments"},
	Hints:       tools.Hints{Destructive: true, Idempotent: true},
	Description: "Approve a comment, hold it, mark it as spam, move it to the trash, or delete it for good.",
	Args: []schema.Property{
		schema.ID("id", "").Require(),
		schema.Enum("status", "", "approved", "hold", "spam", "trash"),
		tools.DeleteArg, tools.ConfirmArg,
	},
	Run: commentResource.PlanSave,
})

func replyToComment(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	// WordPress trims a comment, which is not worth reporting as a difference.
	sent := field.Merge(field.Pick(c.Args, []string{"post"}), field.Map{"content": schema.Quote(strings.TrimSpace(c.Args.String("content")))})
	if err := tools.ConvertContent(ctx, c, sent); err != nil {
		return tools.Plan{}, err
	}
	if tools.SendsMarkdown(c) {
		field.Rewrite(sent, "content", blocks.HTML)
	}
	if c.Args.Has("id") {
		sent["parent"] = c.Args["id"]
	} else if !sent.Has("post") {
		return tools.Plan{}, fault.BadArgument("id", "give the comment to answer, or post")
	}
	return commentResource.Plan(ctx, c, &tools.Edit{Change: change.Change{Sent: sent}})
}

// placeReply puts a reply on its parent's post, and keeps it from visitors if they cannot see the parent's type.
func placeReply(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	id := e.Sent.String("parent")
	parent, err := wordpress.Get[field.Map](ctx, c.WP, CommentsRoute+"/"+id, url.Values{"context": {"edit"}, "_fields": {"post,type"}})
	if err != nil {
		return err
	}
	if e.Sent.Has("post") && e.Sent.Int("post") != parent.Int("post") {
		return fault.BadArgument("post", "comment %s is on post %d; leave post out", id, parent.Int("post"))
	}
	e.Sent["post"], e.Body["post"] = parent["post"], parent["post"]
	switch kind := parent.String("type"); {
	case kind == editorsNote:
		// As in the block editor. For a note, approved means resolved.
		e.Body["type"], e.Body["status"] = parent["type"], schema.Quote("hold")
		e.Summary, e.Private = "Answer editors' note "+id+" with a note, which visitors do not see", true
	case !slices.Contains(publicCommentTypes, kind):
		return fault.NotAComment.Errorf("%s is a plugin's record of the type %.40q, and WordPress could answer it only in public. "+
			"To comment in public, give post in place of id.", id, kind)
	}
	return nil
}

func checkComment(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	switch {
	case e.Deleting():
		e.Private = true
	case e.Creating() && e.Sent.Has("parent"):
		return placeReply(ctx, c, e)
	case e.Creating():
	case e.Sent.String("status") == "trash" && e.Alters("status"):
		// On a site with no trash, setting this status deletes for good. DELETE without force is refused there.
		e.Request.Method, e.Body = http.MethodDelete, nil
	default:
		KeepCommenter(&e.Request, e.Body, e.Current)
	}
	return nil
}

// CommenterFields are replaced by those of any request that updates the comment, unless it repeats them.
var CommenterFields = []string{"author_ip", "author_user_agent"}

// KeepCommenter makes an update of a comment repeat its CommenterFields, so that they do not become the gateway's.
func KeepCommenter(update *wordpress.Request, body, comment field.Map) {
	update.Header = http.Header{"User-Agent": {""}}
	for _, name := range CommenterFields {
		if comment.String(name) != "" {
			body[name] = comment[name]
		}
	}
}
