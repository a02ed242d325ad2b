package gateway

import (
	"context"
	"fmt"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// SetSiteStorage bounds what each site may keep, apart from its records.
func (n *Node) SetSiteStorage(bytes int64) {
	n.Store.SetBudget(store.Budget{Bytes: bytes, Reclaim: n.reclaim})
}

func (n *Node) reclaim(ctx context.Context, site, user string, bytes int64) bool {
	value, _ := n.sites.Load(site)
	state, open := value.(*siteState)
	return open && (&change.History{URL: site, Store: n.Store, Keys: n.Keys, Memo: &state.memo}).Reclaim(ctx, user, bytes)
}

// storageFull words an error that wraps store.ErrFull, and keeps what was added to it.
func storageFull(err error) *fault.Error {
	words := fmt.Sprintf("The call was refused, because this user's share of the site's storage has no room for what the gateway must keep of it, "+
		"such as its undo copy. Reading still works, and so does undo_change without an idempotency_key. Room comes back as changes grow older than %.0f days, "+
		"or the operator can raise `site_storage`.", change.Protected.Hours()/24)
	return fault.StorageFull.Errorf("%s", strings.Replace(err.Error(), store.ErrFull.Error(), words, 1))
}
