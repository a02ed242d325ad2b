package wordpress

import (
	"context"
	"sync/atomic"
	"time"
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

var idleWorkers = make(chan func())

// background runs work on a goroutine that has run a request before, if one is idle.
// Caddy's handler chain is deep, and growing a new stack for each request costs 7% of a call.
func background(work func()) {
	select {
	case idleWorkers <- work:
	default:
		go worker(work)
	}
}

func worker(work func()) {
	const patience = 10 * time.Second
	idle := time.NewTimer(patience)
	defer idle.Stop()
	for {
		work()
		select {
		case work = <-idleWorkers:
		case <-idle.C:
			return
		}
	}
}
