package posts

import (
	"context"
	"fmt"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// replaceAsText is replace_text with find_text's way of matching.
func replaceAsText(ctx context.Context, c *tools.Call, name string) (tools.Plan, error) {
	matcher, err := tools.Matcher(c.Args, "old_text")
	if err != nil {
		return tools.Plan{}, err
	}
	return editOfArgs(c, name).run(ctx, c, func(w *postWrite) error {
		if w.before.Has(integrations.Elementor) {
			return w.replaceInWidgets(ctx, c, matcher.Run)
		}
		result, err := matcher.Run(w.before.String(name), match.HTML)
		switch {
		case err != nil:
			return fault.BadArgument("old_text", "%v.", err)
		case result.Count == 0:
			hint := ""
			if result.InMarkup > 0 {
				hint = fmt.Sprintf(" It occurs %d times in addresses or attributes, which in_markup: true changes.", result.InMarkup)
			}
			return fault.NoMatch.Errorf("old_text: the text of the %s does not hold %q.%s", name, blocks.Clip(c.Args.String("old_text"), 100), hint)
		case result.Count > 1 && !c.Args.Bool("all"):
			return errManyMatches(result.Count, name)
		}
		w.sent = field.Map{name: schema.Quote(result.Text)}
		return roomToEdit(ctx, len(result.Text))
	})
}

func errManyMatches(count int, name string) error {
	return fault.ManyMatches.Errorf("old_text: it occurs %d times in the %s. Add some of the text around it, or pass all: true.", count, name)
}

// IsPrivate reports whether a post needs pii. The item is from a list in the edit context, with id, status, slug and password.
func IsPrivate(ctx context.Context, c *tools.Call, item field.Map) (bool, error) {
	p := &Post{ID: item.Int("id"), Status: item.String("status"), Slug: item.String("slug"), Password: item.String("password")}
	err := Classify(ctx, c, p)
	return p.Private(), err
}
