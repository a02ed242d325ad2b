package posts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// withWidgets adds Elementor's data to a read of get_post's. Meta costs WordPress a query, which plain posts are spared.
func withWidgets(c *tools.Call, kind tools.PostType, fields []string) []string {
	if kind.Name == tools.TypePost.Name && !c.Findings().Builder.Load() {
		return fields
	}
	return append(slices.Clip(fields), integrations.Elementor)
}

// widgets gives nil for a post that Elementor does not build.
func (p *Post) widgets(ctx context.Context) (*integrations.ElementorPage, error) {
	data := integrations.ElementorData(p.Others)
	if data == nil {
		return nil, nil
	}
	const perByte = 8 // the decoded JSON, its texts, and an element for each few dozen bytes
	if err := memory.Need(ctx, memory.Work, perByte*len(data)); err != nil {
		return nil, err
	}
	return integrations.ParseElementor(schema.Text(data))
}

// setWidgets gives an Elementor page as its outline, whichever format was asked for. It reports whether the post is one.
func (v *postView) setWidgets(ctx context.Context, c *tools.Call, p *Post) (bool, error) {
	page, err := p.widgets(ctx)
	if page == nil || c.Args.Has("revision") {
		if err != nil && ctx.Err() == nil {
			v.Problems = append(v.Problems, err.Error())
		}
		return false, nil
	}
	entries := page.Outline()
	if position := c.Args.String("position"); position != "" {
		entries = slices.DeleteFunc(entries, func(e blocks.Entry) bool { return !strings.HasPrefix(e.Position+".", position+".") })
		if len(entries) == 0 {
			return true, fault.BadArgument("position", "the page has no element at %q.", position)
		}
	}
	v.Warning, v.UnsafeToSave = "", true
	v.note("Elementor builds this page, so these are its widgets and their texts. Change them with replace_text.")
	return true, v.setOutline(entries, max(c.Args.Int("part"), 1))
}

// replaceInWidgets is replace_text for an Elementor page. The content is edited along, since WordPress's search reads that copy.
func (w *postWrite) replaceInWidgets(ctx context.Context, c *tools.Call, replace func(text string, format match.Format) (match.Result, error)) error {
	page, err := w.post.widgets(ctx)
	if err != nil {
		return err
	}
	count, size := 0, 0
	rewrite := func(text string, format match.Format) string {
		if err != nil {
			return text
		}
		var result match.Result
		result, err = replace(text, format)
		if count, size = count+result.Count, size+len(result.Text); size > maxPostBytes {
			err = errTooLong
		}
		return result.Text
	}
	data := page.Rewrite(rewrite)
	inWidgets := count
	w.sent = field.Map{integrations.Elementor: schema.Quote(data), "content": schema.Quote(rewrite(w.before.String("content"), match.HTML))}
	switch {
	case err != nil:
		return fault.BadArgument("new_text", "%v.", err)
	case inWidgets == 0:
		return fault.NoMatch.Errorf("old_text: no widget of this Elementor page holds %q. Copy it from one text in get_post's outline, where tags count too.",
			blocks.Clip(c.Args.String("old_text"), 100))
	case inWidgets > 1 && !c.Args.Bool("all"):
		return errManyMatches(inWidgets, "widgets")
	}
	return roomToEdit(ctx, len(data))
}

var errTooLong = fmt.Errorf("the page would pass its limit of %d bytes", maxPostBytes)

// replaceExactly is replace_text's own way of matching, for one of many texts.
func replaceExactly(old, replacement string) func(string, match.Format) (match.Result, error) {
	return func(text string, _ match.Format) (match.Result, error) {
		old, replacement := matchLineEnds(text, old, replacement)
		count := blocks.Count(text, old)
		if len(text)+count*(len(replacement)-len(old)) > maxPostBytes {
			return match.Result{}, errTooLong
		}
		return match.Result{Count: count, Text: blocks.ReplaceAll(text, old, replacement)}, nil
	}
}

// refuseUnusedContent stops an edit of the copy that Elementor keeps for when it is switched off.
func (w *postWrite) refuseUnusedContent() error {
	if w.exact || !w.before.Has(integrations.Elementor) || !w.sent.Has("content") || w.sent.Has(integrations.Elementor) ||
		w.sent.Object("meta").Has("_elementor_edit_mode") {
		return nil
	}
	return fault.BuilderPage.Errorf("Elementor builds this page from its own widgets, so visitors would not see a change of its content. Nothing was saved. " +
		"get_post lists the widgets' texts, and replace_text changes them. A person must change the layout in Elementor.")
}
