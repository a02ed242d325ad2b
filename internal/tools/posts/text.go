package posts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const proposalHint = " Without the publish tier, an edit of a live post becomes a proposal."

var _ = tools.Declare(tools.Tool{
	Name: "replace_text", Title: "Replace text in a post", Tier: policy.Write, Capabilities: editsPosts, Hints: tools.Hints{Destructive: true},
	Description: "Replace an exact piece of a post's stored markup, and keep every other byte. It must occur once, unless all is true." + proposalHint,
	Args: append([]schema.Property{
		postIDArg, tools.TypeArg,
		schema.String("old_text", "Exactly as get_post gives it in block markup.").Require(),
		schema.String("new_text", "").Require(),
		schema.Boolean("all", "Replace every occurrence."),
		schema.Enum("field", "Default content.", "content", "title", "excerpt"),
		versionArg,
		schema.Boolean("as_text", "Match as find_text does, with the options below, and write new_text as plain text."),
	}, tools.MatchArgs...),
	Run: replaceText,
})

var _ = tools.Declare(tools.Tool{
	Name: "edit_block", Title: "Edit a block", Tier: policy.Write, Capabilities: editsPosts, Hints: tools.Hints{Destructive: true},
	Description: "Replace, insert or remove one block, and keep every other byte. get_post with format outline gives the positions." + proposalHint,
	Args: []schema.Property{
		schema.ID("id", ""), tools.TypeArg,
		schema.Identifier("template", "In place of id: a template's, or with type wp_template_part a part's."),
		schema.Enum("action", "append takes no position.",
			string(blocks.Replace), string(blocks.InsertBefore), string(blocks.InsertAfter), string(blocks.Append), string(blocks.Remove)).Require(),
		schema.Identifier("position", "3 is the third block, and 3.1 its first child.").MaxLength(400),
		schema.String("expect", "The name or some text of the block now there. Needed without version."),
		schema.String("content", "The new block or blocks."), tools.ContentFormatArg, tools.PatternsArg,
		versionArg,
	},
	Run: editBlock,
})

func replaceText(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	name := cmp.Or(c.Args.String("field"), "content")
	if c.Args.Bool("as_text") || c.Args.Bool("regex") || c.Args.Bool("in_markup") {
		return replaceAsText(ctx, c, name)
	}
	old, replacement := c.Args.String("old_text"), c.Args.String("new_text")
	if old == "" {
		return tools.Plan{}, fault.BadArgument("old_text", "it is empty. To add a block, use edit_block.")
	}
	return editOfArgs(c, name).run(ctx, c, func(w *postWrite) error {
		if w.before.Has(integrations.Elementor) {
			return w.replaceInWidgets(ctx, c, replaceExactly(old, replacement))
		}
		text := w.before.String(name)
		old, replacement := matchLineEnds(text, old, replacement)
		count := blocks.Count(text, old)
		size := len(text) + count*(len(replacement)-len(old))
		switch {
		case count == 0:
			return fault.NoMatch.Errorf("old_text: the %s does not hold %q.%s Copy it from get_post's block markup, where tags and entities such as &amp; count too.",
				name, blocks.Clip(old, 100), nearMatch(text, old))
		case count > 1 && !c.Args.Bool("all"):
			return errManyMatches(count, name)
		case size > maxPostBytes:
			return fault.BadArgument("new_text", "the %s would pass its limit of %d bytes.", name, maxPostBytes)
		}
		if err := roomToEdit(ctx, size); err != nil {
			return err
		}
		w.sent = field.Map{name: schema.Quote(blocks.ReplaceAll(text, old, replacement))}
		return nil
	})
}

// nearMatch shows where text parts from the longest beginning or end of old that it holds. The cause
// is often one that a model does not see, such as a curly quote or a non-breaking space, so it is escaped.
func nearMatch(text, old string) string {
	const least, around = 4, 30
	start, head := blocks.LongestPrefix(text, old)
	fromEnd, tail := blocks.LongestPrefix(reversed(text), reversed(old))
	if max(head, tail) < least {
		return ""
	}
	parting := start + head
	if tail > head {
		parting = len(text) - fromEnd - tail
	}
	return fmt.Sprintf(" The nearest text is %+q.", strings.ToValidUTF8(text[max(parting-around, 0):min(parting+around, len(text))], ""))
}

func reversed(text string) string {
	bytes := []byte(text)
	slices.Reverse(bytes)
	return string(bytes)
}

// matchLineEnds gives old and its replacement the line ends of text, if old does not occur as it
// is. The classic editor stores CRLF, which a model does not see.
func matchLineEnds(text, old, replacement string) (string, string) {
	for _, convert := range []*strings.Replacer{strings.NewReplacer(), strings.NewReplacer("\r\n", "\n"), strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")} {
		if converted := convert.Replace(old); blocks.Contains(text, converted) {
			return converted, convert.Replace(replacement)
		}
	}
	return old, replacement
}

func editBlock(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	template := c.Args.String("template") != ""
	if template == c.Args.Has("id") {
		return tools.Plan{}, fault.BadArgument("id", "give a post's id, or template, but not both.")
	}
	edit, err := tools.BlockEdit(ctx, c)
	if err != nil {
		return tools.Plan{}, err
	}
	if template {
		return tools.EditTemplateBlock(ctx, c, edit)
	}
	return editOfArgs(c, "content").run(ctx, c, func(w *postWrite) error {
		text, err := tools.ApplyBlockEdit(edit, w.before.String("content"), "post", "replace_text")
		w.sent = field.Map{"content": schema.Quote(text)}
		return err
	})
}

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
