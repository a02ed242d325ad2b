package posts

import (
	"context"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// checkRewrite judges a body that replaces the whole of another. Markdown most often comes from get_post's own, which leaves things out.
func checkRewrite(ctx context.Context, c *tools.Call, stored, sent string) error {
	if !tools.SendsMarkdown(c) {
		return tools.RefuseOnePart(stored, sent)
	}
	if len(stored) > blocks.PartSize {
		read, _ := blocks.Markdown(ctx, stored) // If there is none, nobody read a part of it.
		if err := tools.RefuseOnePart(read, c.Args.String("content")); err != nil {
			return err
		}
	}
	kept := append(blocks.Names(sent), "paragraph", "heading", "list", "list-item", "quote", "code", "table", "image", "separator")
	slices.Sort(kept)
	lost := slices.DeleteFunc(blocks.Names(stored), func(name string) bool {
		_, found := slices.BinarySearch(kept, name)
		return found
	})
	if len(lost) > 0 {
		c.Warn("The post lost its blocks of these kinds, which the Markdown did not hold: " + blocks.Clip(strings.Join(lost, ", "), 300) +
			". If that was not meant, undo the change and use edit_block.")
	}
	return nil
}
