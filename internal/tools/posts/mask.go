package posts

import (
	"context"
	"net/url"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// maskFields masks the personal data in a post's meta and plugins' fields, and leaves the site's own contact details.
// Only fields that hold something to mask cost a request, or use pii.
func (p *Post) maskFields(ctx context.Context, c *tools.Call, fields field.Map) (masked field.Map, note string) {
	if p.Private() || !p.kind.Public {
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
