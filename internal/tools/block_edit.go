package tools

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// PatternsArg names patterns whose markup the gateway fetches, so that it never passes through a model.
var PatternsArg = schema.Strings("patterns", "In place of content: names from list_patterns.").MaxItems(50).MaxLength(200)

// EditTemplateBlock plans edit_block's edit of a template. The package that knows templates sets it.
var EditTemplateBlock func(ctx context.Context, c *Call, edit blocks.Edit) (Plan, error)

// BlockEdit reads edit_block's arguments.
func BlockEdit(ctx context.Context, c *Call) (edit blocks.Edit, err error) {
	edit = blocks.Edit{Action: blocks.Action(c.Args.String("action")), Position: c.Args.String("position"), Expect: strings.TrimSpace(c.Args.String("expect"))}
	switch placed := edit.Action != blocks.Append; {
	case placed != (edit.Position != ""):
		return edit, fault.BadArgument("position", "append takes none, and every other action needs one. get_post with format outline lists them.")
	case placed && edit.Expect == "" && c.Args.String("version") == "":
		return edit, fault.BadArgument("expect", "pass some text of the block, or the post's version, so that no other block is hit if the post has changed.")
	case InsertsPatterns(c) && c.Args.String("content") != "":
		return edit, fault.BadArgument(PatternsArg.Name, "give it or content, not both.")
	case InsertsPatterns(c):
		edit.Markup, err = patternMarkup(ctx, c, c.Args.Strings(PatternsArg.Name))
		return edit, err
	}
	sent := field.DropByteOrderMark(field.Pick(c.Args, []string{"content"}))
	err = ConvertContent(ctx, c, sent)
	edit.Markup = sent.String("content")
	return edit, err
}

// InsertsPatterns reports whether the call's new markup is the site's own, which ReviewBlocks need not judge.
func InsertsPatterns(c *Call) bool { return len(c.Args.Items(PatternsArg.Name)) > 0 }

func patternMarkup(ctx context.Context, c *Call, names []string) (string, error) {
	patterns, err := wordpress.Get[[]field.Map](ctx, c.WP, PatternsRoute, url.Values{"_fields": {"name,content"}})
	if err != nil {
		return "", err
	}
	markup := make([]string, len(names))
	for i, name := range names {
		at := slices.IndexFunc(patterns, func(p field.Map) bool { return strings.EqualFold(p.String("name"), strings.TrimSpace(name)) })
		if at < 0 {
			return "", fault.BadArgument(PatternsArg.Name, "there is no pattern %.80q. list_patterns gives the names.", name)
		}
		markup[i] = strings.TrimSpace(patterns[at].String("content"))
	}
	return strings.Join(markup, "\n\n"), nil
}

// ApplyBlockEdit makes an edit in the markup of a thing, such as "post". mender is the tool that can mend broken markup there.
func ApplyBlockEdit(edit blocks.Edit, markup, thing, mender string) (string, error) {
	doc, err := blocks.Parse(markup)
	if err != nil {
		return "", fault.BrokenMarkup.Errorf("This %s cannot be edited by block: %v. Use %s.", thing, err, mender)
	}
	text, err := doc.Apply(edit)
	switch {
	case errors.Is(err, blocks.ErrUnexpected):
		return "", fault.UnexpectedBlock.Errorf("expect: %v. Nothing was saved. Read the outline again.", err)
	case err != nil && doc.Problems != nil:
		return "", fault.BrokenMarkup.Errorf("The %s's %v. Mend it with %s first.", thing, err, mender)
	case err != nil:
		return "", fault.BadArguments.Errorf("Nothing was saved: %v.", err)
	}
	return text, nil
}
