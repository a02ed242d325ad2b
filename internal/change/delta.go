package change

import (
	"fmt"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

const (
	// longText is the size from which an undo copy keeps a text's edit, and not both of its versions.
	longText = 4 << 10
	// deltaMark starts the stored Version of a copy with deltas. A release that knows none then refuses the undo as
	// stale, and does not restore only the other fields.
	deltaMark = "delta "
)

// compact gives the change as its undo copy keeps it: only the fields that differ, and of long texts only the edits.
func (ch Change) compact() *Change {
	ch.Before, ch.After = field.Differing(ch.Before, ch.After)
	ch.Deltas = map[string]diff.Delta{}
	for name, value := range ch.After {
		// Masks go by whole values, and could miss a part of one.
		if ch.Personal || name == "password" || len(value) < longText || value.Kind() != '"' {
			continue
		}
		if ch.Before == nil {
			// What was created is kept only to be shown.
			ch.After[name] = schema.Quote(blocks.Clip(ch.After.String(name), diff.MaxExcerpt))
		} else if ch.Before[name].Kind() == '"' {
			if delta := diff.NewDelta(ch.Before.String(name), ch.After.String(name)); delta.Size() < len(ch.Before[name])+len(value) {
				ch.Deltas[name] = delta
				delete(ch.Before, name)
				delete(ch.After, name)
			}
		}
	}
	if len(ch.Deltas) > 0 {
		ch.Version = deltaMark + ch.Version
	}
	return &ch
}

// Shown gives a stored change with excerpts in place of the texts that it keeps as deltas. It must never be sent.
func (ch Change) Shown() *Change {
	for name, delta := range ch.Deltas {
		ch.Before = field.Merge(ch.Before, field.Map{name: schema.Quote(delta.Before)})
		ch.After = field.Merge(ch.After, field.Map{name: schema.Quote(delta.After)})
	}
	return &ch
}

// Rewind refuses to undo a stored change unless current, the thing's whole state, is as the change left it. It then
// adds to Before the texts that are kept as deltas, so Before is whole only afterwards.
func (ch *Change) Rewind(current field.Map) error {
	if field.Digest(current) != strings.TrimPrefix(ch.Version, deltaMark) {
		if ch.undoneIn(current) {
			return ErrAlreadyUndone
		}
		return fault.EditedSince.Errorf("%s has been edited since this change, and undoing it would lose that edit. "+
			"Undo the later changes first, or look at the old values with list_changes and set them by hand.", ch.Target())
	}
	for name, delta := range ch.Deltas {
		text, err := delta.Restore(current.String(name))
		if err != nil {
			return fmt.Errorf("restoring the %s of %s: %w", name, ch.Target(), err)
		}
		ch.Before[name] = schema.Quote(text)
	}
	return nil
}

func (ch *Change) undoneIn(current field.Map) bool {
	for name, delta := range ch.Deltas {
		if !delta.Restores(current.String(name)) {
			return false
		}
	}
	differing, _ := field.Differing(ch.Before, current)
	return ch.Before != nil && len(differing) == 0
}
