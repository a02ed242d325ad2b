package posts

import (
	"context"
	"net/url"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// classify sets p.private, and gives a post in the trash its record, if there is one.
func classify(ctx context.Context, c *tools.Call, p *Post) error {
	status := p.Status
	if status == statusTrash {
		record, err := change.LoadKept[trashRecord](ctx, &c.Site.History, trashRecordName(p))
		if err != nil {
			return err
		}
		if record != nil && record.Modified == p.Modified {
			p.trashed, status = record, record.Status
		}
	}
	// The REST API does not say what a post in the trash was, but a private one always has a slug.
	p.private = status == statusPrivate || status == statusTrash && p.address() != "" || p.Password != "" || p.Content.Protected
	if slices.Contains(coreStatuses, status) {
		return nil
	}
	statuses, err := statusesWith(ctx, c, status)
	p.private = p.private || statuses[status].Private
	return err
}

// IsPrivate reports whether a post needs pii. The item is from a list in the edit context, with id, status, slug and password.
func IsPrivate(ctx context.Context, c *tools.Call, item field.Map) (bool, error) {
	p := &Post{ID: item.Int("id"), Status: item.String("status"), Slug: item.String("slug"), Password: item.String("password")}
	err := classify(ctx, c, p)
	return p.private, err
}

// Open reports, by id, which of some posts of a type need no pii. It leaves out those that WordPress does not give.
func Open(ctx context.Context, c *tools.Call, kind tools.PostType, ids []int) (map[int]bool, error) {
	open := map[int]bool{}
	found, err := readPosts(ctx, c, kind, ids, nil)
	for id, p := range found {
		if err := classify(ctx, c, p); err != nil {
			return open, err
		}
		open[id] = !p.private
	}
	return open, err
}

const withheldNote = "Private and password-protected posts are withheld: they need the pii tier, as do those in the trash that may have been private."

// mayShow says whether a list may hold the post, and adds the tier that this takes.
func mayShow(ctx context.Context, c *tools.Call, p *Post) (bool, error) {
	if err := classify(ctx, c, p); err != nil || !p.private {
		return err == nil, err
	}
	if !c.Holds(policy.PII) {
		return false, nil
	}
	c.Need(policy.PII, withheldNote)
	return true, nil
}

func shownPosts(ctx context.Context, c *tools.Call, posts []*Post) (shown []*Post, err error) {
	for _, p := range posts {
		if may, err := mayShow(ctx, c, p); err != nil {
			return nil, err
		} else if may {
			shown = append(shown, p)
		}
	}
	return shown, nil
}

// maskFields masks the personal data in a post's meta and plugins' fields, and leaves the site's own contact details.
// Only fields that hold something to mask cost a request, or use pii.
func (p *Post) maskFields(ctx context.Context, c *tools.Call, fields field.Map) (masked field.Map, note string) {
	if p.private || !p.kind.Public {
		note = c.UsePII()
		return field.Mask(fields, c.Exposure(), false), note
	}
	whole := field.Digest(field.Mask(fields, policy.Revealed, false))
	if masked = field.Mask(fields, c.Exposure(), false); field.Digest(masked) == whole {
		return masked, ""
	}
	texts := []string{p.Title.String(), p.Content.String()}
	if masked = c.MaskContent(fields, texts...); field.Digest(masked) == whole {
		return masked, ""
	}
	if p.Status == statusPublish && c.Args.Has("id") {
		// A page builder renders the page from its fields. If visitors are refused, the values stay masked.
		if seen, err := wordpress.Get[Post](ctx, c.AsVisitor().WP, p.route(), url.Values{"_fields": {"content.rendered"}}); err == nil {
			texts = append(texts, seen.Content.String())
		}
		if masked = c.MaskContent(fields, texts...); field.Digest(masked) == whole {
			return masked, ""
		}
	}
	note = c.UsePII()
	return c.MaskContent(fields, texts...), note
}
