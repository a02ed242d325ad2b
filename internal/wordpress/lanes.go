package wordpress

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

// maxLanes is the most requests that one call has in PHP at once. Debian's PHP pool has five workers, which visitors share.
const maxLanes = 3

// Lanes is how many requests one call may have in PHP at once. That leaves one of the site's slots to other calls.
func (c Client) Lanes() int { return min(max(c.Slots.size-1, 1), maxLanes) }

// SideBySide calls do for 0 to n-1, in that order and Lanes at a time, and begins none after one has failed. Each gets a
// client with a meter of its own, which adds to c's. They share one account of memory, which holds only the largest answer.
func (c Client) SideBySide(ctx context.Context, n int, do func(wp Client, i int) error) error {
	var mu sync.Mutex // guards c.Meter, and what its Permit uses
	permit := func(ctx context.Context) error {
		mu.Lock()
		defer mu.Unlock()
		err := c.Meter.permit(ctx)
		if err == nil {
			c.Meter.Requests++
		}
		return err
	}
	lanes, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	lanes.SetLimit(c.Lanes())
	for i := range n {
		lanes.Go(safe.Task(func() error {
			if failed.Err() != nil {
				return nil
			}
			wp := c
			wp.Meter = &Meter{Permit: permit}
			defer func() {
				mu.Lock()
				defer mu.Unlock()
				c.Meter.Changes, c.Meter.SignedOut = c.Meter.Changes+wp.Meter.Changes, c.Meter.SignedOut || wp.Meter.SignedOut
			}()
			return do(wp, i)
		}))
	}
	return lanes.Wait()
}
