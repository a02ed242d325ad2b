package admin

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

// inParallel calls do for every item, at most limit at a time, and gives the first error. That error also ends the
// context that do is given, so work that must go on all the same uses the caller's.
func inParallel[K, V any](ctx context.Context, limit int, items iter.Seq2[K, V], do func(context.Context, K, V) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for key, item := range items {
		group.Go(safe.Task(func() error { return do(ctx, key, item) }))
	}
	return group.Wait()
}
