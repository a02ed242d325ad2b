// Package memory shares one budget among all the calls that a process has in flight.
//
// A request or a job opens an [Account], which travels in its context. Code that is about to hold many bytes calls
// [Need] first. That waits for room if there is none, and fails if none comes.
package memory

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// The default budget, and the least that may be configured.
const (
	DefaultLimit = 512 << 20
	MinLimit     = 16 << 20
)

const (
	// maxWaiting bounds a credential's waiting calls, each of which keeps its connection's buffers.
	maxWaiting = 64
	// A credential that holds under 1/lightUse of the budget is not held to a share, so that a neighbour's
	// flood cannot keep it from ordinary work.
	lightUse = 128
)

// Process is the budget of all sites and stores. It outlives reloads.
var Process = NewBudget(DefaultLimit, 10*time.Second)

// Budget is a limit on memory, shared fairly. A site may take four fifths of what the other sites leave, and a
// credential half of what the site's other credentials leave of that. So there is always room for a newcomer, and a
// flood's share shrinks when others ask.
//
// One call of each credential at a time may pass the credential's share, up to the site's. That lets a very large call
// run, and lets one call finish when several each hold a part of what they need.
type Budget struct {
	patience time.Duration

	mu          sync.Mutex
	limit, used int64
	refusals    uint64
	sites       map[string]int64 // bytes held
	credentials map[owner]*credential
	waiting     []*waiter
}

type owner struct{ site, credential string }

// credential exists while one of its calls holds memory or waits for it.
type credential struct {
	used    int64
	waiting int
	large   *Account // the call that may pass the share
}

type waiter struct {
	account  *Account
	use      Use
	bytes    int64
	deadline time.Time
	done     chan error
}

// NewBudget makes a budget of limit bytes, for which a call waits no longer than patience in all.
func NewBudget(limit int64, patience time.Duration) *Budget {
	return &Budget{limit: limit, patience: patience, sites: map[string]int64{}, credentials: map[owner]*credential{}}
}

// SetLimit changes the limit. Calls keep what they hold.
func (b *Budget) SetLimit(limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	b.wake()
}

// Stats is the state of a budget.
type Stats struct {
	Limit, Used int64 // bytes
	Waiting     int   // calls
	Refusals    uint64
}

// Stats reports the budget's state.
func (b *Budget) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Stats{Limit: b.limit, Used: b.used, Waiting: len(b.waiting), Refusals: b.refusals}
}

func siteShare(left int64) int64 { return left / 5 * 4 }

// grant raises what the account holds for a use to bytes, if the shares allow it.
func (b *Budget) grant(a *Account, use Use, bytes int64) bool {
	more := bytes - a.held[use]
	if more <= 0 {
		return true
	}
	c, siteUsed := b.credential(a.owner), b.sites[a.site]
	if light := c.used+more <= b.limit/lightUse && b.used+more <= b.limit; !light && !a.mustFinish {
		if c.large != nil && c.large != a && c.large.waits > 0 && a.total() == 0 {
			return false // New calls would take the room that the large one waits for.
		}
		site := siteShare(b.limit - (b.used - siteUsed))
		withinShare := c.used+more <= (site-(siteUsed-c.used))/2
		if !withinShare && c.large == nil {
			c.large = a
		}
		if siteUsed+more > site || !withinShare && c.large != a {
			return false
		}
	}
	b.set(a, use, bytes)
	return true
}

func (b *Budget) credential(o owner) *credential {
	c := b.credentials[o]
	if c == nil {
		c = new(credential)
		b.credentials[o] = c
	}
	return c
}

// set books what the account holds for a use.
func (b *Budget) set(a *Account, use Use, bytes int64) {
	more := bytes - a.held[use]
	if more == 0 {
		return
	}
	a.held[use] = bytes
	b.used += more
	b.credential(a.owner).used += more
	if b.sites[a.site] += more; b.sites[a.site] == 0 {
		delete(b.sites, a.site)
	}
}

// release gives back what the account holds for the uses, and its place as the credential's large call.
func (b *Budget) release(a *Account, uses ...Use) {
	c := b.credentials[a.owner]
	if c == nil {
		return
	}
	before := b.used
	for _, use := range uses {
		b.set(a, use, 0)
	}
	wasLarge := c.large == a
	if wasLarge {
		c.large = nil
	}
	if c.used == 0 && c.waiting == 0 {
		delete(b.credentials, a.owner)
	}
	if wasLarge || b.used < before {
		b.wake()
	}
}

// wake serves the waiting calls that now fit, first those of the credentials that hold least.
func (b *Budget) wake() {
	if len(b.waiting) == 0 {
		return
	}
	queue := slices.Clone(b.waiting)
	slices.SortStableFunc(queue, func(x, y *waiter) int {
		return cmp.Compare(b.credential(x.account.owner).used, b.credential(y.account.owner).used)
	})
	for _, w := range queue {
		if b.grant(w.account, w.use, w.bytes) {
			b.answer(w, nil)
		}
	}
	b.breakDeadlocks()
}

// breakDeadlocks refuses the newest waiting call of each credential whose calls all wait, since none of them will give
// anything back otherwise. The large call is spared, and gets the room.
func (b *Budget) breakDeadlocks() {
	stuck, newest := map[*credential]int64{}, map[*credential]*waiter{}
	for _, w := range b.waiting {
		c, held := b.credential(w.account.owner), w.account.total()
		if stuck[c] += held; held > 0 && c.large != nil && c.large != w.account {
			newest[c] = w
		}
	}
	for c, w := range newest {
		if stuck[c] >= c.used {
			b.refusals++
			b.answer(w, ErrBusy)
		}
	}
}

// answer ends a wait, unless it has ended.
func (b *Budget) answer(w *waiter, err error) {
	if at := slices.Index(b.waiting, w); at >= 0 {
		b.waiting = slices.Delete(b.waiting, at, at+1)
		b.credential(w.account.owner).waiting--
		w.account.waits--
		w.account.waited = b.patience - time.Until(w.deadline)
		w.done <- err
	}
}
