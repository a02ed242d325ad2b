package admin

import (
	"context"
	"errors"
	"io"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ExportStore writes the state of all sites to w. It needs no secret, and works on a store that refuses writes.
func ExportStore(ctx context.Context, node *site.Node, w io.Writer) error {
	record := operatorRecord("store_export", audit.WholeStore)
	// A nightly export would otherwise replace the backup that is now needed.
	if err := node.CheckIdentity(ctx); err != nil {
		return err
	}
	node.Trail.Flush()
	sites, err := node.Store.Sites(ctx)
	if err == nil {
		err = store.Export(ctx, node.Store, w)
	}
	recordForEach(node, sites, finished(record, err))
	return err
}

// ImportStore adds an export to the node's store, which is then no longer taken for lost.
func ImportStore(ctx context.Context, node *site.Node, r io.Reader) (store.Imported, error) {
	record := operatorRecord("store_import", audit.WholeStore)
	if err := node.LoadKeys(ctx); err != nil {
		return store.Imported{}, err
	}
	result, err := store.Import(ctx, node.Store, r, node.Keys.Fits)
	switch {
	case errors.Is(err, keyring.ErrWrongSecret):
		return result, mistake("nothing was imported: the export was sealed with another secret. Name the one that was in use when it was made too, as `secret <current> <that one>`; " +
			"an embedded store with no `secret` keeps its own beside it, in a file that ends in .secret")
	case errors.Is(err, store.ErrBadExport):
		return result, mistake("%v", err)
	case err == nil:
		err = node.Keys.Sync(ctx)
	}
	for _, where := range result.Sites {
		if err == nil && result.Kept > 0 {
			err = tokens.MendRosters(ctx, node.Store, where)
		}
	}
	// One site's export does not make up for a store that is lost.
	if err == nil && (!result.Partial || node.CheckIdentity(ctx) == nil) {
		_, err = node.AcceptLoss(ctx)
	}
	node.Forget()
	recordForEach(node, result.Sites, finished(record, err))
	return result, err
}

// AcceptLoss makes every node go on with a store that has lost data.
func AcceptLoss(ctx context.Context, node *site.Node, _ struct{}) (site.Loss, error) {
	record := operatorRecord("store_accept_loss", audit.WholeStore)
	loss, err := node.AcceptLoss(ctx)
	sites := loss.Sites
	if loss.Store {
		sites, _ = node.Store.Sites(ctx) // The record of no site is written in any case.
		sites = append(sites, "")
	}
	recordForEach(node, sites, finished(record, err))
	return loss, err
}

// recordForEach puts an act on the whole store on each site's trail, since a record belongs to one site.
func recordForEach(node *site.Node, sites []string, record audit.Record) {
	for _, record.Site = range sites {
		node.Trail.Write(record)
	}
}
