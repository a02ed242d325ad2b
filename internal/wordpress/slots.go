package wordpress

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

// The queue for a slot is short in time, so that a slow site fails fast and holds few requests.
const (
	maxWait    = 10 * time.Second
	maxWaiting = 1024
)

// Slots caps how many requests are in PHP at once, so that agents cannot fill a pool that visitors share.
type Slots struct {
	*pool

	size int
}

// pool is shared by the Slots of one site. A request takes the part of it that its Slots' size gives it.
type pool struct {
	room    *semaphore.Weighted
	waiting atomic.Int32
}

const poolSize = 1 << 40

// NewSlots makes n slots.
func NewSlots(n int) *Slots { return &Slots{&pool{room: semaphore.NewWeighted(poolSize)}, n} }

// Resized gives the same pool in n slots, for another directive or after a reload. Requests through both count against
// each, so neither passes its own size, and together they never pass the larger.
func (s *Slots) Resized(n int) *Slots {
	if n == s.size {
		return s
	}
	return &Slots{s.pool, n}
}

func (s *Slots) weight() int64 { return poolSize / int64(s.size) }

// Acquire takes a slot, or fails as Busy.
func (s *Slots) Acquire(ctx context.Context) error {
	if s.room.TryAcquire(s.weight()) {
		return nil
	}
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) <= maxWaiting {
		waiting, cancel := context.WithTimeout(ctx, maxWait)
		defer cancel()
		if s.room.Acquire(waiting, s.weight()) == nil {
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return fault.WordPressBusy.Errorf("WordPress is busy with up to %d other requests from the gateway, so this one was not sent. Try again in a moment.", s.size)
}

// Release gives a slot back.
func (s *Slots) Release() { s.room.Release(s.weight()) }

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
