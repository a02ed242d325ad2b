package posts

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var _ = tools.Declare(tools.Tool{
	Name: "list_revisions", Title: "List revisions", Tier: policy.Read, Capabilities: editsPosts, Hints: tools.Reads, Lists: "revision",
	Description: "List a post's revisions and autosaves. get_post reads one.",
	Args:        tools.Paged(postIDArg, tools.TypeArg),
	Run:         listRevisions,
})

var _ = tools.Declare(tools.Tool{
	Name: "restore_revision", Title: "Restore a revision", Tier: policy.Write, Capabilities: editsPosts, Hints: tools.Hints{Destructive: true, Idempotent: true},
	Description: "Give a post the title, content and excerpt of one of its revisions." + proposalHint,
	Args:        []schema.Property{postIDArg, tools.TypeArg, schema.ID("revision", "From list_revisions.").Require(), versionArg.Require()},
	Run:         restoreRevision,
})

// revisionFields are not dotted, because WordPress 6.1 answers dotted fields of revisions with nothing.
const revisionFields = "id,author,modified,modified_gmt,title,content,excerpt"

type revisionItem struct {
	ID       int    `json:"id"`
	Author   int    `json:"author"`
	Modified string `json:"modified"`
	Slug     string `json:"slug,omitzero"`
	Autosave bool   `json:"autosave,omitzero"`
}

// Thing names the item on the trail.
func (r revisionItem) Thing() tools.Thing { return tools.Thing{ID: strconv.Itoa(r.ID)} }

// listRevisions gives no text, and so need not read the post to learn whether it is private.
func listRevisions(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	id := c.Args.Int("id")
	c.Target = postTarget(id)
	var list tools.List[revisionItem]
	_, err := underType(ctx, c, c.Args.String("type"), id, func(kind tools.PostType) (err error) {
		list, err = tools.FetchList[revisionItem](ctx, c, kind.Route+"/"+strconv.Itoa(id)+"/revisions", url.Values{"_fields": {"id,author,modified,slug"}})
		return err
	})
	if wordpress.Refused(err, "rest_no_route") {
		return tools.Plan{}, fault.NoRevisions.Errorf("WordPress keeps no revisions of this type. list_changes shows the edits made through this gateway.")
	}
	if err != nil {
		return tools.Plan{}, err
	}
	return tools.Reply(tools.MapList(list, func(r revisionItem) revisionItem {
		r.Autosave, r.Slug = strings.Contains(r.Slug, "-autosave"), ""
		return r
	}))
}

func readRevision(ctx context.Context, c *tools.Call, p *Post, id int) (*Post, error) {
	revision, err := wordpress.Get[Post](ctx, c.WP, p.route()+"/revisions/"+strconv.Itoa(id),
		url.Values{"context": {"edit"}, "_fields": {revisionFields + ",parent"}})
	// WordPress 6.1 gives any post's revision under any post that the user may edit.
	foreign := err == nil && revision.Others.Int("parent") != p.ID
	if foreign || wordpress.Refused(err, "rest_post_invalid_id", "rest_revision_parent_id_mismatch") {
		return nil, fault.BadArgument("revision", "post %d has no revision %d. list_revisions shows those that it has.", p.ID, id)
	}
	return &revision, err
}

func restoreRevision(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	return editOfArgs(c, proposalFields...).run(ctx, c, func(w *postWrite) error {
		revision, err := readRevision(ctx, c, w.post, c.Args.Int("revision"))
		if err != nil {
			return err
		}
		w.sent = revision.state(slices.DeleteFunc(slices.Clone(proposalFields), func(name string) bool { return !w.before.Has(name) }))
		return nil
	})
}
