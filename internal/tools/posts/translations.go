package posts

import (
	"context"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// changesTranslation says how saving a draft may change a live translation of it. A new post has none.
func (w *postWrite) changesTranslation(ctx context.Context, c *tools.Call) (why string, err error) {
	switch {
	case slices.Contains(w.namespaces, integrations.PolylangNamespace):
		return integrations.PolylangSynchronises(ctx, c, w.post.forPlugins())
	case slices.Contains(w.namespaces, "wpml/v1") && (w.movesTrash() || len(w.sent) > len(field.Pick(w.sent, ownFields))):
		return "WPML may copy this change to live translations of the post, and does not say whether it has any. " +
			"Only a draft's title, content, excerpt and slug are its own.", nil
	}
	return "", nil
}

// ownFields are those that each translation has for itself.
var ownFields = []string{"title", "content", "excerpt", "slug", "status"}
