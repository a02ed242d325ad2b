package caddymcp

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const tendEvery = 10 * time.Second

// tend does the node's chores until ctx ends.
func (a *App) tend(ctx context.Context) {
	ticker := time.NewTicker(tendEvery)
	defer ticker.Stop()
	node := a.shared.node
	for {
		err := node.Keys.Sync(ctx)
		if err != nil && ctx.Err() == nil {
			a.log.Error("the store cannot be used, so MCP endpoints answer 503", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err == nil {
			a.chores(ctx)
		}
	}
}

func (a *App) chores(ctx context.Context) {
	shared := a.shared
	// The last configuration's chores may still be running.
	shared.tending.Lock()
	defer shared.tending.Unlock()
	shared.node.Sweep(time.Now())
	if time.Since(shared.swept) > tokens.SweepEvery && admin.FindLapsed(ctx, shared.node) == nil {
		shared.swept = time.Now()
	}
	if err := admin.TidyDue(ctx, shared.node); err != nil && ctx.Err() == nil {
		a.log.Warn("an ended connection's application password could not be deleted yet", zap.Error(err))
	}
}
