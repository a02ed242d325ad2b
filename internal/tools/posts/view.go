package posts

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// The forms in which get_post gives a body.
const (
	formatBlocks   = "blocks"
	formatMarkdown = "markdown"
	formatOutline  = "outline"
	formatRendered = "rendered"
)

// outlinePart is how many blocks one part of an outline holds.
const outlinePart = 200

// postView is get_post's result. What qualifies the content comes before it, where a model reads first.
type postView struct {
	Warning      string         `json:"warning,omitzero"`
	ID           int            `json:"id"`
	Type         string         `json:"type"`
	Status       string         `json:"status"`
	Title        jsontext.Value `json:"title,omitzero"`
	Slug         string         `json:"slug,omitzero"`
	Date         string         `json:"date,omitzero"`
	Modified     string         `json:"modified,omitzero"`
	Version      string         `json:"version,omitzero"`
	Protected    bool           `json:"protected,omitzero"`
	Proposal     bool           `json:"proposal,omitzero"`
	Revision     int            `json:"revision,omitzero"`
	Format       string         `json:"format,omitzero"`
	UnsafeToSave bool           `json:"unsafe_to_save,omitzero"`
	Part         int            `json:"part,omitzero"`
	Parts        int            `json:"parts,omitzero"`
	Note         string         `json:"note,omitzero"`
	Problems     []string       `json:"problems,omitempty"`
	Outline      []blocks.Entry `json:"outline,omitzero"`
	Content      jsontext.Value `json:"content,omitzero"`

	Details field.Map `json:",embed"`
}

func (v *postView) note(sentence string) { v.Note = strings.TrimSpace(v.Note + " " + sentence) }

// viewPost shapes a post as the call's arguments ask.
func viewPost(ctx context.Context, c *tools.Call, p *Post, details []string) (postView, error) {
	view := postView{
		ID: p.ID, Type: p.kind.Name, Status: p.Status, Slug: p.Slug, Date: p.Date, Modified: p.Modified,
		Protected: p.Password != "" || p.Content.Protected, Note: p.kind.Caution(),
	}
	var err error
	if view.Warning, err = unusedBody(ctx, c, p); err != nil {
		return view, err
	}
	if err := view.chooseText(ctx, c, p); err != nil {
		return view, err
	}
	view.Title = p.Title.value()
	if details != nil {
		if err := view.setDetails(ctx, c, p); err != nil {
			return view, err
		}
	}
	if built, err := view.setWidgets(ctx, c, p); built {
		return view, err
	}
	return view, view.setBody(ctx, c, p)
}

