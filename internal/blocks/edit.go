package blocks

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Action is what an edit does at its position.
type Action string

// The actions.
const (
	Replace      Action = "replace"
	InsertBefore Action = "insert_before"
	InsertAfter  Action = "insert_after"
	Append       Action = "append" // to the document; it takes no position
	Remove       Action = "remove"
)

// gap is what the block editor writes between two blocks.
const gap = "\n\n"

// ErrUnexpected means that another block than the expected one stands at the position.
var ErrUnexpected = errors.New("the block is not the expected one")

// Edit is a change to one block.
type Edit struct {
	Action   Action
	Position string // as in an outline
	Expect   string // the block's name, or a piece of its text or markup; empty: any block
	Markup   string // whole blocks
}

// Apply returns the text with the edit made. Every other byte stays, except
// that an inserted block brings a blank line and a removed one takes it away.
func (d *Document) Apply(e Edit) (string, error) {
	if err := d.broken(); err != nil {
		return "", fmt.Errorf("positions are uncertain, since %w", err)
	}
	if err := e.checkMarkup(); err != nil {
		return "", err
	}
	if e.Action == Append {
		if d.text == "" {
			return e.Markup, nil
		}
		return d.text + gap + e.Markup, nil
	}
	b, err := d.find(e.Position)
	if err != nil {
		return "", err
	}
	if !d.matches(b, e.Expect) {
		return "", fmt.Errorf("%w: %s is a %s block with the text %q, which does not match %q",
			ErrUnexpected, e.Position, b.name, d.preview(b), Clip(e.Expect, previewLength))
	}
	head, self, tail := d.text[:b.start], d.text[b.start:b.end], d.text[b.end:]
	switch e.Action {
	case InsertBefore:
		return head + e.Markup + gap + self + tail, nil
	case InsertAfter:
		return head + self + gap + e.Markup + tail, nil
	case Remove:
		if rest, ok := strings.CutSuffix(head, gap); ok {
			return rest + tail, nil
		}
		return head + strings.TrimPrefix(tail, gap), nil
	}
	return head + e.Markup + tail, nil
}

func (e Edit) checkMarkup() error {
	if blank := strings.Trim(e.Markup, space) == ""; blank != (e.Action == Remove) {
		if blank {
			return fmt.Errorf("%s needs the markup of the new block", e.Action)
		}
		return errors.New("remove takes no markup; use replace to put a block in another's place")
	}
	added, err := Parse(e.Markup)
	if err != nil {
		return err
	}
	// Loose HTML would become part of the parent's own, which the editor then calls invalid.
	if strings.Contains(e.Position, ".") && added.faults == 0 && slices.ContainsFunc(added.root.children, func(b *block) bool { return b.name == freeform }) {
		return errors.New("inside another block, the content must be whole blocks, such as <!-- wp:paragraph --><p>Hi</p><!-- /wp:paragraph -->")
	}
	return added.broken()
}

// Markup returns the stored text of the block at a position.
func (d *Document) Markup(position string) (string, error) {
	b, err := d.find(position)
	if err != nil {
		return "", err
	}
	return d.text[b.start:b.end], nil
}

func (d *Document) find(position string) (*block, error) {
	b, path := &d.root, "the post"
	steps := strings.Split(position, ".")
	for i, step := range steps {
		n, err := strconv.Atoi(strings.TrimSpace(step))
		if err != nil || n < 1 {
			return nil, fmt.Errorf("%q is no position: positions count from 1, as in \"3\", or \"3.1\" for that block's first child", Clip(position, 40))
		}
		if n > len(b.children) {
			return nil, fmt.Errorf("there is no block at %s: %s has %d", Clip(position, 40), path, len(b.children))
		}
		b, path = b.children[n-1], "block "+strings.Join(steps[:i+1], ".")
	}
	return b, nil
}

// matches also accepts text as an outline shows it: without tags, and cut short. Spacing and line ends do not count.
func (d *Document) matches(b *block, expect string) bool {
	markup := d.text[b.start:b.end]
	expect = strings.TrimSuffix(strings.TrimSpace(expect), "…")
	if shortName(strings.ToLower(expect)) == b.name || Contains(markup, expect) || Contains(d.preview(b), expect) {
		return true
	}
	expect = singleSpaced(expect)
	return Contains(plain(markup, len(markup)), expect) || Contains(singleSpaced(markup), expect)
}
