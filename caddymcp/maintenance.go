package caddymcp

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const maintenanceEvery = 10 * time.Second

// holdsEvery is how soon a pause or revocation that the store refused is offered to it again.
const holdsEvery = time.Second

// maintain does the node's background tasks until ctx ends. They do not wait for each other, since some wait for WordPress.
func (a *App) maintain(ctx context.Context) {
	node := a.shared.node
	var all sync.WaitGroup
	every := func(period time.Duration, do func(context.Context)) {
		all.Go(safe.Loop(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(period):
					do(ctx)
				}
			}
		}))
	}
	every(holdsEvery, func(ctx context.Context) {
		for _, site := range node.StoreHolds(ctx) {
			a.log.Info("the store has taken a pause or revocation, which now holds on all nodes", zap.String("site", site))
		}
	})
	a.checkStore(ctx)
	all.Go(safe.Loop(func() { a.watchPolicies(ctx) }))
	every(maintenanceEvery, a.checkStore)
	every(maintenanceEvery, func(ctx context.Context) {
		if node.StoreUp() {
			a.cleanUp(ctx)
		}
	})
	all.Wait()
}

func (a *App) checkStore(ctx context.Context) {
	node := a.shared.node
	err := node.Check(ctx)
	if err == nil {
		err = node.Keys.Sync(ctx)
	}
	if err == nil {
		_, err = node.ReadBans(ctx) // In case the node that changed them stopped before it had told every site.
	}
	if ctx.Err() == nil {
		node.Notifier.StoreChecked(err)
	}
	if err != nil && ctx.Err() == nil {
		a.log.Error("the store cannot be used, so MCP endpoints answer 503", zap.Error(err))
	}
	if err := node.SaveLocal(); err != nil {
		a.log.Warn("after a restart, this node may not notice a lost store, and will not know what the store has refused", zap.Error(err))
	}
}

func (a *App) cleanUp(ctx context.Context) {
	shared := a.shared
	// The last configuration's cleanup may still be running.
	shared.cleanup.Lock()
	defer shared.cleanup.Unlock()
	shared.node.Sweep(time.Now())
	if time.Since(shared.swept) > tokens.SweepEvery && admin.FindLapsed(ctx, shared.node) == nil {
		shared.swept = time.Now()
	}
	if err := admin.DeleteDuePasswords(ctx, shared.node, a.locate); err != nil && ctx.Err() == nil {
		a.log.Warn("an ended connection's application password could not be deleted yet", zap.Error(err))
	}
}
