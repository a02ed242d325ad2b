package posts

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var (
	writtenStatuses = []string{statusDraft, statusPending, statusPublish, statusFuture, statusPrivate}
	// postFieldArgs go to WordPress under their own names.
	postFieldArgs = []schema.Property{
		schema.String("title", ""),
		schema.String("content", "The whole body as block markup, such as <!-- wp:paragraph --><p>Hi</p><!-- /wp:paragraph -->. Or Markdown, with content_format."),
		schema.String("excerpt", ""),
		schema.Identifier("status", "draft or pending; with the publish tier also publish, future (with date), private.").
			Usually(writtenStatuses...).MaxLength(100),
		schema.Date("date", "In the site's time zone by default."),
		schema.Identifier("slug", "").MaxLength(600),
		schema.ID("author", ""),
		schema.Integer("featured_media", "A media id; 0 for none."),
		schema.Integer("parent", "0 for none."),
		schema.Integer("menu_order", ""),
		schema.Enum("comment_status", "", "open", "closed"),
		schema.Boolean("sticky", ""),
		schema.String("template", "Empty for the default.").MaxLength(200),
		schema.Map("meta", "Registered custom fields; null deletes one."),
	}
	postWriteArgs = slices.Concat([]schema.Property{tools.TypeArg, tools.ContentFormatArg}, postFieldArgs, postTermArgs("All of its"), []schema.Property{pluginFieldsArg})
	versionArg    = schema.Identifier("version", "From get_post or your last edit.").MaxLength(100)
	editsPosts    = []string{"edit_posts", "edit_pages"}
)

var _ = tools.Declare(tools.Tool{
	Name: "create_post", Title: "Create a post", Tier: policy.Write, Capabilities: editsPosts,
	Description: "Create a post, page or other type, by default as a draft. Missing terms are made.",
	Args:        postWriteArgs,
	Run:         createPost,
})

var _ = tools.Declare(tools.Tool{
	Name: "update_post", Title: "Update a post", Tier: policy.Write, Capabilities: editsPosts, Hints: tools.Hints{Destructive: true, Idempotent: true},
	Description: "Change only the fields that you pass. content replaces the whole body and needs version; for small changes prefer replace_text or edit_block. " +
		"Without the publish tier, new text for a live post becomes a proposal.",
	Args: slices.Concat([]schema.Property{postIDArg, versionArg}, postWriteArgs, []schema.Property{addTermsArg, removeTermsArg}),
	Run:  updatePost,
})

// sentPostFields picks the call's arguments that are fields of the post.
func sentPostFields(c *tools.Call) (field.Map, error) {
	sent := field.DropByteOrderMark(field.Pick(c.Args, tools.ArgNames(postFieldArgs)))
	// WordPress answers in local time or UTC, so only those can be compared with what it stored.
	if moment, err := time.Parse(time.RFC3339, sent.String("date")); err == nil {
		delete(sent, "date")
		sent["date_gmt"] = schema.Quote(moment.UTC().Format(schema.LocalTime))
	}
	ofPlugins, err := integrations.Parse(c.Site, c.Args.Object(pluginFieldsArg.Name))
	return field.Merge(sent, ofPlugins), err
}

// checkSentStatus refuses a status that the site does not have.
func checkSentStatus(ctx context.Context, c *tools.Call) error {
	_, err := findStatus(ctx, c, cmp.Or(c.Args.String("status"), statusDraft), writtenStatuses)
	return err
}

func createPost(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	kind, err := tools.PostTypeNamed(ctx, c, c.Args.String("type"))
	if err == nil {
		err = checkSentStatus(ctx, c)
	}
	if err != nil {
		return tools.Plan{}, err
	}
	sent, err := sentPostFields(c)
	if err != nil {
		return tools.Plan{}, err
	}
	sent = field.Merge(field.Map{"status": schema.Quote(statusDraft)}, sent)
	if !sent.Has("title") && !sent.Has("content") && !sent.Has("excerpt") {
		return tools.Plan{}, fault.BadArgument("title", "a new post needs a title, content or an excerpt.")
	}
	if err := tools.ConvertContent(ctx, c, sent); err != nil {
		return tools.Plan{}, err
	}
	blank := &Post{kind: kind, Status: statusDraft, Title: postText{Raw: sent["title"]}}
	write := postWrite{post: blank, sent: sent}
	if write.terms, err = chooseTerms(ctx, c); err == nil {
		write.terms, err = fitTerms(write.terms, blank)
	}
	if err != nil {
		return tools.Plan{}, err
	}
	return write.plan(ctx, c)
}

func updatePost(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	sent, err := sentPostFields(c)
	if err != nil {
		return tools.Plan{}, err
	}
	if sent.Has("content") && c.Args.String("version") == "" {
		return tools.Plan{}, fault.BadArgument("version", "replacing the whole content needs the version from get_post, so that nobody's edit is lost.")
	}
	if err := tools.ConvertContent(ctx, c, sent); err != nil {
		return tools.Plan{}, err
	}
	edit := editOfArgs(c, slices.Collect(maps.Keys(sent))...)
	terms, err := chooseTerms(ctx, c) // First, so that the post's own read is the last.
	if err == nil {
		err = checkSentStatus(ctx, c)
	}
	if err != nil {
		return tools.Plan{}, err
	}
	if len(sent)+len(terms) == 0 {
		return tools.Plan{}, fault.BadArgument("id", "pass at least one field to change, such as title.")
	}
	for _, choice := range terms {
		edit.fields = append(edit.fields, choice.taxonomy.Field)
	}
	result, err := edit.run(ctx, c, func(w *postWrite) (err error) {
		if sent.Has("content") {
			if err := checkRewrite(ctx, c, w.post.Content.String(), sent.String("content")); err != nil {
				return err
			}
		}
		w.sent = sent
		w.terms, err = fitTerms(terms, w.post)
		return err
	})
	if errors.Is(err, tools.ErrOffline) {
		// The arguments need at least what they would of an empty draft.
		_ = (&postWrite{post: &Post{kind: tools.TypePost, Status: statusDraft}, sent: sent}).check(ctx, c)
	}
	return result, err
}
