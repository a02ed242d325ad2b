package posts

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// DeletePostTool names the tool that deletes a post for good.
const DeletePostTool = "delete_post"

var deletesPosts = []string{"delete_posts", "delete_pages"}

var _ = tools.Declare(tools.Tool{
	Name: "trash_post", Title: "Trash a post", Tier: policy.Write, Capabilities: deletesPosts, Hints: tools.Hints{Destructive: true, Idempotent: true},
	Description: "Move a post to the trash. A live or scheduled one needs the publish tier.",
	Args:        []schema.Property{postIDArg, tools.TypeArg},
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		edit := editOfArgs(c, "status")
		edit.trashing = true
		return edit.run(ctx, c, func(w *postWrite) error {
			w.sent = field.Map{"status": schema.Quote(statusTrash)}
			return nil
		})
	},
})

var _ = tools.Declare(tools.Tool{
	Name: "restore_post", Title: "Restore a post", Tier: policy.Write, Capabilities: editsPosts, Hints: tools.Hints{Idempotent: true},
	Description: "Bring a post back from the trash, as a draft; a private one stays private.",
	Args:        []schema.Property{postIDArg, tools.TypeArg},
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		return editOfArgs(c, "status").run(ctx, c, func(w *postWrite) error {
			if w.post.Status != statusTrash {
				return fault.NotInTrash.Errorf("Post %d is not in the trash: its status is %s.", w.post.ID, w.post.Status)
			}
			// WordPress gives a slug back by itself, but leaves "__trashed" on a post that had none.
			w.sent = field.Map{"status": schema.Quote(statusDraft), "slug": schema.Quote(w.post.address())}
			if w.post.trashed != nil && w.post.trashed.Status == statusPrivate {
				w.sent["status"] = schema.Quote(statusPrivate)
			}
			if w.post.Date == w.post.Modified && w.post.address() == "" {
				w.sent["date"] = jsontext.Value("null") // The trash gave a date to a draft that had none.
			}
			return nil
		})
	},
})

var _ = tools.Declare(tools.Tool{
	Name: DeletePostTool, Title: "Delete a post for ever", Tier: policy.Dangerous, Capabilities: deletesPosts,
	Hints: tools.Hints{Destructive: true, Idempotent: true}, Confirm: true,
	Description: "Delete a post with its revisions and comments. This cannot be undone, so prefer trash_post. A live or scheduled post also needs the publish tier.",
	Args:        []schema.Property{postIDArg, tools.TypeArg},
	Run:         deletePost,
})

func deletePost(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	w := &postWrite{scope: postScope([]string{"excerpt", "date"})}
	err := w.read(ctx, c, c.Args.String("type"), c.Args.Int("id"))
	if err != nil {
		return tools.Plan{}, err
	}
	p, why := w.post, "This would delete a post that is live or scheduled."
	if !IsLive(p.Status) {
		why, err = deletionShows(ctx, c, p)
	}
	if err != nil {
		return tools.Plan{}, err
	}
	if why != "" {
		c.Need(policy.Publish, why)
	}
	return tools.Planned(func(outcomes change.Outcomes) (tools.Plan, error) {
		return tools.Reply(postChanged{Changed: c.Changed(outcomes[len(outcomes)-1]), Type: p.kind.Name})
	}, &change.Step{
		Change: change.Change{
			Kind: "post", Type: p.kind.Name, Thing: strconv.Itoa(p.ID), Summary: "Delete " + p.label() + " for ever", Before: w.before,
			Final: "WordPress cannot bring a deleted post back. list_changes still shows its text.",
		},
		Source: w.source, Proof: change.ProofOfDeletion,
		Request: wordpress.Request{Method: http.MethodDelete, Route: p.route(), Query: url.Values{"force": {"true"}, "_fields": {"deleted"}}},
	})
}
