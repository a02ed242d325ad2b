package tools

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// RenderBlock has WordPress render one block, as the block editor does for a preview. It stores nothing, so it is
// how the site's own filters and plugins can be asked about a text before it is saved. postID may be 0.
func RenderBlock(ctx context.Context, c *Call, name string, postID int, attributes field.Map) (string, error) {
	answer, err := wordpress.Fetch[field.Map](ctx, c.WP, wordpress.Request{
		Method: http.MethodPost, Safe: true, Route: "/wp/v2/block-renderer/" + name,
		Query: url.Values{"context": {"edit"}, "post_id": {strconv.Itoa(postID)}},
		Body:  field.Map{"attributes": field.Merge(nil, attributes).JSON()}.JSON(),
	})
	return answer.String("rendered"), err
}

// UnlessRefused drops WordPress's own refusal, for a caller that then errs on the safe side.
func UnlessRefused(err error) error {
	if _, refused := errors.AsType[*wordpress.Error](err); refused {
		return nil
	}
	return err
}