// viewNames are the keys that a taxonomy's field must not take: those of postView, and the one for such taxonomies.
var viewNames = func() []string {
	names := append([]string{"terms", pluginFieldsArg.Name, otherFields}, postDetails...)
	for name := range reflect.TypeFor[postView]().Fields() {
		name, _, _ := strings.Cut(name.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}()

// setDetails gives each of the type's taxonomies under its own field, or in terms if that name is taken.
func (v *postView) setDetails(ctx context.Context, c *tools.Call, p *Post) error {
	taxonomies, err := tools.ListTaxonomies(ctx, c)
	details := p.state(postDetails)
	if err == nil {
		err = setPluginFields(ctx, c, p, details, taxonomies)
	}
	var note string
	v.Details, note = p.maskFields(ctx, c, details)
	v.note(note)
	v.Details["link"] = schema.Quote(p.Link)
	clashing := field.Map{}
	for _, taxonomy := range taxonomies {
		switch ids := p.Others[taxonomy.Field]; {
		case ids.Kind() != '[' || !slices.Contains(taxonomy.Types, p.kind.Name):
		case slices.Contains(viewNames, taxonomy.Field):
			clashing[taxonomy.Name] = ids
		default:
			v.Details[taxonomy.Field] = ids
		}
	}
	if len(clashing) > 0 {
		v.Details["terms"] = clashing.JSON()
	}
	return err
}

// chooseText puts a revision's or a proposal's text in the post's place, where one is called for.
func (v *postView) chooseText(ctx context.Context, c *tools.Call, p *Post) error {
	switch {
	case c.Args.Has("revision"):
		v.Revision = c.Args.Int("revision")
		revision, err := readRevision(ctx, c, p, v.Revision)
		if err != nil {
			return err
		}
		p.Title, p.Content, p.Excerpt, v.Modified = revision.Title, revision.Content, revision.Excerpt, revision.Modified
		return nil
	case p.rendered:
		v.Format, v.UnsafeToSave = formatRendered, true
		v.note("This user may not edit the post, so this is its rendered text, without blocks. It is unsafe to save.")
		return nil
	case c.Args.Bool("proposal") || !c.Args.Has("proposal") && proposes(c, p):
		pending, err := loadProposal(ctx, c, p.ID, c.User.ID)
		if err != nil {
			return err
		}
		if v.Proposal = pending.overlay(p); v.Proposal {
			v.note("This shows your proposed edits, which are not live. Pass proposal: false for the live text.")
		}
	}
	v.Version = p.version().String()
	return nil
}

func (v *postView) setBody(ctx context.Context, c *tools.Call, p *Post) error {
	format, part := c.Args.String("format"), max(c.Args.Int("part"), 1)
	whole := !c.Args.Has("position")
	// JSON is never shorter than the text that it holds, so this is one part, and needs no decoding.
	if (format == "" || format == formatBlocks) && whole && part == 1 && len(p.Content.value()) <= blocks.PartSize {
		v.Content = p.Content.value()
		return nil
	}
	if format == formatMarkdown || format == formatOutline || !whole {
		const perByte, perBlock = 7, 256 // at worst, beside the copies that the answer has paid for
		body := p.Content.value()
		if err := memory.Need(ctx, memory.Work, perByte*len(body)+perBlock*min(bytes.Count(body, []byte(" wp:")), blocks.MaxBlocks)); err != nil {
			return err
		}
	}
	text := p.Content.String()
	if format == formatOutline || !whole {
		doc, err := blocks.Parse(text)
		if err != nil {
			return fault.BrokenMarkup.Errorf("This post has no outline: %v. Read it with format blocks.", err)
		}
		if v.Problems = doc.Problems; format == formatOutline {
			return v.setOutline(doc.Outline(), part)
		}
		if text, err = doc.Markup(c.Args.String("position")); err != nil {
			return fault.BadArgument("position", "%v.", err)
		}
		v.UnsafeToSave = true
		v.note("This is one block, not the whole body: change it with edit_block.")
	}
	if format == formatMarkdown {
		var err error
		if text, err = blocks.Markdown(ctx, text); err != nil {
			return cmp.Or[error](ctx.Err(), fault.BrokenMarkup.Errorf("This post has no Markdown form: %v. Read it with format blocks.", err))
		}
		v.Format, v.UnsafeToSave = formatMarkdown, true
		v.note("Markdown is for reading. Saving it would destroy the post's blocks.")
	}
	parts := blocks.Split(text)
	if err := v.setPart(part, len(parts)); err != nil {
		return err
	}
	v.Content = schema.Quote(parts[part-1])
	return nil
}

func (v *postView) setOutline(entries []blocks.Entry, part int) error {
	if err := v.setPart(part, max((len(entries)+outlinePart-1)/outlinePart, 1)); err != nil {
		return err
	}
	v.Format, v.Outline = formatOutline, entries[(part-1)*outlinePart:min(part*outlinePart, len(entries))]
	return nil
}

func (v *postView) setPart(part, parts int) error {
	if part > parts {
		return fault.BadArgument("part", "there is no part %d: the last is %d.", part, parts)
	}
	if parts > 1 {
		v.Part, v.Parts, v.UnsafeToSave = part, parts, true
		v.note(fmt.Sprintf("This is only part %d of %d: pass part for the others. Never save one part as the body; use edit_block or replace_text.", part, parts))
	}
	return nil
}
