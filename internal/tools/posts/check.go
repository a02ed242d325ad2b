package posts

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// maxPostBytes keeps a post small enough to be read back, since PHP's JSON can triple its size.
const maxPostBytes = 16 << 20

// check needs the tiers of a write, and refuses one that would damage the post.
func (w *postWrite) check(ctx context.Context, c *tools.Call) error {
	for _, choice := range w.terms {
		w.sent[choice.taxonomy.Field] = choice.value()
	}
	why, err := w.visible(ctx, c)
	if err != nil {
		return err
	}
	if why != "" {
		c.Need(policy.Publish, why)
	}
	if err := w.settleStatus(ctx, c); err != nil {
		return err
	}
	if err := w.planPluginFields(ctx, c); err != nil {
		return err
	}
	if err := w.checkTexts(ctx, c); err != nil {
		return err
	}
	return w.refuseLoss(ctx, c)
}

// checkTexts judges only what the write brings, so that what a post already holds does not block it.
func (w *postWrite) checkTexts(ctx context.Context, c *tools.Call) error {
	for _, name := range slices.Sorted(maps.Keys(w.sent)) {
		var active *blocks.Active
		switch w.sent[name].Kind() {
		case '{', '[':
			active = blocks.NewActiveJSON(name, w.before[name], w.sent[name])
		case '"':
			before, after := w.before.String(name), w.sent.String(name)
			if len(after) > maxPostBytes {
				return fault.BadArgument(name, "it would have %d bytes, and the limit is %d.", len(after), maxPostBytes)
			}
			if name == "content" && !w.exact {
				if err := tools.RefuseBroken(before, after); err != nil {
					return err
				}
			}
			active = blocks.NewActive(name, before, after)
		}
		tools.NeedInert(c, active)
	}
	for _, choice := range w.terms {
		for _, name := range choice.missing {
			tools.NeedInert(c, blocks.NewActive("term name", "", name))
		}
	}
	if w.sent.Has("content") && !w.exact && !c.Args.Has("revision") {
		if err := tools.ReviewBlocks(ctx, c, w.before.String("content"), w.sent.String("content")); err != nil {
			return err
		}
	}
	return w.keepParagraphs(c)
}

// keepParagraphs saves the paragraphs of a classic post that gains its first block. What is restored stays as it was.
func (w *postWrite) keepParagraphs(c *tools.Call) error {
	if !w.sent.Has("content") || w.before == nil || w.exact || c.Args.Has("revision") || bytes.Contains(w.before["content"], []byte("<!-- wp:")) {
		return nil
	}
	sent := w.sent.String("content")
	kept, err := blocks.KeepParagraphs(w.before.String("content"), sent)
	if err != nil {
		return fault.BadArgument("content", "%v. Nothing was saved: send HTML without block delimiters.", err)
	}
	if kept != sent {
		w.sent["content"] = schema.Quote(kept)
	}
	return nil
}

var markdownSigns = regexp.MustCompile(`(?m)^#{1,6} \S|\*\*\w[^*\n]*\*\*|\]\(https?://`)

// markdownWarning is no refusal, since some sites render Markdown through a plugin.
func (w *postWrite) markdownWarning() string {
	if content := w.sent["content"]; w.exact || bytes.Contains(content, []byte(" wp:")) || !markdownSigns.MatchString(w.sent.String("content")) {
		return ""
	}
	return "The content looks like Markdown, which WordPress shows as it is, signs and all. Send it again with content_format markdown."
}

// refuseLoss is tools.FilteredSave.RefuseLoss for any write of a post, and for a proposal, whose autosave WordPress filters alike.
func (w *postWrite) refuseLoss(ctx context.Context, c *tools.Call) error {
	p := w.post
	if w.before == nil || !tools.IsFiltered(c, p.Others) {
		return nil
	}
	before := p.state(proposalFields)
	if !before.Has("excerpt") && c.User.Can("unfiltered_html") {
		// ReadPost took the user's capabilities at their word.
		more, err := ReadPost(ctx, c, p.kind.Name, p.ID, "excerpt")
		if err != nil {
			return err
		}
		before = field.Merge(before, more.state([]string{"excerpt"}))
	}
	return tools.FilteredSave{PostID: p.ID, Before: before, Sent: w.sent, Exact: w.exact}.RefuseLoss(ctx, c)
}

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
