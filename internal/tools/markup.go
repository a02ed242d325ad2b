package tools

import (
	"fmt"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// RefuseBroken refuses content whose block markup the edit would break.
func RefuseBroken(stored, sent string) error {
	if err := blocks.CheckEdit(stored, sent); err != nil {
		return fault.BadArgument("content", "%v. Nothing was saved: mend it and try again.", err)
	}
	return nil
}

// RefuseOnePart catches an agent that read one part of a long body and saves it as the whole.
func RefuseOnePart(stored, sent string) error {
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
			return fault.BadArgument("content", "this looks like part %d of the body's %d parts, and saving it would delete the rest. "+
				"Send all parts joined, or change a post with edit_block or replace_text.", i+1, len(parts))
		}
	}
	return nil
}

// NeedInert needs dangerous if there is active markup.
func NeedInert(c *Call, active *blocks.Active) {
	if active != nil {
		c.Need(policy.Dangerous, fmt.Sprintf("The new %s, and such markup could run for whoever views or previews it.", active))
	}
}

// StaleDiff shows a model how the content now differs from an older text.
func StaleDiff(label, old, now string) string {
	changes := diff.Compare(old, now)
	return "- is " + label + ", and + is the content now.\n" + blocks.Clip(changes.String(), 8<<10)
}
