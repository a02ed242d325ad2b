package tokens

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

const (
	// checksAtOnce keeps passwords that may be wrong from filling the site's slots.
	checksAtOnce     = 2
	maxWaitingChecks = 1024
	maxCheckWait     = 10 * time.Second
	// wrongStands is how long a wrong password puts its address behind others.
	wrongStands = 10 * time.Minute
	maxWrong    = 4096 // addresses
)

// checkQueue orders the checks of passwords that anybody can cause. The next turn goes to the address with the
// fewest checks waiting and lately failed, so a person waits for one check however long a flood's queue is.
type checkQueue struct {
	mu      sync.Mutex
	running int
	waiting []*check       // oldest first
	queued  map[string]int // by address
	wrong   map[string]int // by address
	since   time.Time      // of wrong
}

// check is one that waits in the queue.
type check struct {
	address string
	browser bool      // a return from WordPress's login, which goes before a program of the same standing
	turn    chan bool // false: the queue is full, and this ranks last
}

var errChecksBusy = fault.WordPressBusy.Errorf("WordPress is busy checking other sign-ins, so this one was not sent. Try again in a moment.")

// acquire waits for a turn, which release must end.
func (q *checkQueue) acquire(ctx context.Context, address string, browser bool) error {
	c := q.join(address, browser)
	ctx, cancel := context.WithTimeout(ctx, maxCheckWait)
	defer cancel()
	select {
	case granted := <-c.turn:
		if granted {
			return nil
		}
	case <-ctx.Done():
		q.mu.Lock()
		q.answer(c, false)
		q.mu.Unlock()
		if <-c.turn { // The turn came at the same moment.
			return nil
		}
	}
	return errChecksBusy
}

func (q *checkQueue) join(address string, browser bool) *check {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queued == nil {
		q.queued = map[string]int{}
	}
	c := &check{address: address, browser: browser, turn: make(chan bool, 1)}
	q.waiting = append(q.waiting, c)
	if q.queued[address]++; q.running < checksAtOnce {
		q.answer(c, true)
	} else if len(q.waiting) > maxWaitingChecks {
		q.answer(slices.MaxFunc(q.waiting, q.compare), false)
	}
	return c
}

func (q *checkQueue) release(address string, wrong bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if wrong {
		if time.Since(q.since) > wrongStands || len(q.wrong) >= maxWrong {
			q.wrong, q.since = map[string]int{}, time.Now()
		}
		q.wrong[address]++
	}
	if q.running--; len(q.waiting) > 0 {
		q.answer(slices.MinFunc(q.waiting, q.compare), true)
	}
}

func (q *checkQueue) compare(a, b *check) int { return cmp.Compare(q.rank(a), q.rank(b)) }

func (q *checkQueue) rank(c *check) int {
	rank := 2 * (q.queued[c.address] + q.wrong[c.address])
	if c.browser {
		rank--
	}
	return rank
}

// answer takes a check out of the queue, unless it has left.
func (q *checkQueue) answer(c *check, granted bool) {
	i := slices.Index(q.waiting, c)
	if i < 0 {
		return
	}
	q.waiting = slices.Delete(q.waiting, i, i+1)
	if q.queued[c.address]--; q.queued[c.address] == 0 {
		delete(q.queued, c.address)
	}
	if granted {
		q.running++
	}
	c.turn <- granted
}
