package gateway

import (
	"context"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// confirmPast asks WordPress afresh before a tool uses the history of a network's site. A password holds on the whole
// network, so WordPress's last word on it may be from before the site was deleted and made again.
func (req *Request) confirmPast(ctx context.Context, tool string) error {
	if !req.OfNetwork() || tool != "list_changes" && tool != tools.UndoChange && tool != tools.ApplyChanges {
		return nil
	}
	req.Caller.Invalidate()
	req.barred = req.enter(ctx)
	return req.barred
}
