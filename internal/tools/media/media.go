// Package media holds the tools for the media library.
package media

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// WordPress cannot say which pages show a file, and each has a page of its own, so every change
// after the upload counts as one that visitors see.
var mediaResource = tools.DeclareResource(tools.Resource{
	Kind: "media", Route: "/wp/v2/media",
	State: []string{"title", "alt_text", "caption", "description", "post"}, Created: []string{"source_url", "mime_type"}, Extra: []string{"_links"},
	CreateTiers: policy.Write, UpdateTiers: policy.Publish, DeleteTiers: policy.Publish,
	Check: checkMedia, Verify: verifyUpload,
})

var (
	mediaIDArg = schema.ID("id", "").Require()
	mediaTexts = []schema.Property{
		schema.String("title", ""),
		schema.String("alt_text", ""),
		schema.String("caption", ""),
		schema.String("description", ""),
	}
)

var _ = tools.Declare(tools.Tool{
	Name: "list_media", Title: "List media", Tier: policy.Read, Hints: tools.Reads, Lists: "media",
	Description: "List the media library, newest first, with each file's URL, size and alt text.",
	Args: tools.Paged(tools.SearchArg, tools.IDsArg,
		schema.Enum("media_type", "", "image", "video", "audio", "text", "application"),
		schema.Integer("post", "Attached to it; 0 for unattached."),
		schema.Boolean("missing_alt", ""),
	),
	Run: listMedia,
})

var _ = tools.Declare(tools.Tool{
	Name: "update_media", Title: "Update media", Tier: policy.Publish, Capabilities: []string{"upload_files"},
	Hints:       tools.Hints{Destructive: true, Idempotent: true},
	Description: "Change a media item's texts, or the post it is attached to. Image blocks keep their own copy of alt text and caption.",
	Args: slices.Concat([]schema.Property{mediaIDArg}, mediaTexts,
		[]schema.Property{schema.Integer("post", "Attach it to this post; 0 detaches it.")}),
	Run: mediaResource.PlanSave,
})

var _ = tools.Declare(tools.Tool{
	Name: "delete_media", Title: "Delete media", Tier: policy.Dangerous | policy.Publish, Capabilities: []string{"upload_files"},
	Hints: tools.Hints{Destructive: true, Idempotent: true}, Confirm: true,
	Description: "Delete a media item and its files for good. Pages that show it will have a broken link. This cannot be undone.",
	Args:        []schema.Property{mediaIDArg},
	Run:         mediaResource.PlanDelete,
})

var mediaFields = []string{"id", "date", "title", "alt_text", "caption", "mime_type", "source_url", "post", "media_details"}

// shapeMedia keeps three of the details. The others are long, and hold a photo's EXIF data.
func shapeMedia(_ *tools.Call, item field.Map) {
	maps.Copy(item, field.Pick(item.Object("media_details"), []string{"width", "height", "filesize"}))
	delete(item, "media_details")
}

func listMedia(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	media := tools.Listing{
		Route:   mediaResource.Route,
		Query:   url.Values{"orderby": {"id"}}, // Files that were uploaded together share a date, and would be paged in no fixed order.
		Filters: map[string]string{"search": "search", "ids": "include", "media_type": "media_type", "post": "parent"},
		Fields:  mediaFields, Shape: shapeMedia,
	}
	c.UsePII()
	list := func(c *tools.Call, note string) (tools.Plan, error) {
		if c.Args.Bool("missing_alt") {
			return listMissingAlt(ctx, c, media)
		}
		return media.Reply(ctx, c, note)
	}
	if c.Args.Has("post") && c.Args.Int("post") == 0 || c.Exposure() != policy.Hidden {
		return list(c, "")
	}
	// To an editor, WordPress also lists the files of private posts, with nothing that tells them from the rest.
	plan, err := list(c.AsVisitor(), "Without the pii tier, files attached to unpublished or private posts are counted but not listed.")
	return plan, tools.NeedPIIIfClosed(c, err)
}

func checkMedia(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	// WordPress gives null for "no post", and takes only 0.
	if parent := e.Sent["post"]; parent.Kind() == 'n' || string(parent) == "0" {
		e.Sent["post"], e.Body["post"] = jsontext.Value("null"), jsontext.Value("0")
	}
	if e.Creating() {
		return prepareUpload(ctx, c, e)
	}
	if err := e.RefuseLoss(ctx, c); err != nil {
		return err
	}
	// The post may be private, and finding out would cost a request.
	if e.Private = e.Before.Int("post") != 0; !e.Private || !e.Alters("post") {
		return nil
	}
	// Moving a file could put it where list_media shows it to anybody.
	_, err := c.AsVisitor().WP.Do(ctx, wordpress.Request{Route: e.Request.Route, Query: url.Values{"_fields": {"id"}}})
	if tools.ClosedToVisitors(err) {
		c.Need(policy.PII, "This file is attached to a post that visitors cannot see, which may be private.")
		return nil
	}
	return err
}
