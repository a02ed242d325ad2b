package tools

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const commentsRoute = "/wp/v2/comments"

var commentResource = declareResource(resource{
	kind: "comment", route: commentsRoute, personal: true,
	state: []string{"status", "content", "post", "parent"}, extra: commenterFields, returned: []string{"status", "post"}, created: []string{"type"},
	create: policy.Publish, update: policy.Publish, remove: policy.Publish,
	check:   checkComment,
	retract: Fields{"status": schema.Quote("trash")},
})

var _ = declare(Tool{
	Name: "reply_to_comment", Title: "Reply to a comment", Tier: policy.Publish, Capabilities: []string{"moderate_comments"},
	Description: "Publish a reply to a comment, under your user's name. A reply to an editors' note is a note, and not public. With post in place of id, comment on the post itself.",
	Args: []schema.Property{
		schema.ID("id", "The comment to answer."),
		schema.ID("post", "The post to comment on."),
		schema.String("content", "The reply: text or simple HTML.").Require(),
	},
	Run: replyToComment,
})

var _ = declare(Tool{
	Name: "moderate_comment", Title: "Moderate a comment", Tier: policy.Publish, Capabilities: []string{"moderate_comments"},
	Hints:       Hints{Destructive: true, Idempotent: true},
	Description: "Approve a comment, hold it, mark it as spam, move it to the trash, or delete it for good.",
	Args: []schema.Property{
		schema.ID("id", "The comment's id.").Require(),
		schema.Enum("status", "Its new status.", "approved", "hold", "spam", "trash"),
		deleteArg, ConfirmArg,
	},
	Run: commentResource.save,
})

func replyToComment(ctx context.Context, c *Call) (Result, error) {
	// WordPress trims a comment, which is not worth reporting as a difference.
	sent := mergeFields(pickFields(c.Args, []string{"post"}), Fields{"content": schema.Quote(strings.TrimSpace(c.Args.String("content")))})
	if c.Args.Has("id") {
		sent["parent"] = c.Args["id"]
	} else if !sent.Has("post") {
		return Result{}, BadArgument("id", "give the comment to answer, or post")
	}
	return commentResource.change(ctx, c, &resourceEdit{Change: Change{Sent: sent}})
}

// placeReply puts a reply on its parent's post, and keeps it from visitors if they cannot see the parent's type.
func placeReply(ctx context.Context, c *Call, e *resourceEdit) error {
	id := e.Sent.String("parent")
	parent, err := wordpress.Get[Fields](ctx, c.WP, commentsRoute+"/"+id, url.Values{"context": {"edit"}, "_fields": {"post,type"}})
	if err != nil {
		return err
	}
	if e.Sent.Has("post") && e.Sent.Int("post") != parent.Int("post") {
		return BadArgument("post", "comment %s is on post %d; leave post out", id, parent.Int("post"))
	}
	e.Sent["post"], e.body["post"] = parent["post"], parent["post"]
	switch kind := parent.String("type"); {
	case kind == editorsNote:
		// As in the block editor. For a note, approved means resolved.
		e.body["type"], e.body["status"] = parent["type"], schema.Quote("hold")
		e.Summary, e.Private = "Answer editors' note "+id+" with a note, which visitors do not see", true
	case !slices.Contains(publicCommentTypes, kind):
		return Refuse("not_a_comment", "%s is a plugin's record of the type %.40q, and WordPress could answer it only in public. "+
			"To comment in public, give post in place of id.", id, kind)
	}
	return nil
}

func checkComment(ctx context.Context, c *Call, e *resourceEdit) error {
	switch {
	case e.deleting():
		e.Private = true
	case e.creating() && e.Sent.Has("parent"):
		return placeReply(ctx, c, e)
	case e.creating():
	case e.Sent.String("status") == "trash" && e.alters("status"):
		// On a site with no trash, setting this status deletes for good. DELETE without force is refused there.
		e.request.Method, e.body = http.MethodDelete, nil
	default:
		keepCommenter(&e.request, e.body, e.current)
	}
	return nil
}

// commenterFields are replaced by those of any request that updates the comment, unless it repeats them.
var commenterFields = []string{"author_ip", "author_user_agent"}

func keepCommenter(update *wordpress.Request, body, comment Fields) {
	update.Header = http.Header{"User-Agent": {""}}
	for _, name := range commenterFields {
		if comment.String(name) != "" {
			body[name] = comment[name]
		}
	}
}
