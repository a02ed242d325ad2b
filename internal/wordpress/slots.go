package wordpress

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

// The queue for a slot is short in time, so that a slow site fails fast and holds few requests.
const (
	maxWait    = 10 * time.Second
	maxWaiting = 1024
)

// Slots caps how many requests are in PHP at once, so that agents cannot fill a pool that visitors share.
type Slots struct {
	taken   chan struct{}
	waiting atomic.Int32
}

// NewSlots makes n slots.
func NewSlots(n int) *Slots { return &Slots{taken: make(chan struct{}, n)} }

// Size is the number of slots.
func (s *Slots) Size() int { return cap(s.taken) }

// Acquire takes a slot, or fails as Busy.
func (s *Slots) Acquire(ctx context.Context) error {
	select {
	case s.taken <- struct{}{}:
		return nil
	default:
	}
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) <= maxWaiting {
		timer := time.NewTimer(maxWait)
		defer timer.Stop()
		select {
		case s.taken <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
		}
	}
	return faultf(Busy, "WordPress is busy with %d other requests from the gateway, so this one was not sent. Try again in a moment.", s.Size())
}

// Release gives a slot back.
func (s *Slots) Release() { <-s.taken }

// background runs work on a goroutine whose stack is already as large as Caddy's handler chain needs.
// Growing it on the way down copies it several times, which costs 7% of a call.
func background(work func()) {
	safe.Go(func() {
		growStack(0)
		work()
	})
}

// growStack has a large frame, for which the runtime makes room on entry. Called with 0, it does nothing else.
//
//go:noinline
func growStack(i int) byte {
	if i == 0 {
		return 0
	}
	var frame [20 << 10]byte
	frame[i+1] = 1
	return frame[i]
}
