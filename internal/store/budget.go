package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// DefaultBudget is what a site may keep unless SetBudget says otherwise.
const DefaultBudget = 512 << 20

// valueOverhead is what a value counts for beyond its key and its bytes. It pays for the indexes, and it bounds the
// number of values, on which the time of a Scan depends.
const valueOverhead = 2 << 10

// ErrFull means that a write was refused, and not applied, because its site's Budget has no room for it.
var ErrFull = fault.StorageFull.Hide(errors.New("the site's storage is full"), fmt.Sprintf(
	"The call was refused, because this user's share of the site's storage has no room for what the gateway must keep of it, "+
		"such as its undo copy. Reading still works, and so does undo_change without an idempotency_key. Room comes back as changes grow older than %.0f days, "+
		"or the operator can raise `site_storage`.", Protected.Hours()/24))

// Protected is how long Reclaim must leave an undo copy, however full its site is.
const Protected = 7 * 24 * time.Hour

// Budget bounds what each site keeps, apart from its trail. The backends count a value in the same atomic step that
// writes it, so the sums are exact on any number of nodes.
//
// A write that grows is admitted only if its owner then holds no more than is still free. One owner thus gets half of
// Bytes at most, the next half of the rest, and there is room for a newcomer without knowing how many may come.
type Budget struct {
	Bytes int64
	// Reclaim, if set, is asked to delete what can be spared before a write of so many bytes is refused.
	// It reports whether the write is worth another try.
	Reclaim func(ctx context.Context, site, owner string, bytes int64) bool
}

// Usage is what a site keeps, in the bytes that a Budget counts.
type Usage struct {
	Total int64
	// Largest is what Owner holds, who holds the most.
	Largest int64
	Owner   string
}

// NearlyFull is the Fullness from which the operator is warned.
const NearlyFull = 0.8

// Fullness is 1 when the largest owner has no room left.
func (u Usage) Fullness(budget int64) float64 { return float64(u.Total+u.Largest) / float64(budget) }

// essentialKinds count but are never refused: a pause, a revocation and a sign-in write them.
var essentialKinds = []string{"site", "connection", "roster", "link"}

type (
	ownerKey     struct{}
	unlimitedKey struct{}
)

// WithOwner has the values that are created under ctx count against owner's share. They stay that owner's, whoever
// rewrites them. All values with no owner make one share together.
func WithOwner(ctx context.Context, owner string) context.Context {
	return context.WithValue(ctx, ownerKey{}, owner)
}

// Owner returns what WithOwner set.
func Owner(ctx context.Context) string {
	owner, _ := ctx.Value(ownerKey{}).(string)
	return owner
}

// Unlimited has writes under ctx count, but never fail with ErrFull. It is for finishing what has been admitted,
// and the caller bounds what it adds.
func Unlimited(ctx context.Context) context.Context {
	return context.WithValue(ctx, unlimitedKey{}, true)
}

// charge is what a Change does to its site's sums.
type charge struct {
	counted bool
	owner   string
	bytes   int64 // 0 for a deletion
	limit   int64 // 0: never refused
}

func (d *derived) SetBudget(budget Budget) { d.budget.Store(&budget) }

func (d *derived) Budget() Budget {
	if budget := d.budget.Load(); budget != nil {
		return *budget
	}
	return Budget{Bytes: DefaultBudget}
}

// Cost is what a value of size bytes counts for.
func Cost(key Key, size int) int64 {
	return int64(valueOverhead + len(key.Site) + len(key.Kind) + len(key.ID) + size)
}

func chargeOf(ctx context.Context, c *Change, limit int64) charge {
	switch {
	case c.Key.Site == "" || c.Key.Kind == HeadKind:
		return charge{}
	case c.deletes():
		return charge{counted: true}
	case slices.Contains(essentialKinds, c.Key.Kind):
		return charge{counted: true, bytes: Cost(c.Key, len(c.Next))}
	case ctx.Value(unlimitedKey{}) != nil:
		limit = 0
	}
	return charge{counted: true, owner: Owner(ctx), bytes: Cost(c.Key, len(c.Next)), limit: limit}
}

// Apply is the one way into a backend, so no write passes the Budget by.
func (d *derived) Apply(ctx context.Context, changes []Change) []error {
	if len(changes) == 0 {
		return nil
	}
	budget := d.Budget()
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].charge = chargeOf(ctx, &changes[i], budget.Bytes)
	}
	errs := d.s.apply(ctx, changes)
	for i := range changes {
		if c := &changes[i]; errors.Is(errs[i], ErrFull) && budget.Reclaim != nil && budget.Reclaim(ctx, c.Key.Site, c.charge.owner, c.charge.bytes) {
			errs[i] = d.s.apply(ctx, changes[i:i+1])[0]
		}
	}
	return errs
}
