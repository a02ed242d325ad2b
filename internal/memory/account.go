package memory

import (
	"context"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Use is what a call needs memory for. An account holds the most that it has needed for each use, and not the sum: a
// call that reads a hundred pages one after another pays for the largest.
type Use int

// The uses.
const (
	Request Use = iota // a request's body, its parsed arguments, and the change that is built from them
	Answer             // an answer from WordPress or the store, and what is decoded from it
	Work               // a conversion, or whatever else a tool builds
	File               // a fetched file, on disk
	Result             // a call's result, on its way to the client
	uses
)

const (
	// small is what any use may take without being counted. A connection's own buffers are of this order.
	small = 128 << 10
	// garbage is the factor by which Go lets its heap grow past the live data before it collects.
	garbage = 2
	// diskPerByte is how many bytes of temporary files count as one of the budget, which so bounds the disk too.
	diskPerByte = 4
)

// ErrBusy refuses a call for which no room came in time.
var ErrBusy = fault.MemoryBusy.Errorf("The gateway's memory is taken by other large calls, so this one was not made. Try again in 5 seconds, with fewer large calls at once.")

// Refused reports whether err is a refusal for want of memory.
func Refused(err error) bool { return fault.Is(err, fault.MemoryBusy, fault.TooLarge) }

// Account is what one request or job holds. It is safe for concurrent use, and a nil one does nothing.
type Account struct {
	budget *Budget

	// The budget's lock guards the rest.
	owner
	held               [uses]int64
	waits              int
	waited             time.Duration // by this call, in all
	mustFinish, closed bool
}

// Open starts an account for a request to a site. Close must follow.
func (b *Budget) Open(site string) *Account { return &Account{budget: b, owner: owner{site: site}} }

type accountKey struct{}

// With returns a context that carries the account.
func With(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// From returns the context's account, or nil.
func From(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}

// Need makes room for bytes of live data in the context's account, if it has one. The room stays until the call ends.
// It fails as Refused, or with the context's error.
func Need(ctx context.Context, use Use, bytes int) error { return need(ctx, use, bytes, true) }

// NeedNow is Need without the wait, for data that is in memory already and would go uncounted meanwhile.
func NeedNow(ctx context.Context, use Use, bytes int) error { return need(ctx, use, bytes, false) }

// Reservation is room for data that arrives in pieces, and that its holder drops if the room runs out.
type Reservation struct {
	from, to int64 // what the account held before, and what this raised it to
}

// Grow makes room as Need does if there is some now. If there is none, which is no refusal, it gives back what it has
// taken: calls that each kept a part while they waited for the whole would block one another.
func (r *Reservation) Grow(ctx context.Context, use Use, bytes int) bool {
	fits := true
	if a, charge := chargeFor(ctx, use, bytes); a != nil {
		a.update(func(b *Budget) {
			if a.held[use] != r.to { // The rest belongs to other data of the call.
				r.from, r.to = a.held[use], a.held[use]
			}
			if fits = a.closed || b.grant(a, use, charge); !fits {
				b.set(a, use, r.from)
				b.wake()
			}
			r.to = a.held[use]
		})
	}
	return fits
}

// chargeFor returns no account if there is nothing to count.
func chargeFor(ctx context.Context, use Use, bytes int) (*Account, int64) {
	switch {
	case bytes <= small:
		return nil, 0
	case use == File:
		return From(ctx), int64(bytes) / diskPerByte
	}
	return From(ctx), int64(bytes) * garbage
}

func need(ctx context.Context, use Use, bytes int, wait bool) error {
	a, charge := chargeFor(ctx, use, bytes)
	if a == nil {
		return nil
	}
	w, err := a.ask(use, charge, wait)
	if w == nil {
		return err
	}
	b := a.budget
	timer := time.NewTimer(time.Until(w.deadline))
	defer timer.Stop()
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		err = ctx.Err()
	case <-timer.C:
		err = ErrBusy
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answer(w, err)
	if err = <-w.done; Refused(err) {
		b.refusals++
	}
	return err
}

// ask grants the charge, refuses it, or returns its place in the queue.
func (a *Account) ask(use Use, charge int64, wait bool) (*waiter, error) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.closed {
		return nil, nil // Work that outlives its request, such as a change that timed out.
	}
	if total, most := a.total()-a.held[use]+charge, siteShare(b.limit); total > most && charge > a.held[use] && !a.mustFinish {
		b.refusals++
		return nil, fault.TooLarge.Errorf(
			"This call needs more than the %d MiB of memory that one call may take, so it was not made. Send or ask for less at once, or ask the operator to raise `memory`.", most>>20)
	}
	if b.grant(a, use, charge) {
		return nil, nil
	}
	c := b.credential(a.owner)
	if !wait || c.waiting >= maxWaiting && c.large != a {
		b.refusals++
		return nil, ErrBusy
	}
	w := &waiter{account: a, use: use, bytes: charge, deadline: time.Now().Add(b.patience - a.waited), done: make(chan error, 1)}
	b.waiting = append(b.waiting, w)
	c.waiting++
	a.waits++
	b.breakDeadlocks()
	return w, nil
}

func (a *Account) total() (bytes int64) {
	for _, held := range a.held {
		bytes += held
	}
	return bytes
}

func (a *Account) update(change func(*Budget)) {
	if a != nil {
		a.budget.mu.Lock()
		defer a.budget.mu.Unlock()
		change(a.budget)
	}
}

// clear ends the account's waits, and gives back all that it holds.
func (a *Account) clear(b *Budget) {
	if a.waits > 0 {
		for _, w := range slices.Clone(b.waiting) {
			if w.account == a {
				b.answer(w, context.Canceled)
			}
		}
	}
	b.release(a, Request, Answer, Work, File, Result)
}

// SetCredential names whose share the account draws on, once that is known. Until then, and for people in a
// browser, it is a share that all such requests to the site have together.
func (a *Account) SetCredential(id string) {
	a.update(func(b *Budget) {
		a.clear(b)
		a.credential = id
	})
}

// Release gives back all that the account holds, for a request that has been refused.
func (a *Account) Release() { a.update(a.clear) }

// MustFinish says that a change is being sent. Its outcome must be read and reported, so until EndCall the account
// gets whatever it needs at once, even past the limit. Other calls then wait for that.
func (a *Account) MustFinish() { a.update(func(*Budget) { a.mustFinish = true }) }

// EndCall gives back what one call of a request needed. Its result stays in the reply, and so stays counted.
func (a *Account) EndCall() {
	a.update(func(b *Budget) {
		a.mustFinish, a.waited = false, 0
		a.held[Request], a.held[Result] = a.held[Request]+a.held[Result], 0
		b.release(a, Answer, Work, File)
	})
}

// Split opens an account for a job, and hands it the room for bytes of the request's arguments. Close must follow.
func (a *Account) Split(bytes int) (job *Account) {
	a.update(func(b *Budget) {
		job = &Account{budget: b, owner: a.owner}
		job.held[Request] = min(int64(bytes)*garbage, a.held[Request])
		a.held[Request] -= job.held[Request]
	})
	return job
}

// Close gives back all that the account holds.
func (a *Account) Close() {
	a.update(func(b *Budget) {
		a.closed = true
		a.clear(b)
	})
}
