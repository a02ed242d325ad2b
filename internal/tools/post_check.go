package tools

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// maxPostBytes keeps a post small enough to be read back, since PHP's JSON can triple its size.
const maxPostBytes = 16 << 20

// check needs the tiers of a write, and refuses one that would damage the post.
func (w *postWrite) check(ctx context.Context, c *Call) error {
	for _, choice := range w.terms {
		w.sent[choice.taxonomy.Field] = choice.value()
	}
	why, err := w.visible(ctx, c)
	if err == nil && why != "" {
		err = c.Need(policy.Publish, why)
	}
	if err != nil {
		return err
	}
	if err := w.settleStatus(ctx, c); err != nil {
		return err
	}
	if err := w.checkTexts(c); err != nil {
		return err
	}
	return w.refuseLoss(ctx, c)
}

// checkTexts judges only what the write brings, so that what a post already holds does not block it.
func (w *postWrite) checkTexts(c *Call) error {
	for _, name := range slices.Sorted(maps.Keys(w.sent)) {
		var active *blocks.Active
		switch w.sent[name].Kind() {
		case '{':
			active = blocks.NewActiveJSON(name, w.before[name], w.sent[name])
		case '"':
			before, after := w.before.String(name), w.sent.String(name)
			if len(after) > maxPostBytes {
				return BadArgument(name, "it would have %d bytes, and the limit is %d.", len(after), maxPostBytes)
			}
			if name == "content" && !w.exact {
				if err := refuseBroken(before, after); err != nil {
					return err
				}
			}
			active = blocks.NewActive(name, before, after)
		}
		if err := needInert(c, active); err != nil {
			return err
		}
	}
	for _, choice := range w.terms {
		if err := choice.inert(c); err != nil {
			return err
		}
	}
	return w.keepParagraphs(c)
}

// keepParagraphs saves the paragraphs of a classic post that gains its first block. What is restored stays as it was.
func (w *postWrite) keepParagraphs(c *Call) error {
	if !w.sent.Has("content") || w.before == nil || w.exact || c.Args.Has("revision") || bytes.Contains(w.before["content"], []byte("<!-- wp:")) {
		return nil
	}
	sent := w.sent.String("content")
	kept, err := blocks.KeepParagraphs(w.before.String("content"), sent)
	if err != nil {
		return BadArgument("content", "%v. Nothing was saved: send HTML without block delimiters.", err)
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
	return "The content looks like Markdown, which WordPress shows as it is, signs and all. Send block markup in its place."
}

func refuseBroken(stored, sent string) error {
	if err := blocks.CheckEdit(stored, sent); err != nil {
		return BadArgument("content", "%v. Nothing was saved: mend it and try again.", err)
	}
	return nil
}

// refuseOnePart catches an agent that read one part of a long body and saves it as the whole.
func refuseOnePart(stored, sent string) error {
	const edge = 200
	parts := blocks.Split(stored)
	if len(parts) == 1 {
		return nil
	}
	head := func(text string) string { return text[:min(edge, len(text))] }
	tail := func(text string) string { return text[max(len(text)-edge, 0):] }
	for i, part := range parts {
		lostEnd := i < len(parts)-1 && tail(sent) == tail(part) && tail(sent) != tail(stored)
		lostStart := i > 0 && head(sent) == head(part) && head(sent) != head(stored)
		if sent == part || len(sent) < 2*blocks.PartSize && (lostEnd || lostStart) {
			return BadArgument("content", "this looks like part %d of the body's %d parts, and saving it would delete the rest. "+
				"Send all parts joined, or change a post with edit_block or replace_text.", i+1, len(parts))
		}
	}
	return nil
}

// needInert needs dangerous if there is active markup.
func needInert(c *Call, active *blocks.Active) error {
	if active == nil {
		return nil
	}
	return c.Need(policy.Dangerous, fmt.Sprintf("The new %s, and such markup could run for whoever views or previews it.", active))
}
